"""Generates degraded copies of examples, on which the networks make errors for the assessors to learn."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from irisure.geometry.crop import AffineCrop
from irisure.geometry.pyramid import ImagePyramid
from irisure.structures.candidate import EyeState
from irisure.synthesis.appearance import add_padding, apply_iso_masking, recolor_pupil, vary_appearance
from irisure.synthesis.degradations import degrade_randomly
from irisure.synthesis.negatives import render_negative_sample
from irisure.training.augmentation import ExampleSampler, sample_channel, sample_crop
from irisure.training.examples import RENDERED, Example, mask_to_pyramid, select_real_examples

SYNTHETIC_NEGATIVES = "negative"  # the dataset of rendered noise, discs and wheels
_SYNTHETIC_NEGATIVE, _NEGATIVE, _CLOSED, _RENDERED = 0.04, 0.15, 0.19, 0.35  # cumulative probabilities


class DegradedExample(NamedTuple):
    """`example` has the degraded image and labels in its coordinates. They are those of `source` if `is_aligned`."""

    example: Example
    source: Example
    is_aligned: bool = True

    @property
    def is_degraded(self) -> bool:
        return self.example is not self.source


def generate_degraded_examples(examples: list[Example], count: int, rng: Generator) -> Iterator[DegradedExample]:
    real = select_real_examples(examples)
    open_eyes, closed, negatives = (ExampleSampler(e for e in real if e.eye_state == state) for state in EyeState)
    rendered = ExampleSampler(example for example in examples if example.dataset == RENDERED)
    for _ in range(count):
        selector = rng.random()
        if selector < _SYNTHETIC_NEGATIVE or (selector < _NEGATIVE and not negatives):
            image = render_negative_sample(rng, 200, 15 * 5 ** rng.random())
            example = Example(ImagePyramid(image), SYNTHETIC_NEGATIVES, str(rng.integers(1000)), EyeState.NO_EYE)
        else:
            sampler = (
                negatives
                if selector < _NEGATIVE
                else closed
                if selector < _CLOSED
                else rendered
                if selector < _RENDERED
                else open_eyes
            )
            example = (sampler or rendered).sample(rng)
        yield _degrade_example(rng, example)


def _degrade_example(rng: Generator, source: Example) -> DegradedExample:
    example = replace(source, pyramid=sample_channel(rng, source.pyramid))
    if crop := _sample_view(rng, example):
        example = _transform_example(example, crop)
    image, iris, is_aligned = example.pyramid.image, example.get_extent(), crop is None
    if (pupil := example.pupil) and example.eye_state == EyeState.OPEN_EYE:
        aperture, selector = example.aperture.image / np.float32(255) if example.aperture else None, rng.random()
        if aperture is None:
            image = recolor_pupil(rng, image, pupil, 1) if selector < 0.05 else image
        elif selector < 0.04:
            image = apply_iso_masking(rng, image, iris, aperture)
        elif selector < 0.08:
            image, padding = add_padding(rng, image, iris)
            example, is_aligned = replace(example, aperture=mask_to_pyramid(aperture * (1 - padding) > 0.5)), False
        else:
            image = vary_appearance(rng, image, pupil, iris, aperture)
    is_small = iris.a < 12  # its resolution is degraded already
    count = int(rng.choice(4, p=(0.6, 0.3, 0.1, 0) if is_small else (0.35, 0.38, 0.17, 0.1)))
    image = degrade_randomly(image, iris, count, rng, max_strength=0.7 if is_small else 1.3)
    return DegradedExample(replace(example, pyramid=ImagePyramid(image)), source, is_aligned)


def _sample_view(rng: Generator, example: Example) -> AffineCrop | None:
    (height, width), iris, selector = example.pyramid.image.shape, example.get_extent(), rng.random()
    if example.eye_state == EyeState.NO_EYE:  # few negatives are held out, so random crops add variety
        x, y = rng.uniform(0.3, 0.7, 2) * (width, height)
        half_width = min(height, width) * rng.uniform(0.2, 0.6)
        return sample_crop(rng, x, y, half_width, int(rng.integers(128, 320)), 90 * int(rng.integers(4)), 0.3)
    half_width = max(height, width) / 2 * math.exp(rng.normal(-0.2, 0.25))
    if selector < 0.15:  # an iris radius of 3 to 20 pixels, as from a webcam
        half_width = max(half_width, 2 * iris.a)
        size = round(2 * half_width * min(3 * 6.7 ** rng.random() / iris.a, 1))
        return sample_crop(rng, iris.x, iris.y, half_width, max(size, 16), rng.normal(0, 8), 0)
    if selector < 0.47:  # rotated, off-axis, or with the iris at the image border
        x, y = (rng.uniform(-1, 1, 2) * half_width * rng.choice((0.3, 1)) + (iris.x, iris.y)).tolist()
        roll_degrees = rng.uniform(0, 360) if rng.random() < 0.4 else rng.normal(0, 8)
        return sample_crop(rng, x, y, half_width, min(400, round(2 * half_width)), roll_degrees, 0.4)
    return None


def _transform_example(example: Example, crop: AffineCrop) -> Example:
    roll = math.radians(example.roll_degrees)
    down_x, down_y = crop.inverse[:, :2] @ (-math.sin(roll), math.cos(roll))
    valid_mask, image = crop.compute_valid_mask(example.pyramid.image.shape), example.pyramid.sample(crop)
    return replace(
        example,
        pyramid=ImagePyramid(cv2.GaussianBlur(image, (0, 0), 0.4) if crop.pixel_size > 2 else image),
        pupil=example.pupil and example.pupil.transform(crop.inverse),
        iris=example.iris and example.iris.transform(crop.inverse),
        aperture=example.aperture and mask_to_pyramid((example.aperture.sample(crop) > 127) & valid_mask),
        upper_eyelid=None,
        occlusion=None,
        roll_degrees=math.degrees(math.atan2(-down_x, down_y)),
    )
