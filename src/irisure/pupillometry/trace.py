"""Cleans the time series of the pupil diameter, after Kret and Sjak-Shie (2019)."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from irisure.arguments import validate_arguments
from irisure.arrays import FloatArray, Mask
from irisure.errors import ChoiceError, IrisureError
from irisure.pipeline.result import Result
from irisure.pupillometry.blinks import detect_blinks, mark_blinks
from irisure.pupillometry.scale import NO_SCALE, Scale
from irisure.pupillometry.series import EyeSeries, collect_result_series, find_intervals

DEFAULT_MAX_GAP = 0.5  # seconds: a blink with its margins
MAX_RESAMPLE_RATE = 2000  # Hz
_MAD_MULTIPLIER = 16
# The MAD of a precise recording is so small that a light reflex would be an outlier, so the limits have minimums.
_MIN_SPEED_LIMIT = 2.5  # diameters per second
_MIN_RESIDUAL_LIMIT = 0.1  # diameters
_TREND_RADIUS_SECONDS = 0.25
_MIN_PADDED_GAP_SECONDS, _PADDING_SECONDS = 0.075, 0.05
_MIN_ISLAND_SECONDS = 0.05
_TIME_TOLERANCE = 1e-3  # seconds; timestamps are rounded


@dataclass(frozen=True, eq=False)
class PupilTrace:
    """The cleaned pupil diameter over time. Each attribute is a 1-D array with one value per sample.

    Attributes
    ----------
    eye : ndarray of int
        `Result.eye`, or 0 if only one eye was tracked. The samples of one eye are contiguous.
    frame : ndarray of int
        The frame index; after resampling, that of the nearest frame.
    time : ndarray of float
        Seconds.
    raw_diameter : ndarray of float
        The frame's `Result.pupil_diameter` in pixels, or NaN.
    diameter : ndarray of float
        The cleaned diameter in pixels. NaN where the sample is neither valid nor interpolated.
    diameter_mm : ndarray of float
        `diameter` in millimeters. NaN without a scale.
    valid, blink, interpolated : ndarray of bool
        Whether the sample passed all filters, is inside a blink, or was filled in from its valid neighbors.

    Examples
    --------
    >>> trace = irisure.compute_pupil_trace(irisure.segment_video("eye.mp4"))
    >>> table = pandas.DataFrame(trace.to_dict())
    """

    eye: NDArray[np.int64]
    frame: NDArray[np.int64]
    time: FloatArray
    raw_diameter: FloatArray
    diameter: FloatArray
    diameter_mm: FloatArray
    valid: Mask
    blink: Mask
    interpolated: Mask

    def __len__(self) -> int:
        return len(self.time)

    def to_dict(self) -> dict[str, FloatArray]:
        """Return the arrays by the column names of `trace.csv`."""
        return dict(vars(self))


@dataclass(frozen=True)
class TraceSettings:
    scale: Scale = NO_SCALE
    resample: float | None = None  # Hz
    max_gap: float = DEFAULT_MAX_GAP  # seconds

    def __post_init__(self) -> None:
        if self.resample is not None and not 0 < self.resample <= MAX_RESAMPLE_RATE:
            raise ChoiceError(f"resample must be above 0 and at most {MAX_RESAMPLE_RATE} Hz, got {self.resample}")
        if not self.max_gap >= 0:
            raise ChoiceError(f"the maximum gap must be at least 0 seconds, got {self.max_gap}")


@validate_arguments
def compute_pupil_trace(
    results: Iterable[Result],
    *,
    resample: float | None = None,
    max_gap: float = DEFAULT_MAX_GAP,
    iris_mm: float | None = None,
    mm_per_pixel: float | None = None,
) -> PupilTrace:
    """Remove unreliable samples, blinks and outliers from a video's pupil diameter, and interpolate short gaps.

    Parameters
    ----------
    results : iterable of Result
        Every frame of one video, in order. Their images are not kept.
    resample : float, optional
        A uniform sampling rate in Hz. By default there is one sample per frame.
    max_gap : float
        The longest time between two valid samples that is interpolated, in seconds.
    iris_mm, mm_per_pixel : float, optional
        The scale of `PupilTrace.diameter_mm`: the iris's diameter, or a calibration. At most one may be given.

    Returns
    -------
    PupilTrace

    Raises
    ------
    IrisureError
        If `results` is empty, or its times are missing or decrease.

    References
    ----------
    Kret and Sjak-Shie, "Preprocessing pupil size data: Guidelines and code", Behavior Research Methods 51, 2019.

    Examples
    --------
    >>> trace = irisure.compute_pupil_trace(irisure.segment_video("eye.mp4"), iris_mm=11.7, resample=50)
    >>> baseline_mm = trace.diameter_mm[trace.valid & (trace.time < 1)].mean()
    """
    settings, traces = TraceSettings(Scale(iris_mm, mm_per_pixel), resample, max_gap), []
    for eye, series in collect_result_series(results).items():
        require_timestamps(series, "results", "pass `rate` to segment_video")
        traces.append(clean_series(series, settings, eye))
    if not traces:
        raise IrisureError("results is empty; a trace needs at least one frame")
    return PupilTrace(*(np.concatenate([getattr(trace, item.name) for trace in traces]) for item in fields(PupilTrace)))


def require_timestamps(series: EyeSeries, name: str, remedy: str) -> None:
    """Raise unless every frame has a time, in order. `remedy` tells the user how to supply missing times."""
    if not series.has_timestamps:
        raise IrisureError(f"{name}: the frames have no times; {remedy}")
    if len(decreases := np.flatnonzero(np.diff(series.time) < 0)):
        frame = int(series.frame[decreases[0] + 1])
        raise IrisureError(f"{name}: time decreases at frame {frame}; a trace needs the frames of one video, in order")


def clean_series(series: EyeSeries, settings: TraceSettings, eye: int | None = None) -> PupilTrace:
    """Compute the trace of one eye."""
    raw, is_blink = 2 * series.pupil_a, mark_blinks(series, detect_blinks(series))
    is_valid = _select_valid_samples(series, raw, is_blink)
    times, indices = series.seconds, np.arange(len(raw))
    if settings.resample:
        times = times[0] + np.arange(int((np.ptp(times) + _TIME_TOLERANCE) * settings.resample) + 1) / settings.resample
        indices = np.rint(np.interp(times, series.seconds, indices)).astype(int)
    # The nearest frame is far from a sample where the camera dropped frames.
    valid = is_valid[indices] & (abs(series.seconds[indices] - times) <= series.frame_period)
    valid_times = series.seconds[is_valid]
    bounds = np.concatenate([[-math.inf], valid_times, [math.inf]])
    gaps = np.diff(bounds)[np.searchsorted(valid_times, times)]
    interpolated = ~valid & (gaps <= settings.max_gap + _TIME_TOLERANCE) & np.isfinite(gaps)
    diameter = np.interp(series.seconds, valid_times, raw[is_valid]) if is_valid.any() else raw
    if settings.resample and 1 / settings.resample > 1.5 * series.frame_period and np.ptp(series.seconds):
        diameter = _average_over_period(series.seconds, diameter, times, 1 / settings.resample)
    elif settings.resample:
        diameter = np.interp(times, series.seconds, diameter)
    diameter = np.where(valid | interpolated, diameter, np.nan)
    return PupilTrace(
        eye=np.full(len(times), eye or 0),
        frame=series.frame[indices].astype(np.int64),
        time=times,
        raw_diameter=raw[indices],
        diameter=diameter,
        diameter_mm=diameter * settings.scale.compute_mm_per_pixel(series)[indices],
        valid=valid,
        blink=is_blink[indices],
        interpolated=interpolated,
    )


def _select_valid_samples(series: EyeSeries, raw: FloatArray, is_blink: Mask) -> Mask:
    times, is_valid = np.ascontiguousarray(series.seconds), series.is_pupil_reliable & ~is_blink
    if np.count_nonzero(is_valid) > 1:
        speeds = abs(np.diff(np.log(raw[is_valid]))) / np.maximum(np.diff(times[is_valid]), _TIME_TOLERANCE)
        padded_speeds = np.pad(speeds, 1)
        is_valid[is_valid] = _find_inliers(np.maximum(padded_speeds[:-1], padded_speeds[1:]), _MIN_SPEED_LIMIT)
    for gap in find_intervals(~is_valid):
        start, end = times[gap.start], times[gap.stop - 1]
        if is_blink[gap].any() or end - start + series.frame_period > _MIN_PADDED_GAP_SECONDS:
            padding = _PADDING_SECONDS + _TIME_TOLERANCE
            is_valid[slice(*np.searchsorted(times, [start - padding, end + padding]))] = False
    if is_valid.any():
        trend = series.compute_running_median(raw, is_valid, _TREND_RADIUS_SECONDS)
        is_valid[is_valid] = _find_inliers(abs(raw / trend - 1)[is_valid], _MIN_RESIDUAL_LIMIT)
    for island in find_intervals(is_valid if not is_valid.all() else np.zeros(0, bool)):
        is_valid[island] = np.ptp(times[island]) >= _MIN_ISLAND_SECONDS - _TIME_TOLERANCE
    return is_valid


def _find_inliers(values: FloatArray, min_limit: float) -> Mask:
    median = np.median(values)
    return values <= max(median + _MAD_MULTIPLIER * np.median(abs(values - median)), min_limit)


def _average_over_period(times: FloatArray, values: FloatArray, centers: FloatArray, period: float) -> FloatArray:
    """Return the mean of `values` within half a period of each center, which limits aliasing."""
    integral = np.concatenate([[0], np.cumsum(np.diff(times) * (values[1:] + values[:-1]) / 2)])
    starts, ends = np.clip([centers - period / 2, centers + period / 2], times[0], times[-1])
    return (np.interp(ends, times, integral) - np.interp(starts, times, integral)) / (ends - starts)
