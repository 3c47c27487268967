"""Reproduces the experiments of Mahadeo, Haffari and Papliński."""

from collections.abc import Sequence
from pathlib import Path

from irisure.errors import IrisureError
from irisure.structures.options import Target
from irisure.studies.mahadeo.dataset import (
    add_injected_cases,
    build_dataset,
    describe_missing_samples,
    subsample_to_paper_size,
)
from irisure.studies.mahadeo.experiments import run_experiments
from irisure.studies.mahadeo.frames import (
    FrameDataset,
    animate_frames,
    load_labeled_frames,
    render_frames,
    select_examples,
)
from irisure.studies.mahadeo.plots import plot_accuracy, plot_principal_components
from irisure.studies.mahadeo.report import ACCURACY_PLOT_FILE, MODEL_FILE, PCA_PLOT_FILE, format_report
from irisure.studies.mahadeo.smoothing import evaluate_smoothing, write_weights
from irisure.studies.mahadeo.tuning import TUNED_FEATURE_SETS, fit_saved_svm, score_by_subject, score_by_tool
from irisure.training.animation import VideoKind
from irisure.training.cases import read_cases

_MIN_VIDEO_COUNT = 3  # of each kind, to fit the smoothing weights


def run_study(
    manifest: Path, output_directory: Path, runs: Sequence[Path], split: str = "train", clips: Path | None = None
) -> str:
    """Return the Markdown report on the segmentations of irisure and of `runs`, and write the plots and models.

    `clips` is a table of labeled video frames.
    """
    real_frames = load_labeled_frames(clips) if clips else None
    dataset = build_dataset(add_injected_cases(read_cases(manifest, runs, split)))
    real = dataset.select_rows(~dataset.is_injected)
    if problem := describe_missing_samples(real):
        advice = "add images with iris ground truth, or other tools' runs with --runs"
        raise IrisureError(f"{manifest}, split `{split}`: {problem}; {advice}")
    results = run_experiments(subsample_to_paper_size(real))
    plot_accuracy(results, output_directory / ACCURACY_PLOT_FILE)
    plot_principal_components(results.dataset, output_directory / PCA_PLOT_FILE)

    fit_saved_svm(dataset).save(output_directory / MODEL_FILE)
    tuned_hits = {name: score_by_subject(dataset, name) for name in TUNED_FEATURE_SETS}
    report = format_report(results, dataset, tuned_hits, score_by_tool(dataset))
    return report + _study_videos(manifest, split, real_frames, output_directory)


def _study_videos(manifest: Path, split: str, real_frames: FrameDataset | None, output_directory: Path) -> str:
    examples = select_examples(manifest, split)
    animated = {f"Animated videos, {kind} degradations": animate_frames(examples, kind) for kind in VideoKind}
    if not (available := _remove_empty(animated | {"Real videos": real_frames})):
        return ""
    video_count = len(VideoKind) * max(len(examples), _MIN_VIDEO_COUNT)
    rendered = _remove_empty({target: render_frames(video_count, target) for target in (Target.ALL, Target.PUPIL)})
    return "\n" + evaluate_smoothing(available, write_weights(rendered, output_directory), output_directory)


def _remove_empty[Key](datasets: dict[Key, FrameDataset | None]) -> dict[Key, FrameDataset]:
    return {key: frames for key, frames in datasets.items() if frames}
