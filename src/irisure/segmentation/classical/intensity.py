"""Intensity preprocessing: the log transform, and morphological removal of reflections and eyelashes."""

import cv2
import numpy as np

from irisure.arrays import FloatArray, ImageArray

_LOG_LUT = np.log(np.arange(256, dtype=np.float32) + 12)  # the offset limits noise amplification in dark pixels


def to_log_intensity(patch: ImageArray) -> FloatArray:
    """Convert uint8 pixels to log intensity, in which differences are nearly invariant to exposure."""
    return cv2.LUT(patch, _LOG_LUT)


def suppress_reflections(patch: ImageArray, kernel_size: int) -> ImageArray:
    return cv2.morphologyEx(patch, cv2.MORPH_OPEN, np.ones((kernel_size, kernel_size), np.uint8))


def suppress_eyelashes(patch: ImageArray, kernel_width: int) -> ImageArray:
    """Fill thin dark vertical lines. Horizontal ones, such as an eyelid margin, are preserved."""
    return cv2.morphologyEx(patch, cv2.MORPH_CLOSE, np.ones((1, kernel_width), np.uint8))
