"""Traces the boundaries in the segmentation network's maps, and fits ellipses to them."""

import math

import cv2
import numpy as np

from irisure.arrays import FloatArray, sigmoid, to_xy
from irisure.geometry.ellipse import Ellipse, EllipseFitter, fit_ellipse
from irisure.geometry.pyramid import sample_grid, sample_map
from irisure.structures.candidate import BoundaryContour

_DIRECTIONS = Ellipse(0, 0, 1, 1).compute_radial_vectors(40)
_SAMPLES_PER_RAY = 36
_RAY_LENGTH = 1.8  # in radii of the disc; covers an aspect ratio of 3
_RAY_SAMPLES = np.outer(_DIRECTIONS, np.arange(_SAMPLES_PER_RAY) + 0.5).astype(np.complex64)
_ONES = np.ones(_SAMPLES_PER_RAY, np.float32)  # a dot product is faster than `sum`
_SHARP_UNCERTAINTY, _SOFT_UNCERTAINTY = 0.4, 0.65  # map cells
_MIN_PEAK_LOGIT = 2


def trace_contour(logits: FloatArray) -> BoundaryContour:
    """Trace the boundary of the disc in a map along rays from its centroid."""
    # A faint pupil may have no positive logit; its most probable location is still the best estimate.
    if (peak := cv2.minMaxLoc(logits)[1]) < _MIN_PEAK_LOGIT:
        logits = logits + (_MIN_PEAK_LOGIT - peak)
    moments = cv2.moments((logits > 0).view(np.uint8))
    area = moments["m00"]
    x, y, radius = moments["m10"] / area, moments["m01"] / area, max(1.0, math.sqrt(area / math.pi))
    step = _RAY_LENGTH * radius / _SAMPLES_PER_RAY
    profiles = sigmoid(sample_grid(logits, to_xy(_RAY_SAMPLES * step + complex(x, y))))
    lengths = profiles.dot(_ONES) * step
    points = _DIRECTIONS * lengths + complex(x, y)
    uncertainty = lengths - np.vecdot(profiles, profiles) * step
    uncertainty += profiles[:, -1]  # a ray that ends inside the disc does not locate its boundary
    ellipse = EllipseFitter(points).fit(1 / (uncertainty + 0.1) ** 2, roundness=0.002)
    if ellipse is None or not 0.4 * radius < ellipse.a < 2.5 * radius:
        ellipse = Ellipse(x, y, radius, radius)
    return BoundaryContour(ellipse, to_xy(points), uncertainty)


def fit_limbus(iris: BoundaryContour, pupil: BoundaryContour, aperture: FloatArray) -> Ellipse:
    """Give the occluded part of the limbus the shape of a clearly foreshortened pupil.

    Both are circles in almost one plane, but the network, like most ground truth, draws the occluded part too round.
    """
    shape = pupil.ellipse
    confidence = _ramp(shape.b / shape.a, 0.93, 0.85)
    if confidence:
        visibility = _ramp(float((sample_map(aperture, pupil.points) > 0).mean()), 0.7, 0.9)
        confidence *= visibility * _ramp(float(pupil.uncertainty.mean()), _SOFT_UNCERTAINTY, _SHARP_UNCERTAINTY)
    if not confidence:
        return iris.ellipse
    frontal_to_map = np.column_stack([np.reshape(shape.axes, (2, 2)).T / shape.radius, (0, 0)])
    weights = 1 - 0.99 * confidence**0.5 * sigmoid(4 - sample_map(aperture, iris.points))
    fitted = fit_ellipse(iris.points @ np.linalg.inv(frontal_to_map[:, :2]).T, weights, roundness=0.04 * confidence)
    return fitted.transform(frontal_to_map) if fitted else iris.ellipse


def _ramp(value: float, zero_at: float, one_at: float) -> float:
    return min(max((value - zero_at) / (one_at - zero_at), 0.0), 1.0)
