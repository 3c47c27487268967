"""The shapes of annotation files, and their rasterization."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum

import cv2
import numpy as np
from numpy.typing import ArrayLike

from irisure.arrays import FloatArray, Mask
from irisure.geometry.ellipse import Ellipse, validate_ellipse

_MAX_POINTS = 100_000
_FRACTIONAL_BITS = 8  # of OpenCV's fixed-point polygon coordinates

type ImageShape = tuple[int, int]  # (height, width)
type ShapeData = Mask | Ellipse | FloatArray  # an array of floats has (n, 2) points


class ShapeKind(StrEnum):
    MASK = "mask"
    ELLIPSE = "ellipse"
    POLYGON = "polygon"
    POLYLINE = "polyline"
    POINTS = "points"
    BOX = "box"
    OTHER = "other"  # such as a cuboid or a skeleton


@dataclass(frozen=True)
class Shape:
    """A labeled shape. It is decoded on demand, since some formats need the image's size, which a file may omit."""

    label: str
    kind: ShapeKind
    decode: Callable[[ImageShape], ShapeData]  # returns pixel-center coordinates; must be picklable


def create_points(coordinates: ArrayLike) -> FloatArray:
    """Return (n, 2) points, given x, y pairs whose origin is the image corner instead of the first pixel's center."""
    points = np.array(coordinates, float).reshape(-1, 2) - 0.5
    if not 0 < len(points) <= _MAX_POINTS or not (np.abs(points) < 1e6).all():
        raise ValueError(f"a shape must have 1 to {_MAX_POINTS:,} points, with coordinates below 1e6")
    return points


def create_ellipse(x: float, y: float, a: float, b: float, angle: float) -> Ellipse:
    """Like `create_points`, for an ellipse."""
    ellipse = validate_ellipse(Ellipse(x - 0.5, y - 0.5, a, b, angle), "ellipse")
    assert ellipse
    return ellipse


def create_box(corner: complex, size: complex, angle: float = 0, pivot: complex = 0) -> FloatArray:
    """Like `create_points`, for the corners of a box that is rotated by `angle` degrees about `corner + pivot`."""
    offsets = np.array([0, size.real, size, 1j * size.imag]) - pivot
    return create_points((corner + pivot + offsets * np.exp(1j * np.radians(angle))).view(float))


def rasterize(data: ShapeData, image_shape: ImageShape) -> Mask:
    """Return a mask, the interior of an ellipse, or the interior of the polygon through points."""
    if isinstance(data, Ellipse):
        return data.mask(image_shape)
    if data.dtype == bool:
        return data.view(bool)
    vertices = np.rint(data * 2**_FRACTIONAL_BITS).astype(np.int32)
    mask = cv2.fillPoly(np.zeros(image_shape, np.uint8), [vertices], 255, cv2.LINE_8, _FRACTIONAL_BITS)
    # OpenCV also fills every pixel that the outline touches. Keep only those whose center is inside.
    edge = cv2.polylines(np.zeros(image_shape, np.uint8), [vertices], True, 1, 1, cv2.LINE_8, _FRACTIONAL_BITS)
    contour = data.astype(np.float32)
    for row, column in np.argwhere(edge)[: _MAX_POINTS * 100 // len(contour)].tolist():
        mask[row, column] = cv2.pointPolygonTest(contour, (column, row), False) >= 0
    return mask > 0


def create_half_plane(curve: FloatArray, excluded_point: FloatArray, extent: float) -> FloatArray:
    """Return a polygon of the side of `curve` without `excluded_point`. The curve is extended along its chord."""
    chord = curve[-1] - curve[0]
    tangent = chord * (extent / np.hypot(*chord))
    normal, start, end = tangent[::-1] * (-1, 1), curve[0] - tangent, curve[-1] + tangent
    first, second = (np.vstack([start, curve, end, end + offset, start + offset]) for offset in (normal, -normal))
    return second if cv2.pointPolygonTest(first.astype(np.float32), excluded_point.tolist(), False) > 0 else first


@dataclass(frozen=True, eq=False)
class ExportedSegmentation:
    """A segmentation to be written to an annotation file."""

    name: str
    mask: Mask
    pupil: Ellipse | None
    iris: Ellipse | None
    task_frame: int | None = None  # the image's index in the annotation task, if known

    def get_labeled_ellipses(self) -> list[tuple[str, Ellipse]]:
        """Return (label, ellipse) pairs with the origin at the image corner."""
        labeled = (("pupil", self.pupil), ("limbus", self.iris))
        return [(label, replace(shape, x=shape.x + 0.5, y=shape.y + 0.5)) for label, shape in labeled if shape]
