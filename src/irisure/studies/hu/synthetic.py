"""The Hu study on rendered eyes: a comparison of the limbus models, and a figure of the method's stages."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from irisure.evaluation.reporting import format_markdown_table
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.limbus_ring import normalize_ring
from irisure.geometry.pyramid import ImagePyramid
from irisure.segmentation.hu import extract_red_channel, localize_iris
from irisure.segmentation.hu.limbus import LIMBUS_MODELS
from irisure.segmentation.hu.selection import Selector
from irisure.studies.hu.selector import compute_ellipse_iou, fit_near_ground_truth, render_color_eye
from irisure.synthesis.renderer import render_eye
from irisure.synthesis.scene import EyeScene
from irisure.visualization.plots import COLORS, create_figure

_BASE_SCENE = EyeScene(light="colour", size=(200, 150), iris_radius=36, openness=1, blur=0.6)
_EYE_COUNT = 16
OFF_AXIS_DEGREES = (20, 50)
_TEST_SEED_OFFSET = 1_000_000  # the SVMs are fitted on seeds from 0
_FACTORS: dict[str, tuple[tuple[float, ...], Callable[[EyeScene, float], EyeScene]]] = {
    "horizontal gaze, degrees": ((0, 15, 30, 45), lambda scene, value: replace(scene, gaze=(value, 0))),
    "diagonal gaze, degrees": ((0, 15, 30, 45), lambda scene, value: replace(scene, gaze=(value * 0.8, value * -0.6))),
    "eyelid closure": ((0, 0.2, 0.4, 0.55), lambda scene, value: replace(scene, openness=1 - value)),
    "noise, gray levels": ((2, 10, 20, 40), lambda scene, value: replace(scene, noise=value)),
}


def compare_models(selector: Selector, plot_path: Path) -> str:
    """Return a table of mean IoU. Fits are initialized near the ground truth, to exclude errors of the search."""
    figure, rows = create_figure(11, 3.4), []
    panels = figure.subplots(1, len(_FACTORS), sharey=True)
    scenes = [replace(_BASE_SCENE, identity=index, seed=index) for index in range(_EYE_COUNT)]
    for axes, (factor, (values, apply_factor)) in zip(panels, _FACTORS.items(), strict=True):
        ious = [[_score_models(apply_factor(scene, value), selector) for scene in scenes] for value in values]
        mean_ious = np.mean(ious, axis=1)
        for name, series, color in zip((*LIMBUS_MODELS, "selection"), mean_ious.T, COLORS, strict=False):
            axes.plot(values, series, "o-" if name in LIMBUS_MODELS else "--", color=color, label=name)
        axes.set(xlabel=factor)
        for value, row in zip(values, mean_ious, strict=True):
            rows.append([factor, value, *(f"{iou:.3f}" for iou in row), list(LIMBUS_MODELS)[row[:-1].argmax()]])
    panels[0].set(ylabel="IoU with the true limbus")
    panels[0].legend()
    figure.savefig(plot_path)
    return format_markdown_table(["factor", "value", *LIMBUS_MODELS, "selection", "best model"], rows)


def _score_models(scene: EyeScene, selector: Selector) -> list[float]:
    eye = render_eye(scene)
    red_channel = extract_red_channel(eye.image)
    limbi = fit_near_ground_truth(red_channel, eye.iris, np.random.default_rng(scene.seed))
    return _score_limbi(red_channel, limbi, eye.iris, selector)


def _score_limbi(red_channel: ImagePyramid, limbi: list[Ellipse], expected: Ellipse, selector: Selector) -> list[float]:
    """Return the IoU of each of `limbi`, followed by that of the selected one."""
    ious = [compute_ellipse_iou(limbus, expected) for limbus in limbi]
    return [*ious, ious[selector.select_model(red_channel, limbi)]]


def score_off_axis_eye(selector: Selector, seed: int) -> list[float]:
    """Run the search on a rendered off-axis eye. Return the IoU of each model, of the selection and of the oracle."""
    eye = render_color_eye(_TEST_SEED_OFFSET + seed, OFF_AXIS_DEGREES)
    localization = localize_iris(eye.image)
    ious = _score_limbi(localization.red_channel, localization.fit_models(selector), eye.iris, selector)
    return [*ious, max(ious)]


def plot_stages(selector: Selector, path: Path) -> None:
    eye = render_eye(replace(_BASE_SCENE, identity=3, size=(400, 300), iris_radius=66, gaze=(28, 4), openness=0.85))
    localization = localize_iris(eye.image)
    limbi = localization.fit_models(selector)
    selected = selector.select_model(localization.red_channel, limbi)
    segmentation = localization.build_segmentation(limbi[selected])
    is_boundary = np.any(np.gradient(localization.superpixels), axis=0)
    images = {
        "red channel": localization.red_channel.image,
        "contrast stretch, superpixels": np.where(is_boundary[..., None], (1, 1, 0), localization.intensity[..., None]),
        "coarse map": localization.coarse_map,
        "candidate circles": eye.image,
        "three models": eye.image,
        f"ring of the selected {list(LIMBUS_MODELS)[selected]}": normalize_ring(
            localization.red_channel, limbi[selected]
        ),
        "pupil, eyelids and occlusion": segmentation.labels,
        "usable iris": eye.image * segmentation.usable[..., None],
    }
    figure = create_figure(11, 4.6)
    panels = figure.subplots(2, 4).ravel()
    for axes, (title, image) in zip(panels, images.items(), strict=True):
        axes.imshow(image, cmap="gray")
        axes.set(title=title, xticks=[], yticks=[])
        axes.autoscale(enable=False)
    for circle in localization.candidates:
        panels[3].fill(*circle.outline().T, fill=False, color=COLORS[4])
    for name, limbus, color in zip(LIMBUS_MODELS, limbi, COLORS, strict=False):
        panels[4].fill(*limbus.outline().T, fill=False, color=color, label=name)
    panels[4].legend(fontsize=7)
    figure.savefig(path)
