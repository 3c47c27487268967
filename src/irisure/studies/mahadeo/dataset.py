"""The feature matrix and labels of the Mahadeo study."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import groupby

import numpy as np

from irisure.arrays import FloatArray, Mask
from irisure.assessment.paper_features import extract_paper_features
from irisure.assessment.robust_features import extract_robust_features
from irisure.evaluation.grading import grade_iris_mask
from irisure.evaluation.ground_truth import read_ground_truth
from irisure.segmentation.mask_fitting import fit_segmentation
from irisure.studies.mahadeo.baselines import compute_kalka_scores, compute_zuo_scores
from irisure.synthesis.error_injection import EyeParts
from irisure.training.cases import Case, simulate_external_segmentation

PAPER_CLASS_COUNTS = {True: 3439, False: 1336}  # correct, failed
_MIN_SAMPLES, _MIN_SUBJECTS = 5, 3  # per class
_INJECTED_TOOL, _INJECTIONS_PER_IMAGE = "injected errors", 7


@dataclass(frozen=True, eq=False)
class FeatureDataset:
    """One row per segmentation that is graded correct or failed. Borderline ones are excluded."""

    features: FloatArray
    robust_features: FloatArray
    kalka_scores: FloatArray
    zuo_scores: FloatArray
    labels: Mask  # True for a correct segmentation
    subjects: FloatArray  # this and the remaining fields hold strings
    dataset_names: FloatArray
    tools: FloatArray
    truth_kinds: FloatArray

    @property
    def majority_accuracy(self) -> float:
        """The accuracy of always predicting the majority class."""
        return float(max(self.labels.mean(), 1 - self.labels.mean()))

    @property
    def is_injected(self) -> Mask:
        return np.isin(self.tools, [_INJECTED_TOOL])

    def select_rows(self, rows: FloatArray) -> FeatureDataset:
        return FeatureDataset(*(column[rows] for column in vars(self).values()))


def add_injected_cases(cases: Iterable[Case]) -> Iterator[Case]:
    """After each image's cases, yield its ground truth with injected errors and in the mask styles of other tools."""
    rng = np.random.default_rng(0)
    for _, group in groupby(cases, key=lambda case: case.entry.image):
        first, *remaining = group
        yield from (first, *remaining)
        true_mask = read_ground_truth(first.entry, first.segmentation.shape).iris_mask
        if true_mask is None or not (truth := fit_segmentation(true_mask)) or not truth.pupil:
            continue
        parts = EyeParts(truth.pupil, truth.limbus, truth.labels > 0)
        for _ in range(_INJECTIONS_PER_IMAGE):
            if injected := simulate_external_segmentation(parts, first.pyramid.image, rng):
                grade = grade_iris_mask(injected, injected.usable, true_mask)
                yield replace(first, tool=_INJECTED_TOOL, segmentation=injected, grade=grade, result=None)


def build_dataset(cases: Iterable[Case]) -> FeatureDataset:
    """Cases with pupil-only ground truth are excluded, since it cannot confirm that a segmentation is correct."""
    rows = [
        (
            extract_paper_features(case.pyramid, case.segmentation),
            extract_robust_features(case.pyramid, case.segmentation),
            compute_kalka_scores(case.pyramid, case.segmentation),
            compute_zuo_scores(case.pyramid, case.segmentation),
            case.grade.correct,
            f"{case.entry.dataset}/{case.entry.subject}",
            case.entry.dataset,
            case.tool,
            case.entry.truth_kind,
        )
        for case in cases
        if (case.grade.correct or case.grade.failed) and case.entry.truth_kind != "pupil"
    ]
    columns = zip(*rows, strict=True) if rows else [()] * len(fields(FeatureDataset))
    return FeatureDataset(*map(np.array, columns))


def describe_missing_samples(dataset: FeatureDataset) -> str | None:
    """Return an error message if `dataset` is too small for cross-validation by subject."""
    deficits = []
    for class_name, label in (("correct", True), ("failed", False)):
        subjects = dataset.subjects[dataset.labels == label]
        if len(subjects) < _MIN_SAMPLES or len(set(subjects)) < _MIN_SUBJECTS:
            deficits.append(f"{len(subjects)} {class_name} (subjects: {len(set(subjects))})")
    required = f"{_MIN_SAMPLES} correct and {_MIN_SAMPLES} failed segmentations, each from {_MIN_SUBJECTS} subjects"
    return f"the study requires at least {required}, but there are only {' and '.join(deficits)}" if deficits else None


def subsample_to_paper_size(dataset: FeatureDataset) -> FeatureDataset:
    """Draw at most the paper's count of each class for Table 2, so that the class balance is comparable.

    Only `ring` ground truth covers pupil, limbus and eyelids together, as the paper's labels do. The other kinds
    are used only if there are too few such samples.
    """
    with_iris_mask = dataset.select_rows(dataset.truth_kinds == "ring")
    pool = dataset if describe_missing_samples(with_iris_mask) else with_iris_mask
    rng = np.random.default_rng(0)
    rows = [rng.permutation(np.flatnonzero(pool.labels == label))[:size] for label, size in PAPER_CLASS_COUNTS.items()]
    return pool.select_rows(np.sort(np.concatenate(rows)))
