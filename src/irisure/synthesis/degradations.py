"""Image degradations that simulate poor capture conditions.

Each degradation takes a grayscale image, the iris ellipse (for position and scale), a strength in [0, 1] and a
random generator. Strength 0.5 is a poor capture; at 1 the iris boundary is barely discernible.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray, ImageArray
from irisure.geometry.ellipse import Ellipse
from irisure.synthesis.occluders import draw_strands, generate_eyelashes
from irisure.synthesis.textures import generate_smooth_noise

type Degradation = Callable[[ImageArray, Ellipse, float, Generator], ImageArray]

GLARE_INTENSITY = 262  # above 255, so that almost opaque glare still saturates


def to_uint8(image: FloatArray) -> ImageArray:
    return (np.clip(image, 0, 255) + 0.5).astype(np.uint8)


def blend(image: ImageArray, foreground: FloatArray | float, opacity: FloatArray) -> ImageArray:
    """Alpha-composite `foreground` over `image`."""
    return to_uint8(image * (1 - opacity) + foreground * opacity)


def apply_blur(image: ImageArray, iris: Ellipse, strength: float, rng: Generator) -> ImageArray:
    """Apply defocus blur or linear motion blur."""
    if rng.random() < 0.6:
        return cv2.GaussianBlur(image, (0, 0), 0.3 + iris.a * 0.11 * strength)
    radius = max(1, round(iris.a * 0.2 * strength))
    angle = rng.uniform(0, np.pi)
    dx, dy = round(radius * np.cos(angle)), round(radius * np.sin(angle))
    kernel = np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
    cv2.line(kernel, (radius - dx, radius - dy), (radius + dx, radius + dy), 1)
    return cv2.filter2D(image, -1, kernel / kernel.sum())


def apply_underexposure(image: ImageArray, iris: Ellipse, strength: float, rng: Generator) -> ImageArray:
    dimmed = 255 * (image / np.float32(255)) ** rng.uniform(1, 1 + 0.8 * strength) * 0.1**strength
    return to_uint8(dimmed + rng.uniform(0, 3) * strength * rng.standard_normal(image.shape, dtype=np.float32))


def apply_overexposure(image: ImageArray, iris: Ellipse, strength: float, rng: Generator) -> ImageArray:
    return cv2.convertScaleAbs(image, alpha=1 + 1.8 * strength, beta=rng.uniform(0, 50) * strength)


def apply_uneven_illumination(image: ImageArray, iris: Ellipse, strength: float, rng: Generator) -> ImageArray:
    x, y = _sample_local_coordinates(image, iris, rng, 0.6)
    angle = rng.uniform(0, 2 * np.pi)
    ramp = np.tanh((x * float(np.cos(angle)) + y * float(np.sin(angle))) / 10 ** rng.uniform(-0.8, 0.5))
    return to_uint8(image * np.exp(strength * (1.1 * ramp - 0.4)))


def add_noise(image: ImageArray, iris: Ellipse, strength: float, rng: Generator) -> ImageArray:
    return to_uint8(image + 36 * strength * rng.standard_normal(image.shape, dtype=np.float32))


def reduce_resolution(image: ImageArray, iris: Ellipse, strength: float, rng: Generator) -> ImageArray:
    """Downsample to an iris radius of 36 (strength 0) to 6 pixels (strength 1), then upsample."""
    scale = min(0.8, 36 * (1 / 6) ** strength / iris.a)
    height, width = image.shape
    reduced_size = (max(2, round(width * scale)), max(2, round(height * scale)))
    downsampled = cv2.resize(image, reduced_size, interpolation=cv2.INTER_AREA)
    interpolation = (cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_NEAREST_EXACT)[rng.integers(3)]
    return cv2.resize(downsampled, (width, height), interpolation=interpolation)


def apply_jpeg_compression(image: ImageArray, iris: Ellipse, strength: float, rng: Generator) -> ImageArray:
    _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, round(40 * 0.1**strength)])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))


def render_glare_opacity(image: ImageArray, iris: Ellipse, strength: float, rng: Generator) -> FloatArray:
    """Return the opacity map of one to three eyeglass reflections, each with an optional halo."""
    opacity = np.zeros(image.shape, np.float32)
    for _ in range(rng.integers(1, 4)):
        x, y = _sample_local_coordinates(image, iris, rng, 0.7)
        width, height = ((0.08 + 0.4 * strength) * rng.uniform(0.5, 1.2, 2)).tolist()
        squared_radius = ((x + rng.uniform(-0.5, 0.5) * y) / width) ** 2 + (y / height) ** 2
        core = np.clip((1 - squared_radius) * rng.uniform(1, 6), 0, 1) * min(1, rng.uniform(0.5, 1.8))
        halo = rng.uniform(0, 0.7) * np.exp(-np.minimum(squared_radius / 2.5, 30))
        opacity = np.maximum(opacity, np.maximum(core, halo))
    return opacity


def add_glare(image: ImageArray, iris: Ellipse, strength: float, rng: Generator) -> ImageArray:
    return blend(image, GLARE_INTENSITY, render_glare_opacity(image, iris, strength, rng))


def render_obstacle_opacity(image: ImageArray, iris: Ellipse, strength: float, rng: Generator) -> FloatArray:
    """Return the opacity map of an occluder: hair, an eyeglass frame, or a solid object such as a fingertip."""
    selector, angle = rng.random(), rng.uniform(0, 2 * np.pi)
    direction = np.array([np.cos(angle), np.sin(angle)])
    if selector < 0.3:  # hair
        strand_count = 2 + round(12 * strength)
        roots = (iris.x, iris.y) + iris.a * (rng.normal(0, 0.6, (strand_count, 2)) - 2.5 * direction)
        strands = generate_eyelashes(rng, roots, np.full(strand_count, angle), 7 * iris.a)
        return draw_strands(image.shape, strands, iris.a * rng.uniform(0.02, 0.06))
    x, y = _sample_local_coordinates(image, iris, rng, 0.65)
    cos, sin = direction.tolist() if rng.random() < 0.7 else (1.0, 0.0)
    u, v = x * cos + y * sin, y * cos - x * sin
    if selector < 0.6:  # eyeglass frame
        signed_distance = 0.04 + 0.18 * strength - np.abs(v + rng.uniform(-0.12, 0.12) * u**2)
    else:
        width, height = ((0.15 + 0.45 * strength) * rng.uniform(0.6, 1.2, 2)).tolist()
        if rng.random() < 0.5:  # rectangle
            signed_distance = np.minimum(width - np.abs(u), height - np.abs(v))
        else:  # fingertip or disc
            signed_distance = height - np.hypot(np.minimum(u, 0) if rng.random() < 0.5 else u, v)
    return np.clip(signed_distance * min(iris.a, 10 ** rng.uniform(1, 2)) + 0.5, 0, 1)


def render_obstacle_texture(image: ImageArray, rng: Generator) -> FloatArray:
    intensity = rng.uniform(0, 40) if rng.random() < 0.5 else rng.uniform(40, 240)
    return intensity * (1 + rng.uniform(0, 0.15) * generate_smooth_noise(rng, image.shape, (8, 8)))


def add_obstacle(image: ImageArray, iris: Ellipse, strength: float, rng: Generator) -> ImageArray:
    return blend(image, render_obstacle_texture(image, rng), render_obstacle_opacity(image, iris, strength, rng))


def _sample_local_coordinates(
    image: ImageArray, iris: Ellipse, rng: Generator, offset_std: float
) -> tuple[FloatArray, FloatArray]:
    """Return pixel coordinates in iris radii, with an origin normally distributed around the iris center."""
    dx, dy = rng.normal(0, offset_std, 2).tolist()
    rows, columns = (np.arange(length, dtype=np.float32) for length in image.shape)
    return (columns[None] - iris.x) / iris.a - dx, (rows[:, None] - iris.y) / iris.a - dy


# In the order of image formation: scene, optics, sensor, compression.
DEGRADATIONS: dict[str, Degradation] = {
    "obstacle": add_obstacle,
    "glare": add_glare,
    "uneven_light": apply_uneven_illumination,
    "blur": apply_blur,
    "overexposure": apply_overexposure,
    "darkness": apply_underexposure,
    "low_resolution": reduce_resolution,
    "noise": add_noise,
    "jpeg": apply_jpeg_compression,
}


def degrade_randomly(
    image: ImageArray, iris: Ellipse, count: int, rng: Generator, max_strength: float = 1
) -> ImageArray:
    """Apply `count` distinct degradations, with strengths that decrease as `count` grows."""
    degradations = list(DEGRADATIONS.values())
    for index in sorted(rng.permutation(len(degradations))[:count]):
        image = degradations[index](image, iris, max_strength * rng.uniform(0.05, 1) / count**0.4, rng)
    return image
