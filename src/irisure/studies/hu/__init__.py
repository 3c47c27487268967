"""Reproduces the experiments of Hu, Sirlantzis and Howells on color images."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from sklearn.metrics import roc_auc_score

from irisure.arrays import ImageArray
from irisure.datasets.manifest import ManifestEntry, read_manifest
from irisure.errors import IrisureError
from irisure.evaluation.grading import grade_segmentation
from irisure.evaluation.reporting import bootstrap_interval, format_markdown_table
from irisure.geometry.ellipse import Ellipse
from irisure.io.images import decode_image, read_gray, read_image
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.segmentation.hu import IrisLocalization, localize_iris
from irisure.segmentation.hu.limbus import LIMBUS_MODELS
from irisure.segmentation.hu.selection import SELECTOR_FILES, Selector, load_selector
from irisure.structures.segmentation import Segmentation
from irisure.studies.hu.selector import compute_ellipse_iou, fit_selector
from irisure.studies.hu.synthetic import OFF_AXIS_DEGREES, compare_models, plot_stages, score_off_axis_eye
from irisure.training.cases import group_records_by_image, load_external_segmentation
from irisure.training.examples import load_example

type Scores = dict[tuple[str, str], list[tuple[float, float, str]]]  # (dataset, method): IoU, E1 and subject

_STAGES_FILE, _SYNTHETIC_FILE = "stages.jpg", "synthetic.png"
_METHOD_NAMES = (*LIMBUS_MODELS, "selection", "oracle")
_MIN_CANDIDATE_IOU = 0.6
_RENDERED_FRACTION = 0.3  # rendered off-axis eyes per real image


def run_study(manifest: Path, output_directory: Path, runs: Sequence[Path], split: str = "test") -> str:
    """Fit the SVMs on the `train` rows, evaluate on `split`, write the plots, and return the Markdown report."""
    if not (entries := _read_color_entries(manifest, split)):
        raise IrisureError(f"{manifest}, split `{split}`: has no color image with iris ground truth")
    fitted = fit_selector(_read_color_entries(manifest, "train")) if split != "train" else None
    if fitted:
        fitted.save(output_directory)
    selector, pipeline = fitted or load_selector(), IrisPipeline.load()
    external_records = group_records_by_image(entries, runs)
    scores: Scores = defaultdict(list)
    map_scores: dict[tuple[str, str], list[tuple[float, bool]]] = defaultdict(list)
    for entry in entries:
        image = read_image(entry.image)
        localizations = {"with": localize_iris(image), "without": localize_iris(image, enhance_contrast=False)}
        segmentations = _segment_with_all_models(entry, localizations["with"], selector)
        segmentations["irisure"] = pipeline.segment([decode_image(image)])[0].segmentation
        for tool, record in external_records[entry.image]:
            segmentations[tool] = load_external_segmentation(record, image.shape)
        for method, segmentation in segmentations.items():
            scores[entry.dataset, method].append((*_score_segmentation(entry, segmentation), entry.subject))
        if iris := load_example(entry).iris:
            for variant, localization in localizations.items():
                map_scores[entry.dataset, variant].append(_score_localization(localization, iris))
    for seed in range(math.ceil(_RENDERED_FRACTION * len(entries))):
        for method, iou in zip(_METHOD_NAMES, score_off_axis_eye(selector, seed), strict=True):
            scores["rendered off-axis", method].append((iou, np.nan, str(seed)))
    plot_stages(selector, output_directory / _STAGES_FILE)
    saved_files = " and ".join(f"`{name}`" for name in SELECTOR_FILES)
    origin = f"fitted on the `train` rows, and saved as {saved_files}" if fitted else "those included in irisure"
    score_rows = [[*key, *_format_scores(values)] for key, values in scores.items()]
    map_rows = [[*key, *(f"{mean:.3f}" for mean in np.nanmean(values, axis=0))] for key, values in map_scores.items()]
    sections = [
        "# Model selection for color irises, after Hu et al.",
        f"{len(entries):,} images of the `{split}` split. The SVMs are {origin}.",
        "## Limbus models and model selection",
        "An image without a result counts as an empty mask. The oracle selects the model with the highest IoU. "
        "The 95% confidence intervals are from a bootstrap over subjects. "
        f"The rendered eyes are {OFF_AXIS_DEGREES[0]}° to {OFF_AXIS_DEGREES[1]}° off axis, and scored by the limbus.",
        format_markdown_table(["dataset", "method", "mean IoU", "95% interval", "E1"], score_rows),
        _summarize_selection(scores),
        "## The coarse map",
        "AUROC is that of the map as a pixel classifier for the iris. Candidate recall is the fraction of images "
        f"in which a candidate circle has an IoU above {_MIN_CANDIDATE_IOU} with the limbus.",
        format_markdown_table(["dataset", "contrast stretch", "AUROC", "candidate recall"], map_rows),
        "## The models on rendered eyes",
        compare_models(selector, output_directory / _SYNTHETIC_FILE),
        f"![IoU of each model by gaze, occlusion and noise]({_SYNTHETIC_FILE})",
        "## The stages on a rendered eye",
        f"![Each stage of the method]({_STAGES_FILE})",
    ]
    return "\n\n".join(sections) + "\n"


def _summarize_selection(scores: Scores) -> str:
    """Return the mean IoUs of all datasets pooled, and the fraction of the oracle's gain that the selection has."""
    *model_ious, selection_iou, oracle_iou = (
        np.mean([iou for (_, method), values in scores.items() if method == name for iou, *_ in values])
        for name in _METHOD_NAMES
    )
    best_iou = max(model_ious)
    gain = f"{(selection_iou - best_iou) / (oracle_iou - best_iou):.0%}" if oracle_iou > best_iou else ""
    row = ["all, pooled", *(f"{iou:.4f}" for iou in (*model_ious, selection_iou, oracle_iou)), gain]
    return format_markdown_table(["dataset", *_METHOD_NAMES, "gap closed from best model to oracle"], [row])


def _read_color_entries(manifest: Path, split: str) -> list[ManifestEntry]:
    labeled = [entry for entry in read_manifest(manifest, split) if entry.truth_kind not in ("", "pupil")]
    return [entry for entry in labeled if not entry.blink and _has_color(read_image(entry.image))]


def _has_color(image: ImageArray) -> bool:
    return image.ndim == 3 and cv2.mean(cv2.absdiff(image[..., 0], image[..., 2]))[0] > 2


def _segment_with_all_models(
    entry: ManifestEntry, localization: IrisLocalization, selector: Selector
) -> dict[str, Segmentation | None]:
    if not localization.candidates:
        return dict.fromkeys(_METHOD_NAMES)
    limbi = localization.fit_models(selector)
    segmentations = [localization.build_segmentation(limbus) for limbus in limbi]
    selected = segmentations[selector.select_model(localization.red_channel, limbi)]
    oracle = max(segmentations, key=lambda segmentation: grade_segmentation(entry, segmentation).iou)
    return dict(zip(_METHOD_NAMES, (*segmentations, selected, oracle), strict=True))


def _score_segmentation(entry: ManifestEntry, segmentation: Segmentation | None) -> tuple[float, float]:
    """Return the IoU, and E1 (the pixel error rate), which is NaN unless the ground truth is a mask."""
    mask = None
    if segmentation:
        mask = segmentation.usable if segmentation.is_external else segmentation.region
    iou = grade_segmentation(entry, segmentation, mask).iou
    if entry.truth is None:
        return iou, np.nan
    ground_truth = read_gray(entry.truth)
    true_mask = ground_truth == 2 if entry.truth_kind == "classes" else ground_truth > ground_truth.max() // 2
    return iou, float((true_mask if mask is None else true_mask != mask).mean())


def _score_localization(localization: IrisLocalization, iris: Ellipse) -> tuple[float, bool]:
    """Return the AUROC of the coarse map, NaN if it covers one class only, and whether a candidate matches `iris`."""
    amodal_mask = iris.mask(localization.red_channel.image.shape).astype(np.float32)
    labels = cv2.resize(amodal_mask, localization.coarse_map.shape[::-1]).ravel() > 0.5
    auroc = roc_auc_score(labels, localization.coarse_map.ravel()) if 0 < labels.mean() < 1 else np.nan
    return auroc, any(compute_ellipse_iou(circle, iris) > _MIN_CANDIDATE_IOU for circle in localization.candidates)


def _format_scores(scores: list[tuple[float, float, str]]) -> list[str]:
    ious, error_rates, subjects = map(np.array, zip(*scores, strict=True))
    low, high = bootstrap_interval(ious, subjects)
    error_rate = "" if np.isnan(error_rates).all() else f"{np.nanmean(error_rates):.4f}"
    return [f"{ious.mean():.4f}", f"{low:.3f} to {high:.3f}", error_rate]
