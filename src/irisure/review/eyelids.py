"""Converts between the eyelids of a mask and the curves that a user can drag."""

import cmath
import math

import numpy as np

from irisure.arrays import FloatArray, Mask, to_complex, to_xy
from irisure.structures.segmentation import Eyelids, Segmentation

EYELID_POINT_COUNT = 33  # the front end has a handle on every eighth point
_HALF_WIDTH, _CLEARANCE = 1.15, 1.2  # in iris radii: a curve's extent, and its offset where it covers nothing
_MIN_COVERED_POINTS = 5


def estimate_eyelids(segmentation: Segmentation) -> Eyelids:
    """Return curves that follow the mask's edge inside the limbus and continue past it.

    A mask's edge also follows the limbus, and an eyelid placed there would clip a limbus that the user enlarges.
    """
    iris = segmentation.limbus
    to_image = cmath.rect(iris.a, math.radians(segmentation.roll_degrees))  # from the upright eye, in iris radii
    xs = np.linspace(-_HALF_WIDTH, _HALF_WIDTH, EYELID_POINT_COUNT)

    def estimate(edge: FloatArray, side: int) -> FloatArray:
        is_covered = iris.compute_normalized_radius(*edge.T) < 0.98 - 1.5 / iris.b
        covered = np.sort((to_complex(edge[is_covered]) - iris.center) / to_image)
        x, y = covered.real, covered.imag
        ys = side * (_CLEARANCE - 0.2 * xs**2)
        if len(x) >= _MIN_COVERED_POINTS and np.ptp(x) > 0.3:
            trend = np.polynomial.Polynomial.fit(x, y, 2 if np.ptp(x) > 1 else 1)
            ys = trend(xs) + np.interp(xs, x, y - trend(x))
        return to_xy(iris.center + (xs + 1j * ys) * to_image)

    return estimate(segmentation.upper_lid, -1), estimate(segmentation.lower_lid, 1)


def rasterize_aperture(eyelids: Eyelids, box: tuple[slice, slice]) -> Mask:
    """Return the pixels of `box` between the eyelids. Each curve runs from the eye's left to its right, at any roll."""
    rows, columns = np.ogrid[box]
    pixels = columns + 1j * rows

    def compute_depth(eyelid: FloatArray) -> FloatArray:
        """The distance of each pixel below the curve, perpendicular to its chord."""
        points = to_complex(eyelid)
        rotation = np.exp(-1j * np.angle(points[-1] - points[0]))
        curve, rotated = np.sort(points * rotation), pixels * rotation
        return rotated.imag - np.interp(rotated.real, curve.real, curve.imag)

    return (compute_depth(eyelids[0]) > 0) & (compute_depth(eyelids[1]) < 0)
