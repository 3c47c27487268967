"""Selects the frames of a video with the highest quality score."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter

import numpy as np

from irisure.arguments import validate_arguments
from irisure.arrays import FloatArray
from irisure.pipeline.result import Result
from irisure.verdict import Verdict

_BINS_PER_SELECTED_FRAME = 16


def select_best_indices(scores: Sequence[float] | FloatArray, count: int) -> list[int]:
    """Return the sorted indices of up to `count` positive scores, by non-maximum suppression over time."""
    all_scores, selected = np.array(scores, float), list[int]()
    candidates = np.flatnonzero(all_scores > 0)
    radius = int(np.ptp(candidates)) // (2 * count) if len(candidates) else 0
    remaining = all_scores.copy()
    while len(selected) < min(count, len(candidates)):
        if remaining.any():
            selected.append(int(remaining.argmax()))
        else:
            radius, remaining = radius // 2, all_scores.copy()
        for index in selected:
            remaining[max(index - radius, 0) : index + radius + 1] = 0
    return sorted(selected)


@validate_arguments
def best_frames(results: Iterable[Result], count: int = 3) -> list[Result]:
    """Select the accepted frames with the highest quality score (`Result.merit`), spaced in time.

    Parameters
    ----------
    results : iterable of Result
        The frames of one video, in order. Memory use does not depend on their number.
    count : int
        Maximum number of frames to return for each eye.

    Returns
    -------
    list of Result
        In order of eye, then of frame. Empty if no frame was accepted.

    Examples
    --------
    >>> frames = irisure.best_frames(irisure.segment_video("eye.mp4"), count=3)
    """
    bins_by_eye: dict[int | None, _FrameBins] = defaultdict(lambda: _FrameBins(count))
    for result in results:
        bins_by_eye[result.eye].add(result)
    return [result for bins in bins_by_eye.values() for result in bins.select_best()]


class _FrameBins:
    """Keeps one eye's best accepted frame in each of a bounded number of time bins."""

    def __init__(self, count: int) -> None:
        self._count, self._frame_count = count, 0
        self._bin_width = 1  # frames; doubles as the video grows
        self._best_by_bin: dict[int, Result] = {}

    def add(self, result: Result) -> None:
        index, self._frame_count = self._frame_count, self._frame_count + 1
        if result.verdict != Verdict.ACCEPT:
            return
        if len(self._best_by_bin) > _BINS_PER_SELECTED_FRAME * self._count:
            self._bin_width *= 2
            ascending = sorted(self._best_by_bin.items(), key=lambda item: item[1].merit)
            self._best_by_bin = {bin_index // 2: best for bin_index, best in ascending}
        bin_index = index // self._bin_width
        self._best_by_bin[bin_index] = max(self._best_by_bin.get(bin_index, result), result, key=attrgetter("merit"))

    def select_best(self) -> list[Result]:
        scores = np.zeros(max(self._best_by_bin, default=0) + 1)
        scores[list(self._best_by_bin)] = [result.merit for result in self._best_by_bin.values()]
        return [self._best_by_bin[bin_index] for bin_index in select_best_indices(scores, self._count)]
