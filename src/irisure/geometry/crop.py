"""Square crops of an image, defined by an affine transform."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from irisure.arrays import FloatArray, Mask


@dataclass(frozen=True, eq=False)
class AffineCrop:
    """A crop of `size` × `size` pixels. The 2×3 `matrix` maps crop coordinates to image coordinates."""

    matrix: FloatArray
    size: int

    @classmethod
    def from_center(
        cls, x: float, y: float, half_width: float, size: int, roll_degrees: float = 0, mirror: bool = False
    ) -> AffineCrop:
        """Create a crop centered on (x, y), with its x axis rotated by `roll_degrees` from +x towards +y."""
        pixel_size, center, flip = 2 * half_width / size, (size - 1) / 2, -1 if mirror else 1
        roll = math.radians(roll_degrees)
        cos, sin = pixel_size * math.cos(roll), pixel_size * math.sin(roll)
        rows = [
            [flip * cos, -sin, x - center * (flip * cos - sin)],
            [flip * sin, cos, y - center * (flip * sin + cos)],
        ]
        return cls(np.array(rows), size)

    @cached_property
    def inverse(self) -> FloatArray:
        """The 2×3 matrix that maps image coordinates to crop coordinates."""
        return cv2.invertAffineTransform(self.matrix)

    @cached_property
    def pixel_size(self) -> float:
        """Image pixels per crop pixel."""
        (a, b, _), (c, d, _) = self.matrix.tolist()
        return math.sqrt(abs(a * d - b * c))

    def resize(self, size: int) -> AffineCrop:
        """Return a crop with the same field of view and `size` pixels per side."""
        return AffineCrop(self.matrix.dot(_create_scaling_matrix(self.size / size)), size)

    def to_image(self, points: FloatArray) -> FloatArray:
        return _transform_points(points, self.matrix)

    def from_image(self, points: FloatArray) -> FloatArray:
        return _transform_points(points, self.inverse)

    def is_inside(self, shape: tuple[int, ...]) -> bool:
        """Test whether the crop lies entirely within an image of this shape."""
        half_size = (self.size - 1) / 2
        (a, b, x), (c, d, y) = self.matrix.tolist()
        x, y = x + half_size * (a + b), y + half_size * (c + d)
        x_extent, y_extent = half_size * (abs(a) + abs(b)), half_size * (abs(c) + abs(d))
        return x_extent <= x <= shape[1] - 1 - x_extent and y_extent <= y <= shape[0] - 1 - y_extent

    def compute_valid_mask(self, shape: tuple[int, ...]) -> Mask:
        """Compute the mask of the crop pixels that lie within an image of this shape."""
        if self.is_inside(shape):
            return np.ones((self.size, self.size), bool)
        right, bottom = shape[1] - 1, shape[0] - 1
        corners = self.from_image(np.array([[0, 0], [right, 0], [right, bottom], [0, bottom]]))
        valid_mask = np.zeros((self.size, self.size), np.uint8)
        cv2.fillConvexPoly(valid_mask, np.rint(corners).astype(np.int32), 1)
        return valid_mask.view(bool)

    def project(self, values: FloatArray, left: int, top: int, shape: tuple[int, ...]) -> FloatArray:
        """Resample a (size, size) map from this crop to the image region of `shape` that starts at (left, top)."""
        matrix = self.matrix.copy()
        matrix[0, 2] -= left
        matrix[1, 2] -= top
        return cv2.warpAffine(values, matrix, (shape[1], shape[0]), borderMode=cv2.BORDER_REPLICATE)

    def project_to(self, target: AffineCrop, maps: FloatArray) -> FloatArray:
        """Resample (channels, size, size) maps from this crop to `target`."""
        matrix = target.inverse @ np.vstack([self.matrix, (0, 0, 1)])
        size = (target.size, target.size)
        return np.array([cv2.warpAffine(channel, matrix, size, borderMode=cv2.BORDER_REPLICATE) for channel in maps])


@cache
def _create_scaling_matrix(ratio: float) -> FloatArray:
    return np.array([[ratio, 0, (ratio - 1) / 2], [0, ratio, (ratio - 1) / 2], [0, 0, 1]])


def _transform_points(points: FloatArray, matrix: FloatArray) -> FloatArray:
    return points.dot(matrix[:, :2].T) + matrix[:, 2]
