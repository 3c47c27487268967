"""Lasso feature selection, and the mean squared error of a linear fit on a feature subset."""

import numpy as np
from sklearn.linear_model import LinearRegression, lasso_path
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler

from irisure.arrays import FloatArray, Mask
from irisure.studies.cross_validation import Splits

_ALPHAS = np.geomspace(0.5, 1e-4, 150)  # a standardized feature's covariance with a binary label is at most 0.5


def select_features(features: FloatArray, labels: Mask, max_count: int) -> FloatArray:
    """Return the active columns at the smallest alpha with at most `max_count`, by descending absolute weight."""
    samples = StandardScaler().fit_transform(features)
    # Drop collinear columns, such as a sum and its mean: the Lasso would divide their weight arbitrarily.
    is_collinear = np.abs(samples.T @ samples) > len(samples) * (1 - 1e-9)
    distinct = np.flatnonzero(~np.tril(is_collinear, -1).any(axis=1))
    _, path, _ = lasso_path(samples[:, distinct], labels - labels.mean(), alphas=_ALPHAS, max_iter=50_000)
    weights = path[:, np.flatnonzero(np.count_nonzero(path, axis=0) <= max_count)[-1]]
    return distinct[np.argsort(-np.abs(weights))[: max(np.count_nonzero(weights), 1)]]


def compute_linear_mse(features: FloatArray, labels: Mask, splits: Splits) -> tuple[float, float]:
    """Return the training and the cross-validated MSE of a least-squares fit to labels of 0 and 1."""
    samples, targets = StandardScaler().fit_transform(features), labels.astype(float)
    fitted = LinearRegression().fit(samples, targets).predict(samples)
    out_of_fold = cross_val_predict(LinearRegression(), samples, targets, cv=splits)
    return mean_squared_error(targets, fitted), mean_squared_error(targets, out_of_fold)
