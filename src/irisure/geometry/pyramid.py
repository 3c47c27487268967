"""Image pyramids and bilinear sampling. Samples outside an image replicate its border."""

import math
from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np

from irisure.arrays import FloatArray, ImageArray, Mask
from irisure.geometry.crop import AffineCrop
from irisure.geometry.roi import Roi

_HALF_PIXEL = np.array([[0, 0, 0.5], [0, 0, 0.5]])
_SQRT_LUT = np.sqrt(np.arange(256, dtype=np.float32) + 4)


class ImagePyramid:
    """A grayscale image with lazily computed half-resolution levels, for downsampling without aliasing."""

    def __init__(
        self, image: ImageArray, get_color: Callable[[], ImageArray] | None = None, roi: Roi | None = None
    ) -> None:
        self.image = image
        self.roi = roi  # where to search for an eye; inside the image
        self._levels = [image]
        self._get_color = get_color

    @cached_property
    def red(self) -> ImagePyramid | None:
        """The red channel of a color image, in which a brown iris differs most from its pupil."""
        color = self._get_color() if self._get_color else self.image
        if color.ndim == 2 or np.array_equal(color[::16, ::16, 0], color[::16, ::16, 2]):
            return None
        return ImagePyramid(cv2.extractChannel(color, 0))

    def is_in_roi(self, point: complex) -> bool:
        return not self.roi or self.roi.contains(point)

    def crop_to_roi(self) -> ImagePyramid:
        if not self.roi:
            return self
        slices, get_color = self.roi.slices, self._get_color
        return ImagePyramid(self.image[slices], (lambda: get_color()[slices]) if get_color else None)

    def get_level(self, step: float) -> tuple[ImageArray, int]:
        """Return the level for a sample spacing of `step` image pixels, and its downsampling factor."""
        index = 0
        while step > 1.6 * 2**index and min(self._levels[index].shape) >= 2:
            if index + 1 == len(self._levels):
                rows, columns = (length // 2 for length in self._levels[index].shape)
                trimmed = self._levels[index][: 2 * rows, : 2 * columns]
                self._levels.append(cv2.resize(trimmed, (columns, rows), interpolation=cv2.INTER_AREA))
            index += 1
        return self._levels[index], 2**index

    def sample(self, crop: AffineCrop) -> ImageArray:
        """Sample the (size, size) patch of `crop`."""
        level, factor = self.get_level(crop.pixel_size)
        matrix = crop.matrix if factor == 1 else (crop.matrix - _HALF_PIXEL * (factor - 1)) / factor
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(level, matrix, (crop.size, crop.size), flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def sample_points(self, points: FloatArray, step: float) -> ImageArray:
        """Sample intensities at (rows, columns, 2) points that are about `step` pixels apart."""
        level, factor = self.get_level(step)
        return sample_grid(level, points if factor == 1 else (points + 0.5) / factor - 0.5)

    def prepare_network_input(self, crop: AffineCrop, patch: ImageArray | None = None) -> FloatArray:
        """Sample and standardize `crop`. Pass `patch` if the crop is already sampled."""
        valid_mask = None if crop.is_inside(self.image.shape) else crop.compute_valid_mask(self.image.shape)
        return standardize_patch(self.sample(crop) if patch is None else patch, valid_mask)


def standardize_patch(patch: ImageArray, valid_mask: Mask | None) -> FloatArray:
    """Scale to zero mean and unit variance within `valid_mask`, and set the other pixels to 0.

    A square root is applied first, to raise the contrast of dark irises.
    """
    values: FloatArray = cv2.LUT(patch, _SQRT_LUT)
    if valid_mask is not None:
        values *= valid_mask
    pixel_count = max(patch.size if valid_mask is None else np.count_nonzero(valid_mask), 1)
    values -= cv2.sumElems(values)[0] / pixel_count
    if valid_mask is not None:
        values *= valid_mask
    flat = values.ravel()
    values *= 1 / (math.sqrt(flat.dot(flat) / pixel_count) + 0.05)
    return values


def sample_grid(values: FloatArray, points: FloatArray) -> FloatArray:
    """Interpolate a 2D array at (rows, columns, 2) points."""
    return cv2.remap(values, points.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def sample_map(values: FloatArray, points: FloatArray) -> FloatArray:
    """Interpolate a 2D array at (n, 2) points."""
    return sample_grid(values, points[None])[0]
