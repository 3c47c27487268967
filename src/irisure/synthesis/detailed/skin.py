"""The skin around the eye: eyelid margins, folds, wrinkles, make-up and highlights."""

import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray
from irisure.synthesis.detailed.anatomy import DetailedGeometry
from irisure.synthesis.palette import Palette
from irisure.synthesis.textures import evaluate_gaussian, evaluate_step, mix, sample_log_uniform, sample_noise


def render_bare_skin(geometry: DetailedGeometry, palette: Palette, rng: Generator) -> FloatArray:
    shading = 1 + rng.uniform(0.02, 0.1) * geometry.sample_noise(rng, rng.uniform(1.2, 3))
    shading += rng.uniform(0, 0.04) * geometry.sample_noise(rng, rng.uniform(0.25, 0.7))
    pores = geometry.sample_noise(rng, rng.uniform(0.03, 0.09), rng.uniform(0.025, 0.06))
    shading += sample_log_uniform(rng, 0.005, 0.05) * pores
    sheen = np.clip(geometry.sample_noise(rng, rng.uniform(0.8, 2), 0.5) - 0.3, 0, 1)
    shading += rng.random() ** 2 * sheen * (0.15 + np.maximum(pores - 0.8, 0) * rng.uniform(0, 0.8))
    if rng.random() < 0.12:  # freckles
        shading -= np.clip(geometry.sample_noise(rng, rng.uniform(0.1, 0.4)) - rng.uniform(1.2, 2.4), 0, 0.35)
    return palette.skin * shading


def render_eyelids(
    skin: FloatArray, geometry: DetailedGeometry, palette: Palette, margin_width: float, rng: Generator
) -> FloatArray:
    """Shade `skin` around the eye. The upper eyelashes grow `margin_width` iris radii above the aperture."""
    above, below, pixel = -geometry.upper_distance, -geometry.lower_distance, 1 / geometry.radius
    span, variation = geometry.compute_span(rng.uniform(1.02, 1.2)), geometry.sample_noise(rng, 0.9, 3)
    lower_width = rng.uniform(0.08, 0.26)
    lower_margin = evaluate_step(lower_width - below, rng.uniform(0.04, 0.2)) * evaluate_step(below, pixel)
    upper_margin = evaluate_step(margin_width - above, rng.uniform(0.03, 0.15)) * evaluate_step(above, pixel)
    skin = mix(skin, palette.eyelid_margin, span * lower_margin)
    skin = mix(skin, palette.eyelid_margin * rng.uniform(0.5, 1), span * upper_margin)
    skin = skin * _compute_fold_shading(geometry, variation, rng)

    has_make_up = rng.random() < 0.15
    line_width = rng.uniform(0.1, 0.25) if has_make_up else rng.uniform(0.04, 0.16)
    strength = rng.uniform(0.7, 1.4) if has_make_up else 0.8 * rng.random() ** 1.5
    line = strength * evaluate_gaussian(above - margin_width - 0.3 * line_width, line_width)
    lower_line = evaluate_gaussian(below - lower_width * rng.uniform(0.6, 1.3), line_width * 0.7)
    line = np.maximum(line, strength * (rng.random() if has_make_up else rng.uniform(0, 0.3)) * lower_line)
    return mix(skin, palette.hair, np.clip(line * span * (1 + 0.2 * variation + 0.12 * geometry.u), 0, 1))


def _compute_fold_shading(geometry: DetailedGeometry, variation: FloatArray, rng: Generator) -> FloatArray:
    above, below = -geometry.upper_distance, -geometry.lower_distance
    span = geometry.compute_span(rng.uniform(1.1, 1.5), 1.2)
    socket = geometry.compute_distance(rng.normal(-0.5, 0.6), rng.normal(-0.4, 0.4), rng.uniform(2.5, 4), 2)
    shading = 1 - 0.5 * rng.random() ** 2 * evaluate_gaussian(socket, 1)
    corner = geometry.compute_distance(-geometry.half_width - 0.3, rng.normal(-0.2, 0.4), 0.8, rng.uniform(0.6, 1.6))
    shading *= 1 - rng.uniform(-0.1, 0.4) * evaluate_gaussian(corner, 1)
    apex = min(geometry.upper_apex, -0.6)
    for _ in range(rng.choice(3, p=(0.2, 0.6, 0.2))):  # creases of the upper eyelid
        apex -= rng.uniform(0.25, 0.75)
        distance = geometry.v - geometry.evaluate_eyelid(geometry.u * rng.uniform(0.72, 0.92), apex) + 0.02 * variation
        crease = rng.uniform(0.05, 0.5) * evaluate_gaussian(distance, rng.uniform(0.025, 0.09))
        crease += rng.uniform(0, 0.3) * evaluate_gaussian(distance - rng.uniform(-0.15, 0.15), rng.uniform(0.12, 0.45))
        shading *= 1 - span * crease * np.clip(1 + 0.3 * variation, 0, 1.2)
    bag = evaluate_gaussian(below - rng.uniform(0.5, 1.3) + 0.1 * variation, rng.uniform(0.08, 0.4))
    shading *= 1 - 0.35 * rng.random() ** 2 * span * bag
    distance = np.maximum(above, below)
    wrinkles = sample_noise(
        rng, geometry.u / rng.uniform(0.5, 1.5), distance / max(rng.uniform(0.05, 0.2), 1 / geometry.radius)
    )
    weight = evaluate_gaussian(distance - 0.8, 0.8) * geometry.compute_span(1.9, 1.5)
    return shading * (1 + 0.14 * rng.random() ** 2.5 * weight * np.minimum(wrinkles, 0.7))


def compute_contact_shading(geometry: DetailedGeometry, rng: Generator) -> FloatArray:
    """Return the darkening by the thin lines where the eyelids touch the eyeball."""
    width = max(rng.uniform(0.012, 0.04), 0.5 / geometry.radius)
    strength = np.clip(0.8 + 0.25 * geometry.sample_noise(rng, 0.7, 3), 0, 1) * geometry.compute_span(1.08)
    upper = rng.uniform(0, 0.7) * evaluate_gaussian(geometry.upper_distance + rng.uniform(-0.005, 0.02), width)
    lower = 0.55 * rng.random() ** 2 * evaluate_gaussian(geometry.lower_distance - rng.uniform(0, 0.025), width)
    return 1 - strength * np.maximum(upper, lower)
