"""The face around an eye: nose, mouth, hair, spectacles and background.

The other eye is left out, since a training image has labels for one eye only.
"""

import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray
from irisure.synthesis.clutter import render_clutter
from irisure.synthesis.detailed.anatomy import DetailedGeometry
from irisure.synthesis.detailed.hair import draw_eyebrow
from irisure.synthesis.palette import Palette
from irisure.synthesis.textures import evaluate_gaussian, evaluate_step, mix, sample_log_uniform

_MIDLINE = -5.3  # `u` of the nose, in iris radii


def add_face(skin: FloatArray, geometry: DetailedGeometry, palette: Palette, rng: Generator) -> FloatArray:
    skin = mix(skin, palette.hair, draw_eyebrow(geometry, rng.normal(0.4, 0.3), rng))
    if geometry.u.min() < -2.5:
        flank = geometry.u - _MIDLINE - rng.uniform(0.8, 2) + 0.08 * geometry.v * rng.uniform(-1.5, 1)
        shadow = evaluate_gaussian(flank, rng.uniform(0.4, 1.3)) * evaluate_gaussian(geometry.v - 3, 5)
        skin = skin * (1 - rng.uniform(-0.1, 0.5) * shadow)
    if geometry.v.max() > 6:
        skin = _add_nose_and_mouth(skin, geometry, palette, rng)
    if geometry.u.min() < -7:
        skin = mix(skin, palette.hair, draw_eyebrow(geometry, 2 * _MIDLINE, rng))
    return _add_surroundings(skin, geometry, palette, rng)


def _add_nose_and_mouth(skin: FloatArray, geometry: DetailedGeometry, palette: Palette, rng: Generator) -> FloatArray:
    nose_v, spacing, softness = rng.uniform(6, 8.5), rng.uniform(1.2, 1.9), rng.uniform(0.3, 1.2)
    width, height, darkness = rng.uniform(0.6, 1.1), rng.uniform(0.25, 0.75), rng.uniform(0.4, 0.95)
    wings = geometry.compute_distance(_MIDLINE, nose_v - 0.8, spacing + 1.5, 1.6)
    shading = 1 - rng.uniform(0.1, 0.4) * evaluate_gaussian(wings - 1, 0.2) * evaluate_step(geometry.v - nose_v + 1, 2)
    for side in (-1, 1):
        nostril = geometry.compute_distance(_MIDLINE + side * spacing, nose_v, width, height)
        shading *= 1 - darkness * evaluate_step(1 - nostril, softness)
    mouth_v, width, gap = nose_v + rng.uniform(3.2, 4.6), rng.uniform(3.5, 5), sample_log_uniform(rng, 0.1, 1.2)
    lips = geometry.compute_distance(_MIDLINE, mouth_v, width, gap + rng.uniform(0.8, 1.6))
    shading *= 1 - rng.uniform(0.05, 0.5) * evaluate_step(1 - lips, 0.2)
    mouth = geometry.compute_distance(_MIDLINE, mouth_v, width, gap)
    skin = skin * shading * (1 - rng.uniform(0.5, 0.9) * evaluate_step(1 - mouth, 0.4))
    if gap > 0.45:
        gaps = evaluate_gaussian(np.sin(geometry.u * rng.uniform(2.2, 3.2)), 0.25)
        skin = mix(skin, palette.sclera, evaluate_step(0.75 - mouth, 0.2) * (1 - 0.6 * gaps))
    if rng.random() < 0.2:  # beard
        beard = evaluate_step(geometry.v - nose_v - 1, 2) * evaluate_step(lips - 1, 0.3)
        skin = mix(skin, palette.hair, beard * np.clip(rng.random() + 0.25 * geometry.sample_noise(rng, 0.25), 0, 1))
    return skin


def _add_surroundings(skin: FloatArray, geometry: DetailedGeometry, palette: Palette, rng: Generator) -> FloatArray:
    # A turned head brings its outline close to the eye.
    head = geometry.compute_distance(_MIDLINE, 2, rng.uniform(9, 13.5), rng.uniform(14, 19))
    if head.max() < 0.85:
        return skin
    head += 0.025 * geometry.sample_noise(rng, 3) + rng.uniform(0, 0.02) * geometry.sample_noise(rng, 0.25, 2)
    skin = skin * (1 - rng.uniform(0, 0.5) * evaluate_step(head - 0.95, 0.2))
    strands = geometry.sample_noise(rng, rng.uniform(0.1, 0.4), 3) + geometry.sample_noise(rng, 1.5, 4)
    hair = (palette.hair + rng.uniform(0, 40)) * np.exp(rng.uniform(0.1, 0.4) * strands)
    skin = mix(skin, hair, evaluate_step(head - 1, rng.uniform(0.01, 0.06)))
    background = evaluate_step(head - rng.uniform(0.95, 1.35), 0.02)
    if not background.any():
        return skin
    return mix(skin, render_clutter(rng, geometry.shape, 8) if rng.random() < 0.6 else rng.uniform(0, 255), background)


def draw_spectacles(geometry: DetailedGeometry, rng: Generator) -> tuple[FloatArray, FloatArray]:
    """Return the opacity of the frame, and that of the reflections on the lens."""
    u, v = geometry.u - rng.normal(0.3, 0.6), geometry.v - rng.normal(0.6, 0.5)
    width, height, exponent = rng.uniform(3.4, 4.6), rng.uniform(2, 3.4), rng.uniform(2, 4)
    depth = (1 - (np.abs(u / width) ** exponent + np.abs(v / height) ** exponent) ** (1 / exponent)) * height
    thickness, pixel = sample_log_uniform(rng, 0.05, 0.4), 1 / geometry.radius
    arms = np.minimum(thickness - np.abs(v + 0.4 * height), -depth)
    frame = evaluate_step(np.maximum(thickness - np.abs(depth), arms), max(pixel, rng.uniform(0.02, 0.15)))
    shapes = geometry.sample_noise(rng, rng.uniform(0.6, 2.5)) - rng.uniform(0.3, 2)
    reflections = np.clip(shapes * rng.uniform(1, 8), 0, 1) * sample_log_uniform(rng, 0.08, 0.8)
    return frame, reflections * (depth > 0)
