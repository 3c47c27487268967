"""The video frames for the paper's Table 3: rendered, animated from labeled images, or read with a table of labels."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from irisure.arrays import FloatArray, Mask
from irisure.assessment.frame_agreement import measure_window_differences
from irisure.assessment.paper_features import FEATURE_NAMES
from irisure.assessment.smoothing import compute_window_indices
from irisure.datasets.manifest import HELD_OUT_FRACTION, read_manifest, select_held_out_subjects
from irisure.datasets.samples import FrameRange, SampleReader
from irisure.evaluation.grading import ERROR_LIMITS
from irisure.io.images import decode_image
from irisure.io.tables import read_table
from irisure.models.bundle import SYNTHETIC
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.result import Result
from irisure.pipeline.tracking import VideoTracker
from irisure.structures.image import DecodedImage
from irisure.structures.options import Method, Target
from irisure.training.animation import VideoKind, animate_example, render_video
from irisure.training.examples import RENDERED, Example, load_example
from irisure.training.sample_errors import measure_errors, measure_pupil_errors
from irisure.verdict import can_increase

_METHODS = (Method.AUTO, Method.MAHADEO)
_MAX_VIDEOS, _FRAMES_PER_VIDEO = 30, 60
_MAX_RANGE_LENGTH = 1_000_000
_MOUSE_INTERVAL = 3  # every third video of the pupil target


class _LabeledFrame(NamedTuple):
    label: float
    features: Sequence[float]
    p_correct: float
    can_increase: bool
    signature: bytes


type _LabeledSequence = tuple[str, list[_LabeledFrame]]  # a video's name, and consecutive frames


@dataclass(frozen=True, eq=False)
class FrameDataset:
    """One row per video frame and segmentation method."""

    labels: FloatArray  # 1 correct, 0 failed, NaN if borderline or without a segmentation
    features: FloatArray  # in the order of `FEATURE_NAMES`
    p_correct: FloatArray  # before smoothing
    can_increase: Mask
    videos: FloatArray  # strings
    windows: FloatArray  # row indices of each frame's `WINDOW_OFFSETS`
    differences: FloatArray  # between the segmentations of each window


def select_examples(manifest: Path, split: str) -> list[Example]:
    """Return one image per subject. In `train`, only held-out subjects are used if they have enough images."""
    entries = read_manifest(manifest, split)
    held_out_subjects = select_held_out_subjects(entries, HELD_OUT_FRACTION, 0) if split == "train" else set()
    entries = [entry for entry in entries if entry.truth_kind == "ring" and not entry.blink]
    held_out = [entry for entry in entries if (entry.dataset, entry.subject) in held_out_subjects]
    if len(held_out) >= _MAX_VIDEOS:
        entries = held_out
    shuffled = [entries[index] for index in np.random.default_rng(0).permutation(len(entries)).tolist()]
    by_subject = {(entry.dataset, entry.subject): entry for entry in shuffled}
    return [example for example in map(load_example, list(by_subject.values())[:_MAX_VIDEOS]) if example.pupil]


def animate_frames(examples: Sequence[Example], kind: VideoKind) -> FrameDataset | None:
    rng, pipelines = np.random.default_rng(0), [IrisPipeline.load(method=method) for method in _METHODS]
    return _segment_videos((animate_example(example, _FRAMES_PER_VIDEO, kind, rng) for example in examples), pipelines)


def render_frames(video_count: int, target: Target) -> FrameDataset | None:
    """Segment rendered videos of both kinds with the synthetic bundle, so that nothing derives from a real image."""
    is_pupil, kinds = target == Target.PUPIL, list(VideoKind)
    videos = (
        render_video(seed, _FRAMES_PER_VIDEO, kinds[seed % len(kinds)], is_pupil and seed % _MOUSE_INTERVAL == 0)
        for seed in range(video_count)
    )
    methods = [Method.AUTO] if is_pupil else _METHODS
    return _segment_videos(videos, [IrisPipeline.load(SYNTHETIC, method, target=target) for method in methods])


def _segment_videos(videos: Iterable[Iterable[Example]], pipelines: Sequence[IrisPipeline]) -> FrameDataset | None:
    def generate_sequences() -> Iterator[_LabeledSequence]:
        for video_index, frames in enumerate(map(list, videos)):
            for pipeline in pipelines:
                results = _track_images(pipeline, (decode_image(frame.pyramid.image) for frame in frames))
                labels = map(_compute_label, results, frames, strict=True)
                yield str(video_index), list(map(_label_frame, results, labels, strict=True))

    return _build_dataset(generate_sequences())


def _track_images(pipeline: IrisPipeline, images: Iterable[DecodedImage], start: int = 0) -> list[Result]:
    tracker = VideoTracker(pipeline, is_offline=True)
    tracked = tracker.delay(tracker.update(image, index) for index, image in enumerate(images, start))
    return [result for (result,) in tracked]


def _compute_label(result: Result, ground_truth: Example) -> float:
    """Grade `result` with the error limits for `ring` ground truth."""
    if not result.segmentation:
        return math.nan
    if result.target == Target.PUPIL:
        return _compute_pupil_label(measure_pupil_errors(result.segmentation.pupil, ground_truth))
    errors = measure_errors(result.segmentation, ground_truth)
    # Only a rendered pupil is exact enough to fail a frame by itself.
    failing_names = ["region", "pupil"] if ground_truth.dataset == RENDERED else ["region"]
    if not errors or any(errors[name] > ERROR_LIMITS["region"].failed for name in failing_names):
        return 0
    is_correct = all(errors[name] <= ERROR_LIMITS[name].correct for name in ("region", "pupil", "false_positive"))
    return 1 if is_correct else math.nan


def _compute_pupil_label(errors: dict[str, float]) -> float:
    """Errors of about a pixel are correct at any size."""
    pixels = errors["pupil_center_pixels"] + errors["pupil_radius_pixels"] if errors else math.inf
    if pixels <= 1 or (errors and errors["amodal_pupil"] <= ERROR_LIMITS["pupil"].correct):
        return 1
    return math.nan if pixels <= 2 or (errors and errors["amodal_pupil"] <= ERROR_LIMITS["amodal_pupil"].correct) else 0


def _label_frame(result: Result, label: float) -> _LabeledFrame:
    has_iris = result.segmentation and result.segmentation.iris
    features = list(result.features.values()) if has_iris else [math.nan] * len(FEATURE_NAMES)
    label, signature = label if result.segmentation else math.nan, result.to_frame_assessment().signature
    return _LabeledFrame(label, features, result.p_correct or 0, can_increase(result), signature)


def load_labeled_frames(table_path: Path) -> FrameDataset | None:
    """Each row gives the label `correct` to the frames `first` to `last` of `clip`, as segmented by `method`."""
    labels: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for row in read_table(table_path, "clip"):
        if (method := row["method"].lower() or Method.AUTO) not in _METHODS:
            raise row.create_error(f"`method` is {method!r}, not one of {', '.join(_METHODS)}")
        first, last = (round(row.parse_number(column)) for column in ("first", "last"))
        if not 0 <= first <= last <= first + _MAX_RANGE_LENGTH:
            expected = f"0 <= first <= last <= first + {_MAX_RANGE_LENGTH}"
            raise row.create_error(f"`first` is {first} and `last` is {last}; expected {expected}")
        label = float(row.parse_flag("correct")) if row["correct"] else math.nan
        labels[str(row.parse_path("clip")), method] |= dict.fromkeys(range(first, last + 1), label)

    def generate_sequences() -> Iterator[_LabeledSequence]:
        reader = SampleReader()
        for (video, method), frame_labels in labels.items():
            indices = np.array(sorted(frame_labels))
            for consecutive in np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1):
                start, stop = int(consecutive[0]), int(consecutive[-1]) + 1
                images = (sample.get_image() for sample in reader.read_samples(video, FrameRange(start, stop)))
                results = _track_images(IrisPipeline.load(method=method), images, start)
                yield video, [_label_frame(result, frame_labels[index]) for index, result in enumerate(results, start)]

    return _build_dataset(generate_sequences())


def _build_dataset(sequences: Iterable[_LabeledSequence]) -> FrameDataset | None:
    rows = [(track, video, frame) for track, (video, frames) in enumerate(sequences) for frame in frames]
    if not rows:
        return None
    tracks, videos, frames = zip(*rows, strict=True)
    *columns, signatures = zip(*frames, strict=True)
    labels, features, p_correct, may_increase = map(np.array, columns)
    windows = compute_window_indices(tracks)
    differences = measure_window_differences(signatures, windows)
    return FrameDataset(labels, features, p_correct, may_increase, np.array(videos), windows, differences)
