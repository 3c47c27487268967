"""The operations of `irisure review` on one run. The server calls them from several threads."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any

from irisure.datasets.samples import SampleReader
from irisure.errors import ImageError, IrisureError
from irisure.io.masks import write_mask
from irisure.io.png import encode_mask, encode_rgb
from irisure.models.bundle import load_bundle
from irisure.pipeline.result import Result
from irisure.review.correction import assess_shapes, segment_at
from irisure.review.items import Item, describe_assessment, describe_details, render_thumbnail
from irisure.review.page import describe_run, read_settings
from irisure.review.record_table import open_record_table
from irisure.review.sampling import suggest_samples
from irisure.review.shapes import Shapes
from irisure.runs.result_loader import load_result
from irisure.runs.result_record import ResultRecord
from irisure.runs.result_writer import RunSettings
from irisure.runs.review_store import REVIEW_DIRECTORY, ReviewStore
from irisure.runs.reviews import Review, get_review_key, resolve_review, serialize_correction, set_correction, set_label
from irisure.runs.run_directory import get_default_model
from irisure.structures.options import Assessor, Target
from irisure.structures.segmentation import MaskKind
from irisure.verdict import Verdict

type Annotations = dict[int, dict[str, Any]]  # by row: its label and correction, as the front end holds them

_SUGGESTION_COUNT = 1000


class ReviewSession:
    def __init__(self, run: Path, image_root: Path | None = None, model: Path | None = None) -> None:
        self.run, self._store = run, ReviewStore(run)
        self.catalog, self._get_record = open_record_table(run, image_root)
        settings, model = read_settings(run), model or get_default_model(run)
        mask_kind = settings.get("mask") if settings.get("mask") in (MaskKind.REGION, MaskKind.LABELS) else None
        self._settings = RunSettings(
            run,
            MaskKind(mask_kind or MaskKind.USABLE),
            model,
            assessor=Assessor(settings["assessor"]),
            target=Target(settings["target"]),
        )
        self.description = describe_run(run, self.catalog, self._get_record, load_bundle(model))
        self._store.read_entries()  # an unreadable store is reported before the browser opens
        # The viewer has its own reader, so that it neither waits for thumbnails nor loses its position in a video.
        self._thumbnail_reader, self._thumbnail_lock = SampleReader(), Lock()
        self._viewer_reader, self._viewer_lock = SampleReader(), Lock()
        self._load_automatic = lru_cache(4)(lambda row: self._load_result(self._get_record(row)))

    @cached_property
    def suggestions(self) -> list[int]:
        return suggest_samples(self.catalog, _SUGGESTION_COUNT)

    def list_annotations(self) -> Annotations:
        entries = {key: entry for key, entry in self._store.read_entries().items() if entry}
        positions = {(name, frame) for name, frame, _ in entries}
        names, frames, annotations = {name for name, _ in positions}, self.catalog.columns["frame"], {}
        for row in [row for row, name in enumerate(self.catalog.names) if name in names] if names else ():
            if (self.catalog.names[row], int(frames[row]) if frames[row] >= 0 else None) in positions:
                record = self._get_record(row)
                review = resolve_review(self._store, record, entries.get(get_review_key(record), {}))
                annotations[row] = _describe_annotation(review)
        return annotations

    def save_labels(self, labels: Sequence[tuple[int, bool | None]]) -> Annotations:
        if any(label is not None and not isinstance(label, bool) for _, label in labels):
            raise IrisureError("each label must be true, false or null")
        records = [(self._get_valid_record(row), label) for row, label in labels]
        self._store.update_entries([(get_review_key(r), partial(set_label, r, label)) for r, label in records])
        return {row: _describe_annotation(self._read_review(row)) for row, _ in labels}

    def select_correction(self, row: int, correction_id: str | None) -> Annotations:
        """Make one of the row's stored corrections the current one, or none."""
        key = get_review_key(self._get_valid_record(row))
        self._store.update_entries([(key, partial(set_correction, correction_id))])
        return {row: _describe_annotation(self._read_review(row))}

    def correct_shapes(self, row: int, values: dict[str, Any]) -> Annotations:
        shapes, automatic = Shapes.from_dict(values, self._settings.target != Target.PUPIL), self._load_valid(row)
        pipeline = self._settings.load_pipeline()
        result = assess_shapes(pipeline, automatic.decoded_image, shapes, automatic.segmentation)
        return self._save_correction(row, result, shapes)

    def correct_from_click(self, row: int, x: float, y: float) -> Annotations:
        """Return no annotation if there is no eye at (x, y)."""
        result = segment_at(self._settings.load_pipeline(), self._load_valid(row).decoded_image, complex(x, y))
        return self._save_correction(row, result) if result else {}

    def render_thumbnail(self, row: int) -> Item:
        review = self._read_review(row)
        with self._thumbnail_lock:
            return render_thumbnail(review.corrected or review.automatic, self._thumbnail_reader)

    def describe_details(self, row: int) -> Item:
        review = self._read_review(row)
        try:
            result = self._load_result(review.corrected) if review.corrected else self._load_valid(row)
        except IrisureError as error:
            return {"error": str(error)}
        item = describe_details(review.corrected or review.automatic, result)
        if review.correction_id:  # the dragged shapes, which the mask only approximates
            item["shapes"] = self._store.read_correction(review.correction_id)["shapes"] or item["shapes"]
            item["automatic"] = describe_assessment(review.automatic.assessment)
        return item

    def encode_image(self, row: int) -> bytes:
        """Return a PNG file of the pixels that the model saw, whatever the input's format."""
        pixels = self._load_valid(row).image
        return encode_rgb(pixels) if pixels.ndim == 3 else encode_mask(pixels, (slice(None), slice(None)), pixels.shape)

    def _save_correction(self, row: int, result: Result, shapes: Shapes | None = None) -> Annotations:
        automatic, correction_id, segmentation = self._get_record(row), uuid.uuid4().hex, result.segmentation
        assert segmentation
        corrected = replace(
            automatic,
            assessment=result.to_assessment(),
            pupil=segmentation.pupil,
            iris=segmentation.iris,
            mask_file=f"{REVIEW_DIRECTORY}/masks/{correction_id}.png",
            measurements=result.compute_measurements(automatic.is_video_frame, quality=False, features=False),
            quality_failed="",
            context=automatic.context._replace(mask_kind=self._settings.mask),
        )
        write_mask(self.run / corrected.mask_file, segmentation, self._settings.mask)
        entry = serialize_correction(self._store, automatic, corrected) | {"shapes": shapes and shapes.to_dict()}
        self._store.add_correction(correction_id, entry)
        return self.select_correction(row, correction_id)

    def _read_review(self, row: int) -> Review:
        record = self._get_record(self._validate_row(row))
        return resolve_review(self._store, record, self._store.read_entry(get_review_key(record)))

    def _get_valid_record(self, row: int) -> ResultRecord:
        record = self._get_record(self._validate_row(row))
        if record.verdict == Verdict.ERROR:
            raise ImageError(record.message or f"{record.name}: has verdict 'error'")
        return record

    def _validate_row(self, row: int) -> int:
        if not (isinstance(row, int) and 0 <= row < len(self.catalog.names)):
            raise IrisureError(f"row is {row}, but the run has {len(self.catalog.names):,} rows")
        return row

    def _load_valid(self, row: int) -> Result:
        self._get_valid_record(row)
        return self._load_automatic(row)

    def _load_result(self, record: ResultRecord) -> Result:
        with self._viewer_lock:
            result = load_result(record, self._viewer_reader, needs_mask=False)
            _ = result.image  # a video frame's pixels are converted lazily, with the decoder's state
            return result


def _describe_annotation(review: Review) -> dict[str, Any]:
    pupil = review.corrected and review.corrected.pupil
    return {"label": review.label, "correction": review.correction_id, "pupilRadius": pupil and pupil.a}
