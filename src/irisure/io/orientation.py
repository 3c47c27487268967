"""The eight orientations in which an image or a frame can be stored."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray


class Orientation(NamedTuple):
    """The steps from stored to displayed pixels, in this order."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def from_exif(cls, value: object) -> Orientation:
        """`value` is that of the EXIF or TIFF orientation tag, or None."""
        return cls(value in (5, 6, 7, 8), value in (2, 3, 6, 7), value in (3, 4, 7, 8))

    def apply(self, pixels: NDArray[Any]) -> NDArray[Any]:
        if pixels.dtype != np.uint8:
            pixels = pixels.swapaxes(0, 1) if self.transpose else pixels
            return np.flip(pixels, (0,) * self.flip_y + (1,) * self.flip_x)
        # With NumPy or Pillow, rotating a photo is slower than decoding it.
        pixels = cv2.transpose(pixels) if self.transpose else pixels
        if not (self.flip_x or self.flip_y):
            return pixels
        return cv2.flip(pixels, -1 if self.flip_x and self.flip_y else int(self.flip_x))
