"""Eyelid fitting: an exhaustive search for the circular arc with the highest weighted feature sum."""

import numpy as np

from irisure.arrays import FloatArray
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.segmentation.classical.eyelid_features import (
    CROP_CENTER,
    CROP_SIZE,
    IRIS_RADIUS,
    FeatureMaps,
    extract_eyelid_features,
)

type Eyelids = tuple[FloatArray, FloatArray]  # upper and lower, each (n, 2) points across the iris
type EyelidWeights = dict[str, tuple[float, float]]  # (upper, lower) weights of each feature map and prior term

# Tuned on labeled images.
NIR_EYELID_WEIGHTS: EyelidWeights = {
    "rising_edge": (7.3, 12.6),
    "falling_edge": (10.6, 11.9),
    "rising_edge_below": (-17.7, 1.3),
    "rising_edge_above": (7.9, 1.6),
    "dark_ridge": (15.5, 20.5),
    "bright_ridge": (16.7, 7.8),
    "reflection": (-8.6, -16.3),
    "iris_area": (10.3, 6.1),
    "bright_area": (-33.8, -18.2),
    "textured_area": (-9.5, -15.0),
    "smooth_area": (-12.2, -3.6),
    "pupil_area": (5.5, 1.6),
    "height": (-6.0, 3.2),
    "height_squared": (7.7, 7.5),
    "tilt_squared": (-14.1, -7.8),
    "curvature": (4.9, 1.8),
    "curvature_squared": (-8.1, -5.1),
}

# The parameters of every candidate arc. Heights are in iris radii from the iris center, positive toward the eyelid.
_HEIGHT, _TILT, _CURVATURE = (
    grid.ravel()
    for grid in np.meshgrid(np.arange(-8, 49) / IRIS_RADIUS, np.linspace(-0.3, 0.3, 7), np.linspace(0.08, 0.64, 5))
)
_PRIOR_TERMS = {
    "height": _HEIGHT,
    "height_squared": _HEIGHT**2,
    "tilt_squared": _TILT**2,
    "curvature": _CURVATURE,
    "curvature_squared": _CURVATURE**2,
}


def _evaluate_arc(x: FloatArray, height: FloatArray, tilt: FloatArray, curvature: FloatArray) -> FloatArray:
    """Return the arc's height at `x`. `height` and `tilt`, the sine of the slope angle, apply at x = 0."""
    return height + (np.sqrt(np.maximum(1 - (curvature * x - tilt) ** 2, 0)) - np.sqrt(1 - tilt**2)) / curvature


_COLUMNS = np.arange(8, CROP_SIZE - 8, 3)[:, None]
_ROWS = CROP_CENTER - IRIS_RADIUS * _evaluate_arc((_COLUMNS - CROP_CENTER) / IRIS_RADIUS, _HEIGHT, _TILT, _CURVATURE)
_FLAT_INDICES = np.rint(_ROWS).astype(int).clip(0, CROP_SIZE - 1) * CROP_SIZE + _COLUMNS  # (columns, arcs)
_OUTPUT_X = np.linspace(-1, 1, 41)


def fit_eyelids(pyramid: ImagePyramid, pupil: Ellipse, iris: Ellipse, weights: EyelidWeights) -> Eyelids:
    """Return both eyelid margins in image pixels. An eyelid that occludes nothing lies outside the iris."""
    upper_maps, lower_maps = extract_eyelid_features(pyramid, pupil, iris)
    x = iris.x + iris.a * _OUTPUT_X
    top = iris.y - iris.a * _find_best_arc(upper_maps, weights, 0)
    bottom = iris.y + iris.a * _find_best_arc(lower_maps, weights, 1)
    return np.column_stack([x, np.minimum(top, bottom)]), np.column_stack([x, bottom])


def _find_best_arc(feature_maps: FeatureMaps, weights: EyelidWeights, eyelid_index: int) -> FloatArray:
    score_map = sum(weights[name][eyelid_index] * values for name, values in feature_maps.items())
    prior = sum(weights[name][eyelid_index] * values for name, values in _PRIOR_TERMS.items())
    best = (np.take(score_map, _FLAT_INDICES).mean(axis=0) + prior).argmax()
    return _evaluate_arc(_OUTPUT_X, _HEIGHT[best], _TILT[best], _CURVATURE[best])
