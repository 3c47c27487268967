"""Detects blinks from the occlusion of the pupil."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from irisure.arguments import validate_arguments
from irisure.arrays import FloatArray, Mask
from irisure.pipeline.result import Result
from irisure.pupillometry.series import EyeSeries, collect_result_series, find_intervals

_BASELINE_RADIUS_SECONDS = 1.5
# Thresholds on each signal relative to its baseline. A blink lasts while any signal is under its onset threshold, and
# is reported if one falls under its trigger threshold.
_PUPIL_ONSET, _PUPIL_TRIGGER = 0.97, 0.87
_CONTRAST_ONSET, _CONTRAST_TRIGGER = 0.75, 0.5
_IRIS_ONSET = 0.8  # the iris has no trigger, because the image's border also hides it
_MAX_DISPLACEMENT = 0.5  # iris radii; an eye that moved further may be cut off by the image's border
_IRIS_AT_PUPIL = 0.7  # where the eyelid reaches the pupil, for runs that store only the visible iris
_FULL_APERTURE, _FULL_CONTRAST = 0.2, 0.3
_OPEN_IRIS = 0.9  # above it, a loss of contrast is glare or blur rather than an eyelid
_MIN_BASELINE = 0.05  # a weaker signal is noise, as the pupil's contrast is in a dark iris
_MIN_DURATION_SECONDS = 0.09  # between the open frames on both sides; no eyelid closes and opens faster
_MAX_LOST_SECONDS = 2.0  # a closed eye may go undetected, but a longer loss of the eye is not part of a blink


@dataclass(frozen=True)
class Blink:
    """One blink.

    Attributes
    ----------
    start_frame, end_frame : int
        The first and last frame with a lowered eyelid, both inclusive.
    start_time, end_time : float or None
        The times of those frames in seconds, or None if the video has no frame rate.
    kind : {"full", "partial"}
        "full" if the eye closes, or the visible iris falls below 20% of its baseline.
    eye : int or None
        `Result.eye`, in a video with several tracked eyes.
    """

    start_frame: int
    end_frame: int
    start_time: float | None
    end_time: float | None
    kind: Literal["full", "partial"]
    eye: int | None = None


@validate_arguments
def find_blinks(results: Iterable[Result]) -> list[Blink]:
    """Find the blinks in a video.

    Parameters
    ----------
    results : iterable of Result
        Every frame of one video, in order.

    Returns
    -------
    list of Blink
        In order of eye, then of time.

    Examples
    --------
    >>> blinks = irisure.find_blinks(irisure.segment_video("eye.mp4"))
    >>> durations = [blink.end_time - blink.start_time for blink in blinks]
    """
    return [blink for eye, series in collect_result_series(results).items() for blink in detect_blinks(series, eye)]


def detect_blinks(series: EyeSeries, eye: int | None = None) -> list[Blink]:
    """Detect blinks by hysteresis thresholding of the visible pupil, its contrast and the visible iris."""
    iris = _divide_by_baseline(series, np.where(series.iris_a > 0, series.visible, np.nan))
    pupil = _divide_by_baseline(series, series.pupil_visible) if series.has_occlusion else iris / _IRIS_AT_PUPIL
    contrast = _divide_by_baseline(series, series.pupil_edge_contrast)
    is_missing, is_closed = ~(series.pupil_a > 0), series.is_closed > 0
    # A missing signal is NaN, which passes no threshold.
    is_covered = (pupil < _PUPIL_ONSET) | (contrast < _CONTRAST_ONSET)
    is_trigger = is_missing | (pupil < _PUPIL_TRIGGER) | ((contrast < _CONTRAST_TRIGGER) & ~(iris > _OPEN_IRIS))
    # A pupil that is mostly uncovered and yet has no contrast was segmented on a closed eyelid or on another surface.
    is_spurious = (contrast < _FULL_CONTRAST) & (pupil > 0.5)
    is_full = is_missing | is_spurious | (np.where(np.isnan(iris), pupil, iris) < _FULL_APERTURE)
    # Darkness and a lost eye also hide the pupil, so a blink needs a frame that shows the eyelid.
    is_iris_covered = (iris < _IRIS_ONSET) & (_measure_displacement(series) < _MAX_DISPLACEMENT)
    shows_eyelid = is_closed | ((is_covered | is_iris_covered) & series.has_pupil_edge & ~is_spurious)
    is_candidate = is_covered | is_missing | (iris < _IRIS_ONSET)
    for interval in find_intervals(is_candidate & ~shows_eyelid):
        is_candidate[interval] = _measure_duration(series, interval) <= _MAX_LOST_SECONDS
    return [
        _create_blink(series, interval, is_full, eye)
        for interval in find_intervals(is_candidate & series.is_pupil_reliable.any())
        if is_trigger[interval].any()
        and shows_eyelid[interval].any()
        and _measure_duration(series, interval) >= _MIN_DURATION_SECONDS
    ]


def mark_blinks(series: EyeSeries, blinks: Iterable[Blink]) -> Mask:
    """Return whether each frame of `series` is inside one of `blinks`."""
    is_blink = np.zeros(len(series.frame), bool)
    frames = np.ascontiguousarray(series.frame)
    for blink in blinks:
        is_blink[slice(*np.searchsorted(frames, [blink.start_frame, blink.end_frame + 1]))] = True
    return is_blink


def _divide_by_baseline(series: EyeSeries, values: FloatArray) -> FloatArray:
    """The baseline is a running median, because the eyelids follow the gaze."""
    baseline = series.compute_running_median(values, series.is_pupil_reliable, _BASELINE_RADIUS_SECONDS)
    return values / np.where(abs(baseline) >= _MIN_BASELINE, baseline, np.nan)


def _measure_displacement(series: EyeSeries) -> FloatArray:
    """Return the pupil's distance from its running median position, in iris radii."""
    offsets = (
        values - series.compute_running_median(values, series.is_pupil_reliable, _BASELINE_RADIUS_SECONDS)
        for values in (series.pupil_x, series.pupil_y)
    )
    return np.asarray(np.hypot(*offsets) / series.iris_a)


def _measure_duration(series: EyeSeries, interval: slice) -> float:
    """Return the seconds from the frame before `interval` to the frame after it."""
    return float(series.seconds[interval.stop - 1] - series.seconds[interval.start]) + 2 * series.frame_period


def _create_blink(series: EyeSeries, interval: slice, is_full: Mask, eye: int | None) -> Blink:
    ends = [interval.start, interval.stop - 1]
    start_time, end_time = series.time[ends].tolist() if series.has_timestamps else (None, None)
    start_frame, end_frame = map(int, series.frame[ends])
    return Blink(start_frame, end_frame, start_time, end_time, "full" if is_full[interval].any() else "partial", eye)
