"""Pairs the masks of a run, of a directory or in memory with their ground truth, and grades them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from irisure.arrays import Mask
from irisure.datasets.external_masks import MaskReference, MaskSource, open_mask_source
from irisure.datasets.matching import infer_image_path
from irisure.datasets.samples import SampleReader
from irisure.errors import ChoiceError, ImageError, IrisureError
from irisure.evaluation.mask_evaluation import MaskEvaluation
from irisure.evaluation.mask_metrics import MaskMetrics, compute_mask_metrics
from irisure.io.images import ImageSource, get_source_name
from irisure.io.masks import OWN_SHAPE, MaskStyle, read_mask
from irisure.io.video import is_video
from irisure.pipeline.result import Result
from irisure.runs.result_loader import load_result
from irisure.runs.run_directory import read_records
from irisure.segmentation.mask_fitting import fit_segmentation
from irisure.structures.image import NO_IMAGE
from irisure.structures.options import Target
from irisure.structures.segmentation import MaskKind
from irisure.verdict import Verdict

type _TruthReader = Callable[[tuple[int, ...]], Mask]  # takes the expected shape
_END = object()


class _Prediction(NamedTuple):
    name: str
    path: str
    frame: int | None
    is_video_frame: bool
    eye: object
    load: Callable[[], Result]


@dataclass(frozen=True)
class MaskEvaluator:
    """`style` and `suffix` describe the ground truth, and the `prediction_` fields a segmenter's plain masks."""

    style: MaskStyle = field(default_factory=MaskStyle)
    suffix: str = ""
    prediction_style: MaskStyle = field(default_factory=MaskStyle)
    prediction_suffix: str = ""
    coarse: bool = False
    mask_kind: MaskKind = MaskKind.USABLE  # of a result in memory

    def evaluate_run(self, run: Path, truth: Path, image_root: Path | None = None) -> MaskEvaluation:
        reader, records = SampleReader(), list(read_records(run, image_root))
        style = replace(self.style, target=Target(records[0].assessment.target)) if records else self.style
        predictions = [
            _Prediction(r.name, str(r.image), r.frame, r.is_video_frame, r.eye, partial(load_result, r, reader))
            for r in records
        ]
        return replace(self, style=style, mask_kind=MaskKind.USABLE)._evaluate_by_name(predictions, truth)

    def evaluate_results(self, results: Iterable[object], truth: Path) -> MaskEvaluation:
        """Pair by each result's `path`."""
        predictions = []
        for index, result in enumerate(results):
            if not (isinstance(result, Result) and result.path):
                cause = f"predictions[{index}] is not a result from a file, so it cannot be paired by name"
                raise ChoiceError(f"{cause}; pass truths as a list in the same order")
            # All names are needed before the first mask can be matched, so the images are released.
            is_video_frame = result.time is not None or is_video(result.path)
            load = partial(replace, replace(result, decoded_image=NO_IMAGE))
            predictions.append(_Prediction(result.path, result.path, result.frame, is_video_frame, result.eye, load))
        return self._evaluate_by_name(predictions, truth)

    def evaluate_directory(self, directory: Path, truth: Path) -> MaskEvaluation:
        """Grade one mask for each ground-truth mask. `directory` may also be an annotation file."""
        source, rows, errors = open_mask_source(truth), [], []
        paths = [name if source.annotations else infer_image_path(name, self.suffix) for name in source.names]
        predictions = open_mask_source(directory).match_images(paths, self.prediction_suffix)
        for name, prediction in zip(source.names, predictions, strict=True):
            true_mask = mask = None
            try:
                true_mask = self._read_truth(source.create_reference([name]), name, OWN_SHAPE)
                mask = prediction.read(name, true_mask.shape, self.prediction_style)[0]
            except ImageError as error:
                options = "--mask-" if true_mask is None else "--prediction-"
                errors.append((name, re.sub(r"--mask-(?=suffix|value)", options, str(error))))
            if true_mask is not None:
                rows.append(replace(self._grade_mask(mask, true_mask), image=name, truth=name))
        if all(row.missing for row in rows):
            raise IrisureError(errors[0][1] if errors else f"{truth}: contains no masks")
        return MaskEvaluation(rows, len(source.names), errors)

    def evaluate_pairs(
        self, predictions: Iterable[Result | ImageSource | None], truths: Iterable[ImageSource]
    ) -> MaskEvaluation:
        """Pair by position. An unreadable mask raises `ImageError`."""
        rows = []
        for index, (prediction, truth) in enumerate(zip_longest(predictions, truths, fillvalue=_END)):
            if prediction is _END or truth is _END:
                shorter = "predictions" if prediction is _END else "truths"
                raise ChoiceError(f"predictions and truths must be equally long, but {shorter} has only {index:,}")
            rows.append(self._grade_pair(index, prediction, truth))  # type: ignore[arg-type]
        if not rows:
            raise ChoiceError("predictions is empty")
        return MaskEvaluation(rows, len(rows))

    def _grade_pair(self, index: int, prediction: Result | ImageSource | None, truth: ImageSource) -> MaskMetrics:
        read_truth = partial(_read_in_memory, truth, self.style, f"truths[{index}]")
        name = get_source_name(truth, str(index))
        if isinstance(prediction, Result):
            metrics = self._grade_result(prediction, read_truth)
            return replace(metrics, image=prediction.path or name, frame=prediction.frame, truth=name)
        true_mask, mask = read_truth(OWN_SHAPE), None
        if prediction is not None:
            mask = _read_in_memory(prediction, self.prediction_style, f"predictions[{index}]", true_mask.shape)
        return replace(self._grade_mask(mask, true_mask), image=name, truth=name)

    def _evaluate_by_name(self, predictions: Sequence[_Prediction], truth: Path) -> MaskEvaluation:
        source, rows, errors = open_mask_source(truth), [], []
        unmatched_names = set(source.names)
        for prediction, reference in _match_ground_truth(predictions, source, self.suffix):
            unmatched_names.difference_update(reference.names)
            try:
                metrics = self._grade_result(prediction.load(), partial(self._read_truth, reference, prediction.name))
            except ImageError as error:
                errors.append((prediction.name, str(error)))
            else:
                rows.append(replace(metrics, image=prediction.name, frame=prediction.frame, truth=reference.names[0]))
        if not rows:
            raise IrisureError(errors[0][1] if errors else f"{truth}: has no mask for any of the evaluated images")
        return MaskEvaluation(rows, len(predictions), errors, sorted(unmatched_names))

    def _read_truth(self, reference: MaskReference, image: str, shape: tuple[int, ...]) -> Mask:
        return reference.read(image, shape, self.style)[0]

    def _grade_result(self, result: Result, read_truth: _TruthReader) -> MaskMetrics:
        segmentation, mask = result.segmentation, None
        if segmentation:
            mask = segmentation.region if self.mask_kind == MaskKind.REGION and segmentation.iris else segmentation.mask
        true_mask = read_truth(OWN_SHAPE if mask is None else mask.shape)
        return replace(
            compute_mask_metrics(segmentation, mask, true_mask, self.coarse),
            accepted=result.verdict == Verdict.ACCEPT,
            p_correct=result.p_correct or 0,
            expected_iou=np.nan if result.expected_iou is None else result.expected_iou,
        )

    def _grade_mask(self, mask: Mask | None, true_mask: Mask) -> MaskMetrics:
        return compute_mask_metrics(None if mask is None else fit_segmentation(mask), mask, true_mask, self.coarse)


def _read_in_memory(source: ImageSource, style: MaskStyle, default_name: str, shape: tuple[int, ...]) -> Mask:
    if isinstance(source, np.ndarray) and source.dtype == bool:  # True is the iris, even where it fills the corners
        style = replace(style, values=(1,))
    return read_mask(source, shape, style, get_source_name(source, default_name))


def _match_ground_truth(
    predictions: Sequence[_Prediction], source: MaskSource, suffix: str
) -> Iterator[tuple[_Prediction, MaskReference]]:
    paths = list(dict.fromkeys(prediction.path for prediction in predictions))
    image_masks = dict(zip(paths, source.match_images(paths, suffix), strict=True))
    frame_counts = {item.path: item.frame + 1 for item in predictions if item.frame is not None}
    frame_masks = source.match_frames(frame_counts) if frame_counts else {}
    for prediction in predictions:
        if prediction.eye:
            raise IrisureError(f"{prediction.name}: has one row per eye, but evaluate takes one mask per image")
        # A mask named after the file applies to an image, or to the first image of a biometric record.
        default = None if prediction.frame or prediction.is_video_frame else image_masks[prediction.path]
        reference = frame_masks.get(prediction.path, {}).get(prediction.frame or 0, default)
        if reference and reference.names:
            yield prediction, reference
