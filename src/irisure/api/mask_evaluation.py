"""The public function that evaluates masks against ground truth."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from irisure.arguments import validate_arguments
from irisure.datasets.identities import find_identities
from irisure.datasets.matching import infer_image_path
from irisure.errors import ChoiceError
from irisure.evaluation.mask_evaluation import MaskEvaluation
from irisure.evaluation.masks import MaskEvaluator
from irisure.io.images import ImageSource
from irisure.io.masks import MaskStyle
from irisure.io.run_metadata import RESULTS_FILE, is_run
from irisure.pipeline.result import Result
from irisure.runs.encode_task import StrPath
from irisure.structures.options import IdentityScope
from irisure.structures.segmentation import MaskKind

type Subjects = StrPath | Iterable[object] | Callable[[str], object]


@validate_arguments
def evaluate_masks(
    predictions: StrPath | Iterable[Result | ImageSource | None],
    truths: StrPath | Iterable[ImageSource],
    *,
    subjects: Subjects | None = None,
    mask: str = "usable",
    coarse: bool = False,
    resize: bool = False,
    values: Sequence[int | str] | int | str = (),
    suffix: str = "",
    labels: Sequence[str] = (),
    prediction_values: Sequence[int | str] | int | str = (),
    prediction_suffix: str = "",
    image_root: StrPath | None = None,
    identity_scope: str | None = None,
) -> MaskEvaluation:
    """Evaluate one segmenter against ground-truth masks. A missing mask counts as an empty one.

    Parameters
    ----------
    predictions : path, or iterable of results or masks
        A run, a directory of masks or an annotation file; or results, arrays, paths and None for a missing mask.
    truths : path, or iterable of masks
        A directory or an annotation file, which is paired by file name; or masks in the order of `predictions`.
    subjects : "folders", path, iterable or callable, optional
        The unit that the intervals resample: the first directory level, a manifest, one label per image, or a function
        of `MaskMetrics.image`. By default each image or video is one subject.
    mask : {"usable", "region"}
        Which mask of a result to evaluate. Use "region" if the ground truth includes eyelashes and reflections.
    coarse : bool
        Whether to grade by IoU alone, for imprecise ground truth.
    resize : bool
        Whether to resize the ground truth to a result's image, and a plain mask to the ground truth.
    values, suffix, labels
        For the ground truth, as ``--mask-value``, ``--mask-suffix`` and ``--mask-label``.
    prediction_values, prediction_suffix
        The same for plain masks in `predictions`.
    image_root : path, optional
        The directory that now holds a run's images.
    identity_scope : {"global", "set"}, optional
        As ``--identity-scope``, for a manifest.

    Returns
    -------
    MaskEvaluation

    Examples
    --------
    >>> eye = irisure.render_eye()
    >>> irisure.evaluate_masks([irisure.segment(eye.image)], [eye.usable]).iou > 0.85
    True
    """
    if mask not in (MaskKind.USABLE, MaskKind.REGION):
        raise ChoiceError(f"mask is {mask!r}, not one of usable, region")
    for name, value in (("predictions", predictions), ("truths", truths)):
        if isinstance(value, np.ndarray) and value.ndim < 3:
            raise ChoiceError(f"{name} must be a path or an iterable of masks; put a single mask in a list")
    styles = (MaskStyle.from_options(iris_values, resize, labels) for iris_values in (values, prediction_values))
    evaluator = MaskEvaluator(next(styles), suffix, next(styles), prediction_suffix, coarse, MaskKind(mask))
    if not isinstance(truths, str | os.PathLike):
        if isinstance(predictions, str | os.PathLike):
            raise ChoiceError(f"predictions is the path {os.fspath(predictions)!r}, so truths must be a directory")
        evaluation = evaluator.evaluate_pairs(predictions, truths)
    elif not isinstance(predictions, str | os.PathLike):
        evaluation = evaluator.evaluate_results(predictions, Path(truths))
    elif is_run(path := Path(predictions)) or (path / RESULTS_FILE).exists():
        evaluation = evaluator.evaluate_run(path, Path(truths), Path(image_root) if image_root else None)
    else:
        evaluation = evaluator.evaluate_directory(path, Path(truths))
    if subjects is None:
        return evaluation
    subject_labels = _list_subjects(evaluation, subjects, suffix, identity_scope)
    if len(subject_labels) != len(evaluation.images):
        raise ChoiceError(f"subjects has {len(subject_labels):,} labels for {len(evaluation.images):,} images")
    rows = [replace(row, subject=str(label)) for row, label in zip(evaluation.images, subject_labels, strict=True)]
    return replace(evaluation, images=rows)


def _list_subjects(evaluation: MaskEvaluation, subjects: Subjects, suffix: str, scope: str | None) -> list[object]:
    if isinstance(subjects, str | os.PathLike):
        images = [infer_image_path(r.image, suffix) if r.image == r.truth else r.image for r in evaluation.images]
        identity_scope = IdentityScope(scope) if scope else None
        return [label.person for label in find_identities(images, subjects, scope=identity_scope)]
    if callable(subjects):
        return [subjects(row.image) for row in evaluation.images]
    return list(subjects)
