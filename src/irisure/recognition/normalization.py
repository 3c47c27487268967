"""Iris normalization with Daugman's rubber sheet model."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image as Pillow

from irisure.arrays import FloatArray, ImageArray, Mask
from irisure.geometry.polar import compute_polar_grid
from irisure.geometry.pyramid import ImagePyramid
from irisure.structures.segmentation import Label, Segmentation, is_in_region

ROWS, COLUMNS = 32, 256  # encoder input size; a `NormalizedIris` is twice as large on both axes
SIZE = (2 * COLUMNS, 2 * ROWS)  # width and height
_NATIVE_RADIUS = 110  # iris radius in pixels at which the samples of SIZE are about one pixel apart
_MIN_USABLE_FRACTION = 0.6
_MIN_GRADIENT = 0.05  # mean absolute intensity difference between adjacent samples


@dataclass(frozen=True, eq=False)
class NormalizedIris:
    """The iris in polar coordinates. Rows run from the pupil to the limbus, and columns from +x towards +y."""

    pixels: ImageArray
    usable: Mask

    def to_pillow(self) -> Pillow.Image:
        """Return a grayscale image that is transparent where the iris is occluded."""
        return Pillow.fromarray(np.dstack([self.pixels, self.usable * np.uint8(255)]))

    def downsample(self) -> tuple[FloatArray, FloatArray]:
        """Return the intensity and the usable fraction of each sample, both of shape (ROWS, COLUMNS)."""
        gray, usable_fraction = (
            cv2.resize(plane.astype(np.float32), (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)
            for plane in (self.pixels, self.usable)
        )
        return gray, usable_fraction


def normalize_iris(
    pyramid: ImagePyramid, segmentation: Segmentation, include_occluded: bool = False, size: tuple[int, int] = SIZE
) -> NormalizedIris | None:
    """Return None if there is no pupil. `include_occluded` marks eyelashes and specular reflections as usable."""
    if segmentation.pupil is None:
        return None
    width, height = size
    points = compute_polar_grid(segmentation.pupil, segmentation.limbus, height, width)
    labels = segmentation.sample_labels(points)
    usable = is_in_region(labels) if include_occluded else labels == Label.USABLE_IRIS.value
    step = segmentation.limbus.radius / _NATIVE_RADIUS * min(SIZE[0] / width, SIZE[1] / height)
    return NormalizedIris(pyramid.sample_points(points, step), usable)


def compute_texture(gray: FloatArray, usable_fraction: FloatArray) -> FloatArray:
    """Return normalized local contrast and its validity mask, stacked as (2, rows, columns)."""
    usable = (usable_fraction > _MIN_USABLE_FRACTION).astype(np.float32)
    # Uniform patches, such as saturated ones, would produce the same bits in every eye.
    gradient = np.abs(gray - np.roll(gray, 1, axis=1))
    usable *= _compute_local_mean(gradient, usable * np.roll(usable, 1, axis=1)) > _MIN_GRADIENT
    log_intensity = np.log(gray + 8)
    contrast = (log_intensity - _compute_local_mean(log_intensity, usable)) * usable
    contrast /= np.abs(contrast).sum() / (usable.sum() + 1) + 2e-3
    return np.array([np.arcsinh(contrast), usable])


def _compute_local_mean(values: FloatArray, weights: FloatArray) -> FloatArray:
    """Weighted box filter over 45 degrees and a quarter of the iris width, periodic in the angle."""

    def blur(plane: FloatArray) -> FloatArray:
        return cv2.blur(cv2.copyMakeBorder(plane, 0, 0, 16, 16, cv2.BORDER_WRAP), (33, 9))[:, 16:-16]

    return blur(values * weights) / (blur(weights) + 1e-4)
