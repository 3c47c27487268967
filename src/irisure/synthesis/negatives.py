"""Renders images without an eye, most of which resemble one."""

import cv2
import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray, ImageArray
from irisure.geometry.ellipse import Ellipse
from irisure.synthesis.camera import simulate_camera
from irisure.synthesis.clutter import draw_shape, render_clutter
from irisure.synthesis.degradations import to_uint8
from irisure.synthesis.occluders import draw_glints
from irisure.synthesis.textures import generate_fractal_noise, generate_smooth_noise, sample_log_uniform


def render_negative_sample(rng: Generator, size: int, radius: float | None = None) -> ImageArray:
    """Render noise, a flat field, or a round object with a dark center, such as a cup, a wheel or a lens.

    `radius` is that of the object's iris-like ring, in pixels.
    """
    grid_size = int(rng.integers(2, size))
    mean, amplitude = rng.uniform(20, 245), 10 ** rng.uniform(-0.5, 1.8)
    image: FloatArray = mean + amplitude * generate_smooth_noise(rng, (size, size), (grid_size, grid_size))
    if rng.random() < 0.85:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 5))
        radius = radius or size * rng.uniform(0.28, 0.4)
        x, y = (size / 2 + rng.normal(0, 0.08 * radius, 2)).tolist()
        ring = Ellipse(x, y, radius, radius * min(1, rng.uniform(0.6, 1.4)), rng.uniform(0, 180))
        image = cv2.GaussianBlur(_draw_round_object(rng, image, ring), (0, 0), rng.uniform(0.3, 1.2))
    return to_uint8(image)


def render_object_scene(rng: Generator, size: int = 192) -> tuple[ImageArray, Ellipse | None]:
    """Render a heap of objects. Return the image, and the outline of a round object on top if there is one."""
    image, ring = render_clutter(rng, (size, size), round(sample_log_uniform(rng, 4, 70))), None
    if rng.random() < 0.65:
        x, y = (rng.uniform(0.25, 0.75, 2) * size).tolist()
        radius = size * sample_log_uniform(rng, 0.04, 0.3)
        ring = Ellipse(x, y, radius, radius * min(1, rng.uniform(0.5, 1.3)), rng.uniform(0, 180))
        if rng.random() < 0.55:
            image = _draw_round_object(rng, image, ring)
        else:  # nested shapes, as of a fruit on a plate or a hole in a wall
            for scale in (rng.uniform(1.3, 2.5), 1, rng.uniform(0.2, 0.7)):
                dx, dy = rng.normal(0, 0.15 * radius, 2).tolist()
                draw_shape(rng, image, x + dx, y + dy, radius * scale, rng.uniform(0, np.pi))
    image = image * np.exp(rng.uniform(0, 0.2) * generate_fractal_noise(rng, image.shape, rng.uniform(0.5, 1.1)))
    return simulate_camera(image[None], sample_log_uniform(rng, 0.3, 1.5), rng.uniform(0, 3), rng, rng), ring


def _draw_round_object(rng: Generator, image: FloatArray, ring: Ellipse) -> FloatArray:
    grid = np.arange(len(image), dtype=np.float32)
    radius = ring.compute_normalized_radius(grid[None], grid[:, None])

    def fill(inner: float, outer: float, intensity: FloatArray | float) -> FloatArray:
        opacity = np.clip(np.minimum(outer - radius, radius - inner) * ring.radius + 0.5, 0, 1)
        return image + (intensity - image) * opacity

    if rng.random() < 0.4:
        image = fill(-1, rng.uniform(1.1, 1.7), rng.uniform(0, 255))
    if rng.random() < 0.85:
        texture: FloatArray | float = rng.uniform(0, 200)
        if rng.random() < 0.55:  # spokes, ticks or petals
            phase = np.arctan2(grid[:, None] - ring.y, grid[None] - ring.x) * int(rng.integers(4, 40))
            spokes = np.clip((np.cos(phase) - rng.uniform(-0.3, 0.92)) * rng.uniform(3, 12), 0, 1)
            texture = texture + rng.normal(0, 60) * spokes * (radius > rng.uniform(-0.5, 0.8))
        image = fill(-1, 1, texture)
    for outer in (1.03, *rng.uniform(0.5, 1.3, 2).tolist()):
        if rng.random() < 0.35:
            image = fill(outer - rng.uniform(0.03, 0.15), outer, rng.uniform(0, 255) * rng.random())
    if rng.random() < 0.85:
        image = fill(-1, rng.uniform(0.15, 0.65), rng.uniform(0, 90) * rng.random())
    if rng.random() < 0.2:
        image = image + (255 - image) * draw_glints(rng, image.shape, ring.x, ring.y, ring.a, int(rng.integers(1, 3)))
    return image.astype(np.float32)
