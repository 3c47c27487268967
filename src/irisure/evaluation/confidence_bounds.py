"""Upper confidence bounds on the failure probability of results, from a labeled subset."""

import numpy as np

from irisure.arrays import FloatArray

_WINDOW_SIZES = (10, 30, 100, 300, 1000)  # labels
_ALPHA = 0.05
_BISECTION_COUNT = 30


def compute_failure_bounds(p_correct: FloatArray, labels: FloatArray) -> FloatArray:
    """Return a 95% Clopper-Pearson upper bound on each result's failure probability.

    `labels` is 1, 0 or NaN. A bound uses only labeled results with the same or a lower `p_correct`, so labeling the
    lowest first can only raise it. It is the minimum over several window sizes, with a Bonferroni correction.
    """
    labeled = np.flatnonzero(np.isfinite(labels))
    order = labeled[np.argsort(p_correct[labeled], kind="stable")]
    window_ends = np.searchsorted(p_correct[order], p_correct, "right")
    cumulative_failures = np.append(0, np.cumsum(labels[order] == 0))
    bounds = np.ones(len(p_correct))
    for window_size in _WINDOW_SIZES:
        label_count = np.minimum(window_ends, window_size)
        failure_count = cumulative_failures[window_ends] - cumulative_failures[window_ends - label_count]
        counts, indices = np.unique([failure_count, label_count], axis=1, return_inverse=True)
        alpha = _ALPHA / len(_WINDOW_SIZES)
        limits = np.array([compute_upper_limit(failures, trials, alpha) for failures, trials in counts.T.tolist()])
        bounds = np.minimum(bounds, limits[indices])
    return bounds


def compute_upper_limit(failure_count: int, trial_count: int, alpha: float) -> float:
    """Return the probability at which at most `failure_count` failures have the probability `alpha`, by bisection."""
    failures, low, high = np.arange(failure_count + 1), 0.0, 1.0
    log_binomials = np.append(0, np.cumsum(np.log((trial_count - failures[:-1]) / failures[1:])))
    for _ in range(_BISECTION_COUNT):
        rate = (low + high) / 2
        cumulative = np.exp(log_binomials + failures * np.log(rate) + (trial_count - failures) * np.log1p(-rate)).sum()
        low, high = (rate, high) if cumulative > alpha else (low, rate)
    return high
