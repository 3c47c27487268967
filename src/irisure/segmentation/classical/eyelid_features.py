"""Feature maps that indicate an eyelid margin, in a fixed-size crop around the iris."""

import cv2
import numpy as np

from irisure.arrays import FloatArray, ImageArray, Mask
from irisure.geometry.crop import AffineCrop
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.segmentation.classical.intensity import suppress_eyelashes, suppress_reflections, to_log_intensity

type FeatureMaps = dict[str, FloatArray]

CROP_SIZE = 104
IRIS_RADIUS = 40  # in crop pixels
CROP_CENTER = (CROP_SIZE - 1) / 2

_ROWS, _COLUMNS = np.indices((CROP_SIZE, CROP_SIZE), np.float32)
_NORMALIZED_Y = (_ROWS - CROP_CENTER) / IRIS_RADIUS
_NORMALIZED_RADIUS = np.hypot(_COLUMNS - CROP_CENTER, _ROWS - CROP_CENTER) / IRIS_RADIUS
_SOFT_IRIS_MASK = np.clip(10 * (1 - _NORMALIZED_RADIUS), 0, 1)
_REFERENCE_BAND = (_NORMALIZED_RADIUS < 0.95) & (_NORMALIZED_Y > -0.15) & (_NORMALIZED_Y < 0.45)  # rarely occluded
_SURROUND = (_NORMALIZED_RADIUS > 0.9) & (np.abs(_NORMALIZED_Y) < 1)


def extract_eyelid_features(pyramid: ImagePyramid, pupil: Ellipse, iris: Ellipse) -> tuple[FeatureMaps, FeatureMaps]:
    """Return the maps of the upper and lower eyelid. The lower maps are flipped, so the eyelid is on top in both."""
    crop = AffineCrop.from_center(iris.x, iris.y, iris.a * CROP_SIZE / (2 * IRIS_RADIUS), CROP_SIZE)
    patch, pupil = pyramid.sample(crop), pupil.transform(crop.inverse)
    pupil_distance = pupil.compute_normalized_radius(_COLUMNS, _ROWS)
    valid = (pupil_distance > 1.1 + 2.5 / pupil.a) & crop.compute_valid_mask(pyramid.image.shape)
    reference = _REFERENCE_BAND & valid
    intensity, texture, reflections = _compute_channels(patch, reference if reference.any() else _REFERENCE_BAND)
    channels = (intensity, texture, reflections, valid, (pupil_distance < 1) & (intensity < -0.5))
    return _compute_feature_maps(*channels), _compute_feature_maps(*(channel[::-1] for channel in channels))


def _compute_channels(patch: ImageArray, reference: Mask) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return contrast-normalized intensity, texture and reflections. The first two are relative to `reference`."""
    diffuse = suppress_reflections(patch, 3)
    intensity = cv2.GaussianBlur(to_log_intensity(suppress_eyelashes(diffuse, 7)), (5, 5), 0.9)
    contrast = float(0.5 * intensity[_SURROUND].std() + 0.06)
    unfiltered = to_log_intensity(patch)
    gradient = cv2.Sobel(unfiltered, cv2.CV_32F, 1, 0, scale=1 / (8 * contrast))
    texture = np.log(cv2.blur(np.abs(gradient), (5, 3)) + 0.02)
    reflections = cv2.blur(unfiltered - to_log_intensity(diffuse), (3, 3)) / contrast
    intensity = (intensity - np.median(intensity[reference])) / contrast
    return intensity, texture - np.median(texture[reference]), reflections


def _compute_feature_maps(
    intensity: FloatArray, texture: FloatArray, reflections: FloatArray, valid: Mask, pupil: Mask
) -> FeatureMaps:
    smoothed = cv2.blur(intensity, (7, 1))
    gradient = cv2.Sobel(smoothed, cv2.CV_32F, 0, 1, scale=-0.75)
    second_derivative = cv2.Sobel(smoothed, cv2.CV_32F, 0, 2, scale=2.5)
    iris = _SOFT_IRIS_MASK * valid
    rising_edge = _saturate_response(gradient) * valid
    return {
        "rising_edge": rising_edge * _SOFT_IRIS_MASK,
        "falling_edge": _saturate_response(-gradient) * iris,
        "rising_edge_below": np.roll(rising_edge, -2, axis=0),
        "rising_edge_above": np.roll(rising_edge, 2, axis=0),
        "dark_ridge": _saturate_response(second_derivative) * valid,
        "bright_ridge": _saturate_response(-second_derivative) * valid,
        "reflection": _saturate_response(2 * reflections) * valid,
        "iris_area": _integrate_below(iris),
        "bright_area": _integrate_below(_saturate_response(intensity - 0.3) * iris),
        "textured_area": _integrate_below(np.maximum(texture, 0) * iris),
        "smooth_area": _integrate_below(np.maximum(-texture, 0) * iris),
        "pupil_area": _integrate_below(pupil.astype(np.float32)),
    }


def _saturate_response(values: FloatArray) -> FloatArray:
    """Rectify `values` and compress them to [0, 1), so that no single feature dominates."""
    positive = np.maximum(values, 0)
    return positive / (1 + positive)


def _integrate_below(values: FloatArray) -> FloatArray:
    """Sum each column from every pixel down, which is the side that an eyelid leaves visible, in quarter radii."""
    return np.cumsum(values[::-1], axis=0)[::-1] * (4 / IRIS_RADIUS)
