"""Training samples and loss of the detector."""

import math

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from irisure.arrays import FloatArray, ImageArray, Mask
from irisure.detection.detector import IRIS_CHANNELS, IRIS_REFERENCE_RADIUS, PUPIL_CHANNELS, PUPIL_REFERENCE_RADIUS
from irisure.geometry.crop import AffineCrop
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import standardize_patch
from irisure.models.layout import DETECTOR_SIZE, DETECTOR_STRIDE
from irisure.structures.candidate import EyeState
from irisure.synthesis.appearance import recolor_pupil, vary_appearance
from irisure.synthesis.degradations import blend
from irisure.synthesis.negatives import render_negative_sample
from irisure.training.augmentation import (
    ExampleSampler,
    augment_intensity,
    sample_channel,
    sample_crop,
    truncate_valid_mask,
)
from irisure.training.examples import RENDERED, Example, select_real_examples
from irisure.training.fitting import Sample

_CELL_CENTERS = (np.arange(DETECTOR_SIZE // DETECTOR_STRIDE, dtype=np.float32) + 0.5) * DETECTOR_STRIDE - 0.5
_MIN_RADIUS, _MAX_RADIUS = 2.8, 62  # of the iris, in input pixels
_NOMINAL_IRIS = Ellipse(DETECTOR_SIZE / 2, DETECTOR_SIZE / 2, 15, 15)


class DetectorSampler:
    """Generates (patch, targets in the detector's layout, weights of its iris and pupil heads) samples."""

    def __init__(self, examples: list[Example]) -> None:
        eyes = [
            example for example in examples if example.eye_state != EyeState.NO_EYE and (example.iris or example.pupil)
        ]
        real = select_real_examples(eyes)
        self._open_eyes = ExampleSampler(example for example in real if example.eye_state == EyeState.OPEN_EYE)
        self._pupil_only = (
            ExampleSampler(example for example in real if example.truth_kind == "pupil") or self._open_eyes
        )
        self._rendered = ExampleSampler(example for example in eyes if example.dataset == RENDERED)
        self._negatives = ExampleSampler(example for example in examples if example.eye_state == EyeState.NO_EYE)

    def __call__(self, rng: Generator) -> Sample:
        targets = np.zeros((PUPIL_CHANNELS.stop, len(_CELL_CENTERS), len(_CELL_CENTERS)), np.float32)
        selector = rng.random()
        if selector < 0.12:
            patch, valid_mask = self._sample_background(rng)
            patch = augment_intensity(rng, patch, _NOMINAL_IRIS, 0.3)
            return standardize_patch(patch, valid_mask), targets, np.ones(2, np.float32)
        example = (
            self._rendered if selector < 0.24 else self._pupil_only if selector < 0.38 else self._open_eyes
        ).sample(rng)
        patch, valid_mask, crop = self._sample_eye(rng, example)
        is_open = example.eye_state == EyeState.OPEN_EYE
        # A real closed eye has no iris label, only the detector's own guess.
        has_iris = example.iris is not None and (is_open or example.dataset == RENDERED)
        if example.iris and has_iris:
            iris = example.iris.transform(crop.inverse)
            # The roll is derived from the eye's vertical axis, which mirroring preserves.
            roll = math.radians(example.roll_degrees)
            down_x, down_y = crop.inverse[:, :2] @ (-math.sin(roll), math.cos(roll))
            _write_targets(targets[IRIS_CHANNELS], iris, iris.a, IRIS_REFERENCE_RADIUS)
            targets[4], targets[5] = np.array([down_y, -down_x]) / math.hypot(down_x, down_y)
        if example.pupil and is_open:
            pupil = example.pupil.transform(crop.inverse)
            _write_targets(targets[PUPIL_CHANNELS], pupil, DETECTOR_STRIDE, PUPIL_REFERENCE_RADIUS)
        return standardize_patch(patch, valid_mask), targets, np.array((has_iris, bool(example.pupil)), np.float32)

    def _sample_background(self, rng: Generator) -> tuple[ImageArray, Mask]:
        if not self._negatives or rng.random() < 0.15:
            patch = render_negative_sample(rng, DETECTOR_SIZE, 6 * 6 ** rng.random())
            return patch, np.ones(patch.shape, bool)
        example = self._negatives.sample(rng)
        height, width = example.pyramid.image.shape
        x, y, half_width = (rng.uniform(0.3, 0.7, 3) * (width, height, 0.7 * max(height, width))).tolist()
        if rng.random() < 0.4:  # a close-up, as the search takes of a false positive
            spot = example.pupil if example.pupil and rng.random() < 0.4 else Ellipse(x, y, 1, 1)
            x, y, half_width = spot.x, spot.y, half_width * rng.uniform(0.2, 0.8)
        crop = sample_crop(rng, x, y, half_width, DETECTOR_SIZE, 90 * int(rng.integers(4)), 0.3)
        return example.pyramid.sample(crop), crop.compute_valid_mask((height, width))

    def _sample_eye(self, rng: Generator, example: Example) -> tuple[ImageArray, Mask, AffineCrop]:
        extent, shape = example.get_extent(), example.pyramid.image.shape
        crop, is_full_image = _sample_eye_crop(rng, shape, extent)
        patch, valid_mask = sample_channel(rng, example.pyramid).sample(crop), crop.compute_valid_mask(shape)
        iris = extent.transform(crop.inverse)
        if example.pupil and example.aperture and rng.random() < 0.6:
            aperture = example.aperture.sample(crop) / np.float32(255)
            patch = vary_appearance(rng, patch, example.pupil.transform(crop.inverse), iris, aperture)
        elif example.pupil and rng.random() < 0.06:
            patch = recolor_pupil(
                rng, patch, example.pupil.transform(crop.inverse), example.eye_state == EyeState.OPEN_EYE
            )
        if not is_full_image and valid_mask.mean() < 0.8 and rng.random() < 0.8:  # embed in a larger scene
            if rng.random() < 0.65:
                kernel_size = 1 + 2 * int(rng.integers(0, 1 + min(int(iris.a), 6)))
                background, _ = self._sample_background(rng)
                opacity = 1 - cv2.blur(valid_mask.astype(np.float32), (kernel_size, kernel_size))
                patch = blend(patch, background, opacity)
            elif rng.random() < 0.4:
                patch[~valid_mask] = rng.integers(256)
            valid_mask = np.ones_like(valid_mask)
        if rng.random() < 0.15:
            valid_mask = truncate_valid_mask(rng, valid_mask, iris)
        return augment_intensity(rng, patch, iris, 0.35), valid_mask, crop


def _write_targets(targets: FloatArray, ellipse: Ellipse, offset_unit: float, reference_radius: float) -> None:
    dx, dy = ellipse.x - _CELL_CENTERS[None], ellipse.y - _CELL_CENTERS[:, None]
    heatmap = np.exp(-np.minimum((dx**2 + dy**2) / (2 * max(4.5, 0.3 * ellipse.a) ** 2), 30))
    if heatmap.max() > 1e-3:  # otherwise the object lies outside the crop
        targets[0], targets[1], targets[2] = heatmap / heatmap.max(), dx / offset_unit, dy / offset_unit
        targets[3] = math.log(ellipse.a / reference_radius)


def _sample_eye_crop(rng: Generator, shape: tuple[int, ...], iris: Ellipse) -> tuple[AffineCrop, bool]:
    """Return a crop that contains the iris, and whether it spans the full image instead of having a random scale."""
    selector = rng.random()
    if selector < 0.55:
        roll_degrees = rng.normal(0, 9)
    else:
        roll_degrees = 90 * int(rng.integers(4)) if selector < 0.7 else rng.uniform(0, 360)
    is_full_image = rng.random() < 0.4
    if is_full_image:
        half_width = max(shape) / 2 * math.exp(rng.normal(0, 0.12))
        x, y = (np.array(shape[::-1]) / 2 + rng.normal(0, 0.08 * half_width, 2)).tolist()
    else:
        half_width = iris.a * DETECTOR_SIZE / 2 / math.exp(rng.uniform(math.log(_MIN_RADIUS), math.log(_MAX_RADIUS)))
        max_offset = max(0.3 * half_width, 0.9 * half_width - 0.4 * iris.a)
        angle, offset = rng.uniform(0, 2 * math.pi), max_offset * math.sqrt(rng.random())
        x, y = iris.x + offset * math.cos(angle), iris.y + offset * math.sin(angle)
    return sample_crop(rng, x, y, half_width, DETECTOR_SIZE, roll_degrees, 0.2), is_full_image


def compute_detector_loss(outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    errors = functional.smooth_l1_loss(outputs, targets, reduction="none", beta=0.05)
    iris_errors = 1.5 * errors[:, 1:3].sum(1) + 2.5 * errors[:, 3] + 0.5 * errors[:, 4:6].sum(1)
    pupil_radius = (PUPIL_REFERENCE_RADIUS * targets[:, 9].exp()).clamp(min=4)
    pupil_errors = errors[:, 7:9].sum(1) * DETECTOR_STRIDE / pupil_radius + 1.5 * errors[:, 9]
    iris_losses = _compute_head_losses(outputs[:, 0], targets[:, 0], iris_errors)
    pupil_losses = _compute_head_losses(outputs[:, 6], targets[:, 6], 0.6 * pupil_errors)
    return (weights[:, 0] * iris_losses + 0.7 * weights[:, 1] * pupil_losses).mean()


def _compute_head_losses(scores: Tensor, heatmap: Tensor, regression_errors: Tensor) -> Tensor:
    """Return, per sample, the sum of heatmap cross-entropy, a ranking loss and the regression loss near the object."""
    heatmap_loss = functional.binary_cross_entropy_with_logits(scores, heatmap, reduction="none").mean((1, 2))
    # The softmax term ranks the cell at the object's center above all other cells of the same image.
    cell_weights = heatmap**2 / ((heatmap**2).sum((1, 2), keepdim=True) + 1e-6)
    ranking_loss = -(cell_weights.flatten(1) * torch.log_softmax(scores.flatten(1), 1)).sum(1)
    return 8 * heatmap_loss + 0.3 * ranking_loss + (regression_errors * cell_weights).sum((1, 2))
