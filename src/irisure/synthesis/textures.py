"""Procedural textures: smooth noise and the iris pattern."""

import math
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray

_POLAR_HEIGHT, _POLAR_WIDTH = 64, 512  # radial and angular samples
_TILE_CELLS, _CELL_SIZE = 96, 8


def generate_smooth_noise(rng: Generator, shape: tuple[int, ...], grid_shape: tuple[int, int]) -> FloatArray:
    """Upsample a `grid_shape` array of standard normal values to `shape`."""
    grid = rng.standard_normal(grid_shape, dtype=np.float32)
    return cv2.resize(grid, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def evaluate_gaussian(distance: FloatArray, width: float) -> FloatArray:
    return np.exp(-np.minimum((distance / width) ** 2, 30))  # the limit avoids slow subnormal numbers


def evaluate_step(distance: FloatArray, width: float) -> FloatArray:
    """Rise from 0 to 1 over `width`, centered at a `distance` of 0."""
    return np.clip(distance * (1 / width) + 0.5, 0, 1)


def mix(background: FloatArray, foreground: FloatArray | float, opacity: FloatArray) -> FloatArray:
    return background + (foreground - background) * opacity


@cache
def _get_noise_tile() -> FloatArray:
    return generate_smooth_noise(np.random.default_rng(0), (_TILE_CELLS * _CELL_SIZE,) * 2, (_TILE_CELLS,) * 2)


def sample_noise(rng: Generator, x: FloatArray, y: FloatArray) -> FloatArray:
    """Return smooth noise with a correlation length of 1 at the points (x, y), which may be curvilinear."""
    dx, dy = (rng.uniform(0.2, 0.8, 2) * _TILE_CELLS * _CELL_SIZE).tolist()
    x, y = x * _CELL_SIZE + dx, y * _CELL_SIZE + dy
    return cv2.remap(_get_noise_tile(), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def generate_fractal_noise(rng: Generator, shape: tuple[int, ...], persistence: float) -> FloatArray:
    """Sum octaves down to single pixels, each with `persistence` times the amplitude of the coarser one."""
    octave_count = math.ceil(math.log2(max(shape))) - 1
    noise: FloatArray = rng.standard_normal((3, 3), dtype=np.float32)
    for octave in range(1, octave_count + 1):
        rows, columns = (max(2, length >> (octave_count - octave)) for length in shape)
        detail = persistence**octave * rng.standard_normal((rows, columns), dtype=np.float32)
        noise = cv2.resize(noise, (columns, rows), interpolation=cv2.INTER_CUBIC) + detail
    return noise / (float(noise.std()) + 1e-6)


def _generate_polar_noise(rng: Generator, row_count: int, column_count: int) -> FloatArray:
    """Return smooth noise on the polar grid that is periodic in the angle."""
    grid = np.tile(rng.standard_normal((row_count, column_count), dtype=np.float32), 3)
    rows = cv2.resize(grid, (3 * _POLAR_WIDTH, row_count), interpolation=cv2.INTER_CUBIC)[:, _POLAR_WIDTH:-_POLAR_WIDTH]
    return cv2.resize(rows, (_POLAR_WIDTH, _POLAR_HEIGHT), interpolation=cv2.INTER_CUBIC)


def generate_iris_pattern(rng: Generator) -> FloatArray:
    """Return relative reflectance (about 1) in polar coordinates: rows from pupil to limbus, columns by angle."""
    radius = np.linspace(0, 1, _POLAR_HEIGHT, dtype=np.float32)[:, None]
    collarette = rng.uniform(0.25, 0.45) + 0.04 * _generate_polar_noise(rng, 1, 28)
    collarette_weight = np.exp(-(((radius - collarette) / 0.25) ** 2))
    fibers = 0.07 * _generate_polar_noise(rng, 3, 170) + 0.06 * _generate_polar_noise(rng, 7, 70)
    patches = 0.06 * _generate_polar_noise(rng, 5, 24) + 0.05 * _generate_polar_noise(rng, 16, 110)
    crypts = np.clip(_generate_polar_noise(rng, 9, 56) - 0.8, 0, 0.7) * collarette_weight * rng.uniform(0.1, 0.6)
    furrows = np.clip(_generate_polar_noise(rng, 30, 7) - 0.7, 0, 1) * (radius > 0.6) * rng.uniform(0, 0.2)
    pupillary_zone = rng.uniform(-0.25, 0.15) * np.clip((collarette - radius) * 12, 0, 1)
    limbal_ring = rng.uniform(0, 0.45) * np.clip((radius - 0.75) * 4, 0, 1)
    stroma = (fibers + patches) * (0.6 + collarette_weight) * rng.uniform(0.5, 1.3)
    return np.clip(1 + stroma + pupillary_zone - crypts - furrows - limbal_ring, 0.3, 2)


def generate_detailed_iris_pattern(rng: Generator) -> FloatArray:
    """Like `generate_iris_pattern`, with any contrast, crypts near the pupil, freckles and a pupillary ruff."""
    radius = np.linspace(0, 1, _POLAR_HEIGHT, dtype=np.float32)[:, None]
    base = generate_iris_pattern(rng)
    profile = base.mean(axis=1, keepdims=True)
    crypts = _generate_polar_noise(rng, int(rng.integers(7, 22)), int(rng.integers(50, 150)))
    crypts = np.minimum(crypts + 0.3, 0.7) * evaluate_gaussian(radius - rng.uniform(0.05, 0.4), rng.uniform(0.15, 0.6))
    detail = (base - profile) * rng.uniform(0.4, 1.3) + crypts * rng.uniform(0, 0.16)
    freckles = np.clip(_generate_polar_noise(rng, 6, 36) - rng.uniform(1.2, 3), 0, 0.5) * (radius > 0.3)
    rings = rng.uniform(0, 0.07) * generate_smooth_noise(rng, (_POLAR_HEIGHT, 1), (int(rng.integers(3, 9)), 1))
    ruff = rng.uniform(-0.1, 0.3) * evaluate_gaussian(radius, rng.uniform(0.02, 0.08))
    pattern = 1 + (profile - 1) * rng.random() ** 3 + detail * sample_log_uniform(rng, 0.3, 1.8)
    return np.clip(pattern + rings - freckles - ruff, 0.15, 2.2)


def sample_iris_pattern(
    pattern: FloatArray, pupil_distance: FloatArray, limbus_distance: FloatArray, turns: FloatArray
) -> FloatArray:
    """Map a polar `pattern` to the image. Both distances are in pixels and positive on the iris."""
    radial = np.clip(pupil_distance / np.maximum(pupil_distance + limbus_distance, 1e-3), 0, 1)
    height, width = pattern.shape
    return cv2.remap(pattern, turns * width, radial * (height - 1), cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
