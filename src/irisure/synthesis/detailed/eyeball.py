"""The sclera, the iris and the pupil, and the reflections on the cornea and the tear film."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray
from irisure.geometry.ellipse import Ellipse
from irisure.synthesis.detailed.anatomy import DetailedGeometry
from irisure.synthesis.occluders import draw_spots, draw_window
from irisure.synthesis.palette import Palette
from irisure.synthesis.scene import EyeScene
from irisure.synthesis.textures import (
    evaluate_gaussian,
    evaluate_step,
    generate_detailed_iris_pattern,
    mix,
    sample_iris_pattern,
    sample_log_uniform,
)


def render_eyeball(
    geometry: DetailedGeometry, palette: Palette, pupil: Ellipse, iris: Ellipse, rng: Generator
) -> FloatArray:
    radius = iris.compute_normalized_radius(geometry.x, geometry.y)
    pupil_distance = (pupil.compute_normalized_radius(geometry.x, geometry.y) - 1) * pupil.radius
    pattern = generate_detailed_iris_pattern(rng)
    pattern = cv2.GaussianBlur(pattern, (0, 0), 45 / iris.a, sigmaY=25 / iris.a)  # against aliasing
    texture = sample_iris_pattern(pattern, pupil_distance, (1 - radius) * iris.a, geometry.compute_angles(pupil))
    x, y = (geometry.x - iris.x) / iris.a, (geometry.y - iris.y) / iris.a
    texture *= np.maximum(1 + rng.normal(0, 0.08) * x + rng.normal(0.07, 0.1) * y, 0.4)
    texture *= 1 + rng.uniform(0, 0.07) * geometry.sample_noise(rng, rng.uniform(0.2, 0.6))
    texture *= 1 - 0.4 * rng.random() ** 4 * evaluate_gaussian(radius - 0.96, rng.uniform(0.05, 0.25))
    if rng.random() < 0.1:  # arcus senilis
        texture += rng.uniform(0.05, 0.35) * evaluate_gaussian(radius - rng.uniform(0.85, 0.92), 0.05)

    # The label is the middle of the transition, which is wider above and below.
    softness = sample_log_uniform(rng, 0.022, 0.085) * (1 + rng.uniform(0, 0.7) * np.minimum(y * y, 1))
    depth = 1 - radius + rng.uniform(0, 0.008) * geometry.sample_noise(rng, 0.5)
    opacity = 0.5 + 0.5 * np.tanh(depth / np.maximum(softness, 0.5 / iris.a))
    image = mix(_render_sclera(geometry, palette, radius, rng), palette.iris * texture, opacity)

    pupil_distance += rng.uniform(0, 0.012) * pupil.a * geometry.sample_noise(rng, rng.uniform(0.08, 0.3))
    pupil_color = palette.pupil * (1 + rng.uniform(0, 0.12) * geometry.sample_noise(rng, 0.4))
    return mix(image, pupil_color, evaluate_step(-pupil_distance, max(1, iris.a * rng.uniform(0.005, 0.035))))


def _render_sclera(geometry: DetailedGeometry, palette: Palette, radius: FloatArray, rng: Generator) -> FloatArray:
    t = np.clip(geometry.u / geometry.half_width, -1, 1)
    shading = (1 - rng.uniform(0, 0.5) * t * t) * (1 + rng.uniform(-0.25, 0.25) * t)
    shading *= 1 + rng.uniform(0.01, 0.06) * geometry.sample_noise(rng, rng.uniform(0.15, 0.6))
    shading *= 1 - rng.uniform(0, 0.12) * evaluate_gaussian(radius - 1, rng.uniform(0.1, 0.35))
    vessels = evaluate_gaussian(geometry.sample_noise(rng, rng.uniform(0.4, 0.9), 0.25), 0.12)
    shading *= 1 - 0.25 * rng.random() ** 3 * vessels * np.clip(2 * (radius - 1.05), 0, 1)
    if rng.random() < 0.12:  # the edge of a contact lens
        shading *= 1 + rng.uniform(-0.2, 0.1) * evaluate_gaussian(radius - rng.uniform(1.1, 1.3), 0.025)
    caruncle = evaluate_step(-geometry.u - geometry.half_width * rng.uniform(0.68, 0.9), rng.uniform(0.05, 0.3))
    return mix(palette.sclera * shading, palette.eyelid_margin * rng.uniform(0.5, 0.95), caruncle)


def draw_surroundings(scene: EyeScene, geometry: DetailedGeometry, iris: Ellipse, rng: Generator) -> FloatArray:
    """Return the opacity of the corneal reflections of large objects: a room, a window, or the nose."""
    opacity: FloatArray = np.zeros(geometry.shape, np.float32)
    is_visible_light = scene.light == "colour"
    if rng.random() < (0.65 if is_visible_light else 0.3):
        shapes = geometry.sample_noise(rng, rng.uniform(0.15, 0.7), rng.uniform(0.2, 0.6)) - rng.uniform(0, 1.4)
        opacity = np.clip(shapes * rng.uniform(0.5, 4), 0, 1) * sample_log_uniform(rng, 0.03, 0.3)
    if scene.glints and rng.random() < (0.4 if is_visible_light else 0.04):
        window = draw_window(rng, geometry.shape, iris.x, iris.y, iris.a * rng.uniform(0.6, 1.6))
        window *= np.clip(1 + rng.uniform(0, 0.6) * geometry.sample_noise(rng, 0.07, rng.uniform(0.07, 0.5)), 0, 1)
        opacity = np.maximum(opacity, window * rng.uniform(0.15, 1))
    return opacity * evaluate_step(0.95 - iris.compute_normalized_radius(geometry.x, geometry.y), 0.15)


def draw_specular_highlights(
    scene: EyeScene, geometry: DetailedGeometry, pupil: Ellipse, iris: Ellipse, rng: Generator, capture_rng: Generator
) -> FloatArray:
    """Return the opacity of the lamps' reflections on the cornea, and on the tear film along the eyelids."""
    count, selector, is_nir = scene.glints, rng.random(), scene.light == "nir"
    if not count:
        return np.zeros(geometry.shape, np.float32)
    origin = complex(*rng.normal(0, 0.13 if is_nir else 0.25, 2)) + complex(*capture_rng.normal(0, 0.02, 2))
    origin -= 0.008 * complex(*scene.gaze)
    size = 0.025 + 0.09 * rng.random() ** 2
    if selector < (0.3 if is_nir else 0.05):  # a ring of LEDs around the lens
        count, size = count + 5, rng.uniform(0.025, 0.05)
        offsets = sample_log_uniform(rng, 0.1, 0.3) * np.exp(2j * np.pi * (np.arange(count) / count + rng.random()))
        origin *= 0.4
    elif count > 3 or selector < 0.4:  # around an eye tracker's frame
        offsets = rng.uniform(0.4, 0.9) * np.exp(2j * np.pi * (np.arange(count) / count + rng.normal(0, 0.04, count)))
        size = min(size, 0.07)
    else:
        offsets = rng.normal(0, rng.uniform(0.03, 0.3), (count, 2)).view(complex).ravel()
    centers = [pupil.center + iris.a * (origin + offsets)]
    sizes = [size * rng.uniform(0.75, 1.15, count)]
    for apex, side, probability in ((geometry.lower_apex, -1, 0.7), (geometry.upper_apex, 1, 0.3)):
        sparkle_count = int(rng.integers(2, 14)) * (rng.random() < probability)
        u = rng.normal(rng.normal(0, 0.4), rng.uniform(0.05, 0.5), sparkle_count)
        points = geometry.compute_eyelid_points(u, apex, side * rng.uniform(0.01, 0.05))
        centers.append((points + rng.normal(0, 0.012 * iris.a, points.shape)).view(complex).ravel())
        sizes.append(rng.uniform(0.006, 0.022, sparkle_count))
    opacity = draw_spots(geometry.shape, np.concatenate(centers), iris.a * np.concatenate(sizes))
    halo = cv2.blur(opacity, (2 * math.ceil(iris.a * size * rng.uniform(0.5, 1.5)) + 1,) * 2)
    return np.minimum(opacity + 0.8 * rng.random() ** 2 * halo, 1)
