"""Tunes the RBF SVM by nested cross-validation, and measures it on unseen subjects and unseen tools."""

from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import GridSearchCV

from irisure.arrays import FloatArray, Mask
from irisure.assessment.paper_features import IMPORTANT_FEATURES
from irisure.models.svm import Svm
from irisure.studies.cross_validation import create_splits
from irisure.studies.mahadeo.classifiers import RbfSvm
from irisure.studies.mahadeo.dataset import FeatureDataset, describe_missing_samples
from irisure.studies.mahadeo.experiments import FEATURE_SETS
from irisure.studies.mahadeo.lasso import select_features
from irisure.studies.svm_fitting import fit_svm

_PARAMETER_GRID = {"cost": (3, 10, 30), "gamma": (0.5, 1, 2)}
_OUTER_FOLD_COUNT, _INNER_FOLD_COUNT = 5, 3
_MAX_TUNING_SAMPLES = 3000  # the cost of a fit grows with the square of the sample count


@dataclass(frozen=True)
class FeatureSet:
    is_robust: bool
    columns: tuple[int, ...] = ()  # all if empty
    use_lasso: bool = False

    def get_features(self, dataset: FeatureDataset) -> FloatArray:
        return dataset.robust_features if self.is_robust else dataset.features

    def select_columns(self, dataset: FeatureDataset) -> FloatArray:
        features = self.get_features(dataset)
        if self.use_lasso:
            return select_features(features, dataset.labels, len(IMPORTANT_FEATURES))
        return np.array(self.columns or range(features.shape[1]))


SAVED_FEATURE_SET = "robust, all"
TUNED_FEATURE_SETS = {
    "paper's, important": FeatureSet(is_robust=False, columns=tuple(FEATURE_SETS["Important"])),
    "paper's, Lasso": FeatureSet(is_robust=False, use_lasso=True),
    "robust, Lasso": FeatureSet(is_robust=True, use_lasso=True),
    SAVED_FEATURE_SET: FeatureSet(is_robust=True),
}


def tune_svm(features: FloatArray, labels: Mask, subjects: FloatArray) -> RbfSvm:
    """Return an unfitted SVM with the cost and gamma that are most accurate when cross-validated by subject."""
    rows = np.random.default_rng(0).permutation(len(labels))[:_MAX_TUNING_SAMPLES]
    splits = create_splits(labels[rows], subjects[rows], _INNER_FOLD_COUNT)
    splits = [(train, test) for train, test in splits if len(set(labels[rows[train]])) == 2]
    if not splits:
        return RbfSvm()
    search = GridSearchCV(RbfSvm(), _PARAMETER_GRID, cv=splits, refit=False).fit(features[rows], labels[rows])
    return RbfSvm(**search.best_params_)


def fit_saved_svm(dataset: FeatureDataset) -> Svm:
    """Fit the model of `--assessor mahadeo`."""
    features, labels, subjects = dataset.robust_features, dataset.labels, dataset.subjects
    tuned, feature_count = tune_svm(features, labels, subjects), features.shape[1]
    return fit_svm(features, labels, subjects, np.arange(feature_count), tuned.cost, tuned.gamma / feature_count)


def score_held_out(train: FeatureDataset, test: FeatureDataset, feature_set: str = SAVED_FEATURE_SET) -> Mask:
    """Select features, tune and fit on `train`. Return which samples of `test` are classified correctly."""
    definition = TUNED_FEATURE_SETS[feature_set]
    columns = definition.select_columns(train)
    features = definition.get_features(train)[:, columns]
    model = tune_svm(features, train.labels, train.subjects).fit(features, train.labels)
    return np.equal(model.predict(definition.get_features(test)[:, columns]), test.labels)


def score_by_subject(dataset: FeatureDataset, feature_set: str) -> Mask:
    """Return which samples are classified correctly in nested cross-validation by subject."""
    hits = np.empty_like(dataset.labels)
    for train, test in create_splits(dataset.labels, dataset.subjects, _OUTER_FOLD_COUNT):
        hits[test] = score_held_out(dataset.select_rows(train), dataset.select_rows(test), feature_set)
    return hits


def score_by_tool(dataset: FeatureDataset) -> dict[str, Mask]:
    """Score each tool's samples with a model fitted without them. A tool is skipped if too few others remain."""
    hits = {}
    for tool in np.unique(dataset.tools[~dataset.is_injected]).tolist():
        train = dataset.select_rows(dataset.tools != tool)
        if not describe_missing_samples(train):
            hits[tool] = score_held_out(train, dataset.select_rows(dataset.tools == tool))
    return hits
