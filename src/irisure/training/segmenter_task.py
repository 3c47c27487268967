"""Training samples and loss of the segmentation network."""

import math

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from irisure.arrays import FloatArray, ImageArray
from irisure.geometry.crop import AffineCrop
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import standardize_patch
from irisure.models.layout import SEGMENTER_FIELD, SEGMENTER_MAP_SIZE, SEGMENTER_SIZE
from irisure.structures.candidate import EyeState, MapChannel
from irisure.synthesis.appearance import add_padding, apply_iso_masking, vary_appearance
from irisure.synthesis.degradations import blend
from irisure.synthesis.negatives import render_negative_sample
from irisure.synthesis.occluders import draw_hanging_eyelashes
from irisure.training.animation import shift_upper_eyelid
from irisure.training.augmentation import (
    ExampleSampler,
    augment_intensity,
    rasterize_soft_ellipse,
    sample_channel,
    sample_crop,
    simulate_small_iris,
    truncate_valid_mask,
)
from irisure.training.examples import RENDERED, Example, select_real_examples
from irisure.training.fitting import IGNORE_INDEX, Sample

_DICE_WEIGHTS = (0.15, 0.2, 0.1, 0.5)  # each `MapChannel`, then the iris mask
_CLEAN_FRACTION = 0.3  # of all samples
_MAPS_SHAPE = (len(MapChannel), SEGMENTER_MAP_SIZE, SEGMENTER_MAP_SIZE)
_NOMINAL_RADIUS = SEGMENTER_SIZE / 2 / SEGMENTER_FIELD
_NOMINAL_IRIS = Ellipse(SEGMENTER_SIZE / 2, SEGMENTER_SIZE / 2, _NOMINAL_RADIUS, _NOMINAL_RADIUS)


class SegmenterSampler:
    """Generates (patch, target maps, per-pixel weights, eye state) samples."""

    def __init__(self, examples: list[Example]) -> None:
        real = [example for example in select_real_examples(examples) if example.iris]
        open_eyes = [example for example in real if example.eye_state == EyeState.OPEN_EYE]
        self._annotated = [example for example in open_eyes if example.truth_kind]
        self._open_eyes = ExampleSampler(open_eyes)
        self._closed_eyes = ExampleSampler(example for example in real if example.eye_state == EyeState.CLOSED_EYE)
        self._rendered = ExampleSampler(example for example in examples if example.iris and example.dataset == RENDERED)
        self._negatives = ExampleSampler(example for example in examples if example.eye_state == EyeState.NO_EYE)

    def __call__(self, rng: Generator) -> Sample:
        selector = rng.random()
        if selector < 0.085:
            return self._generate_negative_sample(rng)
        if selector > 1 - _CLEAN_FRACTION and self._annotated:
            return _generate_clean_sample(rng, self._annotated[rng.integers(len(self._annotated))])
        if selector < 0.11 and self._closed_eyes:
            sampler = self._closed_eyes
        else:
            sampler = self._rendered if selector < 0.24 else self._open_eyes
        return _generate_augmented_sample(rng, sampler.sample(rng))

    def _generate_negative_sample(self, rng: Generator) -> Sample:
        selector = rng.random()
        if selector < 0.22:
            patch = render_negative_sample(rng, SEGMENTER_SIZE)
            valid_mask = np.ones(patch.shape, bool)
        else:
            example = (self._negatives if selector < 0.8 and self._negatives else self._open_eyes).sample(rng)
            crop = _sample_negative_crop(rng, example)
            patch, valid_mask = example.pyramid.sample(crop), crop.compute_valid_mask(example.pyramid.image.shape)
        patch = augment_intensity(rng, patch, _NOMINAL_IRIS, 0.4)
        if rng.random() < 0.15:
            patch = simulate_small_iris(rng, patch, _NOMINAL_IRIS)
        zeros = np.zeros(_MAPS_SHAPE, np.float32)
        return standardize_patch(patch, valid_mask), zeros, zeros, np.array(EyeState.NO_EYE)


def _sample_negative_crop(rng: Generator, example: Example) -> AffineCrop:
    """Sample a crop that contains no iris."""
    height, width = example.pyramid.image.shape
    x, y = rng.uniform(0, width), rng.uniform(0, height)
    half_width, roll_degrees = max(height, width) * 10 ** rng.uniform(-1.2, -0.3), rng.uniform(0, 360)
    if iris := example.iris:
        if example.eye_state != EyeState.NO_EYE:  # eyebrow, cheek or eye corner
            half_width = min(half_width, math.hypot(x - iris.x, y - iris.y) - 0.8 * iris.a)
            if half_width < 0.3 * iris.a:
                x, y, half_width = 0.1 * width, 0.1 * height, 0.25 * iris.a
        elif rng.random() < 0.5:  # hard negative: `iris` is the detector's false positive
            x, y = (np.array([iris.x, iris.y]) + rng.normal(0, 0.15 * iris.a, 2)).tolist()
            half_width = iris.a * SEGMENTER_FIELD * math.exp(rng.normal(0, 0.2))
    return sample_crop(rng, x, y, half_width, SEGMENTER_SIZE, roll_degrees, 0.3)


def _generate_clean_sample(rng: Generator, example: Example) -> Sample:
    """Apply only crop jitter. These samples match typical inputs and determine the boundary precision."""
    iris = example.iris
    assert iris
    dx, dy, log_scale = rng.normal(0, 0.05, 3).tolist()
    half_width = iris.a * SEGMENTER_FIELD * math.exp(log_scale)
    roll_degrees = example.roll_degrees + rng.normal(0, 6)
    crop = sample_crop(rng, iris.x + dx * iris.a, iris.y + dy * iris.a, half_width, SEGMENTER_SIZE, roll_degrees, 0)
    targets, weights = _build_targets(example, crop)
    weights[MapChannel.APERTURE] *= crop.compute_valid_mask(example.pyramid.image.shape)[::2, ::2]
    eye_state = _infer_eye_state(targets) if example.dataset == RENDERED else EyeState.OPEN_EYE
    return example.pyramid.prepare_network_input(crop), targets, weights, np.array(eye_state)


def _generate_augmented_sample(rng: Generator, example: Example) -> Sample:
    assert example.iris
    jitter_std = 0.06 if rng.random() < 0.75 else 0.17  # simulated detection error, in iris radii
    dx, dy = (rng.normal(0, jitter_std, 2) * example.iris.a).tolist()
    half_width = example.iris.a * SEGMENTER_FIELD * math.exp(rng.normal(0, jitter_std * 1.1))
    roll_degrees = example.roll_degrees + (rng.normal(0, 12) if rng.random() < 0.92 else rng.uniform(0, 360))
    crop = sample_crop(rng, example.iris.x + dx, example.iris.y + dy, half_width, SEGMENTER_SIZE, roll_degrees, 0.2)
    iris = example.iris.transform(crop.inverse)
    patch = sample_channel(rng, example.pyramid).sample(crop)
    valid_mask = crop.compute_valid_mask(example.pyramid.image.shape)
    if rng.random() < 0.16:
        valid_mask = truncate_valid_mask(rng, valid_mask, iris)

    targets, weights = _build_targets(example, crop)
    eye_state = int(example.eye_state)
    if example.eye_state == EyeState.OPEN_EYE:
        if example.pupil and example.aperture:
            pupil = example.pupil.transform(crop.inverse)
            if rng.random() < 0.25:
                patch, pupil = _resize_pupil(rng, patch, targets, pupil, iris)
            patch = vary_appearance(rng, patch, pupil, iris, _upsample_map(targets[MapChannel.APERTURE]))
        closes_eyelid = example.upper_eyelid is not None and rng.random() < 0.17
        if closes_eyelid:
            patch = _close_eyelid(rng, example, crop, patch, targets)
        elif example.aperture and rng.random() < 0.06:
            patch = apply_iso_masking(rng, patch, iris, _upsample_map(targets[MapChannel.APERTURE]))
        if closes_eyelid or example.dataset == RENDERED:
            eye_state = _infer_eye_state(targets)
    if eye_state == EyeState.CLOSED_EYE:
        weights[[MapChannel.PUPIL, MapChannel.IRIS]] = 0
    weights[MapChannel.APERTURE] *= valid_mask[::2, ::2]
    if rng.random() < 0.12:
        patch = simulate_small_iris(rng, augment_intensity(rng, patch, iris, 0.1), iris)
    else:
        patch = augment_intensity(rng, patch, iris, 0.5)
    if rng.random() < 0.06:
        patch, padding = add_padding(rng, patch, iris)
        targets[MapChannel.APERTURE] *= 1 - _downsample_patch(padding)
    return standardize_patch(patch, valid_mask), targets, weights, np.array(eye_state)


def _downsample_patch(patch: FloatArray) -> FloatArray:
    return cv2.resize(patch, _MAPS_SHAPE[1:], interpolation=cv2.INTER_AREA)


def _upsample_map(target: FloatArray) -> FloatArray:
    return cv2.resize(target, (SEGMENTER_SIZE, SEGMENTER_SIZE))


def _build_targets(example: Example, crop: AffineCrop) -> tuple[FloatArray, FloatArray]:
    """Return the target maps and their loss weights, which are 0 where the label is unknown."""
    targets, weights = np.zeros(_MAPS_SHAPE, np.float32), np.zeros(_MAPS_SHAPE, np.float32)
    image_to_map = crop.resize(SEGMENTER_MAP_SIZE).inverse
    for channel, ellipse in ((MapChannel.PUPIL, example.pupil), (MapChannel.IRIS, example.iris)):
        if ellipse:
            targets[channel] = rasterize_soft_ellipse(ellipse.transform(image_to_map), SEGMENTER_MAP_SIZE)
            weights[channel] = 1
    if example.aperture:
        targets[MapChannel.APERTURE] = _downsample_patch(example.aperture.sample(crop)) / np.float32(255)
        if example.aperture_is_complete:
            weights[MapChannel.APERTURE] = 0.25 + 0.75 * targets[MapChannel.IRIS]
        else:
            weights[MapChannel.APERTURE] = np.minimum(1, 3 * targets[MapChannel.IRIS])
        if example.truth_kind not in ("ring", "usable", "classes"):
            weights[MapChannel.APERTURE] *= 0.4  # pseudo-label
    return targets, weights


def _resize_pupil(
    rng: Generator, patch: ImageArray, targets: FloatArray, pupil: Ellipse, iris: Ellipse
) -> tuple[ImageArray, Ellipse]:
    """Warp the iris to a random pupil size with the rubber-sheet model. Updates `targets` in place."""
    visible = _upsample_map(targets[MapChannel.IRIS] * targets[MapChannel.APERTURE]) > 0.5
    edge_distance = cv2.distanceTransform(visible.view(np.uint8), cv2.DIST_L2, 3)
    grid = np.arange(SEGMENTER_SIZE, dtype=np.float32)
    radius = pupil.compute_normalized_radius(grid[None], grid[:, None]) + 1e-6
    factor = max(0.3, math.exp(rng.uniform(math.log(0.1), math.log(0.9))) * iris.a / pupil.a)
    pupil_union = radius < max(1, factor)
    if not pupil_union.any() or edge_distance[pupil_union].min() < 3:  # the warp would distort the eyelids
        return patch, pupil
    falloff = edge_distance / (edge_distance + np.maximum(radius - factor, 0) * pupil.a + 1e-6)
    scale = np.where(radius < factor, 1 / factor, 1 + (1 - factor) * falloff / radius).astype(np.float32)
    resized = Ellipse((pupil.x - 0.5) / 2, (pupil.y - 0.5) / 2, pupil.a * factor / 2, pupil.b * factor / 2, pupil.angle)
    targets[MapChannel.PUPIL] = rasterize_soft_ellipse(resized, SEGMENTER_MAP_SIZE)
    x, y = pupil.x + (grid[None] - pupil.x) * scale, pupil.y + (grid[:, None] - pupil.y) * scale
    return cv2.remap(patch, x, y, cv2.INTER_LINEAR), pupil.scale(factor)


def _close_eyelid(
    rng: Generator, example: Example, crop: AffineCrop, patch: ImageArray, targets: FloatArray
) -> ImageArray:
    """Move the upper eyelid down by a random amount and add eyelashes. Updates `targets` in place."""
    iris = example.iris
    assert iris and example.upper_eyelid is not None
    closure = rng.uniform(0.05, 0.5) if rng.random() < 0.75 else rng.uniform(0.6, 0.95)
    patch, eyelid_opacity, displacement = shift_upper_eyelid(example, crop, patch, closure)
    targets[MapChannel.APERTURE] *= 1 - _downsample_patch(eyelid_opacity)
    x = iris.x + iris.a * np.linspace(-1.5, 1.5, 12)
    eyelid = crop.from_image(np.stack([x, np.polyval(example.upper_eyelid, x) + displacement], axis=1))
    eyelid = eyelid[np.argsort(eyelid[:, 0])]
    eyelashes = draw_hanging_eyelashes(rng, patch.shape, eyelid, iris.a / crop.pixel_size, rng.uniform(0, 0.9))
    return blend(patch, 0, eyelashes * rng.uniform(0.3, 0.8))


def _infer_eye_state(targets: FloatArray) -> int:
    """Derive the `EyeState` from the visible fractions of pupil and iris, or `IGNORE_INDEX` if it is ambiguous."""
    pupil_fraction, iris_fraction = (
        (targets[channel] * targets[MapChannel.APERTURE]).sum() / (targets[channel].sum() + 1e-3)
        for channel in (MapChannel.PUPIL, MapChannel.IRIS)
    )
    if iris_fraction < 0.15 or (iris_fraction < 0.25 and pupil_fraction < 0.05):
        return EyeState.CLOSED_EYE
    return EyeState.OPEN_EYE if iris_fraction > 0.28 and pupil_fraction > 0.15 else IGNORE_INDEX


def _append_iris_mask(maps: Tensor) -> Tensor:
    iris_mask = maps[:, MapChannel.IRIS] * maps[:, MapChannel.APERTURE] * (1 - maps[:, MapChannel.PUPIL])
    return torch.cat([maps, iris_mask[:, None]], 1)


def compute_segmenter_loss(
    outputs: tuple[Tensor, Tensor, Tensor], targets: Tensor, weights: Tensor, eye_states: Tensor
) -> Tensor:
    """Return the weighted sum of per-pixel cross-entropy, Dice loss and eye state cross-entropy."""
    logits, state_logits, log_errors = outputs
    logits = logits.contiguous()
    pixel_loss = functional.binary_cross_entropy_with_logits(logits, targets, weights)
    # The iris mask is the final output, so it is a fourth Dice channel where all three maps have ground truth.
    is_annotated = (weights.amax((2, 3), keepdim=True) > 0.5).all(1, keepdim=True)
    is_valid = (weights[:, MapChannel.APERTURE, None] > 0) | (targets[:, MapChannel.IRIS, None] < 0.01)
    predictions, targets = _append_iris_mask(torch.sigmoid(logits)), _append_iris_mask(targets)
    weights = torch.cat([weights, is_annotated & is_valid], 1)
    # Dice loss is independent of object size. The square root keeps coarse labels from dominating precise ones.
    squared_error = (weights * (predictions - targets) ** 2).sum((2, 3))
    dice_losses = squared_error / ((weights * (predictions**2 + targets**2)).sum((2, 3)) + 1)
    errors = torch.sqrt(dice_losses + 3e-4)
    dice_loss = torch.stack([weight * errors[:, index] for index, weight in enumerate(_DICE_WEIGHTS)]).sum(0).mean()
    error_losses = functional.smooth_l1_loss(log_errors, errors[:, :-1].detach().log(), reduction="none", beta=0.3)
    error_loss = (error_losses * (weights[:, :-1].amax((2, 3)) > 0)).mean()
    state_loss = functional.cross_entropy(state_logits, eye_states, ignore_index=IGNORE_INDEX)
    return 3 * pixel_loss + dice_loss + 0.15 * state_loss + 0.02 * error_loss
