"""Grades a segmentation against ground truth, for evaluation and for the assessor's training targets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from irisure.arrays import Mask
from irisure.datasets.manifest import ManifestEntry
from irisure.evaluation.ground_truth import read_ground_truth
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.masks import compute_iou, fill_convex_hull
from irisure.segmentation.mask_fitting import fit_segmentation
from irisure.structures.segmentation import Label, Segmentation


class ErrorLimits(NamedTuple):
    """An error up to `correct` is correct, one above `failed` is failed, and one between them is borderline."""

    correct: float
    failed: float


# Errors are 1 - IoU, except `false_positive` (fraction of the true area) and the limbus distances (in iris radii).
ERROR_LIMITS = {
    "region": ErrorLimits(1 - 0.85, 1 - 0.75),
    "pupil": ErrorLimits(1 - 0.85, 0.2),
    "false_positive": ErrorLimits(0.07, 0.105),
    "limbus": ErrorLimits(0.13, 0.17),
    "amodal_limbus": ErrorLimits(0.25, 0.45),
    "iris_disc": ErrorLimits(0.2, 0.32),
    "amodal_pupil": ErrorLimits(0.24, 0.34),
    "coarse": ErrorLimits(1 - 0.80, 1 - 0.65),  # where IoU is the only measure
}


@dataclass(frozen=True)
class MaskGrade:
    """A borderline segmentation is neither correct nor failed."""

    iou: float
    correct: bool
    failed: bool


def grade_segmentation(entry: ManifestEntry, segmentation: Segmentation | None, mask: Mask | None = None) -> MaskGrade:
    """Grade against any `truth_kind`. `mask` (default: `segmentation.region`) is compared with pixel labels."""
    if segmentation is None:
        return grade_by_iou(0.0)
    mask = segmentation.region if mask is None else mask
    truth = read_ground_truth(entry, mask.shape)

    def rasterize(ellipse: Ellipse | None) -> Mask:
        return ellipse.mask(mask.shape) if ellipse else np.zeros_like(mask)

    if truth.iris_mask is not None:
        return grade_iris_mask(segmentation, mask, truth.iris_mask)
    if truth.iris_disc is not None:
        return grade_by_iou(compute_iou(fill_convex_hull(mask), truth.iris_disc))
    if entry.truth_kind == "pupil":
        expected = rasterize(entry.pupil) if truth.pupil is None else truth.pupil
        return grade_by_iou(compute_iou(rasterize(segmentation.pupil), expected))
    return grade_by_iou(compute_iou(rasterize(segmentation.iris), rasterize(entry.iris)))


def grade_by_iou(iou: float) -> MaskGrade:
    """Grade against coarse ground truth."""
    limits = ERROR_LIMITS["coarse"]
    return MaskGrade(iou, correct=1 - iou <= limits.correct, failed=1 - iou > limits.failed)


def grade_iris_mask(segmentation: Segmentation, mask: Mask, true_mask: Mask) -> MaskGrade:
    """Grade `mask`, which belongs to `segmentation`, against a pixel-accurate iris mask."""
    iou, expected = compute_iou(mask, true_mask), fit_segmentation(true_mask)
    pupil_iou = compute_iou(segmentation.labels == Label.PUPIL, expected.labels == Label.PUPIL) if expected else 0
    correct = (
        1 - iou <= ERROR_LIMITS["region"].correct
        and 1 - pupil_iou <= ERROR_LIMITS["pupil"].correct
        and np.count_nonzero(mask & ~true_mask) < ERROR_LIMITS["false_positive"].correct * np.count_nonzero(true_mask)
    )
    # A mask has not failed if its IoU is low only because it excludes eyelashes.
    best_iou = max(iou, compute_iou(segmentation.region, true_mask))
    return MaskGrade(iou, bool(correct), failed=1 - best_iou > ERROR_LIMITS["region"].failed)
