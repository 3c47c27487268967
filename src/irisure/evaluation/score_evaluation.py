"""The recognition error rates of one set of comparison scores."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from irisure.arrays import FloatArray
from irisure.errors import IrisureError
from irisure.evaluation.rates import ERROR_NAMES, REPORTED_FMRS, DetCurve, ScoredPairs
from irisure.evaluation.reporting import Estimate, Report, format_markdown_table
from irisure.evaluation.score_reading import ScoreTable
from irisure.recognition.codes import validate_fmr

EDC_FMR = 1e-3


class DiscardCurve(NamedTuple):
    """The FNMR that remains once the fraction `discarded` of the genuine pairs, those below `p_correct`, is removed."""

    discarded: FloatArray
    p_correct: FloatArray
    fnmr: FloatArray


class RankOne(NamedTuple):
    rate: float = math.nan
    probe_count: int = 0


@dataclass(frozen=True, eq=False, repr=False)
class ScoreEvaluation(Report):
    """The error rates of a set of comparisons. Printing it gives the report in Markdown.

    A pair without a distance is a non-match. Intervals are 95%, by resampling subjects, and computed on first use.

    Attributes
    ----------
    eer : float
        The equal error rate; NaN if uncompared pairs keep the FNMR above the FMR at every threshold.
    fnmr_at_fmr : dict of float to float
        The FNMR at an FMR of 0.01, 0.001 and 0.0001.
    d_prime : float
        The decidability index of the pairs that have a distance.
    eer_interval, d_prime_interval : (low, high)
    fnmr_intervals : dict of float to (low, high)
    rank_one : float
        The rank-1 identification rate; NaN from `evaluate_scores`, which does not know the probes.
    genuine_count, impostor_count : int
    thresholds, fmr, fnmr : ndarray
        The points of the DET curve, from a threshold that matches nothing.
    compared : ScoreEvaluation
        The same over only the pairs that have a distance.
    """

    pairs: ScoredPairs
    identification: RankOne = field(default_factory=RankOne)
    is_ranked: bool = False  # only each probe's nearest references are known, so there are no error rates
    is_similarity: bool = False  # the user's scores are the negated distances

    @classmethod
    def from_table(cls, table: ScoreTable, name: str) -> ScoreEvaluation:
        pairs = table.select_labeled_pairs()
        if table.is_ranked and not pairs.genuine.any():
            raise IrisureError(f"{name}: has no genuine pair; check that probes and references share their identities")
        if not (table.is_ranked or pairs.has_both_classes):
            raise IrisureError(f"{name}: error rates need both genuine and impostor pairs of known identity")
        return cls(pairs, _compute_rank_one(table), table.is_ranked)

    @property
    def has_error_rates(self) -> bool:
        return self.pairs.has_both_classes and not self.is_ranked

    @cached_property
    def curve(self) -> DetCurve:
        return DetCurve(self.pairs if self.has_error_rates else self.pairs.select_rows(np.empty(0, int)))

    @cached_property
    def compared(self) -> ScoreEvaluation:
        return self if np.isfinite(self.pairs.distance).all() else replace(self, pairs=self.pairs.select_compared())

    @property
    def eer(self) -> float:
        return self.curve.figures[0]

    @property
    def eer_interval(self) -> tuple[float, float]:
        return self.curve.intervals[0]

    @property
    def fnmr_at_fmr(self) -> dict[float, float]:
        return dict(zip(REPORTED_FMRS, self.curve.figures[1:-1], strict=True))

    @property
    def fnmr_intervals(self) -> dict[float, tuple[float, float]]:
        return dict(zip(REPORTED_FMRS, self.curve.intervals[1:-1], strict=True))

    @property
    def d_prime(self) -> float:
        return self.curve.figures[-1]

    @property
    def d_prime_interval(self) -> tuple[float, float]:
        return self.curve.intervals[-1]

    @property
    def rank_one(self) -> float:
        return self.identification.rate

    @property
    def genuine_count(self) -> int:
        return int(np.count_nonzero(self.pairs.genuine))

    @property
    def impostor_count(self) -> int:
        return len(self.pairs.genuine) - self.genuine_count

    @property
    def thresholds(self) -> FloatArray:
        return np.append(-np.inf, self.curve.thresholds) * (-1 if self.is_similarity else 1)

    @property
    def fmr(self) -> FloatArray:
        return self.curve.rates[0]

    @property
    def fnmr(self) -> FloatArray:
        return self.curve.rates[1]

    def compute_edc(self, fmr: float = EDC_FMR) -> DiscardCurve:
        """Compute the error-versus-discard characteristic of ISO/IEC 29794-1 over the pairs that have a distance.

        The threshold is fixed at `fmr` before any pair is discarded. A pair's quality is the lower `p_correct` of its
        two samples. The arrays are empty if the scores have no `p_correct`.
        """
        validate_fmr(fmr)
        curve = self.compared.curve
        threshold = np.append(-np.inf, curve.thresholds)[np.searchsorted(curve.rates[0], fmr, "right") - 1]
        qualities = (
            np.full(len(curve.pairs.genuine), np.nan) if curve.pairs.p_correct is None else curve.pairs.p_correct
        )
        rows = curve.pairs.genuine & np.isfinite(qualities)
        levels, indices, counts = np.unique(qualities[rows], return_inverse=True, return_counts=True)
        errors = np.bincount(indices, curve.pairs.distance[rows] > threshold, len(levels))
        kept_counts, kept_errors = (np.cumsum(values[::-1])[::-1] for values in (counts, errors))
        return DiscardCurve(1 - kept_counts / max(len(indices), 1), levels, kept_errors / kept_counts)

    def list_cells(self) -> dict[str, str]:
        """Return this evaluation's column of the report, by row title."""
        cells = {"genuine pairs": str(self.genuine_count), "impostor pairs": str(self.impostor_count)}
        if self.has_error_rates:
            cells.update(zip(ERROR_NAMES, self.curve.format_errors(), strict=True))
            if math.isfinite(self.d_prime):
                cells["d′"] = Estimate(self.d_prime, *self.d_prime_interval).format(".2f")
        return cells

    def describe_rank_one(self) -> str:
        rate, count = self.identification
        condition = "of known identity" if self.is_ranked else "with a mate"
        return f"Rank-1: {rate:.2%} of {count:,} probes {condition}" if count else "Rank-1: no probe has a known mate"

    def __str__(self) -> str:
        return format_score_report({"": self})


def format_score_report(evaluations: dict[str, ScoreEvaluation]) -> str:
    """Return one Markdown table with two columns per evaluation. A single one is not named."""
    columns, rank_lines = {}, []
    for name, evaluation in evaluations.items():
        prefix = f"{name}: " if len(evaluations) > 1 else ""
        columns[f"{prefix}all pairs"] = evaluation.list_cells()
        columns[f"{prefix}compared pairs"] = evaluation.compared.list_cells()
        rank_lines.append(prefix + evaluation.describe_rank_one())
    titles = dict.fromkeys(title for cells in columns.values() for title in cells)
    rows = [[title, *(cells.get(title, "") for cells in columns.values())] for title in titles]
    notes = dict.fromkeys(
        "The file has only each probe's nearest references. For error rates, run match without --top."
        if evaluation.is_ranked
        else "Among all pairs, one with no distance is a non-match. Intervals are 95%, by resampling subjects."
        for evaluation in evaluations.values()
    )
    return "\n\n".join([format_markdown_table(["", *columns], rows), *rank_lines, *notes])


def _compute_rank_one(table: ScoreTable) -> RankOne:
    """Compute the fraction of probes whose nearest reference is genuine. A tie with an impostor is an error."""
    is_distinct = table.template_indices[:, 0] != table.template_indices[:, 1]
    pairs, indices = table.pairs.select_rows(is_distinct), table.template_indices[is_distinct]
    # An all-pairs file lists each pair once, so both of its templates are probes.
    is_all_pairs = not table.is_ranked and np.intersect1d(*table.template_indices.T).size > 0
    template_count = len(table.identity_numbers)
    min_distances, has_mate = np.full((2, template_count), np.inf), np.zeros(template_count, bool)
    for probe_indices in indices.T if is_all_pairs else [indices[:, 0]]:
        np.minimum.at(min_distances, (pairs.genuine.astype(int), probe_indices), pairs.distance)
        has_mate[probe_indices[pairs.genuine | table.is_ranked]] = True
    nearest_impostor, nearest_genuine = min_distances[:, has_mate & (table.identity_numbers > 0)]
    is_identified = nearest_genuine < nearest_impostor
    return RankOne(float(is_identified.mean()), len(is_identified)) if len(is_identified) else RankOne()
