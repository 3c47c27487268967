"""Kohavi's NBTree (1996) for two classes: a decision tree with a naive Bayes classifier in each leaf."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from irisure.arrays import FloatArray, Mask
from irisure.studies.mahadeo.discretization import compute_total_entropy, find_interval_starts

_BIN_COUNT = 32  # thresholds are restricted to feature quantiles, so that histograms replace sorting
_FOLD_COUNT = 5
_MIN_SAMPLES_SPLIT, _MIN_ERROR_REDUCTION = 30, 0.05


@dataclass(frozen=True, eq=False)
class _Leaf:
    log_odds: FloatArray  # (features, bins)
    prior_log_odds: float

    def predict(self, bins: FloatArray) -> Mask:
        return self.log_odds[np.arange(len(self.log_odds)), bins].sum(axis=1) + self.prior_log_odds > 0


@dataclass(frozen=True, eq=False)
class _SplitNode:
    feature_index: int
    threshold: int  # the last bin of the left child
    left: _Leaf | _SplitNode
    right: _Leaf | _SplitNode

    def predict(self, bins: FloatArray) -> Mask:
        is_left = bins[:, self.feature_index] <= self.threshold
        predictions = np.empty(len(bins), bool)
        predictions[is_left] = self.left.predict(bins[is_left])
        predictions[~is_left] = self.right.predict(bins[~is_left])
        return predictions


class NBTree(BaseEstimator):  # type: ignore[misc]
    """Splits a node of at least 30 samples if that reduces the cross-validated naive Bayes error by over 5%."""

    def fit(self, features: FloatArray, labels: Mask) -> Self:
        self.bin_edges_ = np.quantile(features, np.arange(1, _BIN_COUNT) / _BIN_COUNT, axis=0).T
        order = np.random.default_rng(0).permutation(len(features))
        order = order[np.argsort(labels[order], kind="stable")]  # sorted by class, strided folds are stratified
        self.root_ = _build_tree(self._bin_features(features[order]), labels[order].astype(bool))
        return self

    def predict(self, features: FloatArray) -> Mask:
        return self.root_.predict(self._bin_features(features))

    def _bin_features(self, features: FloatArray) -> FloatArray:
        columns = zip(self.bin_edges_, features.T, strict=True)
        return np.column_stack([np.searchsorted(edges, values) for edges, values in columns])


def _build_tree(bins: FloatArray, labels: Mask) -> _Leaf | _SplitNode:
    one_hot = np.eye(_BIN_COUNT, dtype=np.float32)[bins].reshape(len(bins), -1)
    all_samples = np.ones((1, len(bins)), bool)
    counts = _compute_histograms(one_hot, labels, all_samples)
    if len(bins) >= _MIN_SAMPLES_SPLIT and (error_count := _count_errors(one_hot, labels, all_samples)[0]):
        thresholds = _find_best_thresholds(counts[:, 0])
        left_subsets = (bins <= thresholds).T
        split_errors = _count_errors(one_hot, labels, np.vstack([left_subsets, ~left_subsets])).reshape(2, -1).sum(0)
        best = int(split_errors.argmin())
        is_left = left_subsets[best]
        if split_errors[best] < (1 - _MIN_ERROR_REDUCTION) * error_count and is_left.any() and not is_left.all():
            del one_hot  # release it before the recursion
            left, right = (_build_tree(bins[rows], labels[rows]) for rows in (is_left, ~is_left))
            return _SplitNode(best, int(thresholds[best]), left, right)
    log_odds, prior = _fit_naive_bayes(counts, find_interval_starts(counts))
    return _Leaf(log_odds[0], float(prior[0]))


def _find_best_thresholds(counts: FloatArray) -> FloatArray:
    """Return, for each feature, the last bin of the left side of the minimum-entropy split."""
    left = counts.cumsum(axis=-1)
    return (compute_total_entropy(left) + compute_total_entropy(left[..., -1:] - left)).argmin(axis=-1)


def _compute_histograms(one_hot: FloatArray, labels: Mask, subsets: Mask) -> FloatArray:
    """Return counts of shape (classes, subsets, features, bins)."""
    counts = [subsets[:, rows].astype(np.float32) @ one_hot[rows] for rows in (~labels, labels)]
    return np.array(counts, np.int32).reshape(2, len(subsets), -1, _BIN_COUNT)


def _count_errors(one_hot: FloatArray, labels: Mask, subsets: Mask) -> FloatArray:
    """Return the cross-validated naive Bayes error count of each subset. Each is discretized separately."""
    folds = [slice(start, None, _FOLD_COUNT) for start in range(_FOLD_COUNT)]
    fold_counts = [_compute_histograms(one_hot[fold], labels[fold], subsets[:, fold]) for fold in folds]
    counts = np.asarray(np.sum(fold_counts, axis=0, dtype=np.int32))
    starts = find_interval_starts(counts)
    error_counts = np.zeros(len(subsets), int)
    for fold, held_out in zip(folds, fold_counts, strict=True):
        log_odds, prior = _fit_naive_bayes(counts - held_out, starts)
        predictions = log_odds.reshape(len(subsets), -1) @ one_hot[fold].T + prior[:, None] > 0
        error_counts += ((predictions != labels[fold]) & subsets[:, fold]).sum(axis=1)
    return error_counts


def _fit_naive_bayes(counts: FloatArray, starts: Mask) -> tuple[FloatArray, FloatArray]:
    """Return each subset's (features, bins) log-odds and prior log-odds, with Laplace smoothing."""
    offsets = np.flatnonzero(starts)
    class_sizes, histograms = counts[:, :, 0].sum(axis=-1), offsets // _BIN_COUNT
    interval_counts = np.add.reduceat(counts.reshape(2, -1), offsets, axis=1)
    denominators = class_sizes[:, histograms // starts.shape[1]] + np.bincount(histograms)[histograms]
    likelihoods = (interval_counts + 1) / denominators
    log_odds = np.log(likelihoods[1] / likelihoods[0], dtype=np.float32).repeat(np.diff(offsets, append=starts.size))
    return log_odds.reshape(starts.shape), np.log((class_sizes[1] + 1) / (class_sizes[0] + 1))
