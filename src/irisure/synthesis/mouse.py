"""Renders the eye of a mouse under infrared light: an iris that fills the aperture, in fur."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray
from irisure.geometry.ellipse import Ellipse
from irisure.synthesis.clutter import render_clutter
from irisure.synthesis.degradations import to_uint8
from irisure.synthesis.occluders import draw_glints, draw_strands, generate_eyelashes
from irisure.synthesis.renderer import RenderedEye
from irisure.synthesis.textures import (
    evaluate_gaussian,
    evaluate_step,
    generate_smooth_noise,
    mix,
    sample_log_uniform,
    sample_noise,
)


def render_mouse_eye(seed: int, size: tuple[int, int] = (256, 192)) -> RenderedEye:
    """Render anything from a whole head to an eye that fills the image."""
    rng, shape = np.random.default_rng([seed, 3]), size[::-1]
    radius = size[0] * sample_log_uniform(rng, 0.05, 0.36)
    iris = Ellipse(size[0] * rng.uniform(0.4, 0.6), size[1] * rng.uniform(0.4, 0.6), radius, radius)
    dilation = sample_log_uniform(rng, max(0.08, 2 / radius), 0.85)
    offset, a = radius * (0.9 - dilation) * rng.uniform(0, 0.55), radius * dilation
    direction = rng.uniform(0, 2 * math.pi)
    center = iris.x + offset * math.cos(direction), iris.y + 0.6 * offset * math.sin(direction)
    pupil = Ellipse(*center, a, a * rng.uniform(0.75, 1), rng.uniform(0, 180))

    x, y = np.meshgrid(*(np.arange(length, dtype=np.float32) for length in size))
    half_width, half_height = radius * rng.uniform(1.05, 1.45), radius * rng.uniform(0.55, 1.05)
    heights = half_height * np.maximum(1 - ((x[:1] - iris.x) / half_width) ** 2, 0) ** rng.uniform(0.5, 0.9)
    depth = np.where(heights > 0, heights, half_width - np.abs(x - iris.x)) - np.abs(y - iris.y)
    u, v = (x - iris.x) / radius, (y - iris.y) / radius

    iris_level = rng.uniform(35, 150) if rng.random() < 0.75 else rng.uniform(150, 235)
    pupil_level = iris_level * rng.uniform(0.2, 0.85) if rng.random() < 0.85 else iris_level + rng.uniform(25, 130)
    texture = rng.uniform(0, 0.08) * generate_smooth_noise(rng, shape, (50, 60))
    eyeball = iris_level * (1 + texture + rng.uniform(0, 0.15) * sample_noise(rng, u, v))
    pupil_distance = pupil.compute_signed_distance(x + 1j * y)
    eyeball *= 1 - rng.uniform(-0.1, 0.25) * evaluate_gaussian(pupil_distance, a * rng.uniform(0.2, 1))
    eyeball = mix(
        eyeball, pupil_level * (1 + 0.2 * texture), evaluate_step(-pupil_distance, 1 + 0.3 * a * rng.random() ** 2)
    )
    eyeball *= 1 - rng.uniform(0, 0.6) * evaluate_gaussian(depth, radius * rng.uniform(0.06, 0.35))
    glints = draw_glints(rng, shape, iris.x, iris.y, radius * rng.uniform(1, 1.8), int(rng.integers(0, 4)))
    sparkles = evaluate_gaussian(depth, 0.05 * radius) * (sample_noise(rng, 9 * u, 14 * v) - rng.uniform(0.5, 3))
    glints = np.maximum(glints, np.clip(3 * sparkles, 0, 1))

    eyelid_edge = evaluate_step(depth, 1 + 0.25 * radius * rng.random() ** 3)
    image = mix(mix(_render_fur(rng, u, v, depth / radius), eyeball, eyelid_edge), 280, glints)
    roots = rng.uniform(0, 1, (int(rng.integers(1, 12)), 2)) * size
    whiskers = generate_eyelashes(rng, roots, rng.uniform(0, 2 * np.pi, len(roots)), 0.5 * size[0], 0)
    hair = draw_strands(shape, whiskers, rng.uniform(0.4, 1.5))
    image = mix(image, rng.uniform(20, 255), hair).astype(np.float32)
    image = cv2.GaussianBlur(image, (0, 0), 0.3 + radius * rng.uniform(0, 0.025))
    image = image + sample_log_uniform(rng, 0.5, 12) * rng.standard_normal(shape, dtype=np.float32)

    upper, lower = (np.column_stack([x[0], iris.y + side * heights[0]])[heights[0] > 0] for side in (-1, 1))
    return RenderedEye(to_uint8(image), pupil, iris, upper, lower, depth > 0, (glints > 0.35) | (hair > 0.35))


def _render_fur(rng: Generator, u: FloatArray, v: FloatArray, depth: FloatArray) -> FloatArray:
    """The coordinates and the `depth` inside the aperture are in iris radii."""
    across = v + rng.normal(0, 0.5) * u + rng.uniform(0, 0.4) * sample_noise(rng, u / 2, v / 2)
    streaks = sample_noise(rng, u * rng.uniform(1.5, 5), across * rng.uniform(6, 16))
    fur = rng.uniform(90, 300) * np.exp(rng.uniform(0.03, 0.28) * streaks + 0.25 * sample_noise(rng, u / 2.5, v / 2.5))
    fur *= 1 + rng.uniform(-0.6, 0.4) * evaluate_gaussian(depth, rng.uniform(0.08, 0.35))
    head = Ellipse(rng.uniform(-2, 2), rng.uniform(1, 3), rng.uniform(7, 10), rng.uniform(4, 6), rng.normal(0, 30))
    background = evaluate_step(head.compute_normalized_radius(u, v) + 0.02 * streaks - 1, rng.uniform(0.03, 0.3))
    return mix(fur, render_clutter(rng, u.shape, 4) * rng.uniform(0.05, 0.5), background) if background.any() else fur
