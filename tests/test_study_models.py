"""Cross-validation in the studies, and the file format of their SVMs."""

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from irisure.models.svm import PAPER_MODELS_DIRECTORY, load_svm
from irisure.studies.cross_validation import create_splits, predict_out_of_fold
from irisure.studies.svm_fitting import fit_svm


@pytest.mark.parametrize("max_fold_count", [3, 10])
def test_splits_keep_groups_together_and_train_on_both_classes(max_fold_count):
    rng = np.random.default_rng(0)
    for _ in range(40):
        sizes = rng.integers(2, rng.choice([4, 40]), rng.integers(3, 20))
        groups = np.arange(len(sizes)).repeat(sizes)
        labels = np.ones(len(groups), bool)
        labels[np.searchsorted(groups, rng.choice(len(sizes), 3, replace=False))] = False  # the studies' minimum

        splits = create_splits(labels, groups, max_fold_count)

        assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(groups)))
        for train, test in splits:
            assert set(groups[train]).isdisjoint(groups[test])
            assert set(labels[train]) == {True, False}


def test_out_of_fold_prediction_does_not_fit_unlabeled_or_non_finite_samples():
    features = np.tile([0.1, 5, 5.1, np.nan], 6)[:, None]
    labels, is_labeled = np.tile([False, True, False, True], 6), np.tile([True, True, False, True], 6)
    splits = create_splits(labels, np.arange(6).repeat(4))

    predictions = predict_out_of_fold(KNeighborsClassifier(1), features, labels, splits, is_labeled)

    assert predictions.tolist() == [False, True, True, False] * 6


@pytest.mark.parametrize("name", ["mahadeo.npz", "hu.npz", "hu_models.npz"])
def test_saved_svm_keeps_keys_and_arrays_of_released_file(name, tmp_path):
    load_svm(PAPER_MODELS_DIRECTORY / name).save(tmp_path / name)

    with np.load(PAPER_MODELS_DIRECTORY / name) as expected, np.load(tmp_path / name) as actual:
        np.testing.assert_equal(dict(actual), dict(expected))


def test_fitted_svm_classifies_new_samples_after_loading(tmp_path):
    features = np.random.default_rng(0).normal(size=(400, 3))
    labels = np.hypot(features[:, 0], features[:, 2]) < 1.2
    fit_svm(features[:300], labels[:300], np.arange(300) // 20, np.array([0, 2]), 10, 0.5).save(tmp_path / "svm.npz")

    probabilities = load_svm(tmp_path / "svm.npz").predict_probability(features[300:])

    assert np.mean((probabilities > 0.5) == labels[300:]) > 0.9
