"""The classifiers that Mahadeo et al. compare, as scikit-learn estimators."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from irisure.arrays import FloatArray, Mask
from irisure.studies.mahadeo.nbtree import NBTree


class RbfSvm(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The kernel's gamma is `gamma` over the number of standardized features. The paper gives no hyperparameters."""

    def __init__(self, cost: float = 10, gamma: float = 0.5) -> None:
        self.cost, self.gamma = cost, gamma

    def fit(self, features: FloatArray, labels: Mask) -> Self:
        svc = SVC(C=self.cost, gamma=self.gamma / features.shape[1])
        self.pipeline_ = make_pipeline(StandardScaler(), svc).fit(features, labels)
        self.classes_ = svc.classes_
        return self

    def predict(self, features: FloatArray) -> Mask:
        return self.pipeline_.predict(features)


class TwoThresholdClassifier(BaseEstimator):  # type: ignore[misc]
    """Predicts True where both of two scores reach their thresholds, which minimize the training error."""

    def fit(self, features: FloatArray, labels: Mask) -> Self:
        candidates = np.quantile(features, np.linspace(0, 1, 101), axis=0)
        candidates[0] = -np.inf
        first, second = (features[:, column] >= candidates[:, column, None] for column in (0, 1))
        gains = (first * np.where(labels, 1.0, -1.0)) @ second.T
        self.thresholds_ = candidates[np.unravel_index(gains.argmax(), gains.shape), (0, 1)]
        return self

    def predict(self, features: FloatArray) -> Mask:
        return np.asarray((features >= self.thresholds_).all(axis=1))


# Unfitted estimators, keyed by the names in the paper's tables. Clone one before fitting it.
CLASSIFIERS: dict[str, BaseEstimator] = {
    "NBTree": NBTree(),
    "DT": DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, ccp_alpha=0.002, random_state=0),
    "SVM-Linear": make_pipeline(StandardScaler(), LinearSVC(dual=False)),
    "SVM-RBF": RbfSvm(),
}
