"""Detects eyelashes, shadows and specular reflections as intensity outliers within the iris."""

import cv2
import numpy as np

from irisure.arrays import FloatArray, Mask
from irisure.geometry.crop import AffineCrop
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.segmentation.classical.eyelids import Eyelids
from irisure.segmentation.classical.intensity import to_log_intensity

_CROP_SIZE = 200
_CROP_HALF_WIDTH = 1.1  # in iris radii
_ROWS, _COLUMNS = np.indices((_CROP_SIZE, _CROP_SIZE), np.float32)
_DILATION_KERNEL = np.ones((3, 3), np.uint8)
_EYELASH_KERNEL = np.ones((3, 11), np.uint8)  # wider than a single eyelash
_SATURATION_LEVEL = to_log_intensity(np.array([[245]], np.uint8)).item()
_MAX_ROOT_DISTANCE = 8  # crop pixels from the eyelid margin to the start of an eyelash


def detect_occlusion(
    pyramid: ImagePyramid, pupil: Ellipse, iris: Ellipse, eyelids: Eyelids, box: tuple[slice, slice]
) -> Mask:
    """Return the occlusion mask of the image region `box`."""
    crop = AffineCrop.from_center(iris.x, iris.y, _CROP_HALF_WIDTH * iris.a, _CROP_SIZE)
    upper, lower = (np.interp(_COLUMNS[0], *crop.from_image(eyelid).T).astype(np.float32) for eyelid in eyelids)
    eyelid_distance = np.minimum(_ROWS - upper, lower - _ROWS)
    region = iris.transform(crop.inverse).mask(_ROWS.shape) & crop.compute_valid_mask(pyramid.image.shape)
    region &= pupil.transform(crop.inverse).compute_normalized_radius(_COLUMNS, _ROWS) > 1.12
    region &= eyelid_distance > 0
    occlusion = np.zeros(_ROWS.shape, np.uint8)
    if region.any():
        reference = region & (_ROWS - upper >= np.median((_ROWS - upper)[region]))  # far from the upper eyelashes
        intensity = cv2.GaussianBlur(to_log_intensity(pyramid.sample(crop)), (3, 3), 0.6)
        median, std = _compute_robust_statistics(intensity[reference])
        dark = _detect_dark_lines(intensity, reference) | (intensity < median - max(3.5 * std, 0.45))
        eyelashes = _keep_seeded_components(dark & region, eyelid_distance < _MAX_ROOT_DISTANCE)
        occlusion[eyelashes | _detect_reflections(intensity, median, std)] = 255
    return crop.project(occlusion, box[1].start, box[0].start, pyramid.image[box].shape) > 127


def _compute_robust_statistics(values: FloatArray) -> tuple[float, float]:
    """Return the median, and the standard deviation estimated from the interquartile range."""
    lower_quartile, median, upper_quartile = np.percentile(values, (25, 50, 75)).tolist()
    return median, (upper_quartile - lower_quartile) / 1.35


def _detect_dark_lines(intensity: FloatArray, reference: Mask) -> Mask:
    """Return the thin lines that are darker than the iris texture in `reference`."""
    response = cv2.morphologyEx(intensity, cv2.MORPH_BLACKHAT, _EYELASH_KERNEL)
    median, std = _compute_robust_statistics(response[reference])
    return response > max(median + 3.5 * std, 0.1)


def _keep_seeded_components(mask: Mask, seeds: Mask) -> Mask:
    """Keep the components of `mask` that touch `seeds`. Crypts are as dark as eyelashes, but touch no eyelid."""
    component_count, labels = cv2.connectedComponents(cv2.dilate(mask.view(np.uint8), _DILATION_KERNEL))
    components = labels.astype(np.int32, copy=False)
    is_seeded = np.zeros(component_count, bool)
    is_seeded[components[mask & seeds]] = True
    return mask & is_seeded[components]


def _detect_reflections(intensity: FloatArray, median: float, std: float) -> Mask:
    """Return the pixels that are saturated or far brighter than the iris, dilated to include their halo."""
    bright = intensity > min(median + max(4 * std, 0.45), max(_SATURATION_LEVEL, median + 0.15))
    return cv2.dilate(bright.view(np.uint8), _DILATION_KERNEL).view(bool)
