"""Scale pixels of more than 8 bits to uint8. Cameras store 10 or 12 bits in 16 without metadata."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from irisure.arrays import ImageArray
from irisure.errors import ImageError

SCALE_SAMPLE_COUNT = 64  # frames from which the white level of a sequence is inferred
_OUTLIER_FRACTION = 1e-4  # hot or dead pixels
_OVERSHOOT = 0.3  # resampling and sharpening push float values outside the nominal range by this fraction

type Scale = Callable[[NDArray[Any]], float]  # returns the value that becomes 255


def infer_white_level(array: NDArray[Any], depth_step: int = 1) -> float:
    """Return the maximum of the smallest bit depth, a multiple of `depth_step`, that holds the largest values."""
    peak = _measure_peak(array)
    if array.dtype.kind == "f" and peak <= 1:
        return 1
    bit_depth = max(8, int(peak).bit_length())
    return 2 ** (bit_depth + -bit_depth % depth_step) - 1


def infer_sensor_white_level(array: NDArray[Any]) -> float:
    """Sensors have even bit depths. Rounding up to one leaves headroom for the other frames of a sequence."""
    return infer_white_level(array, depth_step=2)


class StreamScale:
    """The scale of a sequence whose later frames are unknown.

    The first frame sets the white level. A brighter frame raises it only to its own peak, so brightness never jumps.
    """

    def __init__(self) -> None:
        self._white_level = 0.0

    def __call__(self, array: NDArray[Any]) -> float:
        if not self._white_level:
            self._white_level = infer_sensor_white_level(array)
        elif array.max() > self._white_level:
            self._white_level = max(self._white_level, _measure_peak(array))
        return self._white_level


def scale_to_uint8(array: NDArray[Any], name: str, scale: Scale = infer_white_level) -> ImageArray:
    if array.dtype == np.uint8:
        return np.ascontiguousarray(array)
    if array.dtype.kind != "u":
        if not np.isfinite(array).all():
            raise ImageError(f"{name}: contains values that are not finite")
        low, high = np.quantile(array, (_OUTLIER_FRACTION, 1 - _OUTLIER_FRACTION), method="nearest").tolist()
        if low < -_OVERSHOOT * high:
            raise ImageError(f"{name}: contains negative values; expected intensities of 0 or more")
    white_level = scale(array)
    values = array if array.dtype == np.uint16 else np.clip(array.astype(np.float32), 0, white_level)
    return cv2.convertScaleAbs(values, alpha=255 / white_level)


def _measure_peak(array: NDArray[Any]) -> float:
    peak = float(np.quantile(array, 1 - _OUTLIER_FRACTION, method="nearest"))
    return peak / (1 + _OVERSHOOT) if array.dtype.kind == "f" else peak
