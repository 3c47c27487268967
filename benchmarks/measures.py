"""Grades the rows of a run against a manifest, and computes the rates that README.md defines."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from irisure import Ellipse, Label, ResultRecord
from irisure.datasets.manifest import ManifestEntry
from irisure.evaluation.grading import MaskGrade, grade_by_iou, grade_segmentation
from irisure.evaluation.reliability import compute_calibration_error
from irisure.io.images import read_gray
from irisure.segmentation.mask_fitting import fit_segmentation
from irisure.structures.segmentation import MaskKind

TRUSTED_P_PUPIL = 0.85  # from this `p_pupil`, the pupil of a result that is not accepted is trusted
OVERLAP_KINDS = ("ring", "usable", "classes", "ellipse")  # values of `truth_kind` that are graded by IoU
TARGET_BY_LOCATION_KIND = {"pupil": "pupil", "center": "pupil", "iris": "iris"}  # graded by center and radius
_FELLOW_EYE_RADII = 5  # with two eyes, a result this far from the label belongs to the other eye


@dataclass(frozen=True)
class Outcome:
    """One labeled eye and its result. A borderline result is neither correct nor failed."""

    entry: ManifestEntry
    record: ResultRecord
    correct: bool
    failed: bool
    accepted: bool  # for a pupil label, trusted
    iou: float = math.nan
    radius_ratio: float = math.nan


def is_pupil_trusted(verdict: str, p_pupil: float | None) -> bool:
    return verdict == "accept" or (p_pupil or 0) >= TRUSTED_P_PUPIL


def grade_run(
    entries: Iterable[ManifestEntry], run: Iterable[ResultRecord], coarse_sets: Collection[str] = ()
) -> list[Outcome]:
    """Grade each labeled open eye. The masks of `coarse_sets` are graded by IoU alone, with lower limits."""
    records_by_image, outcomes = defaultdict(list), []
    for record in run:
        records_by_image[record.image].append(record)
    for entry in entries:
        records = records_by_image[entry.image]
        if entry.blink or not entry.truth_kind:
            continue
        if entry.truth_kind in OVERLAP_KINDS:
            grade = _grade_mask(entry, records[0])
            grade = grade_by_iou(grade.iou) if entry.dataset in coarse_sets else grade
            outcomes.append(
                Outcome(entry, records[0], grade.correct, grade.failed, records[0].verdict == "accept", grade.iou)
            )
        elif expected := _get_labeled_circle(entry):
            outcomes.append(_grade_location(entry, expected, records))
    return outcomes


def _grade_mask(entry: ManifestEntry, record: ResultRecord) -> MaskGrade:
    if not (record.mask and record.iris):
        return grade_by_iou(0)
    values = np.asarray(Image.open(record.mask))  # the indices of a palette, not its colors
    if record.mask_kind != MaskKind.LABELS:
        mask = values > 0
    elif entry.truth_kind == "usable":
        mask = values == Label.USABLE_IRIS
    else:
        mask = (values == Label.USABLE_IRIS) | (values == Label.COVERED_IRIS)
    return grade_segmentation(entry, fit_segmentation(mask, record.pupil, record.iris), mask)


def _get_labeled_circle(entry: ManifestEntry) -> Ellipse | None:
    """Return the labeled ellipse, or the circle with the centroid and area of a pupil mask. None if that is empty."""
    if ellipse := entry.iris if entry.truth_kind == "iris" else entry.pupil:
        return ellipse
    rows, columns = np.nonzero(read_gray(entry.truth))
    radius = math.sqrt(len(rows) / math.pi)
    return Ellipse(columns.mean(), rows.mean(), radius, radius) if radius else None


def _grade_location(entry: ManifestEntry, expected: Ellipse, records: Sequence[ResultRecord]) -> Outcome:
    part, radius = TARGET_BY_LOCATION_KIND[entry.truth_kind], expected.radius

    def compute_center_error(record: ResultRecord) -> float:
        return abs(ellipse.center - expected.center) if (ellipse := getattr(record, part)) else math.inf

    record = min(records, key=compute_center_error)
    center_error = compute_center_error(record)
    if center_error >= (_FELLOW_EYE_RADII * radius if len(records) > 1 else math.inf):
        return Outcome(entry, record, correct=False, failed=True, accepted=False)
    accepted = is_pupil_trusted(record.verdict, record.assessment.p_pupil if part == "pupil" else None)
    if entry.truth_kind == "center":
        return Outcome(entry, record, center_error <= 2, center_error > 5, accepted)
    predicted_radius = getattr(record, part).radius
    radius_error = abs(predicted_radius - radius)
    correct = center_error <= max(2, 0.2 * radius) and radius_error <= max(3, 0.2 * radius)
    failed = center_error > max(4, 0.5 * radius) or radius_error > max(5, 0.45 * radius)
    return Outcome(entry, record, correct, failed, accepted, radius_ratio=predicted_radius / radius)


def compute_mean(values: Iterable[float]) -> float:
    """Return NaN for no values, without NumPy's warning."""
    values = list(values)
    return float(np.mean(values)) if values else math.nan


def list_clear_outcomes(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """Keep the outcomes on which a verdict can be right or wrong: those with a mask that is not borderline."""
    return [outcome for outcome in outcomes if outcome.record.mask and (outcome.correct or outcome.failed)]


def list_predictions(outcomes: Iterable[Outcome]) -> np.ndarray:
    """Return `p_correct` and the label of the outcomes that are not borderline, as two rows."""
    pairs = [(outcome.record.p_correct or 0, outcome.correct) for outcome in list_clear_outcomes(outcomes)]
    return np.array(pairs, float).reshape(-1, 2).T


def compute_rates(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """A rate over no samples is NaN."""
    clear, with_mask = list_clear_outcomes(outcomes), [outcome for outcome in outcomes if outcome.record.mask]
    ratios = [outcome.radius_ratio for outcome in outcomes if outcome.correct]
    return {
        "mean_iou": compute_mean(outcome.iou for outcome in outcomes),
        "accepted": compute_mean(outcome.accepted for outcome in outcomes),
        "correct": compute_mean(outcome.correct for outcome in outcomes),
        "yield": compute_mean(outcome.correct and outcome.accepted for outcome in outcomes),
        "failed": compute_mean(outcome.failed for outcome in outcomes),
        "silent_failures": compute_mean(outcome.failed and outcome.accepted for outcome in outcomes),
        "correct_rejected": compute_mean(not outcome.accepted for outcome in outcomes if outcome.correct),
        "verdict_accuracy": compute_mean(outcome.accepted == outcome.correct for outcome in clear),
        "brier_score": compute_mean(((outcome.record.p_correct or 0) - outcome.correct) ** 2 for outcome in clear),
        "calibration_error": compute_calibration_error(*list_predictions(outcomes)),
        "iou_error": compute_mean(abs((item.record.assessment.expected_iou or 0) - item.iou) for item in with_mask),
        "radius_ratio": float(np.median(ratios)) if ratios else math.nan,
    }
