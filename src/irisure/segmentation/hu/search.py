"""A multi-scale Hough search for limbus candidates, with the coarse iris map as a prior."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from irisure.arrays import FloatArray, ImageArray
from irisure.compilation import compile_kernel
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.segmentation.classical.intensity import suppress_reflections

_RADII = 9 * 2 ** (np.arange(7) / 7)  # one octave, in the pixels of each pyramid level
_SECTOR_ANGLES = np.radians(np.arange(-30, 61, 15))  # biased downward, as the upper eyelid occludes more
# Outward unit vectors as (2 * sectors, 2): the left side of a circle, then the right.
_NORMALS = np.array([(side * np.cos(angle), np.sin(angle)) for side in (-1, 1) for angle in _SECTOR_ANGLES])
_PADDING = math.ceil(_RADII[-1])
_VOTE_OFFSETS = _PADDING + np.rint(np.multiply.outer(_RADII, _NORMALS)).astype(np.intp)  # (radii, normals, 2)
_FINEST_LEVEL_SIZE = 260  # approximate side length in pixels; bounds the run time
_PRIOR_EXPONENT = 0.1  # a weak prior, since the coarse map also responds to eyebrows and eye corners
_ONE_SIDED_WEIGHT = 0.25  # an iris in the eye corner or at the image border has an edge on one side only
_RADIUS_EXPONENT = 0.25  # small false positives are far more common than large ones
_RANK_PENALTY = 0.2  # prevents many objects of one size, such as letters, from displacing all other candidates


def find_circles(pyramid: ImagePyramid, coarse_map: FloatArray, max_count: int) -> list[Ellipse]:
    """Return up to `max_count` distinct circles, best first. `coarse_map` spans the image at any resolution."""
    candidates = []
    finest_level, finest_scale = pyramid.get_level(math.sqrt(pyramid.image.size) / _FINEST_LEVEL_SIZE)
    # Glints and overlaid text would have the strongest gradients of a dark image.
    diffuse, scale = ImagePyramid(suppress_reflections(finest_level, 3)), finest_scale
    while min(pyramid.image.shape) > _RADII[0] * scale:
        level, _ = diffuse.get_level(scale / finest_scale)
        for rank, (score, x, y, radius) in enumerate(_find_peaks(level, coarse_map, max_count)):
            circle = Ellipse((x + 0.5) * scale - 0.5, (y + 0.5) * scale - 0.5, radius * scale, radius * scale)
            candidates.append((score * circle.a**_RADIUS_EXPONENT / (1 + _RANK_PENALTY * rank), circle))
        scale *= 2
    kept: list[Ellipse] = []
    for _, circle in sorted(candidates, key=lambda candidate: -candidate[0]):
        if len(kept) < max_count and all(_are_distinct(circle, other) for other in kept):
            kept.append(circle)
    return kept


def _are_distinct(first: Ellipse, second: Ellipse) -> bool:
    return math.hypot(first.x - second.x, first.y - second.y) + abs(first.a - second.a) > 0.3 * first.a


def _find_peaks(
    level: ImageArray, coarse_map: FloatArray, max_count: int
) -> Iterator[tuple[float, float, float, float]]:
    """Yield the score, x, y and radius of the best circles within one octave."""
    max_scores, radius_indices = _accumulate_votes(*_compute_gradients(level))
    coarse_prior = coarse_map.astype(np.float32) ** _PRIOR_EXPONENT
    prior = cv2.resize(coarse_prior, level.shape[::-1], interpolation=cv2.INTER_AREA)
    max_scores *= cv2.blur(prior, (_PADDING, _PADDING))
    peaks = np.flatnonzero((max_scores >= cv2.dilate(max_scores, np.ones((3, 3)))) & (max_scores > 1e-3))
    for peak in peaks[np.argsort(-max_scores.take(peaks))[:max_count]].tolist():
        y, x = divmod(peak, level.shape[1])
        yield float(max_scores[y, x]), float(x), float(y), float(_RADII[radius_indices[y, x]])


def _compute_gradients(level: ImageArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the x and y components of the unit gradient, and its magnitude compressed to [0, 1)."""
    compressed = np.sqrt(level, dtype=np.float32)
    # The band-pass filter attenuates the shading of the eye socket, which resembles a large iris.
    filtered = cv2.GaussianBlur(compressed, (0, 0), 0.7)
    cv2.scaleAdd(cv2.GaussianBlur(compressed, (0, 0), 2.5, dst=compressed), -0.6, filtered, dst=filtered)
    dx: FloatArray = cv2.Sobel(filtered, cv2.CV_32F, 1, 0, scale=1 / 8)
    dy: FloatArray = cv2.Sobel(filtered, cv2.CV_32F, 0, 1, scale=1 / 8)
    # In place, since allocating an array of this size costs more than the arithmetic.
    noise_floor = 0.8 * cv2.meanStdDev(filtered)[1].item() + 0.01
    magnitude: FloatArray = cv2.magnitude(dx, dy, filtered)
    magnitude += 1e-6
    dx /= magnitude
    dy /= magnitude
    magnitude /= np.add(magnitude, noise_floor, out=compressed)
    return dx, dy, magnitude


@compile_kernel
def _accumulate_votes(dx: FloatArray, dy: FloatArray, magnitude: FloatArray) -> tuple[FloatArray, ImageArray]:
    """Return the score of the best circle centered on each pixel, and the index of its radius in `_RADII`."""
    height, width = magnitude.shape
    max_scores, radius_indices = np.zeros((height, width), np.float32), np.zeros((height, width), np.int32)
    # A ring buffer of zero-padded rows, which fits in the CPU cache: the gradient strength along each normal.
    votes = np.zeros((2 * _PADDING + 1, len(_NORMALS), width + 2 * _PADDING), np.float32)
    side_sums = np.empty((2, width), np.float32)
    for input_y in range(height + _PADDING):
        row_votes = votes[(input_y + _PADDING) % len(votes)]
        if input_y < height:
            for index in range(len(_NORMALS)):
                cos, sin = np.float32(_NORMALS[index, 0]), np.float32(_NORMALS[index, 1])
                row = row_votes[index, _PADDING:]
                for x in range(width):
                    alignment = max(dx[input_y, x] * cos + dy[input_y, x] * sin, np.float32(0))
                    row[x] = alignment * alignment * alignment * magnitude[input_y, x]
        else:
            row_votes.fill(0)
        y = input_y - _PADDING
        if y < 0:
            continue
        row_scores, row_indices = max_scores[y], radius_indices[y]
        for radius_index in range(len(_RADII)):
            side_sums.fill(0)
            for index in range(len(_NORMALS)):
                offset_x, offset_y = _VOTE_OFFSETS[radius_index, index, 0], _VOTE_OFFSETS[radius_index, index, 1]
                sums = side_sums[index // len(_SECTOR_ANGLES)]
                row = votes[(y + offset_y) % len(votes), index, offset_x:]
                for x in range(width):
                    sums[x] += row[x]
            for x in range(width):
                left, right = side_sums[0, x], side_sums[1, x]
                score = np.sqrt(left * right) + np.float32(_ONE_SIDED_WEIGHT) * (left + right)
                if score > row_scores[x]:
                    row_scores[x], row_indices[x] = score, radius_index
    return max_scores, radius_indices
