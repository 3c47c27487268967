"""Fits the weights of temporal smoothing: irisure's for each target, and the paper's on hard labels."""

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from irisure.arrays import FloatArray, Mask
from irisure.assessment.frame_agreement import DIFFERENCE_NAMES
from irisure.assessment.smoothing import SmoothingWeights, smooth_probabilities
from irisure.studies.mahadeo.frames import FrameDataset

_FAILED_FRAME_WEIGHT = 1.5  # accepting a failed frame is the worse error
_WEIGHT_DECAY = 1e-4
_SCALAR_BOUNDS = ((0, 10), (-5, 5), (-5, 5), (-5, 5))  # a margin from 0 leaves repeated frames unchanged


def smooth_frames(frames: FrameDataset, weights: SmoothingWeights) -> FloatArray:
    return smooth_probabilities(frames.p_correct[frames.windows], frames.differences, frames.can_increase, weights)


def fit_smoothing_weights(frames: FrameDataset, lowers_outliers: bool) -> SmoothingWeights:
    """Minimize the log loss. The slopes are not negative, so that no difference counts as agreement."""

    def unpack(values: FloatArray) -> SmoothingWeights:
        cap_margin, log_weight, vote_gain, confidence_gain, *slopes = values.tolist()
        cap_slopes, weight_slopes = slopes[: len(DIFFERENCE_NAMES)], slopes[len(DIFFERENCE_NAMES) :]
        return SmoothingWeights(
            cap_margin, log_weight, vote_gain, confidence_gain, cap_slopes, weight_slopes, lowers_outliers
        )

    def compute_loss(values: FloatArray) -> float:
        smoothed = smooth_frames(frames, unpack(values))
        likelihoods = np.where(frames.labels == 1, smoothed, 1 - smoothed) + 1e-4
        losses = -np.log(likelihoods) * np.where(frames.labels == 1, 1, _FAILED_FRAME_WEIGHT)
        return losses[np.isfinite(frames.labels)].mean() + _WEIGHT_DECAY * values @ values

    bounds = [*_SCALAR_BOUNDS, *[(0, 10)] * (2 * len(DIFFERENCE_NAMES))]
    fit = minimize(compute_loss, np.full(len(bounds), 0.4), bounds=bounds, options={"maxiter": 60, "eps": 1e-4})
    return unpack(fit.x.round(3))


def fit_verdict_weights(verdicts: Mask, labels: Mask) -> list[float]:
    """Return the coefficients and intercept of a linear SVM, scaled so that its decision values are logits."""
    svc = LinearSVC(dual=False).fit(verdicts, labels)
    scaling = LogisticRegression(fit_intercept=False).fit(svc.decision_function(verdicts)[:, None], labels)
    return (np.append(svc.coef_, svc.intercept_) * scaling.coef_.item()).round(3).tolist()
