"""Example sampling and the geometric and photometric augmentations that all networks share."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

import cv2
import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray, ImageArray, Mask
from irisure.geometry.crop import AffineCrop
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.synthesis.degradations import DEGRADATIONS, degrade_randomly, to_uint8
from irisure.synthesis.textures import generate_smooth_noise
from irisure.training.examples import Example


class ExampleSampler:
    """Weighted sampler that keeps large datasets and subjects with many images from dominating.

    A dataset has weight (image count × subject count) ** 0.2; within it, a subject has weight image count ** 0.5.
    """

    def __init__(self, examples: Iterable[Example]) -> None:
        examples_by_dataset = defaultdict(list)
        for example in examples:
            examples_by_dataset[example.dataset].append(example)
        self._examples: list[Example] = []
        weights: list[float] = []
        for group in examples_by_dataset.values():
            image_counts = Counter(example.subject for example in group)
            group_weights = np.array([image_counts[example.subject] ** -0.5 for example in group])
            weights.extend(group_weights / group_weights.sum() * (len(group) * len(image_counts)) ** 0.2)
            self._examples.extend(group)
        self._cumulative_weights = np.cumsum(weights)

    def __bool__(self) -> bool:
        return bool(self._examples)

    def sample(self, rng: Generator) -> Example:
        index = np.searchsorted(self._cumulative_weights, rng.random() * self._cumulative_weights[-1])
        return self._examples[int(index)]


def sample_crop(
    rng: Generator, x: float, y: float, half_width: float, size: int, roll_degrees: float, off_axis_probability: float
) -> AffineCrop:
    """Sample a crop around (x, y), mirrored with probability 0.5 and optionally foreshortened as if off-axis."""
    crop = AffineCrop.from_center(x, y, half_width, size, roll_degrees, mirror=rng.random() < 0.5)
    if rng.random() >= off_axis_probability:
        return crop
    angle = rng.normal(0, 0.5) if rng.random() < 0.6 else rng.uniform(0, math.pi)
    axis = np.array([math.cos(angle), math.sin(angle)])
    linear = crop.matrix[:, :2] @ (np.eye(2) + rng.uniform(0, 0.9) * rng.random() ** 0.5 * np.outer(axis, axis))
    return AffineCrop(np.column_stack([linear, (x, y) - linear.sum(axis=1) * (size - 1) / 2]), size)


def truncate_valid_mask(rng: Generator, valid_mask: Mask, iris: Ellipse) -> Mask:
    """Simulate an image border next to the iris or through it."""
    angle = rng.integers(4) * math.pi / 2 + rng.normal(0, 0.15)
    grid = np.arange(len(valid_mask), dtype=np.float32)
    distance = (grid[None] - iris.x) * math.cos(angle) + (grid[:, None] - iris.y) * math.sin(angle)
    return valid_mask & (distance < iris.a * rng.uniform(0.05, 1.2))


def augment_intensity(rng: Generator, patch: ImageArray, iris: Ellipse, degradation_probability: float) -> ImageArray:
    """Randomize the tone curve, sharpness and shading, then optionally apply one to three degradations."""
    if rng.random() < 0.7:
        knots = np.cumsum(np.exp(rng.normal(0, 0.45, 6)))
        gamma_curve = np.linspace(0, 1, 256) ** math.exp(rng.normal(0, 0.25))
        tone_curve = np.interp(gamma_curve, np.linspace(0, 1, 7), np.append(0, knots / knots[-1]))
        black_level = rng.uniform(0, 50) if rng.random() < 0.3 else 0
        patch = cv2.LUT(patch, to_uint8(black_level + (255 - black_level) * tone_curve))
    selector = rng.random()
    if selector < 0.12:  # unsharp masking
        amount = rng.uniform(0.3, 1.5)
        patch = cv2.addWeighted(patch, 1 + amount, cv2.GaussianBlur(patch, (0, 0), rng.uniform(0.8, 3)), -amount, 0)
    elif selector < 0.3:
        patch = cv2.GaussianBlur(patch, (0, 0), rng.uniform(0.4, 0.9))
    if rng.random() < 0.3:
        patch = to_uint8(patch * (1 + rng.uniform(0, 0.2) * generate_smooth_noise(rng, patch.shape, (3, 3))))
    if rng.random() < degradation_probability:
        patch = degrade_randomly(patch, iris, (1, 1, 1, 2, 2, 3)[rng.integers(6)], rng)
    return patch


def sample_channel(rng: Generator, pyramid: ImagePyramid) -> ImagePyramid:
    """Return the gray image or, for half of the color images, the red channel."""
    return (pyramid.red or pyramid) if rng.random() < 0.5 else pyramid


def simulate_small_iris(rng: Generator, patch: ImageArray, iris: Ellipse) -> ImageArray:
    """Resample through an iris radius of 4 to 13 pixels, with noise and compression at that size."""
    size = max(round(len(patch) * min(4 * 3.3 ** rng.random() / iris.a, 1)), 8)
    small = cv2.resize(patch, (size, size), interpolation=cv2.INTER_AREA)
    small = cv2.GaussianBlur(small, (0, 0), rng.uniform(0.2, 0.7))
    for name in ("noise", "jpeg"):
        if rng.random() < 0.4:
            small = DEGRADATIONS[name](small, iris, rng.uniform(0, 0.2) - 0.3 * (name == "jpeg"), rng)
    return cv2.resize(small, patch.shape[::-1])


def rasterize_soft_ellipse(ellipse: Ellipse, size: int) -> FloatArray:
    """Return a soft mask whose logit is linear in the boundary distance, which preserves sub-pixel position."""
    grid = np.arange(size, dtype=np.float32)
    half_logit = (1 - ellipse.compute_normalized_radius(grid[None], grid[:, None])) * (2.5 * ellipse.radius)
    return 0.5 + 0.5 * np.tanh(half_logit)
