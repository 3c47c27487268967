"""Verification error rates (EER, FNMR at fixed FMR) with bootstrap intervals over subjects."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irisure.arrays import FloatArray, Mask
from irisure.evaluation.reporting import Estimate

REPORTED_FMRS = (1e-2, 1e-3, 1e-4)
ERROR_NAMES = ("EER", *(f"FNMR at FMR {fmr:g}" for fmr in REPORTED_FMRS))
_RESAMPLE_COUNT = 200
_RATE_TOLERANCE = 1e-12  # rounding error of a rate


@dataclass(frozen=True, eq=False)
class ScoredPairs:
    """Comparison scores with labels. An uncompared pair has an infinite distance, so it never matches."""

    distance: FloatArray
    genuine: Mask
    subjects: FloatArray  # (pair count, 2) subject numbers
    p_correct: FloatArray | None = None  # the lower of the two samples', or NaN

    def select_rows(self, rows: FloatArray) -> ScoredPairs:
        p_correct = None if self.p_correct is None else self.p_correct[rows]
        return ScoredPairs(self.distance[rows], self.genuine[rows], self.subjects[rows], p_correct)

    def select_compared(self) -> ScoredPairs:
        return self.select_rows(np.isfinite(self.distance))

    @property
    def has_both_classes(self) -> bool:
        return bool(self.genuine.any() and not self.genuine.all())


class DetCurve:
    """Detection error tradeoff: the false match rate (FMR) and false non-match rate (FNMR) at every threshold."""

    def __init__(self, pairs: ScoredPairs) -> None:
        self.pairs = pairs
        self.thresholds = np.unique(pairs.distance[np.isfinite(pairs.distance)])
        # Each class has one histogram bin per threshold, and a last one for its uncompared pairs.
        self._bins = np.searchsorted(self.thresholds, pairs.distance) + pairs.genuine * (len(self.thresholds) + 1)

    @cached_property
    def rates(self) -> tuple[FloatArray, FloatArray]:
        """FMR and FNMR, from a threshold that matches nothing to one that matches every compared pair."""
        return _compute_rates(self._count_pairs())

    @cached_property
    def figures(self) -> list[float]:
        """The values that ERROR_NAMES lists, and d′.

        The EER is NaN if uncompared pairs keep the FNMR above the FMR at every threshold.
        """
        return self._compute_figures(self._count_pairs())

    @cached_property
    def intervals(self) -> list[tuple[float, float]]:
        """The 95% limits of each of `figures`. Subjects are resampled, as their pairs correlate."""
        subjects, subject_indices = np.unique(self.pairs.subjects, return_inverse=True)
        rng, subject_count, resamples = np.random.default_rng(0), len(subjects), []
        first, second = np.ascontiguousarray(subject_indices.reshape(-1, 2).T)
        second[first == second] = subject_count  # a pair within one subject is drawn only once
        for _ in range(_RESAMPLE_COUNT if subject_count else 0):
            draws = np.append(rng.integers(subject_count, size=subject_count), subject_count)
            multiplicity = np.bincount(draws).astype(float)
            counts = self._count_pairs(multiplicity[first] * multiplicity[second])
            if counts.any(axis=1).all():
                resamples.append(self._compute_figures(counts))
                if math.isnan(resamples[-1][0]):  # dropping resamples without an EER would bias the interval downwards
                    resamples[-1][0] = _compute_rates(counts)[1][-1]
        columns = [column[np.isfinite(column)] for column in np.reshape(resamples, (-1, len(self.figures))).T]
        limits = [np.quantile(column, (0.025, 0.975)) if len(column) else (np.nan, np.nan) for column in columns]
        return [(float(low), float(high)) for low, high in limits]

    def format_errors(self) -> list[str]:
        """Format each error of ERROR_NAMES with its interval."""
        undefined = f"undefined (the curves do not cross: the FNMR is at least {self.rates[1][-1]:.2%})"
        return [
            undefined if math.isnan(value) else Estimate(value, *interval).format(".2%")
            for _, value, interval in zip(ERROR_NAMES, self.figures, self.intervals, strict=False)
        ]

    def _count_pairs(self, weights: FloatArray | None = None) -> FloatArray:
        """Return the histograms of the impostor and of the genuine distances."""
        return np.bincount(self._bins, weights, 2 * len(self.thresholds) + 2).reshape(2, -1)

    def _compute_figures(self, counts: FloatArray) -> list[float]:
        if not counts.any(axis=1).all():
            return [math.nan] * (len(ERROR_NAMES) + 1)
        fmr, fnmr = _compute_rates(counts)
        eer_index = np.abs(fmr - fnmr).argmin()
        eer = (fmr[eer_index] + fnmr[eer_index]) / 2 if fnmr[-1] <= fmr[-1] + _RATE_TOLERANCE else np.nan
        with np.errstate(invalid="ignore", divide="ignore"):  # a class may have no distance, or no variance
            weights = counts[:, :-1] / counts[:, :-1].sum(axis=1, keepdims=True)
            means = weights @ self.thresholds
            variances = (weights * (self.thresholds - means[:, None]) ** 2).sum(axis=1)
            d_prime = abs(means[0] - means[1]) / np.sqrt(variances.mean())
        return [float(value) for value in (eer, *(fnmr[fmr <= limit].min() for limit in REPORTED_FMRS), d_prime)]


def _compute_rates(counts: FloatArray) -> tuple[FloatArray, FloatArray]:
    match_counts = np.cumsum(counts, axis=1) - counts
    totals = np.maximum(counts.sum(axis=1), 1)
    return match_counts[0] / totals[0], (totals[1] - match_counts[1]) / totals[1]
