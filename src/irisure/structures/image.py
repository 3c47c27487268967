"""A decoded image."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import cv2
import numpy as np

from irisure.arrays import ImageArray
from irisure.errors import ImageError
from irisure.geometry.pyramid import ImagePyramid
from irisure.geometry.roi import Roi
from irisure.verdict import Reason


class Correction(NamedTuple):
    """The flips and the resampling that a file asks for, but that runs of format 1 were computed without."""

    flip_x: bool
    flip_y: bool
    uncorrected_shape: tuple[int, ...]  # (height, width)


@dataclass(frozen=True, eq=False)
class DecodedImage:
    """An image in display orientation. `pixels` is decoded lazily: a JPEG decodes to grayscale 3 times faster."""

    gray: ImageArray
    content: ImageArray | Callable[[], ImageArray]
    roi: Roi | None = None  # the eye's center must lie in it
    correction: Correction | None = None

    @cached_property
    def pixels(self) -> ImageArray:
        return self.content() if callable(self.content) else self.content

    @property
    def search_region(self) -> Roi:
        return self.roi or Roi(0, 0, self.gray.shape[1], self.gray.shape[0])

    def restrict(self, roi: Roi | None) -> DecodedImage:
        """Return this image with the search for an eye confined to `roi`. Raises `ImageError` if they are disjoint."""
        if not roi:
            return self
        if not (overlap := roi.intersect(self.search_region)):
            height, width = self.gray.shape
            raise ImageError(f"roi {roi} lies outside the image of {width}×{height} pixels", Reason.ROI_OUTSIDE)
        return replace(self, content=partial(getattr, self, "pixels"), roi=overlap)

    def undo_correction(self) -> DecodedImage:
        """Return the image that the masks and ellipses in a run of format 1 refer to."""
        if not (correction := self.correction):
            return self
        axes, size = (0,) * correction.flip_y + (1,) * correction.flip_x, correction.uncorrected_shape[::-1]
        gray, pixels = (cv2.resize(np.flip(array, axes), size) for array in (self.gray, self.pixels))
        return DecodedImage(gray, pixels)

    def build_pyramid(self) -> ImagePyramid:
        return ImagePyramid(self.gray, lambda: self.pixels, self.roi)


_BLACK_PIXEL = np.zeros((1, 1), np.uint8)
NO_IMAGE = DecodedImage(_BLACK_PIXEL, _BLACK_PIXEL)  # for a result without an image
