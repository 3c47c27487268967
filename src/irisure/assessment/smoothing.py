"""Temporal smoothing of per-frame assessments: the second layer of Mahadeo et al."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from irisure.arrays import FloatArray, Mask, logit, sigmoid
from irisure.assessment.frame_agreement import measure_differences
from irisure.errors import ImageError
from irisure.models.svm import PAPER_MODELS_DIRECTORY
from irisure.structures.options import Target
from irisure.verdict import Assessment, Reason, Verdict, can_increase

WINDOW_RADIUS = 2  # frames; the paper's window, and the delay
# The frames of a window. The earlier ones reach past a blur or a blink, and add no delay.
WINDOW_OFFSETS = (0, -1, 1, -2, 2, -4, -8, -16, -32)
PAPER_WINDOW = [WINDOW_OFFSETS.index(offset) for offset in range(-WINDOW_RADIUS, WINDOW_RADIUS + 1)]
SMOOTHING_WEIGHTS_PATH = PAPER_MODELS_DIRECTORY / "second_layer.json"
_PROBABILITY_MARGIN = 1e-3
_MAX_LOGIT = float(logit(1.0, _PROBABILITY_MARGIN))
_MIN_PROBABILITY_TO_INCREASE = 0.1
_LOGIT_SCALE = 4  # a larger difference between two frames' logits adds no weight


class SmoothingWeights(NamedTuple):
    """A neighbor's vote is its logit, up to a cap that falls as its segmentation differs from the center's."""

    cap_margin: float  # above the highest logit, for equal segmentations
    log_weight: float  # of a vote, relative to the center's own
    vote_gain: float  # log weight for a vote above the center's logit
    confidence_gain: float  # log weight for a neighbor that is more confident than the center
    cap_slopes: Sequence[float]  # by `DIFFERENCE_NAMES`
    weight_slopes: Sequence[float]
    lowers_outliers: bool  # not for a pupil alone, whose fast constriction looks like one


def smooth_probabilities(
    windows: FloatArray, differences: FloatArray, may_increase: Mask | bool, weights: SmoothingWeights
) -> FloatArray:
    """Map (rows, `WINDOW_OFFSETS`) values of `p_correct` to the weighted mean of their votes.

    Neighboring frames share their errors, so the votes are averaged and not summed: frames that repeat the center add
    no evidence. `differences` is from `measure_differences`.
    """
    raw, logits = windows[:, 0], logit(windows, _PROBABILITY_MARGIN)
    center, neighbors = logits[:, :1], logits[:, 1:]
    caps = np.maximum(_MAX_LOGIT + weights.cap_margin - differences @ weights.cap_slopes, -_MAX_LOGIT)
    # In a saccade or a constriction most neighbors differ, so the center is lowered only if the closest one does.
    min_cap = np.minimum(center, caps.max(axis=1, keepdims=True)) if weights.lowers_outliers else center
    votes = np.minimum(neighbors, np.maximum(caps, min_cap)) - center
    vote_weights = np.exp(
        weights.log_weight
        + weights.vote_gain * np.tanh(votes / _LOGIT_SCALE)
        + weights.confidence_gain * np.clip((neighbors - center) / _LOGIT_SCALE, -1, 1)
        - differences @ weights.weight_slopes
    )
    shift = np.vecdot(votes, vote_weights) / (1 + vote_weights.sum(axis=1))
    # Equal to sigmoid(logit(raw) + shift), but exact for a shift of 0.
    smoothed = raw / (1 + (1 - raw) * np.expm1(-shift))
    return np.where(may_increase & (raw >= _MIN_PROBABILITY_TO_INCREASE), smoothed, np.minimum(raw, smoothed))


def get_smoothing_weights(target: str) -> SmoothingWeights:
    return SmoothingWeights(**_load_weights()[Target.PUPIL if target == Target.PUPIL else Target.ALL])


def compute_window_indices(track_keys: Sequence[Hashable]) -> FloatArray:
    """Return the row indices of each row's `WINDOW_OFFSETS`. The rows with one key are one track's frames, in order."""
    rows_by_track = defaultdict(list)
    for row, key in enumerate(track_keys):
        rows_by_track[key].append(row)
    windows = np.empty((len(track_keys), len(WINDOW_OFFSETS)), np.intp)
    for rows in rows_by_track.values():
        windows[rows] = np.take(rows, np.add.outer(range(len(rows)), WINDOW_OFFSETS), mode="clip")
    return windows


def smooth_assessments[Item](
    frames: Iterable[Sequence[Item]],
    get_assessment: Callable[[Item], Assessment],
    accept_threshold: float,
    use_paper_model: bool = False,
) -> Iterator[tuple[Item, Assessment]]:
    """Yield each item with its smoothed assessment, delayed by `WINDOW_RADIUS` frames. A frame has one item per eye."""
    history: deque[list[Assessment]] = deque(maxlen=WINDOW_RADIUS + 1 - min(WINDOW_OFFSETS))
    pending: deque[Sequence[Item]] = deque(maxlen=WINDOW_RADIUS + 1)  # an item may hold an image
    for frame in _repeat_last(frames):
        pending.append(frame)
        history.append(list(map(get_assessment, frame)))
        if (center := len(history) - 1 - WINDOW_RADIUS) >= 0:
            window = (history[max(center + offset, 0)] for offset in WINDOW_OFFSETS)
            for item, *assessments in zip(pending[0], *window, strict=True):
                yield item, _smooth_window(assessments, accept_threshold, use_paper_model)


def _repeat_last[Item](items: Iterable[Item]) -> Iterator[Item]:
    """Repeat the last item `WINDOW_RADIUS` times, also if a damaged video ends with an error."""
    padding: list[Item] = []
    try:
        for item in items:
            padding = [item] * WINDOW_RADIUS
            yield item
    except ImageError:
        yield from padding
        raise
    yield from padding


def _smooth_window(window: Sequence[Assessment], accept_threshold: float, use_paper_model: bool) -> Assessment:
    center = replace(window[0], signature=b"")
    if center.p_correct is None:
        return center
    if use_paper_model:
        *coefficients, bias = _load_weights()["labels"]
        labels = [window[index].verdict == Verdict.ACCEPT for index in PAPER_WINDOW]
        probability = float(sigmoid(np.dot(coefficients, labels) + bias))
        is_accepted = probability >= 0.5
    else:
        probabilities = np.array([[assessment.p_correct or 0 for assessment in window]])
        differences = measure_differences([[assessment.signature for assessment in window]])
        may_increase, weights = can_increase(center), get_smoothing_weights(center.target)
        probability = smooth_probabilities(probabilities, differences, may_increase, weights).item()
        is_accepted = probability >= accept_threshold and (may_increase or center.verdict == Verdict.ACCEPT)
    return center.update_verdict(probability, None if is_accepted else center.reason or Reason.NEIGHBOURS_WRONG)


@cache
def _load_weights() -> dict[str, Any]:
    return json.loads(SMOOTHING_WEIGHTS_PATH.read_bytes())
