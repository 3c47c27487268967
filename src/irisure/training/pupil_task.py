"""Training samples and loss of the pupil network."""

import math
from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from irisure.arrays import FloatArray, ImageArray, Mask
from irisure.geometry.crop import AffineCrop
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pupil_edge import measure_edge
from irisure.geometry.pyramid import ImagePyramid, standardize_patch
from irisure.models.layout import PUPIL_FIELD, PUPIL_MAP_SIZE, PUPIL_SIZE
from irisure.segmentation.pupil_network import (
    CONFIDENCE_OUTPUT,
    ELLIPSE_OUTPUTS,
    ERROR_OUTPUTS,
    STATE_OUTPUTS,
    encode_ellipse,
)
from irisure.structures.candidate import EyeState
from irisure.synthesis.appearance import add_shadow, compute_half_plane, darken_iris, rasterize_disc, recolor_pupil
from irisure.synthesis.degradations import blend, to_uint8
from irisure.synthesis.negatives import render_negative_sample
from irisure.synthesis.occluders import draw_glints, draw_hanging_eyelashes
from irisure.training.augmentation import (
    ExampleSampler,
    augment_intensity,
    sample_channel,
    sample_crop,
    truncate_valid_mask,
)
from irisure.training.edge_snapping import snap_to_edge
from irisure.training.examples import RENDERED, Example, select_real_examples
from irisure.training.fitting import IGNORE_INDEX, Sample

_UNIT, _CENTER = PUPIL_SIZE / 2 / PUPIL_FIELD, (PUPIL_SIZE - 1) / 2  # a crop radius, and its center, in pixels
_TO_CROP_RADII = np.array([[1, 0, -_CENTER], [0, 1, -_CENTER]]) / _UNIT
_NOMINAL_IRIS = Ellipse(_CENTER, _CENTER, 2.2 * _UNIT, 2.2 * _UNIT)  # sets the scale of the degradations
_MAP_SHAPE = (PUPIL_MAP_SIZE, PUPIL_MAP_SIZE)
_JITTER_STDS = ((0.07, 0.07), (0.07, 0.07), (0.3, 0.22), (0.3, 0.22), (0.65, 0.45))  # shift in radii, log scale
_ERROR_LIMITS = (0.2, 0.4)  # of the summed errors in radii, for a confidence target of 1 and of 0


class PupilSampler:
    """Generates (patch, ellipse, (regression weight, is visible), aperture and its weight, eye state) samples."""

    def __init__(self, examples: list[Example]) -> None:
        real = select_real_examples(examples)
        open_eyes = [
            example
            if example.truth_kind == "pupil" or example.dataset == RENDERED
            else replace(example, pupil=snap_to_edge(example.pyramid, example.pupil))
            for example in real
            if example.pupil and example.eye_state == EyeState.OPEN_EYE
        ]
        self._rendered = ExampleSampler(example for example in examples if example.dataset == RENDERED)
        self._real = ExampleSampler(open_eyes) or self._rendered
        # Eye trackers and animals are labeled with pupils alone, and depend on this network the most.
        self._pupil_only = (
            ExampleSampler(example for example in open_eyes if example.truth_kind == "pupil") or self._real
        )
        self._closed = ExampleSampler(e for e in real if e.pupil and e.eye_state == EyeState.CLOSED_EYE)
        self._objects = ExampleSampler(example for example in real if example.eye_state == EyeState.NO_EYE)

    def __call__(self, rng: Generator) -> Sample:
        selector = rng.random()
        if selector < 0.17:
            return self._generate_negative_sample(rng)
        if selector < 0.21 and self._closed:
            return _generate_eye_sample(rng, self._closed.sample(rng))
        sampler = self._rendered if selector < 0.42 else self._pupil_only if selector < 0.66 else self._real
        return _generate_eye_sample(rng, sampler.sample(rng))

    def _generate_negative_sample(self, rng: Generator) -> Sample:
        selector, valid_mask = rng.random(), None
        if selector < 0.12:
            patch = render_negative_sample(rng, PUPIL_SIZE, _UNIT * rng.uniform(1, 3.5))
        else:
            sampler = (
                self._objects
                if selector < 0.55 and self._objects
                else self._pupil_only
                if selector < 0.8
                else self._real
            )
            example = sampler.sample(rng)
            crop = _sample_negative_crop(rng, example)
            patch, valid_mask = example.pyramid.sample(crop), crop.compute_valid_mask(example.pyramid.image.shape)
        patch = augment_intensity(rng, patch, _NOMINAL_IRIS, 0.3)
        targets = np.zeros(5, np.float32), np.zeros(2, np.float32), np.zeros((2, *_MAP_SHAPE), np.float32)
        return standardize_patch(patch, valid_mask), *targets, np.array(EyeState.NO_EYE)


def _sample_negative_crop(rng: Generator, example: Example) -> AffineCrop:
    """Sample a crop on a dark or bright spot that is no pupil."""
    height, width = example.pyramid.image.shape
    pupil, is_eye = example.pupil, example.eye_state != EyeState.NO_EYE
    if pupil and not is_eye and rng.random() < 0.3:  # the detector's false positive
        x, y, radius = pupil.x, pupil.y, pupil.a * math.exp(rng.normal(0, 0.3))
    else:
        x, y, radius = rng.uniform(0, width), rng.uniform(0, height), max(height, width) * 10 ** rng.uniform(-2.1, -0.9)
        window = AffineCrop.from_center(x, y, 6 * radius, 24)
        patch = example.pyramid.sample(window).astype(np.float32)
        contrast = cv2.GaussianBlur(patch, (0, 0), 1.2) - cv2.GaussianBlur(patch, (0, 0), 3)
        spot = cv2.minMaxLoc(contrast)[2 if rng.random() < 0.8 else 3]
        x, y = window.to_image(np.array(spot, float)).tolist()
        if pupil and is_eye and (clearance := abs(complex(x, y) - pupil.center) - pupil.a) < 1.6 * radius:
            angle, radius = rng.uniform(0, 2 * math.pi), min(max(clearance / 1.6, 0.3 * pupil.a), radius)
            distance = pupil.a + radius * rng.uniform(1.6, 3)
            x, y = pupil.x + distance * math.cos(angle), pupil.y + distance * math.sin(angle)
    return sample_crop(rng, x, y, radius * PUPIL_FIELD, PUPIL_SIZE, rng.uniform(0, 360), 0.3)


def _generate_eye_sample(rng: Generator, example: Example) -> Sample:
    assert example.pupil
    shift_std, scale_std = _JITTER_STDS[rng.integers(len(_JITTER_STDS))]
    start = example.iris if example.iris and rng.random() < 0.06 else example.pupil  # an iris taken for the pupil
    x, y = (np.clip(rng.normal(0, shift_std, 2), -1.3, 1.3) * start.a + (start.x, start.y)).tolist()
    radius = min(start.a * math.exp(np.clip(rng.normal(0, scale_std), -0.8, 1)), 3.2 * example.pupil.a)
    roll_degrees = rng.normal(0, 15) if rng.random() < 0.5 else rng.uniform(0, 360)
    crop = sample_crop(rng, x, y, radius * PUPIL_FIELD, PUPIL_SIZE, roll_degrees, 0.25)
    pyramid, pupil = sample_channel(rng, example.pyramid), example.pupil.transform(crop.inverse)
    patch, valid_mask = pyramid.sample(crop), crop.compute_valid_mask(pyramid.image.shape)
    aperture = example.aperture.sample(crop) / np.float32(255) if example.aperture else np.ones(patch.shape, np.float32)
    is_open, is_occluded = example.eye_state == EyeState.OPEN_EYE, False
    if rng.random() < 0.75:
        if start is example.iris and example.aperture and rng.random() < 0.5:
            patch = darken_iris(rng, patch, start.transform(crop.inverse), aperture)
        if is_open and (is_occluded := rng.random() < 0.2):
            patch, aperture = _add_eyelid(rng, pyramid, crop, patch, aperture, pupil)
        if rng.random() < 0.08:
            valid_mask = truncate_valid_mask(rng, valid_mask, pupil.scale(1.6))
        patch = _vary_pupil(rng, patch, pupil, aperture) if is_open else patch
        patch = augment_intensity(rng, patch, _NOMINAL_IRIS, 0.4)
    eye_state: int = example.eye_state
    if is_open and (is_occluded or example.dataset == RENDERED):
        eye_state = _infer_eye_state(pupil, aperture, valid_mask)
    is_visible = eye_state in (EyeState.OPEN_EYE, IGNORE_INDEX) and measure_edge(ImagePyramid(patch), pupil).is_visible
    weight = (eye_state != EyeState.CLOSED_EYE) * (1 if is_visible else 0.3)
    maps = [
        cv2.resize(aperture, _MAP_SHAPE, interpolation=cv2.INTER_AREA),
        np.full(_MAP_SHAPE, 1 if example.aperture else 0.1 * is_open),
    ]
    ellipse = np.array(encode_ellipse(pupil.transform(_TO_CROP_RADII)), np.float32)
    flags = np.array((weight, is_visible), np.float32)
    return standardize_patch(patch, valid_mask), ellipse, flags, np.array(maps, np.float32), np.array(eye_state)


def _add_eyelid(
    rng: Generator, pyramid: ImagePyramid, crop: AffineCrop, patch: ImageArray, aperture: FloatArray, pupil: Ellipse
) -> tuple[ImageArray, FloatArray]:
    """Cover part of the pupil with the image from further out, which needs no eyelid label."""
    angle, height = rng.uniform(0, 2 * math.pi), rng.uniform(-1.1, 1)
    direction = np.array([math.cos(angle), math.sin(angle)])
    along, across = (compute_half_plane(rng, patch.shape, pupil, angle + turn) for turn in (0, math.pi / 2))
    depth = along - height + rng.uniform(0, 0.1) * across**2
    opacity = np.clip(depth * pupil.a / rng.uniform(1, 3) + 0.5, 0, 1)
    matrix = crop.matrix.copy()
    matrix[:, 2] += matrix[:, :2] @ direction * pupil.a * rng.uniform(2.6, 6)
    patch = blend(patch, pyramid.sample(AffineCrop(matrix, crop.size)), opacity)
    patch = blend(patch, 0, rng.uniform(0, 0.8) * np.exp(-np.minimum((depth / rng.uniform(0.08, 0.4)) ** 2, 30)))
    if rng.random() < 0.5:
        tangent = np.array([-direction[1], direction[0]])
        margin = (pupil.x, pupil.y) + pupil.a * (height * direction + np.array([[-3], [3]]) * tangent)
        patch = blend(
            patch, 0, draw_hanging_eyelashes(rng, patch.shape, margin, 2.5 * pupil.a, rng.uniform(0.1, 0.8)) * 0.7
        )
    return patch, (aperture * (1 - opacity)).astype(np.float32)


def _vary_pupil(rng: Generator, patch: ImageArray, pupil: Ellipse, aperture: FloatArray) -> ImageArray:
    selector = rng.random()
    if selector < 0.07:
        patch = recolor_pupil(rng, patch, pupil, aperture)
    elif selector < 0.11:
        patch = 255 - patch
    elif selector < 0.2:  # a dull pupil, with noise that is large beside its contrast
        patch = to_uint8(
            patch * rng.uniform(0.15, 0.5) + rng.uniform(10, 90) + rng.normal(0, rng.uniform(0, 3), patch.shape)
        )
    elif selector < 0.27:
        patch = add_shadow(rng, patch, pupil.scale(2))
    if rng.random() < 0.3:  # beside a pinpoint pupil, a glint is as large as the pupil
        scale = pupil.a * 10 ** rng.uniform(0.3, 1.05)
        x, y = (rng.normal(0, 0.3 * pupil.a, 2) + np.array((pupil.x, pupil.y))).tolist()
        patch = blend(patch, 255, draw_glints(rng, patch.shape, x, y, scale, int(rng.integers(1, 5))))
    return patch


def _infer_eye_state(pupil: Ellipse, aperture: FloatArray, valid_mask: Mask) -> int:
    disc = rasterize_disc(pupil, aperture.shape) * valid_mask
    visible_fraction = float((disc * aperture).sum() / (disc.sum() + 1e-3))
    if visible_fraction < 0.3:
        return EyeState.CLOSED_EYE
    return EyeState.OPEN_EYE if visible_fraction > 0.55 else IGNORE_INDEX


def compute_pupil_loss(
    outputs: tuple[Tensor, Tensor], ellipses: Tensor, flags: Tensor, maps: Tensor, eye_states: Tensor
) -> Tensor:
    """The confidence and error heads learn the regression's own errors."""
    values, aperture_logits = outputs
    weights, is_visible = flags.unbind(1)
    residuals = values[:, ELLIPSE_OUTPUTS] - ellipses
    center = (residuals[:, :2].square().sum(1) + 1e-6).sqrt() / ellipses[:, 2].exp()
    errors = torch.stack([center, residuals[:, 2].abs(), (residuals[:, 3:].square().sum(1) + 1e-6).sqrt()], 1)
    total = errors.sum(1)
    # The square root favors precision on easy crops over fitting ambiguous ones and label noise.
    regression_loss = (weights * (total + 0.5 * errors[:, 1] + 0.02).sqrt()).mean()
    error_losses = functional.smooth_l1_loss(values[:, ERROR_OUTPUTS], (errors.detach() + 0.01).log(), reduction="none")
    accuracy = ((_ERROR_LIMITS[1] - total.detach()) / (_ERROR_LIMITS[1] - _ERROR_LIMITS[0])).clamp(0, 1)
    confidence_loss = functional.binary_cross_entropy_with_logits(values[:, CONFIDENCE_OUTPUT], accuracy * is_visible)
    state_loss = functional.cross_entropy(values[:, STATE_OUTPUTS], eye_states, ignore_index=IGNORE_INDEX)
    aperture_loss = functional.binary_cross_entropy_with_logits(aperture_logits[:, 0], maps[:, 0], maps[:, 1])
    error_loss = (error_losses.mean(1) * (weights > 0)).mean()
    return regression_loss + 0.05 * error_loss + 0.15 * confidence_loss + 0.2 * state_loss + 0.3 * aperture_loss
