"""Reproduces the paper's Table 3: temporal smoothing, its "second layer", of the per-frame verdicts."""

import json
from collections.abc import Mapping
from itertools import product
from pathlib import Path

import numpy as np

from irisure.arrays import FloatArray, Mask
from irisure.assessment.smoothing import PAPER_WINDOW, SMOOTHING_WEIGHTS_PATH, SmoothingWeights
from irisure.evaluation.reliability import compute_calibration_error
from irisure.evaluation.reporting import bootstrap_interval, format_markdown_table
from irisure.models.bundle import load_bundle
from irisure.structures.options import Target
from irisure.studies.cross_validation import create_splits, predict_out_of_fold
from irisure.studies.mahadeo.classifiers import CLASSIFIERS, RbfSvm
from irisure.studies.mahadeo.experiments import FEATURE_SETS
from irisure.studies.mahadeo.frames import FrameDataset
from irisure.studies.mahadeo.smoothing_weights import fit_smoothing_weights, fit_verdict_weights, smooth_frames
from irisure.visualization.plots import COLORS, create_figure

_PLOT_FILE = "layers.png"
_PER_FRAME_SVM = "per frame, SVM-RBF"
_WINDOWS = {"1-f-1": PAPER_WINDOW[1:-1], "2-f-2": PAPER_WINDOW}
_PAPER_ACCURACY = {_PER_FRAME_SVM: 0.977} | {
    f"{window}, {classifier}": accuracy
    for window, row in (("1-f-1", (0.986, 0.986, 0.987, 0.987)), ("2-f-2", (0.987, 0.987, 0.987, 0.985)))
    for classifier, accuracy in zip(CLASSIFIERS, row, strict=True)
}
_MIN_VIDEOS = 3  # per class, so that every training fold contains both classes


def write_weights(rendered: Mapping[Target, FrameDataset], output_directory: Path) -> SmoothingWeights:
    """Fit both kinds of smoothing to `rendered` videos. Returns irisure's weights for the target `all`."""
    weights = {target: fit_smoothing_weights(frames, target != Target.PUPIL) for target, frames in rendered.items()}
    content: dict[str, object] = {target: values._asdict() for target, values in weights.items()}
    if _has_both_classes(frames := rendered[Target.ALL]):
        is_labeled = np.isfinite(frames.labels)
        verdicts = _predict_per_frame(frames)[frames.windows[is_labeled][:, PAPER_WINDOW]]
        content["labels"] = fit_verdict_weights(verdicts, frames.labels[is_labeled] == 1)
    (output_directory / SMOOTHING_WEIGHTS_PATH.name).write_text(json.dumps(content) + "\n", encoding="utf-8")
    return weights[Target.ALL]


def evaluate_smoothing(sources: Mapping[str, FrameDataset], weights: SmoothingWeights, output_directory: Path) -> str:
    """Return the report section."""
    sections, figure = ["## Table 3"], create_figure(5.5 * len(sources))
    panels, threshold = figure.subplots(1, len(sources), squeeze=False)[0], load_bundle().accept_threshold
    for axes, (title, frames) in zip(panels, sources.items(), strict=True):
        correct, failed = frames.labels == 1, frames.labels == 0
        is_labeled = correct | failed
        sections.append(f"### {title}")
        if not _has_both_classes(frames):
            sections.append(f"Skipped: each class must occur in at least {_MIN_VIDEOS} videos.")
            continue
        probabilities = {"irisure, per frame": frames.p_correct, "irisure, smoothed": smooth_frames(frames, weights)}
        predictions = _predict_verdicts(frames) | {name: values >= threshold for name, values in probabilities.items()}
        rows = []
        for name, accepted in predictions.items():
            hits = (accepted == correct)[is_labeled]
            low, high = bootstrap_interval(hits, frames.videos[is_labeled])
            accuracy = f"{hits.mean():.4f} ({low:.3f} to {high:.3f})"
            error_counts = (accepted & failed).sum(), (~accepted & correct).sum()
            calibration_error = _format_calibration_error(probabilities.get(name), frames)
            rows.append([name, accuracy, *error_counts, calibration_error, _PAPER_ACCURACY.get(name, "")])
            axes.barh(name, hits.mean(), color=COLORS[0 if name in _PAPER_ACCURACY else 2])
            axes.hlines(name, low, high, color="black")
        axes.set(title=title, xlabel="accuracy, with 95% confidence interval", xlim=(0.7, 1))
        axes.invert_yaxis()
        header = ["", "accuracy", "failed and accepted", "correct and rejected", "calibration error", "published"]
        sections += [
            f"{correct.sum():,} correct and {failed.sum():,} failed frames of {len(set(frames.videos))} videos, "
            "segmented by irisure and by `--method mahadeo`. The paper's models are cross-validated by video, and "
            "irisure's smoothing is fitted on rendered videos.",
            format_markdown_table(header, rows),
        ]
    figure.savefig(output_directory / _PLOT_FILE)
    return "\n\n".join([*sections, f"![Accuracy of each smoothing model]({_PLOT_FILE})"]) + "\n"


def _has_both_classes(frames: FrameDataset) -> bool:
    return min(len(set(frames.videos[frames.labels == label])) for label in (0, 1)) >= _MIN_VIDEOS


def _format_calibration_error(probabilities: FloatArray | None, frames: FrameDataset) -> str:
    if probabilities is None:
        return ""
    is_labeled = np.isfinite(frames.labels)
    return f"{compute_calibration_error(probabilities[is_labeled], frames.labels[is_labeled]):.3f}"


def _predict_per_frame(frames: FrameDataset) -> Mask:
    labels, features = frames.labels == 1, frames.features[:, FEATURE_SETS["Important"]]
    splits = create_splits(labels, frames.videos)
    return predict_out_of_fold(RbfSvm(), features, labels, splits, np.isfinite(frames.labels))


def _predict_verdicts(frames: FrameDataset) -> dict[str, Mask]:
    """Return the frames that each of the paper's models accepts, cross-validated by video."""
    labels, is_labeled, per_frame = frames.labels == 1, np.isfinite(frames.labels), _predict_per_frame(frames)
    splits, predictions = create_splits(labels, frames.videos), {_PER_FRAME_SVM: per_frame}
    for (window, columns), (name, classifier) in product(_WINDOWS.items(), CLASSIFIERS.items()):
        verdicts = per_frame[frames.windows[:, columns]].astype(float)
        predictions[f"{window}, {name}"] = predict_out_of_fold(classifier, verdicts, labels, splits, is_labeled)
    return predictions
