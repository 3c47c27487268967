"""Opacity maps of eyelashes, eyebrows and hair."""

import cv2
import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray
from irisure.synthesis.detailed.anatomy import DetailedGeometry
from irisure.synthesis.occluders import draw_strands, generate_eyelashes
from irisure.synthesis.scene import EyeScene
from irisure.synthesis.textures import evaluate_step, sample_log_uniform

_STRAND_POSITIONS = np.linspace(0, 1, 8)


def draw_upper_eyelashes(
    scene: EyeScene, geometry: DetailedGeometry, margin_width: float, rng: Generator
) -> FloatArray:
    """Eyelashes leave the eyelid downwards and curl up. With `scene.lashes`, and as the eye closes, they hang lower."""
    droop = 1.7 * scene.lashes - 0.5 + max(0, 0.6 - scene.openness)
    curl = rng.uniform(0, 1.3) * (1.1 - scene.lashes) * min(1, scene.openness + 0.3)
    count, length = int(rng.integers(60, 230)), rng.uniform(0.4, 0.85) * (1 + 0.55 * min(max(droop, 0), 1))
    return _draw_eyelash_row(geometry, geometry.upper_apex, -margin_width, count, length, droop, curl, rng)


def draw_lower_eyelashes(geometry: DetailedGeometry, rng: Generator) -> FloatArray:
    count, length, offset = int(rng.integers(12, 80)), rng.uniform(0.2, 0.75), rng.uniform(0.14, 0.34)
    return _draw_eyelash_row(geometry, geometry.lower_apex, offset, count, length, rng.uniform(-0.3, 0.7), -0.45, rng)


def _draw_eyelash_row(
    geometry: DetailedGeometry,
    apex: float,
    offset: float,
    count: int,
    length: float,
    droop: float,
    curl: float,
    rng: Generator,
) -> FloatArray:
    position = rng.uniform(-0.8, 0.98, (count, 1))
    root_u = position * geometry.half_width
    root_v = geometry.evaluate_eyelid(root_u, apex) + offset * (1 - 0.5 * position**2) + rng.normal(0, 0.03, (count, 1))
    lengths = length * (0.35 + 0.8 * rng.random((count, 1)) ** 1.6) * (1 - 0.6 * (position - 0.25) ** 2)
    fan = rng.uniform(0.3, 1.4) * position + rng.normal(0.1, 0.25) + rng.normal(0, rng.uniform(0.08, 0.3), (count, 1))
    # Neighboring tips stick together.
    clumping = rng.uniform(0, 0.35) * np.sin(root_u * rng.uniform(12, 30))
    droops = droop + rng.normal(0, rng.uniform(0.08, 0.3), (count, 1))
    t = _STRAND_POSITIONS
    u = root_u + lengths * (fan * t * (0.6 + 0.4 * t) + clumping * t * t)
    v = root_v + lengths * (droops * t - curl * t * t)
    opacity = draw_strands(geometry.shape, geometry.to_image(u, v), geometry.radius * rng.uniform(0.012, 0.034))
    return cv2.GaussianBlur(opacity, (0, 0), 0.2 + 0.025 * geometry.radius * rng.random() ** 3)  # out of focus


def draw_eyebrow(geometry: DetailedGeometry, center_u: float, rng: Generator) -> FloatArray:
    height, thickness, curvature = rng.uniform(2, 4), rng.uniform(0.3, 0.85), rng.uniform(0.02, 0.11)
    u = geometry.u - center_u
    depth = thickness * (1 - (u / 4.2) ** 2) - np.abs(geometry.v + height - curvature * u * u)
    if depth.max() < -0.4:
        return np.zeros(geometry.shape, np.float32)
    base = evaluate_step(depth + 0.12 * geometry.sample_noise(rng, 0.35, 0.12), rng.uniform(0.3, 0.9))
    count = int(rng.integers(80, 300))
    root_u = rng.uniform(-3.6, 3.3, count)
    root_v = curvature * root_u**2 - height + rng.normal(0.1, 0.5 * thickness, count)
    angles = geometry.roll + rng.normal(-0.4, 0.2) + 0.2 * root_u
    strands = generate_eyelashes(rng, geometry.to_image(root_u + center_u, root_v), angles, geometry.radius, 0.3)
    hairs = draw_strands(geometry.shape, strands, geometry.radius * rng.uniform(0.015, 0.035))
    return np.maximum(base * rng.uniform(0.05, 0.85), hairs * rng.uniform(0.4, 0.9))


def draw_stray_hair(geometry: DetailedGeometry, rng: Generator) -> FloatArray:
    count = round(sample_log_uniform(rng, 2, 80))
    root_u = rng.normal(rng.uniform(-3, 5), rng.uniform(0.3, 2), count)
    roots = geometry.to_image(root_u, np.full(count, -6.0))
    angles = np.full(count, geometry.roll + rng.normal(1.4, 0.3))
    strands = generate_eyelashes(rng, roots, angles, geometry.radius * rng.uniform(3.5, 7))
    return draw_strands(geometry.shape, strands, geometry.radius * rng.uniform(0.02, 0.08))
