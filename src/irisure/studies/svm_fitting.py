"""Fits the RBF support vector machines of both papers, and converts them to the stored form."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVC, SVR

from irisure.arrays import FloatArray, Mask
from irisure.models.svm import Svm
from irisure.studies.cross_validation import create_splits

_SVR_SAMPLE_STEP = 0.5  # a regression has thousands of support vectors, which compress well if their values are coarse


def fit_svm(
    features: FloatArray, labels: Mask, subjects: FloatArray, feature_indices: FloatArray, cost: float, gamma: float
) -> Svm:
    """Fit an SVM, and its Platt scaling on decision values that are cross-validated by subject."""
    selected = features[:, feature_indices]
    mean, std = selected.mean(axis=0), selected.std(axis=0) + 1e-6
    samples, svc = (selected - mean) / std, SVC(C=cost, gamma=gamma)
    decisions = cross_val_predict(
        svc, samples, labels, cv=create_splits(labels, subjects, 3), method="decision_function"
    )
    scaling = LogisticRegression().fit(decisions[:, None], labels)
    svc.fit(samples, labels)
    platt = np.array([scaling.coef_.item(), scaling.intercept_.item()])
    return _convert_estimator(svc, feature_indices, mean, std, platt)


def fit_svr(
    features: FloatArray,
    targets: FloatArray,
    cost: float,
    gamma: float,
    epsilon: float,
    feature_scales: FloatArray | float = 1,
) -> Svm:
    """Fit a regression SVM, whose decision value predicts `targets`. `feature_scales` apply after standardization."""
    mean, std = features.mean(axis=0), (features.std(axis=0) + 1e-6) / feature_scales
    svr = SVR(C=cost, gamma=gamma, epsilon=epsilon, cache_size=800)
    svr.fit(np.rint((features - mean) / std / _SVR_SAMPLE_STEP) * _SVR_SAMPLE_STEP + 0.0, targets)
    return _convert_estimator(svr, np.arange(features.shape[1]), mean, std, platt=np.array([1.0, 0.0]))


def _convert_estimator(
    estimator: SVC | SVR, feature_indices: FloatArray, mean: FloatArray, std: FloatArray, platt: FloatArray
) -> Svm:
    # Quantized to 1/16, the vectors compress to a quarter of their size and give nearly the same decisions.
    vectors = (np.rint(estimator.support_vectors_ * 16) / 16).astype(np.float32)
    dual_coefficients = estimator.dual_coef_[0].astype(np.float32)
    return Svm(
        feature_indices, mean, std, vectors, dual_coefficients, estimator.intercept_.item(), estimator.gamma, platt
    )
