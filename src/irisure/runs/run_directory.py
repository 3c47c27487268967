"""Reads and writes the `results.csv` of a run."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from irisure.errors import IrisureError
from irisure.io.run_metadata import FORMAT_VERSION, RESULTS_FILE, is_run, read_run_metadata
from irisure.io.tables import ELLIPSE_KEYS, CsvRow, read_table
from irisure.io.writing import open_atomic
from irisure.models.bundle import SYNTHETIC, SYNTHETIC_ORIGIN_KEY
from irisure.pipeline.columns import COLUMNS, ELLIPSE_COLUMNS, Column, Values
from irisure.runs.image_lookup import RunContext
from irisure.runs.result_record import ResultRecord
from irisure.structures.options import Target
from irisure.structures.segmentation import MaskKind
from irisure.verdict import Verdict

# Other tools' tables may use the names of the remaining numeric columns for anything.
_VALIDATED_COLUMNS = frozenset(
    {"frame", "time", "p_correct", "expected_iou", "p_pupil", "p_iris", "p_eyelids", "visible", "merit"}
)
_ELLIPSE_COLUMN_NAMES = frozenset(name for names in ELLIPSE_COLUMNS.values() for name in names)


def read_records(directory: Path, image_root: Path | None = None) -> Iterator[ResultRecord]:
    """Yield the records of a run, or of another tool's table with the same columns.

    `image_root` is a directory that now holds the run's images, or their parent directories.
    """
    yield from map(create_record_parser(directory, image_root), read_table(directory / RESULTS_FILE, "image"))


def get_default_model(directory: Path) -> Path | None:
    """Return the built-in bundle that has the same origin as the one that made a run."""
    return (
        Path(SYNTHETIC) if (read_run_metadata(directory) or {}).get("settings", {}).get(SYNTHETIC_ORIGIN_KEY) else None
    )


def create_record_parser(directory: Path, image_root: Path | None) -> Callable[[CsvRow], ResultRecord]:
    """Return the parser for the rows of a run. Raises `IrisureError` unless `directory` is a finished run."""
    if image_root and not image_root.is_dir():
        raise IrisureError(f"{image_root}: the image root is not a directory")
    metadata = read_run_metadata(directory) or {"format_version": FORMAT_VERSION, "settings": {}}
    if metadata["format_version"] > FORMAT_VERSION:
        raise IrisureError(f"{directory}: has run format {metadata['format_version']}, which needs a newer irisure")
    if not (directory / RESULTS_FILE).exists():
        if is_run(directory):
            raise IrisureError(f"{directory}: is unfinished; run its command again")
        raise IrisureError(f"{directory}: is not a run directory, since it has no {RESULTS_FILE}")
    context = RunContext(
        directory.absolute(),
        Path(metadata["working_folder"]) if "working_folder" in metadata else None,
        MaskKind(metadata["settings"].get("mask", MaskKind.USABLE)),
        Path.cwd(),
        image_root and image_root.absolute(),
        metadata["format_version"],
        bool(metadata["settings"].get(SYNTHETIC_ORIGIN_KEY)),
    )
    target = Target(metadata["settings"].get("target", Target.ALL))
    return lambda row: ResultRecord.from_values(_parse_row(row) | {"target": target}, context)


def _parse_row(row: CsvRow) -> Values:
    values: Values = {"image": row["image"], "verdict": row["verdict"].lower(), "eye": row["eye"]}
    if values["verdict"] not in Verdict:
        raise row.create_error(f"`verdict` is {row['verdict']!r}, not one of {', '.join(Verdict)}")
    for part, names in ELLIPSE_COLUMNS.items():
        if ellipse := row.parse_ellipse(part):
            values.update(zip(names, [getattr(ellipse, key) for key in ELLIPSE_KEYS], strict=True))
    for name, cell in row.values.items():
        if cell and name in COLUMNS and name not in values and name not in _ELLIPSE_COLUMN_NAMES:
            try:
                values[name] = COLUMNS[name].parse_cell(row)
            except IrisureError:
                if name in _VALIDATED_COLUMNS:
                    raise
    return values


def write_records(
    directory: Path, records: Iterable[ResultRecord], columns: Sequence[Column]
) -> Iterator[ResultRecord]:
    """Write each record and yield it. The file appears atomically after the last one."""
    with open_atomic(directory / RESULTS_FILE, unique=False) as handle:
        writer = csv.writer(handle)
        writer.writerow(column.name for column in columns)
        for record in records:
            values = record.to_values()
            writer.writerow(
                [column.format_cell(values[column.name]) if column.name in values else "" for column in columns]
            )
            yield record
