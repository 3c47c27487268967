"""Multi-scale detection of dark blobs, which are the pupil candidates."""

import math

import cv2
import numpy as np

from irisure.arrays import FloatArray
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.segmentation.classical.intensity import suppress_reflections, to_log_intensity

_FINEST_LEVEL_SIZE = 200  # approximate side length in pixels; bounds the run time
_RADII = (2.5, 3.5)  # in the pixels of each pyramid level
_SURROUND_OFFSETS = Ellipse(0, 0, 1.6, 1.6).outline(8)
_MIN_CONTRAST = 0.01
_MAX_BLOBS_PER_LEVEL = 2  # with one global limit, small blobs among the eyelashes would displace the pupil


def detect_dark_blobs(pyramid: ImagePyramid) -> list[Ellipse]:
    """Return the blobs with the highest center-surround contrast at each pyramid level."""
    level, scale = pyramid.get_level(math.sqrt(pyramid.image.size) / _FINEST_LEVEL_SIZE)
    blobs = []
    while min(level.shape) >= 8:
        level = suppress_reflections(level, 3)
        intensity = to_log_intensity(cv2.GaussianBlur(level, (5, 5), 0.8))
        small, large = (_compute_blob_response(intensity, radius) for radius in _RADII)
        for y, x in _find_peaks(np.maximum(small, large)):
            radius = scale * _RADII[int(large[y, x] > small[y, x])]
            blobs.append(Ellipse((x + 0.5) * scale - 0.5, (y + 0.5) * scale - 0.5, radius, radius))
        level, scale = ImagePyramid(level).get_level(2)[0], 2 * scale
    return blobs


def _compute_blob_response(intensity: FloatArray, radius: float) -> FloatArray:
    """Average the mean and the minimum center-surround contrast, so that lines and corners score low."""
    height, width = intensity.shape
    padding = 2 * math.ceil(radius)
    padded = cv2.copyMakeBorder(intensity, padding, padding, padding, padding, cv2.BORDER_REPLICATE)
    offsets = np.rint(_SURROUND_OFFSETS * radius).astype(int) + padding
    surround = np.array([padded[y : y + height, x : x + width] for x, y in offsets])
    return (surround.mean(axis=0) + surround.min(axis=0)) / 2 - cv2.GaussianBlur(intensity, (5, 5), radius / 3)


def _find_peaks(scores: FloatArray) -> list[tuple[int, int]]:
    """Return the row and column of the highest local maxima."""
    indices = np.flatnonzero((scores >= cv2.dilate(scores, np.ones((5, 5), np.uint8))) & (scores > _MIN_CONTRAST))
    best_indices = indices[np.argsort(-scores.flat[indices])[:_MAX_BLOBS_PER_LEVEL]]
    return [divmod(index, scores.shape[1]) for index in best_indices.tolist()]
