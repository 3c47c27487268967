"""Training samples and loss of the occlusion network.

Few datasets label eyelashes, so synthetic eyelashes, shadows, reflections and obstacles are composited over the
others. Occlusions already in the image are labeled by intensity, with a lower weight where that is uncertain.
"""

import math

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from irisure.arrays import FloatArray, ImageArray, Mask
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import standardize_patch
from irisure.models.layout import OCCLUSION_FIELD, OCCLUSION_SIZE
from irisure.structures.candidate import EyeState
from irisure.synthesis.degradations import (
    DEGRADATIONS,
    GLARE_INTENSITY,
    blend,
    render_glare_opacity,
    render_obstacle_opacity,
    render_obstacle_texture,
)
from irisure.synthesis.occluders import draw_glints, draw_hanging_eyelashes, draw_window
from irisure.training.augmentation import ExampleSampler, augment_intensity, sample_crop
from irisure.training.examples import RENDERED, Example
from irisure.training.fitting import Sample

_GRID = np.arange(OCCLUSION_SIZE, dtype=np.float32)
_NON_OCCLUDING_DEGRADATIONS = ("uneven_light", "blur", "darkness", "low_resolution", "noise", "jpeg")
_RING_COUNT = 8


class OcclusionSampler:
    """Generates (patch, target, per-pixel weights) samples."""

    def __init__(self, examples: list[Example]) -> None:
        labeled = [example for example in examples if example.iris and example.pupil and example.aperture]
        open_eyes = [example for example in labeled if example.eye_state == EyeState.OPEN_EYE]
        self._real = ExampleSampler(example for example in open_eyes if example.dataset != RENDERED)
        self._annotated = ExampleSampler(example for example in open_eyes if example.truth_kind == "usable")
        self._rendered = ExampleSampler(example for example in open_eyes if example.dataset == RENDERED)

    def __call__(self, rng: Generator) -> Sample:
        selector = rng.random()
        real = self._annotated if selector < 0.35 and self._annotated else self._real
        example = (real if real and selector < 0.87 else self._rendered).sample(rng)
        assert example.iris and example.pupil and example.aperture
        x, y = (rng.normal(0, 0.03 * example.iris.a, 2) + np.array([example.iris.x, example.iris.y])).tolist()
        half_width = example.iris.a * OCCLUSION_FIELD * math.exp(rng.normal(0, 0.04))
        crop = sample_crop(rng, x, y, half_width, OCCLUSION_SIZE, example.roll_degrees + rng.normal(0, 12), 0.12)
        patch, valid_mask = example.pyramid.sample(crop), crop.compute_valid_mask(example.pyramid.image.shape)
        iris, pupil = example.iris.transform(crop.inverse), example.pupil.transform(crop.inverse)
        visible = (example.aperture.sample(crop) > 127) & iris.mask(patch.shape) & valid_mask
        iris_mask = visible & ~pupil.mask(patch.shape)
        if example.occlusion:
            target, uncertain = example.occlusion.sample(crop) / np.float32(255), np.zeros_like(iris_mask)
        else:
            eyelid_rows = _fit_eyelid_rows(visible, iris)
            target, uncertain = _estimate_occlusion(patch, iris_mask, iris, _GRID[:, None] - eyelid_rows)
            patch, opacity = _add_occluders(rng, patch, iris, eyelid_rows)
            target = np.maximum(target, np.clip((opacity - 0.15) / 0.3, 0, 1))
            uncertain &= target < 1
        patch = augment_intensity(rng, patch, iris, 0)
        if rng.random() < 0.25:
            name = _NON_OCCLUDING_DEGRADATIONS[rng.integers(len(_NON_OCCLUDING_DEGRADATIONS))]
            patch = DEGRADATIONS[name](patch, iris, rng.uniform(0, 0.45), rng)
        weights = iris_mask * (1 - np.float32(0.75) * uncertain)
        return standardize_patch(patch, valid_mask), target.astype(np.float32), weights


def _fit_eyelid_rows(visible: Mask, iris: Ellipse) -> FloatArray:
    """Return the row of the upper eyelid in each column, extrapolated beyond the iris."""
    columns = np.flatnonzero(visible.any(axis=0) & (np.abs(_GRID - iris.x) < 0.65 * iris.b))
    if len(columns) < 8:
        return np.full(OCCLUSION_SIZE, iris.y - iris.a, np.float32)
    return np.polyval(np.polyfit(columns, visible[:, columns].argmax(axis=0), 2), _GRID).astype(np.float32)


def _estimate_occlusion(
    patch: ImageArray, iris_mask: Mask, iris: Ellipse, eyelid_distance: FloatArray
) -> tuple[FloatArray, Mask]:
    """Return occlusion probabilities from each pixel's deviation from its ring's median, and the uncertain pixels."""
    if iris_mask.sum() < 200:
        return np.zeros(iris_mask.shape), iris_mask
    radius = iris.compute_normalized_radius(_GRID[None], _GRID[:, None])
    reference = iris_mask & (eyelid_distance > np.median(eyelid_distance[iris_mask]) * 0.7)
    if not reference.any():
        return np.zeros(iris_mask.shape), iris_mask
    intensities, ring_indices = (
        patch[reference],
        np.minimum(radius[reference] * _RING_COUNT, _RING_COUNT - 1).astype(int),
    )
    rings = np.unique(ring_indices)
    ring_medians = [np.median(intensities[ring_indices == ring]) for ring in rings]
    expected = np.interp(radius * _RING_COUNT - 0.5, rings, ring_medians)
    residual = patch - expected
    robust_std = 1.5 * np.median(np.abs(residual[reference])) + 1

    # Eyelashes are dark components that touch the upper eyelid.
    dark = (-residual > np.maximum(3.5 * robust_std, 0.36 * expected)) & iris_mask
    dark &= (eyelid_distance < 0.6 * iris.a) & (radius < 0.93)
    _, components = cv2.connectedComponents(dark.view(np.uint8))
    eyelashes = dark & np.isin(components, components[dark & (eyelid_distance < 4)])
    # Near the limbus, only small bright spots are reflections: larger ones may be sclera.
    not_sclera = (radius < 0.92) | (cv2.morphologyEx(patch, cv2.MORPH_TOPHAT, np.ones((5, 5), np.uint8)) > 30)
    glints = (residual > np.maximum(5 * robust_std, 0.55 * (255 - expected)) + 12) & not_sclera
    weak_dark = (-residual > 1.6 * robust_std) & (eyelid_distance < 0.5 * iris.a) & iris_mask
    weak_bright = (residual > np.maximum(3.5 * robust_std, 0.2 * (255 - expected))) & not_sclera
    uncertain = cv2.dilate((weak_dark | weak_bright).view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    shadow = np.clip((-residual / (expected + 1) - 0.15) / 0.4, 0, 0.7) * weak_dark * (radius < 0.93)
    return np.maximum(np.maximum(shadow, 0.5 * weak_bright), eyelashes | glints), uncertain


def _add_occluders(
    rng: Generator, patch: ImageArray, iris: Ellipse, eyelid_rows: FloatArray
) -> tuple[ImageArray, FloatArray]:
    """Composite synthetic occluders over the patch. Return the new patch and their combined opacity."""
    layers: list[tuple[FloatArray | float, FloatArray, float]] = []  # (intensity, opacity, blending gain)
    if rng.random() < 0.3:
        distance = np.maximum(_GRID[:, None] - eyelid_rows, 0) / (iris.a * rng.uniform(0.1, 0.45))
        shadow = rng.uniform(0.2, 0.85) * np.exp(-np.minimum(distance**2, 30))
        layers.append((0, shadow * 0.6, 1 / 0.6))  # the target reaches 0.5 at an attenuation of 50%
    if rng.random() < 0.35:
        glints = draw_glints(rng, patch.shape, iris.x, iris.y, iris.a, int(rng.integers(1, 6)))
        layers.append((255, glints, rng.uniform(0.6, 1)))
    if rng.random() < 0.15:
        layers.append((240, draw_window(rng, patch.shape, iris.x, iris.y, iris.a), rng.uniform(0.3, 0.95)))
    if rng.random() < 0.7:
        eyelid = np.stack([_GRID, eyelid_rows - rng.uniform(0, 0.1) * iris.a], axis=1)
        eyelashes = draw_hanging_eyelashes(rng, patch.shape, eyelid, iris.a, rng.uniform(0.1, 1))
        layers.append((0, cv2.GaussianBlur(eyelashes, (0, 0), rng.uniform(0.3, 1)), rng.uniform(0.3, 0.95)))
    if rng.random() < 0.1:
        layers.append((GLARE_INTENSITY, render_glare_opacity(patch, iris, rng.uniform(0, 0.8), rng), 1))
    if rng.random() < 0.15:
        texture = render_obstacle_texture(patch, rng)
        layers.append((texture, render_obstacle_opacity(patch, iris, rng.uniform(0, 0.8), rng), 1))
    combined_opacity = np.zeros(patch.shape, np.float32)
    for intensity, opacity, gain in layers:
        patch = blend(patch, intensity, opacity * gain)
        combined_opacity = np.maximum(combined_opacity, opacity)
    return patch, combined_opacity


def compute_occlusion_loss(logits: Tensor, target: Tensor, weights: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits[:, 0], target, weights, reduction="sum") / weights.sum()
