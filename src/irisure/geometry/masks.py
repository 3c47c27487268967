"""Operations on boolean masks."""

import cv2
import numpy as np

from irisure.arrays import Mask


def compute_iou(first: Mask, second: Mask) -> float:
    """Compute the intersection over union; 1 if both masks are empty."""
    union = np.count_nonzero(first | second)
    return float(np.count_nonzero(first & second) / union) if union else 1.0


def fill_convex_hull(mask: Mask) -> Mask:
    filled = np.zeros(mask.shape, np.uint8)
    if mask.any():
        cv2.fillConvexPoly(filled, cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8))), 1)
    return filled.view(bool)
