"""Compares probes with a gallery in blocks, on a thread pool and in bounded memory."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import groupby
from operator import itemgetter

import numpy as np

from irisure.arrays import FloatArray
from irisure.recognition.codes import DEFAULT_FMR
from irisure.recognition.gallery import VERDICTS, Gallery
from irisure.recognition.scoring import COMPARISON_FAILURES, ComparisonFailure, Scores, compute_scores
from irisure.recognition.template import require_same_encoder
from irisure.verdict import Verdict

_BLOCK_SIZE = 16_384  # references
type _Task = tuple[int, slice]  # probe index and gallery slice
type ScoreBlock = tuple[int, Scores]  # probe index and its scores


@dataclass(frozen=True, eq=False)
class Search:
    """Without `references`, the probes are compared among themselves: all pairs, or each with its `top` nearest."""

    probes: Gallery
    references: Gallery | None = None
    top: int | None = None
    include_rejected: bool = False
    fmr: float = DEFAULT_FMR

    def __post_init__(self) -> None:
        description = f"{self.probes.name} and {self.gallery.name}"
        require_same_encoder(self.probes.encoder_info, self.gallery.encoder_info, description)

    @property
    def gallery(self) -> Gallery:
        return self.probes if self.references is None else self.references

    @property
    def is_all_pairs(self) -> bool:
        return self.references is None and self.top is None

    @cached_property
    def gallery_size(self) -> int:
        """The number of comparisons that `fmr` is divided among. It is 1 for all pairs, where `fmr` is per pair."""
        return 1 if self.is_all_pairs else max(self._count_references(VERDICTS.index(Verdict.ACCEPT)), 1)

    @cached_property
    def threshold(self) -> float:
        encoder_info = self.probes.encoder_info
        return encoder_info.compute_threshold(self.fmr, self.gallery_size) if encoder_info else 0.0

    @cached_property
    def _max_verdict_index(self) -> int:
        return VERDICTS.index(Verdict.REJECT if self.include_rejected else Verdict.ACCEPT)

    def iterate_blocks(self, probe_indices: Iterable[int], thread_count: int = 1) -> Iterator[ScoreBlock]:
        """Yield scores in probe order. With `top`, each probe has one block, sorted by distance."""
        tasks = (task for probe_index in probe_indices for task in self._generate_tasks(probe_index))
        if thread_count == 1:
            yield from self._merge_blocks(map(self._score_block, tasks))
        else:
            with ThreadPoolExecutor(thread_count) as executor:
                yield from self._merge_blocks(executor.map(self._score_block, tasks, buffersize=2 * thread_count))

    def compute_matrix(self, thread_count: int = 1) -> FloatArray:
        """Return the (probes, gallery) distances, with NaN for pairs that are not compared. `top` must be None."""
        if len(self.gallery) < len(self.probes):  # distances are symmetric, and each probe has a fixed cost
            return replace(self, probes=self.gallery, references=self.probes).compute_matrix(thread_count).T
        matrix = np.full((len(self.probes), len(self.gallery)), np.nan)
        for probe_index, scores in self.iterate_blocks(range(len(self.probes)), thread_count):
            matrix[probe_index, scores.reference_index] = np.where(np.isinf(scores.distance), np.nan, scores.distance)
            if self.is_all_pairs:
                matrix[scores.reference_index, probe_index] = matrix[probe_index, scores.reference_index]
        return matrix

    def _generate_tasks(self, probe_index: int) -> Iterator[_Task]:
        count = len(self.gallery)
        if self.top and self.probes.verdict_indices[probe_index] > self._max_verdict_index:
            count = 0
        # A search emits at least one block per probe, so that an empty result is reported too.
        first, stop = (probe_index + 1, count) if self.is_all_pairs else (0, max(count, 1))
        for start in range(first, stop, _BLOCK_SIZE):
            yield probe_index, slice(start, min(start + _BLOCK_SIZE, count))

    def _score_block(self, task: _Task) -> ScoreBlock:
        probe_index, block = task
        scores = compute_scores(self.probes, probe_index, self.gallery, block, self._max_verdict_index)
        if self.top is None:
            return probe_index, scores if len(self.gallery) else Scores.from_failure(ComparisonFailure.EMPTY_GALLERY)
        if self.references is None:
            scores.distance[scores.reference_index == probe_index] = np.inf
        return probe_index, self._select_nearest(scores)

    def _merge_blocks(self, blocks: Iterator[ScoreBlock]) -> Iterator[ScoreBlock]:
        if self.top is None:
            yield from blocks
            return
        for probe_index, probe_blocks in groupby(blocks, key=itemgetter(0)):
            nearest = reduce(self._merge_scores, (scores for _, scores in probe_blocks))
            yield probe_index, nearest if len(nearest.distance) else Scores.from_failure(self._get_failure(probe_index))

    def _merge_scores(self, first: Scores, second: Scores) -> Scores:
        return self._select_nearest(Scores(*map(np.concatenate, zip(first, second, strict=True))))

    def _select_nearest(self, scores: Scores) -> Scores:
        """Keep the nearest template of each of the `top` nearest identities."""
        row_by_identity: dict[int, int] = {}
        # The added term is far below the rounding of distances, so it only breaks ties, by gallery order.
        for row in np.argsort(scores.distance + 1e-15 * scores.reference_index):
            if len(row_by_identity) == self.top or np.isinf(scores.distance[row]):
                break
            row_by_identity.setdefault(self.gallery.identity_numbers[scores.reference_index[row]], row)
        return scores.select_rows(np.array(list(row_by_identity.values()), int))

    def _get_failure(self, probe_index: int) -> ComparisonFailure:
        """Return the reason why a probe has no candidate."""
        verdict_index = self.probes.verdict_indices[probe_index]
        if verdict_index > self._max_verdict_index:
            return ComparisonFailure(COMPARISON_FAILURES[verdict_index])
        has_references = self._count_references(self._max_verdict_index)
        return ComparisonFailure.TOO_FEW_BITS if has_references else ComparisonFailure.EMPTY_GALLERY

    def _count_references(self, max_verdict_index: int) -> int:
        count = int(np.count_nonzero(self.gallery.verdict_indices <= max_verdict_index))
        return count - 1 if self.references is None else count  # a probe is not its own reference
