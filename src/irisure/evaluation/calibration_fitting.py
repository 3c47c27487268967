"""Fits the weights of a `Calibration` by Bayesian logistic regression."""

import numpy as np

from irisure.arrays import FloatArray, sigmoid
from irisure.models.calibration import EMBEDDING_FEATURES, PART_FEATURES

# Normal priors around the identity. The first three weights are those of `p_correct`, `expected_iou` and the bias.
_PRIOR_STDS, _PART_PRIOR_STD, _EMBEDDING_PRIOR_STD = (0.7, 15.0, 3.0), 0.5, 1.0
_PRIOR_SCALES = (0.2, 0.4, 0.8, 1.5)  # a small one wins where the bundle is already calibrated
# The first two weights are bounded, or a lower estimate would rank higher and failures would be accepted.
_LOWER_BOUNDS = (0.05, 0.0)
_MAX_NEWTON_STEPS, _FOLD_COUNT = 40, 10


def fit_weights(features: FloatArray, labels: FloatArray) -> FloatArray:
    """Return the MAP weights under the prior scale with the highest evidence.

    The model conditions on `p_correct`, so selecting the labeled results by `p_correct` adds no bias.
    """
    fits = [_fit_with_prior(features, labels, scale) for scale in _PRIOR_SCALES]
    return max(fits, key=lambda fit: fit[1])[0]


def predict_out_of_fold(features: FloatArray, labels: FloatArray) -> FloatArray:
    """Return each row's probability from a fit that excludes the row."""
    folds, probabilities = np.arange(len(labels)) % _FOLD_COUNT, np.empty(len(labels))
    for fold in range(_FOLD_COUNT):
        is_held_out = folds == fold
        weights = fit_weights(features[~is_held_out], labels[~is_held_out])
        probabilities[is_held_out] = sigmoid(features[is_held_out] @ weights)
    return probabilities


def _fit_with_prior(features: FloatArray, labels: FloatArray, prior_scale: float) -> tuple[FloatArray, float]:
    """Return the MAP weights, by projected Newton steps, and the Laplace approximation of the log evidence."""
    count = features.shape[1]
    prior_mean, stds, lower_bounds = np.eye(count)[0], np.empty(count), np.full(count, -np.inf)
    stds[:3], stds[PART_FEATURES], stds[EMBEDDING_FEATURES] = _PRIOR_STDS, _PART_PRIOR_STD, _EMBEDDING_PRIOR_STD
    stds *= prior_scale
    lower_bounds[:2] = _LOWER_BOUNDS

    def compute_loss(weights: FloatArray) -> float:
        logits, deviations = features @ weights, (weights - prior_mean) / stds
        return float((np.logaddexp(0, logits) - labels * logits).sum() + deviations @ deviations / 2)

    weights = prior_mean
    for _ in range(_MAX_NEWTON_STEPS):
        probabilities = sigmoid(features @ weights)
        gradient = (probabilities - labels) @ features + (weights - prior_mean) / stds**2
        hessian = (features.T * probabilities * (1 - probabilities)) @ features + np.diag(stds**-2)
        free, step = np.flatnonzero((weights > lower_bounds) | (gradient < 0)), np.zeros(count)
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        if np.abs(step).max() < 1e-5:
            break
        weights = min(np.maximum(weights - np.outer(0.5 ** np.arange(12), step), lower_bounds), key=compute_loss)
    return weights, -compute_loss(weights) - np.log(stds).sum() - np.linalg.slogdet(hessian)[1] / 2
