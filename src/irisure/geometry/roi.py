"""A rectangular region of interest."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from irisure.errors import ChoiceError


class Roi(NamedTuple):
    """The columns `x` to `x + width - 1` and the rows `y` to `y + height - 1` of an image."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def parse(cls, values: Iterable[float | str]) -> Roi:
        """Round four numbers to whole pixels. Raises `ChoiceError` for anything else, and for an empty box."""
        try:
            roi = cls(*(round(float(value)) for value in values))
        except (TypeError, ValueError, OverflowError) as error:
            raise ChoiceError(f"roi is {values!r}, but must be four numbers: x, y, width and height") from error
        if min(roi.width, roi.height) < 1:
            raise ChoiceError(f"roi is {roi}, but its width and height must be at least 1 pixel")
        return roi

    @classmethod
    def from_center(cls, center: complex, half_width: float) -> Roi:
        side = math.ceil(2 * half_width)
        return cls(round(center.real - half_width), round(center.imag - half_width), side, side)

    @property
    def slices(self) -> tuple[slice, slice]:
        """(rows, columns). The box must lie inside the image."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    def contains(self, point: complex) -> bool:
        return 0 <= point.real + 0.5 - self.x < self.width and 0 <= point.imag + 0.5 - self.y < self.height

    def intersect(self, other: Roi) -> Roi | None:
        x, y = max(self.x, other.x), max(self.y, other.y)
        width = min(self.x + self.width, other.x + other.width) - x
        height = min(self.y + self.height, other.y + other.height) - y
        return Roi(x, y, width, height) if min(width, height) > 0 else None

    def __str__(self) -> str:
        return ",".join(map(str, self))
