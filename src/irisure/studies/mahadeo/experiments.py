"""Cross-validates every classifier on every feature set, as in the paper's Table 2."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from irisure.arrays import Mask
from irisure.assessment.paper_features import BASIC_FEATURES, COMPOSITE_FEATURES, FEATURE_NAMES, IMPORTANT_FEATURES
from irisure.studies.cross_validation import Splits, create_splits, predict_out_of_fold
from irisure.studies.mahadeo.classifiers import CLASSIFIERS, TwoThresholdClassifier
from irisure.studies.mahadeo.dataset import FeatureDataset
from irisure.studies.mahadeo.lasso import compute_linear_mse, select_features

type ModelKey = tuple[str, str]  # feature set, classifier

FEATURE_SETS = {
    title: np.array([FEATURE_NAMES.index(name) for name in names])
    for title, names in (
        ("Basic", BASIC_FEATURES),
        ("Composite", COMPOSITE_FEATURES),
        ("All", FEATURE_NAMES),
        ("Important", IMPORTANT_FEATURES),
    )
}
LASSO_FEATURE_SET = "Lasso"
SAMPLE_SPLIT, SUBJECT_SPLIT = "10-fold by sample", "10-fold by subject"
BEST_MODEL = ("Important", "SVM-RBF")
KALKA_MODEL, ZUO_MODEL = ("Kalka et al.", "NBTree"), ("Zuo and Schmid", "two thresholds")
PAPER_ACCURACY = {
    (feature_set, classifier): accuracy
    for feature_set, row in {
        "Basic": (0.947, 0.939, 0.895, 0.973),
        "Composite": (0.925, 0.926, 0.902, 0.971),
        "All": (0.939, 0.943, 0.931, 0.925),
        "Important": (0.948, 0.936, 0.929, 0.977),
    }.items()
    for classifier, accuracy in zip(CLASSIFIERS, row, strict=True)
}
PAPER_MSE = {"Important": 0.083543, "All": 0.080553}


@dataclass(frozen=True, eq=False)
class ExperimentResults:
    dataset: FeatureDataset
    hits: dict[str, dict[ModelKey, Mask]]  # by split and model: whether each out-of-fold prediction equals the label
    selected_features: list[str]  # by the Lasso on the whole dataset
    mse: dict[str, tuple[float, float]]  # by feature set: training and cross-validated MSE of a linear fit


def run_experiments(dataset: FeatureDataset) -> ExperimentResults:
    features, labels = dataset.features, dataset.labels
    by_sample, by_subject = create_splits(labels, np.arange(len(labels))), create_splits(labels, dataset.subjects)
    selected = select_features(features, labels, len(IMPORTANT_FEATURES))
    subsets = {"Important": FEATURE_SETS["Important"], LASSO_FEATURE_SET: selected, "All": FEATURE_SETS["All"]}
    mse = {name: compute_linear_mse(features[:, columns], labels, by_subject) for name, columns in subsets.items()}
    hits = {SAMPLE_SPLIT: _cross_validate(dataset, by_sample), SUBJECT_SPLIT: _cross_validate(dataset, by_subject)}
    return ExperimentResults(dataset, hits, [FEATURE_NAMES[column] for column in selected], mse)


def _cross_validate(dataset: FeatureDataset, splits: Splits) -> dict[ModelKey, Mask]:
    features, labels = dataset.features, dataset.labels
    predictions = {
        (feature_set, name): predict_out_of_fold(classifier, features[:, columns], labels, splits)
        for feature_set, columns in FEATURE_SETS.items()
        for name, classifier in CLASSIFIERS.items()
    }
    predictions |= {(LASSO_FEATURE_SET, name): np.empty_like(labels) for name in CLASSIFIERS}
    for train, test in splits:  # one selection per training fold, shared by the classifiers
        selected = features[:, select_features(features[train], labels[train], len(IMPORTANT_FEATURES))]
        for name, classifier in CLASSIFIERS.items():
            model = clone(classifier).fit(selected[train], labels[train])
            predictions[LASSO_FEATURE_SET, name][test] = model.predict(selected[test])
    predictions[KALKA_MODEL] = predict_out_of_fold(CLASSIFIERS["NBTree"], dataset.kalka_scores, labels, splits)
    predictions[ZUO_MODEL] = predict_out_of_fold(TwoThresholdClassifier(), dataset.zuo_scores, labels, splits)
    return {key: predicted == labels for key, predicted in predictions.items()}
