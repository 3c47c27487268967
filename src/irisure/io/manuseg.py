"""Create the four point files of USIT's manuseg.

manuseg fits a parabola y(x) to each eyelid file, and masks the image above the third file's and below the fourth's.
"""

import cv2
import numpy as np
from numpy.polynomial import Polynomial

from irisure.arrays import FloatArray
from irisure.geometry.ellipse import Ellipse
from irisure.structures.segmentation import Segmentation

MAX_UPRIGHT_ROLL = 60  # degrees; beyond it, the eyelids are not above and below the iris in the image
_POINT_COUNT = 64
_MIN_EYELID_DEPTH = 0.04  # in iris radii; a shallower edge of the mask is the limbus
_MIN_HALF_SPAN = 0.3  # as a fraction of x; manuseg's float32 normal equations are singular on a narrower range
_FIT_ITERATIONS = 8


def format_manuseg_files(segmentation: Segmentation) -> dict[str, str]:
    """Return the contents of the files `inner`, `outer`, `upper` and `lower`. The eyelids' names are anatomical."""
    assert segmentation.pupil
    iris, (rows, columns) = segmentation.limbus, segmentation.box
    hull = cv2.convexHull(cv2.findNonZero(segmentation.box_labels))
    visible = cv2.fillConvexPoly(np.zeros_like(segmentation.box_labels), hull, 1)
    visible_columns = np.flatnonzero(visible.any(axis=0))
    top_y = visible[:, visible_columns].argmax(axis=0) + rows.start - 1
    bottom_y = top_y + visible[:, visible_columns].sum(axis=0, dtype=int) + 1
    x = visible_columns + columns.start
    half_span = max(iris.a, _MIN_HALF_SPAN * iris.x)
    sample_x = np.rint(np.linspace(iris.x - half_span, iris.x + half_span, _POINT_COUNT))
    top, bottom = (
        np.column_stack([sample_x, _fit_eyelid(x, y, iris, outward)(sample_x)])
        for y, outward in ((top_y, -1), (bottom_y, 1))
    )
    upper, lower = (top, bottom) if abs(segmentation.roll_degrees) <= 90 else (bottom, top)
    contours = {"inner": segmentation.pupil.outline(_POINT_COUNT), "outer": iris.outline(_POINT_COUNT)}
    return {name: _format_points(points) for name, points in (contours | {"upper": upper, "lower": lower}).items()}


def _fit_eyelid(x: FloatArray, y: FloatArray, iris: Ellipse, outward: int) -> Polynomial:
    """Fit a parabola to the top (`outward` -1) or bottom (1) edge of the visible iris.

    Where the edge is the limbus, it only bounds the parabola, which must not cut into the iris there.
    """
    is_eyelid = iris.compute_normalized_radius(x, y) < 1 - _MIN_EYELID_DEPTH
    curve = Polynomial([outward * (outward * y).max()])
    if np.count_nonzero(is_eyelid) < 5:
        return curve
    weights = is_eyelid.astype(float)
    for _ in range(_FIT_ITERATIONS):
        curve = Polynomial.fit(x, y, 2, w=weights)
        weights = np.maximum(weights, outward * (y - curve(x)) > 1)
    return curve


def _format_points(points: FloatArray) -> str:
    return "".join(f"{x} {y}\n" for x, y in np.rint(points).astype(int).tolist())
