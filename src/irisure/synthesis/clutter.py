"""Renders heaps of shaded and textured shapes, whose statistics are close to those of photographs of objects."""

import math
import string

import cv2
import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray
from irisure.synthesis.occluders import draw_strands, generate_eyelashes
from irisure.synthesis.textures import (
    evaluate_gaussian,
    evaluate_step,
    generate_fractal_noise,
    mix,
    sample_log_uniform,
    sample_noise,
)


def render_clutter(rng: Generator, shape: tuple[int, ...], shape_count: int) -> FloatArray:
    """Draw `shape_count` shapes over one another, the largest first (a dead leaves model)."""
    image = rng.uniform(20, 220) * np.exp(rng.uniform(0, 0.5) * generate_fractal_noise(rng, shape, rng.uniform(0.3, 1)))
    dominant_angle = rng.normal(0, 0.15)
    for size in sorted((max(shape) * sample_log_uniform(rng, 0.015, 0.45) for _ in range(shape_count)), reverse=True):
        x, y = (rng.random(2) * (shape[1], shape[0])).tolist()
        angle = dominant_angle + math.pi / 2 * int(rng.integers(2)) if rng.random() < 0.5 else rng.uniform(0, math.pi)
        draw_shape(rng, image, x, y, size, angle)
    if rng.random() < 0.3:
        count = round(sample_log_uniform(rng, 2, 120))
        angles = rng.normal(rng.uniform(0, 2 * math.pi), rng.uniform(0, 1.5), count)
        strands = generate_eyelashes(
            rng, rng.random((count, 2)) * shape[::-1], angles, rng.uniform(0.1, 0.8) * shape[0]
        )
        image = mix(image, rng.uniform(0, 255), draw_strands(shape, strands, rng.uniform(0.6, 3.5)))
    if rng.random() < 0.3:
        image = mix(image, float(rng.choice((0, 255))), _draw_text(rng, shape))
    return image


def draw_shape(rng: Generator, image: FloatArray, x: float, y: float, size: float, angle: float) -> None:
    """Draw a disc, a box, a lens shape or a blob into `image`, with a half-length of `size` pixels."""
    rows, columns = (slice(max(0, int(center - 1.5 * size)), max(0, int(center + 1.5 * size) + 2)) for center in (y, x))
    window = image[rows, columns]
    if not window.size:
        return
    dy = (np.arange(window.shape[0], dtype=np.float32)[:, None] + (rows.start - y)) / size
    dx = (np.arange(window.shape[1], dtype=np.float32)[None] + (columns.start - x)) / size
    aspect = min(1, sample_log_uniform(rng, 0.12, 2.5))
    u, v = dx * math.cos(angle) + dy * math.sin(angle), (dy * math.cos(angle) - dx * math.sin(angle)) / aspect
    selector = rng.random()
    if selector < 0.33:
        radius = np.sqrt(u * u + v * v)
    elif selector < 0.63:
        radius = np.maximum(np.abs(u + rng.normal(0, 0.15) * v), np.abs(v))
    elif selector < 0.73:
        radius = np.abs(v) + u * u
    else:
        radius = np.sqrt(u * u + v * v) + rng.uniform(0.05, 0.2) * sample_noise(rng, 2 * u, 2 * v)
    shading = rng.normal(0, 0.25) * u + rng.normal(0, 0.25) * v + rng.normal(-0.1, 0.35) * radius**2
    color = 255 * rng.random() ** 1.3 * np.exp(np.clip(shading + _generate_texture(rng, u, v, radius, size), -3, 1))
    if rng.random() < 0.25:
        highlight = np.hypot(u - rng.normal(0, 0.3), v - rng.normal(0, 0.3))
        color += 220 * evaluate_gaussian(highlight, rng.uniform(0.05, 0.3))
    if rng.random() < 0.4:  # cast shadow
        window *= 1 - rng.uniform(0.2, 0.8) * evaluate_gaussian(radius - 1, rng.uniform(0.05, 0.25))
    opacity = evaluate_step((1 - radius) * (size * aspect), 1 + 0.25 * size * aspect * rng.random() ** 5)
    if rng.random() < 0.12:  # a ring or a frame
        opacity *= evaluate_step((radius - rng.uniform(0.4, 0.9)) * (size * aspect), 1)
    window[:] = mix(window, color, opacity)


def _generate_texture(rng: Generator, u: FloatArray, v: FloatArray, radius: FloatArray, size: float) -> FloatArray:
    """Return the log reflectance of a plain, grainy, spotted, striped, woven or ringed surface."""
    selector, frequency = rng.random(), size / sample_log_uniform(rng, 1.5, max(2, size / 2))
    amplitude = sample_log_uniform(rng, 0.05, 0.7)
    if selector < 0.25:
        return np.zeros_like(u)
    if selector < 0.7:
        noise = sample_noise(rng, u * (frequency * sample_log_uniform(rng, 0.1, 1)), v * frequency)
        return amplitude * (noise if selector < 0.55 else np.tanh(4 * noise))
    waves = np.sin(2 * frequency * (radius if selector < 0.8 else u))
    return amplitude * np.tanh(3 * (waves + np.sin(2 * frequency * v) + 0.7 if selector > 0.9 else waves))


def _draw_text(rng: Generator, shape: tuple[int, ...]) -> FloatArray:
    canvas, scale = np.zeros(shape, np.uint8), sample_log_uniform(rng, 0.3, 2.5)
    x, y = (rng.uniform(0, 0.8, 2) * shape[::-1]).astype(int).tolist()
    for line in range(rng.integers(1, 5)):
        text = "".join(rng.choice(list(string.ascii_letters + string.digits + "@Oo0 "), rng.integers(2, 14)))
        origin = (x, y + round(32 * scale * line))
        cv2.putText(canvas, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, 255, math.ceil(2 * scale), cv2.LINE_AA)
    return canvas / np.float32(255)
