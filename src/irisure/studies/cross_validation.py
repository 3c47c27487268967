"""Grouped cross-validation, shared by the studies."""

import warnings

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

from irisure.arrays import FloatArray, Mask

type Splits = list[tuple[FloatArray, FloatArray]]  # the training and test indices of each fold


def create_splits(labels: Mask, groups: FloatArray, max_fold_count: int = 10) -> Splits:
    """Return stratified folds that keep each group together. Few groups or samples give fewer folds."""
    fold_count = min(max_fold_count, len(np.unique(groups)), np.bincount(labels).max())
    with warnings.catch_warnings():
        # Predictions are pooled over the folds, so a test fold need not contain both classes.
        warnings.filterwarnings("ignore", "The least populated class")
        splits = StratifiedGroupKFold(fold_count, shuffle=True, random_state=0).split(labels, labels, groups)
        return [(train, test) for train, test in splits if len(test)]


def predict_out_of_fold(
    classifier: BaseEstimator, features: FloatArray, labels: Mask, splits: Splits, is_labeled: Mask | bool = True
) -> Mask:
    """Predict each sample with a classifier fitted on the `is_labeled` samples of the other folds.

    Samples with non-finite `features` are not used for fitting, and are predicted False.
    """
    is_finite = np.isfinite(features).all(axis=1)
    is_trainable = is_finite & is_labeled
    splits = [(train[is_trainable[train]], test) for train, test in splits]
    return cross_val_predict(classifier, np.nan_to_num(features), labels, cv=splits) & is_finite
