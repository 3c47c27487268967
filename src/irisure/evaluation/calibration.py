"""Calibrates a bundle's verdict to one camera, from results that a user labeled correct or incorrect."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Self

import numpy as np

from irisure.arrays import FloatArray, Mask, logit, sigmoid
from irisure.assessment.frame_agreement import measure_window_differences
from irisure.assessment.smoothing import compute_window_indices, get_smoothing_weights, smooth_probabilities
from irisure.errors import ChoiceError, IrisureError
from irisure.evaluation.calibration_fitting import fit_weights, predict_out_of_fold
from irisure.evaluation.confidence_bounds import compute_failure_bounds
from irisure.evaluation.labels import collect_labels
from irisure.io.run_metadata import read_run_metadata
from irisure.io.writing import require_output_directory, stage_directory
from irisure.models.bundle import BundleSource, copy_networks, load_bundle, write_index
from irisure.models.calibration import EMBEDDING_FEATURES, Calibration, extract_calibration_features
from irisure.runs.checkpoints import read_exact_assessments
from irisure.runs.result_record import ResultRecord
from irisure.runs.reviews import read_reviews
from irisure.runs.run_directory import get_default_model
from irisure.structures.options import Target
from irisure.verdict import Assessment, Verdict, can_increase

MIN_LABEL_COUNT, MIN_CLASS_COUNT = 20, 2
_RESOLUTION = 1e-4  # of `p_correct` in results.csv
_THRESHOLD_MARGIN = 1e-6
_RELAXED_RATE_FACTOR = 4


@dataclass(frozen=True)
class _Results:
    """The assessed results of a run, with one row each."""

    p_correct: FloatArray
    features: FloatArray
    can_increase: Mask  # whether a calibration can raise `p_correct`
    is_acceptable: Mask  # whether any calibration can accept the result
    labels: FloatArray  # 1, 0 or NaN
    windows: FloatArray  # from `_find_windows`
    differences: FloatArray  # between the segmentations of each window
    target: str

    @classmethod
    def create(cls, assessments: Sequence[Assessment], labels: FloatArray, windows: FloatArray) -> Self:
        feature_count = EMBEDDING_FEATURES.start + max(len(assessment.embedding) for assessment in assessments)
        features = np.array([extract_calibration_features(assessment, feature_count) for assessment in assessments])
        p_correct = np.array([assessment.p_correct for assessment in assessments])
        may_increase = np.array(list(map(can_increase, assessments)))
        is_acceptable = may_increase | [assessment.verdict == Verdict.ACCEPT for assessment in assessments]
        differences = measure_window_differences([*(assessment.signature for assessment in assessments), b""], windows)
        target = assessments[0].target
        return cls(p_correct, features, may_increase, is_acceptable, labels, windows, differences, target)

    @property
    def caps(self) -> FloatArray:
        """The highest probability that a calibration can give."""
        return np.where(self.can_increase, 1, self.p_correct)

    @property
    def is_labeled(self) -> Mask:
        return np.isfinite(self.labels)

    def compute_scores(self, weights: FloatArray) -> FloatArray:
        """Return the `p_correct` that is compared with the threshold, or 0 for a result that no threshold accepts.

        As in a run, the weights apply before temporal smoothing, and the threshold after it.
        """
        calibrated = np.append(np.minimum(sigmoid(self.features @ weights), self.caps), 0)
        windows, smoothing = calibrated[self.windows], get_smoothing_weights(self.target)
        return smooth_probabilities(windows, self.differences, self.can_increase, smoothing) * self.is_acceptable

    def compute_risks(self, weights: FloatArray) -> FloatArray:
        """Return the probability that each result is incorrect."""
        return 1 - np.where(self.is_labeled, self.labels, sigmoid(self.features @ weights))


def calibrate(
    run: Path,
    labels_path: Path | None,
    output: Path,
    silent_failure_rate: float,
    model: BundleSource = None,
    image_root: Path | None = None,
    target: Target | None = None,
) -> str:
    """Write the calibrated bundle and return a report. `silent_failure_rate` is a fraction of all segmentations."""
    if not 0 < silent_failure_rate < 1:
        raise ChoiceError(f"--silent-failures must be between 0 and 1, got {silent_failure_rate}")
    bundle, reviews = load_bundle(model or get_default_model(run)), list(read_reviews(run, image_root))
    settings = (read_run_metadata(run) or {}).get("settings", {})
    if settings.get("assessor") != "auto":
        raise IrisureError(f"{run}: was not assessed by a bundle's assessor; calibrate a run made with --assessor auto")
    if settings.get("bundle") != bundle.fingerprint:
        raise IrisureError(
            f"{run}: was assessed by bundle {settings.get('bundle')}, not by bundle {bundle.fingerprint}, and a "
            "calibration holds only for the weights whose results were labeled. Pass the run's bundle with --model "
            f"(the built-in one of an earlier irisure is its directory irisure/models/default), or segment the images "
            "into a new directory and label that run"
        )
    run_target = Target(settings.get("target", Target.ALL))
    if target and target != run_target:
        raise IrisureError(
            f"{run}: has target '{run_target}', and a calibration holds only for the target whose results were "
            f"labeled; segment the images with --target {target} and label that run"
        )
    require_output_directory(output)

    records = [review.automatic for review in reviews]
    assessments = read_exact_assessments(run, records)
    is_assessed = np.array([assessment.p_correct is not None for assessment in assessments], bool)
    labels, label_source = collect_labels(reviews, labels_path)[is_assessed], labels_path or run
    _require_enough_labels(label_source, labels)
    results = _Results.create(list(compress(assessments, is_assessed)), labels, _find_windows(records, is_assessed))
    _require_consistent_ranking(label_source, results.p_correct, labels)

    weights = fit_weights(results.features[results.is_labeled], labels[results.is_labeled])
    threshold = _compute_threshold(results, weights, silent_failure_rate)
    if not (results.compute_scores(weights) >= threshold).any():
        hint = "check that the labels belong to this run, or increase --silent-failures"
        raise IrisureError(f"{label_source}: with these labels no result of {run} would be accepted; {hint}")

    report = _format_report(results, weights, threshold, silent_failure_rate)
    calibrations = [*bundle.calibrations, Calibration(tuple(weights.tolist()), threshold, run_target)]
    provenance = {"from": bundle.fingerprint, "labels": int(results.is_labeled.sum()), **bundle.get_origin_record()}
    with stage_directory(output) as staged:
        card = f"{copy_networks(bundle, staged)}\n## Calibrated to one camera, for target {run_target}\n\n{report}"
        (staged / "card.md").write_text(card, encoding="utf-8")
        write_index(staged, bundle.specs, bundle.thresholds, provenance, calibrations)
    return report


def _find_windows(records: Sequence[ResultRecord], is_assessed: Mask) -> FloatArray:
    """Return the smoothing window of each assessed record, as indices among those. -1 is a frame without an eye."""
    tracks = [(record.name, record.eye) if record.is_video_frame else index for index, record in enumerate(records)]
    return np.where(is_assessed, np.cumsum(is_assessed) - 1, -1)[compute_window_indices(tracks)[is_assessed]]


def _require_enough_labels(path: Path, labels: FloatArray) -> None:
    correct_count, incorrect_count = np.count_nonzero(labels == 1), np.count_nonzero(labels == 0)
    if correct_count + incorrect_count < MIN_LABEL_COUNT or min(correct_count, incorrect_count) < MIN_CLASS_COUNT:
        hint = (
            "; if the lowest-ranked results are all correct, none is needed" if correct_count >= MIN_LABEL_COUNT else ""
        )
        raise IrisureError(
            f"{path}: has {correct_count} correct and {incorrect_count} incorrect labels, and calibration needs at "
            f"least {MIN_LABEL_COUNT} labels, including {MIN_CLASS_COUNT} of each class{hint}"
        )


def _require_consistent_ranking(path: Path, probabilities: FloatArray, labels: FloatArray) -> None:
    """Raise if the AUROC is at most 0.5, which indicates inverted or unrelated labels."""
    incorrect = np.sort(probabilities[labels == 0])
    auroc = np.searchsorted(incorrect, probabilities[labels == 1]).mean() / len(incorrect)
    if auroc <= 0.5:
        raise IrisureError(
            f"{path}: a correct result ranks above an incorrect one in only {auroc:.0%} of pairs; "
            "check that `correct` is 1 for correct results, and that the labels belong to this run"
        )


def _compute_threshold(results: _Results, weights: FloatArray, silent_failure_rate: float) -> float:
    """Return the lowest threshold, at least 0.5, at which the expected silent failures are within the rate."""
    scores = results.compute_scores(weights)
    order = np.argsort(-scores, kind="stable")
    over_budget = order[np.cumsum(results.compute_risks(weights)[order]) > silent_failure_rate * len(scores)]
    # A `p_correct` from results.csv may have been rounded down.
    features = results.features.copy()
    features[:, 0] = logit(results.p_correct + _RESOLUTION / 2)
    max_score = replace(results, features=features).compute_scores(weights)[over_budget].max(initial=0)
    return max(float(max_score) + _THRESHOLD_MARGIN, 0.5)


def _format_report(results: _Results, weights: FloatArray, threshold: float, silent_failure_rate: float) -> str:
    labels, labeled, scores = results.labels, results.is_labeled, results.compute_scores(weights)
    risks, accepted, incorrect = results.compute_risks(weights), scores >= threshold, labels == 0
    lower = (accepted * incorrect).mean()
    upper = (accepted * np.where(labeled, incorrect, compute_failure_bounds(results.p_correct, labels))).mean()
    held_out = np.minimum(predict_out_of_fold(results.features[labeled], labels[labeled]), results.caps[labeled])
    brier_before, brier_after = (np.mean((p - labels[labeled]) ** 2) for p in (results.p_correct[labeled], held_out))

    def format_rejected(threshold: float) -> str:
        return f"{np.average(scores < threshold, weights=1 - risks):.0%}"

    relaxed_rate = min(_RELAXED_RATE_FACTOR * silent_failure_rate, 0.5)
    relaxed_threshold = _compute_threshold(results, weights, relaxed_rate)
    alternative = f", or {format_rejected(relaxed_threshold)} with --silent-failures {relaxed_rate:g}"
    return (
        f"{labeled.sum():,} labels, {incorrect.sum():,} of them incorrect, of {len(labels):,} segmentations.\n"
        f"From p_correct {threshold:.4f}, {accepted.mean():.1%} of them are accepted.\n"
        f"Correct results rejected: about {format_rejected(threshold)}"
        f"{alternative if relaxed_threshold < threshold else ''}.\n"
        f"Silent failures: about {(accepted * risks).mean():.2%}, and between {lower:.2%} and {upper:.2%}.\n"
        "The upper bound (95%) assumes only that the failure rate does not increase with p_correct. More labels of "
        "accepted results lower it.\n"
        f"Brier score on the labels: {brier_before:.4f} before, {brier_after:.4f} after (cross-validated).\n"
    )
