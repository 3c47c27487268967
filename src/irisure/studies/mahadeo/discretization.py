"""Entropy-based discretization (Fayyad and Irani), vectorized over histograms. Counts are (2 classes, ...) integers."""

from functools import cache

import numpy as np

from irisure.arrays import FloatArray, Mask


def compute_total_entropy(counts: FloatArray) -> FloatArray:
    """Return the class entropy in bits, times the sample count."""
    sizes = counts[0] + counts[1]
    table = _build_n_log_n_table(int(sizes.max(initial=0)).bit_length())
    return table[sizes] - table[counts[0]] - table[counts[1]]


@cache
def _build_n_log_n_table(bit_count: int) -> FloatArray:
    integers = np.arange(2**bit_count)
    return integers * np.log2(np.maximum(integers, 1))


def find_interval_starts(counts: FloatArray) -> Mask:
    """Return a (histograms, bins) mask of the bins that start an interval, for (2, histograms, bins) `counts`.

    Intervals are split recursively at the minimum entropy, while the split passes the MDL criterion.
    """
    flat_counts, bin_count = counts.reshape(2, -1), counts.shape[-1]
    cumulative = np.pad(flat_counts.cumsum(axis=1), ((0, 0), (1, 0)))
    starts = np.arange(cumulative.shape[1]) % bin_count == 0
    candidates = np.flatnonzero(flat_counts.any(axis=0) & ~starts[:-1])
    while len(candidates):
        edges = np.flatnonzero(starts)
        intervals = starts.cumsum()[candidates]
        below = cumulative.take(candidates, axis=1)
        left = below - cumulative.take(edges[intervals - 1], axis=1)
        right = cumulative.take(edges[intervals], axis=1) - below
        entropy = compute_total_entropy(left) + compute_total_entropy(right)
        offsets = np.flatnonzero(np.diff(intervals, prepend=-1))
        lengths = np.diff(offsets, append=len(candidates))
        minima = np.flatnonzero(entropy == np.minimum.reduceat(entropy, offsets).repeat(lengths))
        best = minima[np.searchsorted(minima, offsets)]
        accepted = _passes_mdl_criterion(left[:, best], right[:, best])
        starts[candidates[best[accepted]]] = True
        candidates = candidates[accepted.repeat(lengths) & ~starts[candidates]]
    return starts[:-1].reshape(counts.shape[1:])


def _passes_mdl_criterion(left: FloatArray, right: FloatArray) -> Mask:
    def compute_model_cost(counts: FloatArray) -> FloatArray:
        return np.count_nonzero(counts, axis=0) * compute_total_entropy(counts) / np.maximum(counts.sum(axis=0), 1)

    parent = left + right
    cost = np.log2(np.maximum(parent.sum(axis=0) - 1, 1) * (3 ** np.count_nonzero(parent, axis=0) - 2))
    cost -= compute_model_cost(parent) - compute_model_cost(left) - compute_model_cost(right)
    return compute_total_entropy(parent) - compute_total_entropy(left) - compute_total_entropy(right) > cost
