"""Detects irises and pupils with a fully convolutional network.

Channels per grid cell, for the iris: score, offset to its center in radii (2), log radius, and roll (cosine, sine).
For the pupil: score, offset to its center in cells (2), and log radius.
"""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from irisure.arrays import FloatArray
from irisure.geometry.crop import AffineCrop
from irisure.geometry.pyramid import ImagePyramid
from irisure.models.network import Network
from irisure.structures.candidate import Detection

IRIS_CHANNELS, PUPIL_CHANNELS = slice(0, 6), slice(6, 10)
IRIS_REFERENCE_RADIUS, PUPIL_REFERENCE_RADIUS = 16, 5  # input pixels at a log radius of 0
_NEIGHBORHOOD = np.ones((3, 3), np.uint8)


type CellDecoder = Callable[[Sequence[float], FloatArray, AffineCrop, float], Detection]


def get_image_crop(detector: Network, pyramid: ImagePyramid, scale: int = 1) -> AffineCrop:
    """Return the crop of a whole image. Each doubling of `scale` finds objects half as large."""
    height, width = pyramid.image.shape
    size = detector.spec.input_size * scale
    return AffineCrop.from_center((width - 1) / 2, (height - 1) / 2, max(height, width) / 2, size)


def detect_irises(
    detector: Network, pyramids: Sequence[ImagePyramid], crops: Sequence[AffineCrop], count: int = 1
) -> list[list[Detection]]:
    """Return the `count` best detections in each of the upright `crops`, which have one size."""
    return _detect(detector, pyramids, crops, count, IRIS_CHANNELS, _decode_iris)


def detect_pupils(
    detector: Network, pyramids: Sequence[ImagePyramid], crops: Sequence[AffineCrop], count: int = 1
) -> list[list[Detection]]:
    return _detect(detector, pyramids, crops, count, PUPIL_CHANNELS, _decode_pupil)


def _detect(
    detector: Network,
    pyramids: Sequence[ImagePyramid],
    crops: Sequence[AffineCrop],
    count: int,
    channels: slice,
    decode: CellDecoder,
) -> list[list[Detection]]:
    inputs = [pyramid.prepare_network_input(crop)[None] for pyramid, crop in zip(pyramids, crops, strict=True)]
    detections = []
    for (output,), crop in zip(detector.run(inputs), crops, strict=True):
        grid, width = output[channels], output.shape[2]
        stride = crop.size / width
        cells = (divmod(peak, width) for peak in _find_peaks(grid[0], count))
        detections.append(
            [decode(grid[:, y, x].tolist(), (np.array([x, y]) + 0.5) * stride - 0.5, crop, stride) for y, x in cells]
        )
    return detections


def _find_peaks(scores: FloatArray, count: int) -> list[int]:
    if count == 1:
        return [int(scores.argmax())]
    peaks = np.flatnonzero(scores == cv2.dilate(scores, _NEIGHBORHOOD))
    return peaks[np.argsort(-scores.flat[peaks])[:count]].tolist()


def _decode_iris(values: Sequence[float], cell_center: FloatArray, crop: AffineCrop, _stride: float) -> Detection:
    score, dx, dy, log_radius, cos, sin = values
    radius = IRIS_REFERENCE_RADIUS * math.exp(min(max(log_radius, -2.5), 2))
    x, y = crop.to_image(cell_center + np.array((dx, dy)) * radius).tolist()
    return Detection(x, y, radius * crop.pixel_size, math.degrees(math.atan2(sin, cos)), score)


def _decode_pupil(values: Sequence[float], cell_center: FloatArray, crop: AffineCrop, stride: float) -> Detection:
    score, dx, dy, log_radius = values
    radius = PUPIL_REFERENCE_RADIUS * math.exp(min(max(log_radius, -2.5), 2.5))
    x, y = crop.to_image(cell_center + np.array((dx, dy)) * stride).tolist()
    return Detection(x, y, radius * crop.pixel_size, 0, score)
