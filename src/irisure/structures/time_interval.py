"""A part of a video."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from irisure.errors import ChoiceError

_TOLERANCE = 5e-5  # seconds; results.csv rounds times to 4 decimals, and a time copied from it must select its frame


@dataclass(frozen=True)
class TimeInterval:
    """The frames with `start <= time < end`, in seconds. It is falsy without either bound."""

    start: float | None = None
    end: float | None = None

    def __post_init__(self) -> None:
        if not self._lower < self._upper:
            raise ChoiceError(f"start is {self.start} and end is {self.end}, but start must be less than end")

    def __bool__(self) -> bool:
        return self.start is not None or self.end is not None

    def __str__(self) -> str:
        return f"from {self.start or 0:g} s" + ("" if self.end is None else f" to {self.end:g} s")

    @property
    def _lower(self) -> float:
        return -math.inf if self.start is None else self.start - _TOLERANCE

    @property
    def _upper(self) -> float:
        return math.inf if self.end is None else self.end - _TOLERANCE

    def starts_after(self, time: float) -> bool:
        return time < self._lower

    def ends_before(self, time: float) -> bool:
        return time >= self._upper

    def find_frames(self, times: Sequence[float]) -> range:
        """Return the indices of the ascending `times` that lie in the interval."""
        return range(bisect_left(times, self._lower), bisect_left(times, self._upper))


WHOLE_VIDEO = TimeInterval()
