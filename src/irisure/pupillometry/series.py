"""The per-frame measurements of one tracked eye as arrays, and operations on such time series."""

import math
from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from irisure.arrays import FloatArray, Mask
from irisure.io.video import DEFAULT_FRAME_RATE
from irisure.pipeline.columns import Values, collect_values
from irisure.pipeline.result import Result
from irisure.verdict import Reason, Verdict

_MIN_P_PUPIL = 0.7


@dataclass(frozen=True, eq=False)
class EyeSeries:
    """One value per frame. The fields are named as the columns of `results.csv`, and empty cells are NaN."""

    is_accepted: FloatArray  # 0 or 1
    is_closed: FloatArray  # 0 or 1
    frame: FloatArray
    time: FloatArray
    p_correct: FloatArray
    p_pupil: FloatArray
    pupil_x: FloatArray
    pupil_y: FloatArray
    pupil_a: FloatArray
    pupil_b: FloatArray
    pupil_diameter_error: FloatArray
    pupil_estimated: FloatArray
    pupil_visible: FloatArray
    pupil_edge_contrast: FloatArray
    iris_a: FloatArray
    visible: FloatArray
    merit: FloatArray
    mm_per_pixel: FloatArray
    torsion: FloatArray

    @property
    def has_timestamps(self) -> bool:
        return not np.isnan(self.time).any()

    @cached_property
    def seconds(self) -> FloatArray:
        """`time`, or an assumed time for a video without a frame rate."""
        return self.time if self.has_timestamps else self.frame / DEFAULT_FRAME_RATE

    @cached_property
    def frame_period(self) -> float:
        """The median time between frames, in seconds."""
        periods = np.diff(self.seconds)
        return float(np.median(periods[periods > 0])) if (periods > 0).any() else 1 / DEFAULT_FRAME_RATE

    @property
    def pupil_confidence(self) -> FloatArray:
        """`p_pupil`, or `p_correct` for an assessor that has none."""
        return np.where(np.isnan(self.p_pupil), self.p_correct, self.p_pupil)

    @property
    def has_occlusion(self) -> bool:
        """Whether the pupil's occlusion was measured, which it is not in runs of the first release."""
        return not np.isnan(self.pupil_visible).all()

    @cached_property
    def has_pupil_edge(self) -> Mask:
        return (self.pupil_a > 0) & (self.pupil_estimated != 1)

    @cached_property
    def is_pupil_reliable(self) -> Mask:
        is_outside_image = self.has_occlusion & np.isnan(self.pupil_visible)
        return self.has_pupil_edge & ~is_outside_image & (self.pupil_confidence >= _MIN_P_PUPIL)

    def compute_running_median(self, values: FloatArray, is_included: Mask, radius_seconds: float) -> FloatArray:
        """Return the median of the included values around each frame, or NaN everywhere if there are none."""
        is_included = is_included & np.isfinite(values)
        times, values = self.seconds[is_included], values[is_included]
        if not len(values):
            return np.full(len(is_included), np.nan)
        # Four medians per radius are enough for a slow baseline.
        centers = times[np.unique(times // (radius_seconds / 4), return_index=True)[1]]
        starts, stops = np.searchsorted(times, [centers - radius_seconds, centers + radius_seconds])
        medians = [np.median(values[start:stop]) for start, stop in zip(starts, stops, strict=True)]
        return np.interp(self.seconds, centers, medians)


COLUMN_NAMES = tuple(field.name for field in fields(EyeSeries))[2:]


def collect_series[Key: Hashable](rows: Iterable[tuple[Key, Values]]) -> dict[Key, EyeSeries]:
    """Gather frames into one series per key. Each row maps column names to values; missing values are NaN."""
    buffers: dict[Key, array[float]] = defaultdict(lambda: array("d"))
    for key, row in rows:
        buffers[key].extend((row["verdict"] == Verdict.ACCEPT, row.get("reason") == Reason.EYE_CLOSED))
        buffers[key].extend(math.nan if (value := row.get(name)) is None else value for name in COLUMN_NAMES)
    width = len(fields(EyeSeries))
    return {key: EyeSeries(*np.frombuffer(buffer).reshape(-1, width).T) for key, buffer in buffers.items()}


def collect_result_series(results: Iterable[Result]) -> dict[int | None, EyeSeries]:
    """Gather the frames of one video into one series per eye."""
    return collect_series((result.eye, _get_values(result, index)) for index, result in enumerate(results))


def _get_values(result: Result, index: int) -> Values:
    """Unlike `Result.to_dict`, this includes the video columns for a frame without a time."""
    pupil, iris = (result.segmentation.pupil, result.segmentation.iris) if result.segmentation else (None, None)
    position = {"frame": index if result.frame is None else result.frame, "time": result.time}
    measurements = result.compute_measurements(is_video_frame=True, quality=False, features=False)
    return collect_values(result, pupil, iris, position | measurements)


def find_intervals(mask: Mask) -> list[slice]:
    """Return the slices of the runs of True in `mask`."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]
