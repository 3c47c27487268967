"""Export a run in other tools' formats."""

import errno
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from irisure.datasets.naming import generate_mask_names
from irisure.datasets.samples import SampleReader
from irisure.errors import ImageError, IrisureError, create_missing_extra_error
from irisure.io.annotations.coco import write_coco
from irisure.io.annotations.cvat import write_cvat
from irisure.io.annotations.label_studio import write_label_studio
from irisure.io.annotations.shapes import ExportedSegmentation
from irisure.io.classic_tools import format_osiris_parameters
from irisure.io.iso_crop import crop_and_mask
from irisure.io.manuseg import MAX_UPRIGHT_ROLL, format_manuseg_files
from irisure.io.records import encode_iso_record
from irisure.io.run_metadata import RESULTS_FILE
from irisure.io.tables import read_table
from irisure.io.writing import open_atomic, require_output_directory, stage_directory, stage_file
from irisure.pipeline.columns import COLUMNS, Column
from irisure.pipeline.result import Result
from irisure.runs.export_format import ExportFormat
from irisure.runs.result_loader import load_result
from irisure.runs.result_record import ResultRecord
from irisure.runs.result_writer import get_container_name, get_output_name
from irisure.runs.reviews import read_reviewed_records, read_reviews
from irisure.structures.options import require_all_parts
from irisure.verdict import Reason, Verdict

_ANNOTATION_WRITERS = {
    ExportFormat.COCO: write_coco,
    ExportFormat.CVAT: write_cvat,
    ExportFormat.LABEL_STUDIO: write_label_studio,
}
_MASK_ERRORS = (Reason.MASK_MISSING, Reason.MASK_AMBIGUOUS, Reason.MASK_SIZE)  # the image itself is readable
_PARQUET_TYPES = {str: "string", int: "int64", float: "double"}


class NothingExportedError(IrisureError):
    """Every selected record failed. No output is written, since it would block the corrected command."""

    def __init__(self, errors: Sequence[str]) -> None:
        super().__init__("\n".join(errors))


@dataclass
class ExportSummary:
    """The outcome of `export_run`."""

    exported_count: int
    total_count: int | None = None  # None for Parquet, which exports table rows instead of segmentations
    verdicts: Sequence[Verdict] = ()
    errors: list[str] = field(default_factory=list)  # one message per record that could not be exported
    warnings: list[str] = field(default_factory=list)

    def describe(self) -> str:
        """Return the start of a sentence that the caller completes with the output path."""
        if self.total_count is None:
            return f"{self.exported_count:,} rows are"
        return f"{self.exported_count:,} of {self.total_count:,} results ({', '.join(self.verdicts)}) are"


def export_run(
    run: Path, to: ExportFormat, output: Path, only: Sequence[Verdict], image_root: Path | None = None
) -> ExportSummary:
    """Export the records whose verdict is in `only`. A record that fails is reported and does not stop the export."""
    require_output_directory(output)
    if to == ExportFormat.PARQUET:
        return ExportSummary(_write_parquet(run, output, only))
    records = list(read_reviewed_records(run, image_root))
    images = list(dict.fromkeys(str(record.image) for record in records))
    mask_names = dict(zip(images, generate_mask_names(images), strict=True))
    is_annotation = to in _ANNOTATION_WRITERS
    if records and not is_annotation:
        require_all_parts(records[0].assessment.target, run, f"--to {to}")
    # Matcher inputs and ISO records store no verdict, so by default they get accepted segmentations only.
    verdicts = only or ([Verdict.ACCEPT, Verdict.REJECT, Verdict.NO_EYE] if is_annotation else [Verdict.ACCEPT])
    summary = ExportSummary(0, len(records), verdicts)

    def load_results() -> Iterator[tuple[ResultRecord, Result, str]]:
        reader = SampleReader()
        for record in records:
            if record.verdict not in verdicts:
                continue
            try:
                result = load_result(record, reader)
            except ImageError as error:
                summary.errors.append(str(error))
                continue
            if is_annotation or (result.segmentation and result.segmentation.pupil):
                summary.exported_count += 1
                yield record, result, mask_names[str(record.image)]
        if summary.errors and not summary.exported_count:
            raise NothingExportedError(summary.errors)

    if is_annotation:
        frame_directory = output.with_name(f"{output.stem}-frames")
        find_task_frame = _create_task_frame_lookup(records)
        with open_atomic(output) as handle, stage_directory(frame_directory) as staged:
            annotations = (
                _create_annotation(record, result, mask_name, frame_directory.name, staged, find_task_frame(record))
                for record, result, mask_name in load_results()
            )
            _ANNOTATION_WRITERS[to](annotations, handle)
        return summary
    with stage_directory(output) as staged:
        for record, result, mask_name in load_results():
            path = staged / _get_record_name(record, mask_name)
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                _write_files(to, str(path).removesuffix(".png"), record, result)
            except OSError as error:
                if error.errno != errno.ENAMETOOLONG:  # other errors, such as a full disk, affect every record
                    raise
                cause = f"file name is too long with the suffixes of --to {to}; shorten it"
                summary.errors.append(f"{record.name}: {cause}")
                summary.exported_count -= 1
            if to == ExportFormat.USIT and abs(roll := record.measurements.get("roll", 0)) > MAX_UPRIGHT_ROLL:
                advice = "if it is inverted, pass .lower.txt before .upper.txt"
                cause = f"the eye is rolled by {roll:.0f} degrees, but manuseg assumes an upright eye"
                summary.warnings.append(f"{record.name}: {cause}; {advice}")
    output.mkdir(exist_ok=True)  # even if no record has the requested verdict
    return summary


def _get_record_name(record: ResultRecord, mask_name: str) -> str:
    return get_output_name(str(record.image), mask_name, record.frame, record.eye)


def _create_task_frame_lookup(records: Sequence[ResultRecord]) -> Callable[[ResultRecord], int | None]:
    """Return a function that gives a record's frame number in an annotation task made from the run's inputs.

    A task holds one video, or images in lexicographic order. For any other run, the function returns None.
    """
    images = sorted({record.image.absolute().as_posix() for record in records})
    if any(record.eye for record in records):
        return lambda _: None
    if len(images) == 1 and records[0].is_video_frame:
        return lambda record: record.frame
    # An unreadable input may or may not be in the task, and it would shift the images after it.
    is_image_task = all(
        record.frame is None and (record.verdict != Verdict.ERROR or record.reason in _MASK_ERRORS)
        for record in records
    )
    index_by_image = {image: index for index, image in enumerate(images) if is_image_task}
    return lambda record: index_by_image.get(record.image.absolute().as_posix())


def _create_annotation(
    record: ResultRecord,
    result: Result,
    mask_name: str,
    frame_directory_name: str,
    staged: Path,
    task_frame: int | None,
) -> ExportedSegmentation:
    """Annotation tools need one image file per record, so frames and single eyes are saved in `staged`."""
    if record.frame is None and not record.eye:
        name = get_container_name(str(record.image), mask_name)
    else:
        file = _get_record_name(record, mask_name)
        name = posixpath.join(frame_directory_name, file)
        (staged / file).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(result.image).save(staged / file)
    if not (segmentation := result.segmentation):
        return ExportedSegmentation(name, np.zeros(result.decoded_image.gray.shape, bool), None, None, task_frame)
    return ExportedSegmentation(name, segmentation.usable, segmentation.pupil, segmentation.iris, task_frame)


def _write_files(to: ExportFormat, stem: str, record: ResultRecord, result: Result) -> None:
    """Write one record's ISO, OSIRIS or USIT files. Their paths start with `stem`."""
    segmentation = result.segmentation
    assert segmentation and segmentation.pupil
    pupil, iris = segmentation.pupil, segmentation.limbus
    if to == ExportFormat.ISO:
        image = crop_and_mask(result.decoded_image.gray, segmentation)
        Path(f"{stem}.iso2011").write_bytes(encode_iso_record(image, record.side))
        return
    mask = Image.fromarray(segmentation.usable.view(np.uint8) * np.uint8(255))
    mask.save(f"{stem}_mask.bmp" if to == ExportFormat.OSIRIS else f"{stem}_mask.png")
    if to == ExportFormat.OSIRIS:
        Path(f"{stem}_para.txt").write_text(format_osiris_parameters(pupil, iris), encoding="ascii")
        return
    for name, text in format_manuseg_files(segmentation).items():
        Path(f"{stem}.{name}.txt").write_text(text, encoding="ascii")


def _write_parquet(run: Path, output: Path, only: Sequence[Verdict]) -> int:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError as error:
        raise create_missing_extra_error("parquet", "Parquet") from error
    values: dict[Column, list[object]] = defaultdict(list)
    for review, row in zip(read_reviews(run), read_table(run / RESULTS_FILE, "image"), strict=True):
        record = review.record
        reviewed = {} if record is review.automatic else dict.fromkeys(COLUMNS) | record.to_values()
        for name in row.names if not only or record.verdict in only else ():
            column = COLUMNS.get(name) or Column(name, float)
            values[column].append(reviewed.get(name, column.parse_cell(row) if row[name] else None))
    table = pyarrow.table(
        {column.name: pyarrow.array(values[column], _PARQUET_TYPES[column.type]) for column in values}
    )
    with stage_file(output) as staged:
        parquet.write_table(table, staged)
    return len(table)
