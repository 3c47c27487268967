"""Applies the labels and corrections from `irisure review` to the records of a run.

A label describes one automatic segmentation, and is stale once that changes. A correction describes the eye, and
stays valid while the image is the same. Stale entries are kept, since the run may be repeated with its old settings.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from irisure.runs.result_record import ResultRecord
from irisure.runs.review_store import Entry, ReviewKey, ReviewStore
from irisure.runs.run_directory import read_records
from irisure.structures.segmentation import MaskKind
from irisure.verdict import PARTS_BY_TARGET, Reason, Verdict

log = logging.getLogger(__name__)

_TRACK_MEASUREMENTS = ("blink", "mm_per_pixel", "torsion")  # computed from many frames, so a correction keeps them


@dataclass(frozen=True)
class Review:
    """An automatic result with what the user says about it."""

    automatic: ResultRecord
    label: bool | None = None  # whether `automatic` is correct
    correction_id: str | None = None
    corrected: ResultRecord | None = None  # with the assessor's verdict on the correction

    @property
    def record(self) -> ResultRecord:
        """The result to use. The user's decision replaces the verdict and the probabilities of the target's parts."""
        record, is_correct = self.corrected or self.automatic, bool(self.corrected) or self.label
        if is_correct is None or record.verdict not in (Verdict.ACCEPT, Verdict.REJECT):
            return record
        reason = None if is_correct else record.reason or Reason.LOOKS_WRONG
        assessment = record.assessment.update_verdict(float(is_correct), reason)
        parts = dict.fromkeys(PARTS_BY_TARGET[assessment.target], assessment.p_correct)
        return replace(record, assessment=replace(assessment, **parts))


def read_reviews(run: Path, image_root: Path | None = None) -> Iterator[Review]:
    """Yield a `Review` for every record of `run`, and then log how many labels and corrections apply."""
    store, counts = ReviewStore(run), Counter[str]()
    entries = {key: entry for key, entry in store.read_entries().items() if entry}
    for record in read_records(run, image_root):
        review = resolve_review(store, record, entries.get(get_review_key(record), {}))
        if review.corrected or review.label is not None:
            counts["corrections" if review.corrected else "labels"] += 1
        yield review
    if entries:
        stale_count = len(entries) - counts.total()
        suffix = f"; {stale_count:,} more ignored, since the result has changed" if stale_count else ""
        log.info("%s: using %s%s", run, _format_counts(counts["labels"], counts["corrections"]), suffix)


def read_reviewed_records(run: Path, image_root: Path | None = None) -> Iterator[ResultRecord]:
    """Like `read_records`, with corrections in place of automatic results, and labels in place of verdicts."""
    return (review.record for review in read_reviews(run, image_root))


def resolve_review(store: ReviewStore, record: ResultRecord, entry: Entry) -> Review:
    """Return the parts of the stored `entry` that are valid for `record`."""
    if not entry:
        return Review(record)
    signature = _get_segmentation_signature(record)
    label = entry["correct"] if entry.get("signature") == signature else None
    correction = store.read_correction(entry["correction"]) if entry.get("correction") else {}
    if not correction or correction["image"] != _get_image_signature(store, record):
        return Review(record, label)
    stored = ResultRecord.from_values(correction["values"] | {"target": record.assessment.target})
    kept = {name: value for name, value in record.measurements.items() if name in _TRACK_MEASUREMENTS}
    corrected = replace(
        record,
        **{name: getattr(stored, name) for name in ("assessment", "pupil", "iris", "mask_file", "quality_failed")},
        overlay_file="",
        measurements={**stored.measurements, **kept},
        context=record.context._replace(mask_kind=MaskKind(correction["mask"])),
    )
    # Only an incorrect segmentation needs a correction.
    return Review(record, False if correction["signature"] == signature else label, entry["correction"], corrected)


def get_review_key(record: ResultRecord) -> ReviewKey:
    return record.name, record.frame, record.eye


def set_label(record: ResultRecord, label: bool | None, entry: Entry) -> Entry:
    """Return `entry` with this label of `record`, or without a label."""
    entry = {name: value for name, value in entry.items() if name not in ("correct", "signature")}
    return entry if label is None else entry | {"correct": label, "signature": _get_segmentation_signature(record)}


def set_correction(correction_id: str | None, entry: Entry) -> Entry:
    """Return `entry` with this correction, or without one."""
    entry = {name: value for name, value in entry.items() if name != "correction"}
    return entry | {"correction": correction_id} if correction_id else entry


def serialize_correction(store: ReviewStore, automatic: ResultRecord, corrected: ResultRecord) -> Entry:
    return {
        "image": _get_image_signature(store, automatic),
        "signature": _get_segmentation_signature(automatic),
        "mask": corrected.mask_kind,
        "values": corrected.to_values(),
    }


def _get_image_signature(store: ReviewStore, record: ResultRecord) -> list[object]:
    return [*get_review_key(record), record.checksum, record.assessment.target, store.regions]


def _get_segmentation_signature(record: ResultRecord) -> list[object]:
    """It omits the verdict, which temporal smoothing and calibration change."""
    ellipses = (ellipse and [round(value, 3) for value in astuple(ellipse)] for ellipse in (record.pupil, record.iris))
    return [record.checksum, record.assessment.target, *ellipses]


def _format_counts(label_count: int, correction_count: int) -> str:
    counts = ((label_count, "label"), (correction_count, "correction"))
    return " and ".join(f"{count:,} {noun}{'' if count == 1 else 's'}" for count, noun in counts)
