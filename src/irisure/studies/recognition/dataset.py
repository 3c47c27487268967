"""The segmentations of the recognition study: their iris codes, and the verdicts of each assessor."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from irisure.arrays import FloatArray, Mask
from irisure.assessment.paper_features import extract_paper_features
from irisure.errors import IrisureError
from irisure.io.images import decode_image
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.result import Result
from irisure.recognition.codes import Codes
from irisure.recognition.encoders import load_encoder
from irisure.runs.encoding import encode_segmentation
from irisure.studies.cross_validation import create_splits, predict_out_of_fold
from irisure.studies.mahadeo.baselines import compute_kalka_scores, compute_zuo_scores
from irisure.studies.mahadeo.classifiers import CLASSIFIERS, TwoThresholdClassifier
from irisure.studies.mahadeo.experiments import FEATURE_SETS
from irisure.training.cases import Case, read_cases
from irisure.verdict import Verdict

IRISURE_ASSESSOR, PAPER_ASSESSOR = "irisure", "Mahadeo et al. (SVM)"
_MIN_SUBJECTS = 3  # per class, for cross-validation


@dataclass(frozen=True, eq=False)
class EncodedDataset:
    """One row per segmentation."""

    codes: Codes
    p_correct: FloatArray
    tools: FloatArray  # strings
    dataset_names: FloatArray  # strings
    identities: FloatArray  # integers from 0
    subjects: FloatArray  # integers from 0
    assessments: dict[str, tuple[Mask, Mask]]  # by assessor: the rows assessed as correct, and as failed


def build_dataset(manifest: Path, runs: Sequence[Path], split: str) -> EncodedDataset:
    cases = read_cases(manifest, runs, split, identified=True)
    rows = [_build_row(case, result) for case, result in _assess_cases(cases)]
    if not rows:
        raise IrisureError(f"{manifest}, split `{split}`: has no image with both ground truth and an `identity`")
    columns = [np.array(column) for column in zip(*rows, strict=True)]
    codes, p_correct, tools, dataset_names, identities, subjects, correct, failed, accepted, paper, kalka, zuo = columns
    identities, subjects = np.unique_inverse(identities).inverse_indices, np.unique_inverse(subjects).inverse_indices
    assessments = {"ground truth": (correct, failed), IRISURE_ASSESSOR: (accepted, ~accepted)}
    if min(len(set(subjects[mask])) for mask in (correct, failed)) >= _MIN_SUBJECTS:
        splits, important = create_splits(~failed, subjects), paper[:, FEATURE_SETS["Important"]]
        for name, classifier, features in (
            (PAPER_ASSESSOR, CLASSIFIERS["SVM-RBF"], important),
            ("decision tree", CLASSIFIERS["DT"], important),
            ("Kalka et al.", CLASSIFIERS["NBTree"], kalka),
            ("Zuo and Schmid", TwoThresholdClassifier(), zuo),
        ):
            predictions = predict_out_of_fold(classifier, features, correct, splits, is_labeled=correct | failed)
            assessments[name] = predictions, ~predictions
    return EncodedDataset(codes, p_correct, tools, dataset_names, identities, subjects, assessments)


def _assess_cases(cases: Iterable[Case]) -> Iterator[tuple[Case, Result]]:
    """Pair each case with its result. The external segmentations of one image are assessed in one call."""
    pipeline = IrisPipeline.load()
    for _, group in groupby(cases, key=lambda case: case.entry.image):
        image_cases = list(group)
        external = [case.segmentation for case in image_cases if not case.result]
        results = iter(pipeline.assess([decode_image(image_cases[0].pyramid.image)], [external])[0])
        for case in image_cases:
            yield case, case.result or next(results)


def _build_row(case: Case, result: Result) -> tuple[object, ...]:
    entry, pyramid, segmentation = case.entry, case.pyramid, case.segmentation
    return (
        encode_segmentation(load_encoder(), pyramid, segmentation, Verdict.ACCEPT).code,
        result.p_correct or 0,
        case.tool,
        entry.dataset,
        f"{entry.dataset}/{entry.identity}",
        f"{entry.dataset}/{entry.subject}",
        case.grade.correct,
        case.grade.failed,
        result.verdict == Verdict.ACCEPT,
        extract_paper_features(pyramid, segmentation),
        compute_kalka_scores(pyramid, segmentation),
        compute_zuo_scores(pyramid, segmentation),
    )
