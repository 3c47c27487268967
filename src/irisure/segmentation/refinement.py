"""Refines ellipses with the edges of the full-resolution image.

A sharp edge moves the ellipse. Where the edge is occluded, soft or cluttered, the network's estimate stays.
"""

from typing import NamedTuple

import numpy as np

from irisure.arrays import ComplexPoints, FloatArray, to_xy
from irisure.geometry.crop import AffineCrop
from irisure.geometry.ellipse import Ellipse, EllipseFitter
from irisure.geometry.pyramid import ImagePyramid, sample_map
from irisure.structures.candidate import CropPrediction, MapChannel

_RAY_COUNT = 64
_OFFSETS = np.arange(-7, 8, dtype=np.float32)
_RAY_OFFSETS = _OFFSETS[:, None].astype(complex)  # so that no call converts them
_POWERS = _OFFSETS[1:-1] ** np.arange(3, dtype=np.float32)[:, None]
_MOMENTS = _POWERS * np.exp(-3 * (_OFFSETS[1:-1] / 5) ** 2)  # a prior that the network's error is small
_LIMBUS_STEP, _PUPIL_STEP = 0.011, 0.028  # between samples, in radii
_MIN_PUPIL_STEP = 0.7  # pixels
_MIN_IRIS_RADIUS, _MIN_PUPIL_RADIUS = 56, 11  # pixels; below them the networks' crops have the full resolution
_PRIOR_WEIGHT = 0.15  # of the network's ellipse, relative to a sharp edge
_MIN_SHARP_PUPIL_STRENGTH = 0.3
_TOLERANCES = (0.5, 0.3)  # in steps
_MIN_WEIGHT = 0.002  # of a ray without an edge


class _EdgeFit(NamedTuple):
    ellipse: Ellipse
    points: ComplexPoints
    normals: ComplexPoints  # outward, one step long
    strengths: FloatArray


def refine_limbus(pyramid: ImagePyramid, prediction: CropPrediction) -> Ellipse:
    iris = prediction.iris
    if iris.a < _MIN_IRIS_RADIUS:
        return iris
    step = min(_LIMBUS_STEP * iris.a, iris.b / 10)
    fit = _fit_edge(pyramid, iris, step, prediction.crop, prediction.logits[MapChannel.APERTURE])
    return fit.ellipse if fit else iris


def refine_pupil(
    pyramid: ImagePyramid, pupil: Ellipse, crop: AffineCrop, aperture: FloatArray
) -> tuple[Ellipse, float]:
    """Return the refined pupil and the mean strength of its edge. `aperture` holds logits over `crop`.

    A sharp pupil is fitted to its edge alone, without outliers from eyelashes or glints, which reduces jitter.
    """
    step = min(max(_PUPIL_STEP * pupil.a, _MIN_PUPIL_STEP), pupil.b / 10)
    if pupil.b < _MIN_PUPIL_RADIUS or not (fit := _fit_edge(pyramid, pupil, step, crop, aperture)):
        return pupil, 0.0
    if (strength := float(fit.strengths.sum()) / _RAY_COUNT) < _MIN_SHARP_PUPIL_STRENGTH:
        return fit.ellipse, strength
    # The edge offsets are biased towards the start, whose jitter a second measurement removes.
    fit = _fit_edge(pyramid, fit.ellipse, step, crop, aperture) or fit
    ellipse, squared_strengths = fit.ellipse, fit.strengths * fit.strengths
    for tolerance in _TOLERANCES:
        residuals = ellipse.compute_signed_distance(fit.points)
        weights = squared_strengths * _weigh_inliers(residuals, tolerance * step) + _MIN_WEIGHT
        pullback = residuals * (_MIN_WEIGHT / step) / weights  # a ray without an edge stays on the previous fit
        ellipse = EllipseFitter(fit.points - fit.normals * pullback).fit(weights) or ellipse
    return ellipse, strength


def _fit_edge(
    pyramid: ImagePyramid, ellipse: Ellipse, step: float, crop: AffineCrop, aperture: FloatArray
) -> _EdgeFit | None:
    radial = ellipse.compute_radial_vectors(_RAY_COUNT)
    points, normals = radial + ellipse.center, radial * (step / abs(radial))
    offsets, strengths = _locate_edges(pyramid, points, normals, step)
    strengths *= sample_map(aperture, crop.from_image(to_xy(points))) > 2
    if (total_strength := float(strengths.sum())) < 0.1 * _RAY_COUNT:
        return None
    mean_offset = float(strengths.dot(offsets)) / total_strength
    strengths *= _weigh_inliers(offsets - mean_offset, 2)
    weights = strengths + _PRIOR_WEIGHT
    shifts = (strengths * offsets + _PRIOR_WEIGHT * mean_offset * (float(strengths.sum()) / _RAY_COUNT)) / weights
    fitted = EllipseFitter(points + normals * shifts).fit(weights) or ellipse
    return _EdgeFit(fitted, points + normals * offsets, normals, strengths)


def _weigh_inliers(residuals: FloatArray, tolerance: float) -> FloatArray:
    """Return weights near 1 within `tolerance`, and near 0 beyond it."""
    return tolerance**4 / (np.square(residuals * residuals) + tolerance**4)


def _locate_edges(
    pyramid: ImagePyramid, points: ComplexPoints, normals: ComplexPoints, step: float
) -> tuple[FloatArray, FloatArray]:
    """Return each ray's edge offset in steps, and its strength: 1 for a single sharp edge, 0 for none."""
    profiles = pyramid.sample_points(to_xy(_RAY_OFFSETS * normals + points), step).astype(np.float32)
    gradients, contrasts = profiles[2:] - profiles[:-2], profiles[-1] - profiles[0]
    median_contrast = sorted(contrasts.tolist())[_RAY_COUNT // 2]
    if median_contrast < 0:  # a bright pupil
        gradients, contrasts, median_contrast = -gradients, -contrasts, -median_contrast
    positive = np.maximum(gradients, 0)
    total, first_moment, second_moment = _MOMENTS.dot(positive * positive * positive)
    total += 1e-6
    offsets = first_moment / total
    variance = second_moment / total - offsets * offsets
    monotonicity = np.minimum(np.maximum(contrasts, 0) / (_POWERS[0].dot(abs(gradients)) / 2 + 4), 1)
    is_not_glint = contrasts < 2 * median_contrast + 5
    return offsets, monotonicity * monotonicity * is_not_glint / (1 + variance * variance / 4)
