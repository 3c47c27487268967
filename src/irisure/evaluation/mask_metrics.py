"""The metrics of one mask against its ground truth."""

from dataclasses import dataclass

import cv2
import numpy as np

from irisure.arrays import FloatArray, Mask
from irisure.evaluation.grading import grade_by_iou, grade_iris_mask
from irisure.geometry.masks import compute_iou
from irisure.segmentation.mask_fitting import fit_segmentation
from irisure.structures.segmentation import Label, Segmentation


@dataclass(frozen=True, kw_only=True)
class MaskMetrics:
    """The metrics of one image. The defaults are those of a missing mask. The fields are the columns of pictures.csv.

    Attributes
    ----------
    image : str
        The image's path if it is known, or else that of the ground truth, or the index of the pair.
    iou, dice : float
    e1, e2 : float
        The fraction of misclassified pixels; the mean of the false negative and false positive rates.
    boundary_distance : float
        The average symmetric surface distance in pixels; NaN if a mask is empty.
    correct, failed : bool
        A borderline mask is neither.
    accepted : bool or None
        None for a plain mask, which has no verdict.
    p_correct, expected_iou : float
        NaN for a plain mask.
    truth : str
        Identifies the ground truth, which pairs the rows of two segmenters.
    truth_fraction : float
        The fraction of the image that the ground truth covers.
    subject : str
        Empty if unknown.
    missing : bool
        Whether the segmenter gave no readable mask.
    """

    image: str = ""
    frame: int | None = None
    iou: float = 0
    dice: float = 0
    e1: float
    e2: float = 0.5
    boundary_distance: float = np.nan
    correct: bool = False
    failed: bool = True
    accepted: bool | None = None
    p_correct: float = np.nan
    expected_iou: float = np.nan
    truth: str = ""
    truth_fraction: float
    subject: str = ""
    missing: bool = True


def compute_mask_metrics(
    segmentation: Segmentation | None, mask: Mask | None, true_mask: Mask, coarse: bool
) -> MaskMetrics:
    """Grade `mask`, which belongs to `segmentation`. None counts as empty: omitting it would favor a tool."""
    is_missing, mask = mask is None, np.zeros_like(true_mask) if mask is None else mask
    if segmentation and not segmentation.iris:
        true_mask = _extract_pupil_mask(true_mask)
    if segmentation and segmentation.iris and not coarse:
        grade = grade_iris_mask(segmentation, mask, true_mask)
    else:
        grade = grade_by_iou(compute_iou(mask, true_mask))
    true_count = int(np.count_nonzero(true_mask))
    false_negatives, false_positives = np.count_nonzero(true_mask & ~mask), np.count_nonzero(mask & ~true_mask)
    distances = compute_boundary_distances(mask, true_mask)
    return MaskMetrics(
        iou=grade.iou,
        dice=2 * grade.iou / (1 + grade.iou),
        e1=float(false_negatives + false_positives) / mask.size,
        e2=float(false_negatives / max(true_count, 1) + false_positives / max(mask.size - true_count, 1)) / 2,
        boundary_distance=float(distances.mean()) if distances.size else np.nan,
        correct=grade.correct,
        failed=grade.failed,
        truth_fraction=true_count / mask.size,
        missing=is_missing,
    )


def _extract_pupil_mask(true_mask: Mask) -> Mask:
    """Return the hole of an iris mask, or else `true_mask`, which is then a pupil mask."""
    annulus = fit_segmentation(true_mask)
    return annulus.labels == Label.PUPIL.value if annulus and annulus.pupil else true_mask


def compute_boundary_distances(first: Mask, second: Mask) -> FloatArray:
    """Return the distance of each boundary pixel of either mask to the other's boundary; none if a mask is empty."""
    if not (first.any() and second.any()):
        return np.empty(0)
    left, top, width, height = cv2.boundingRect((first | second).view(np.uint8))
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    crops = (mask[top : top + height, left : left + width] for mask in (first, second))
    edges = [crop & ~cv2.erode(crop.astype(np.uint8), cross, borderValue=(0,)).view(bool) for crop in crops]
    distances = [cv2.distanceTransform((~edge).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for edge in edges]
    return np.concatenate([distances[0][edges[1]], distances[1][edges[0]]])
