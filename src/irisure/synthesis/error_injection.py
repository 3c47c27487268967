"""Injects errors into a ground-truth segmentation and imitates the masks of other segmentation tools."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray, ImageArray, Mask
from irisure.geometry.ellipse import Ellipse
from irisure.synthesis.occluders import draw_glints, draw_hanging_eyelashes
from irisure.synthesis.textures import generate_smooth_noise

_UPPER, _LOWER = -1, 1


@dataclass(frozen=True, eq=False)
class EyeParts:
    """The components of an iris mask. `roll_degrees` rotates the eye from +x towards +y."""

    pupil: Ellipse
    iris: Ellipse
    aperture: Mask
    roll_degrees: float = 0.0

    @property
    def region(self) -> Mask:
        return self.iris.mask(self.aperture.shape) & self.aperture & ~self.pupil.mask(self.aperture.shape)

    def compute_eye_coordinates(self) -> tuple[FloatArray, FloatArray]:
        """Return per-pixel (u, v) in iris radii from the iris center: u along the eye, v towards the lower eyelid."""
        rows, columns = (np.arange(length, dtype=np.float32) for length in self.aperture.shape)
        x, y = (columns[None] - self.iris.x) / self.iris.a, (rows[:, None] - self.iris.y) / self.iris.a
        cos, sin = math.cos(math.radians(self.roll_degrees)), math.sin(math.radians(self.roll_degrees))
        return x * cos + y * sin, y * cos - x * sin


def shift_ellipse(ellipse: Ellipse, fraction: float, rng: Generator) -> Ellipse:
    """Translate the ellipse by `fraction` of its radius in a random direction."""
    angle, distance = rng.uniform(0, 2 * math.pi), fraction * ellipse.radius
    return replace(ellipse, x=ellipse.x + distance * math.cos(angle), y=ellipse.y + distance * math.sin(angle))


def remove_eyelid(parts: EyeParts, side: int) -> EyeParts:
    """Extend the aperture over one eyelid. `side` is -1 for the upper and 1 for the lower eyelid."""
    _, v = parts.compute_eye_coordinates()
    return replace(parts, aperture=parts.aperture | (side * v > 0))


def _replace_eyelid(parts: EyeParts, side: int, rng: Generator) -> EyeParts:
    """Replace one eyelid with a line or a parabola, near the true eyelid or at a random height."""
    u, v = parts.compute_eye_coordinates()
    true_height = float((side * v)[parts.aperture & (u**2 + v**2 < 1)].max(initial=0.5))
    height = true_height + rng.normal(-0.05, 0.1) if rng.random() < 0.6 else rng.uniform(-0.1, 1)
    curvature, slope = rng.choice((0, rng.uniform(0, 0.35))), rng.choice((0, rng.normal(0, 0.12)))
    aperture = remove_eyelid(parts, side).aperture & (side * v < height - curvature * u**2 + slope * u)
    return replace(parts, aperture=aperture)


def perturb_ellipse(ellipse: Ellipse, median_error: float, rng: Generator) -> Ellipse:
    """Perturb size, position, shape or all three by a log-normal error, as a fraction of the radius."""
    error = median_error * math.exp(rng.normal(0, 0.55))
    mode = rng.choice(4, p=(0.35, 0.35, 0.1, 0.2))
    size_error, position_error, shape_error = (np.eye(3)[mode] if mode < 3 else rng.uniform(0, 0.8, 3)) * error
    shifted = shift_ellipse(ellipse.scale(math.exp(size_error * rng.choice((-1, 1)))), position_error, rng)
    scaling = np.reshape(Ellipse(0, 0, math.exp(shape_error * rng.choice((-1.5, 1.5))), 1).axes, (2, 2))
    rotation = np.reshape(Ellipse(0, 0, 1, 1, rng.uniform(0, 180)).axes, (2, 2))
    linear, center = rotation.T @ scaling @ rotation, (shifted.x, shifted.y)
    return shifted.transform(np.column_stack([linear, center - linear @ center]))


def _relocate_eye(parts: EyeParts, rng: Generator) -> EyeParts:
    iris = shift_ellipse(parts.iris.scale(math.exp(rng.normal(0, 0.5))), rng.uniform(0, 2.5), rng)
    pupil = shift_ellipse(iris.scale(rng.uniform(0.2, 0.7)), rng.uniform(0, 0.3), rng)
    return EyeParts(pupil, iris, np.ones_like(parts.aperture), parts.roll_degrees)


# (relative frequency, injector)
_INJECTORS: tuple[tuple[float, Callable[[EyeParts, Generator], EyeParts]], ...] = (
    (5, lambda parts, rng: replace(parts, pupil=perturb_ellipse(parts.pupil, 0.17, rng))),
    (5, lambda parts, rng: replace(parts, iris=perturb_ellipse(parts.iris, 0.12, rng))),
    (2.5, lambda parts, rng: remove_eyelid(parts, _UPPER)),
    (1, lambda parts, rng: remove_eyelid(parts, _LOWER)),
    (1, lambda parts, rng: remove_eyelid(remove_eyelid(parts, _LOWER), _UPPER)),
    (2, lambda parts, rng: _replace_eyelid(parts, _UPPER, rng)),
    (1.5, lambda parts, rng: _replace_eyelid(parts, _LOWER, rng)),
    (0.3, lambda parts, rng: replace(parts, pupil=parts.pupil.scale(1e-3))),
    (0.7, _relocate_eye),
)
_FREQUENCIES = np.array([frequency for frequency, _ in _INJECTORS])


def inject_random_errors(parts: EyeParts, rng: Generator) -> EyeParts:
    """Inject zero to three errors, whose magnitudes range from negligible to severe."""
    if rng.random() < 0.6:  # boundary jitter, as between any two correct segmentations
        pupil, iris = perturb_ellipse(parts.pupil, 0.025, rng), perturb_ellipse(parts.iris, 0.02, rng)
        parts = replace(parts, pupil=pupil, iris=iris)
    error_count = rng.choice(4, p=(0.27, 0.58, 0.11, 0.04))
    for index in rng.choice(len(_INJECTORS), error_count, p=_FREQUENCIES / _FREQUENCIES.sum()):
        _, inject = _INJECTORS[index]
        parts = inject(parts, rng)
    return parts


def remove_eyelashes(parts: EyeParts, image: ImageArray, rng: Generator) -> Mask:
    """Return the iris mask without eyelashes and reflections, removed by thresholding or as synthetic strands."""
    region, iris = parts.region, parts.iris
    if not region.any():
        return region
    if rng.random() < 0.55:
        low, high = np.quantile(image[region], (rng.uniform(0, 0.13), 1 - rng.uniform(0, 0.03)))
        outliers = ((image < low) | (image > high)).view(np.uint8)
        kernel_size = rng.choice((1, 1, 2, 3))
        return region & (cv2.dilate(outliers, np.ones((kernel_size, kernel_size), np.uint8)) == 0)
    u, v = parts.compute_eye_coordinates()
    top = float(v[region].min())
    cos, sin = math.cos(math.radians(parts.roll_degrees)), math.sin(math.radians(parts.roll_degrees))
    eyelid = np.array([[x, top + 0.25 * x * x] for x in (-0.9, 0, 0.9)]) @ np.array([[cos, sin], [-sin, cos]])
    eyelid = eyelid * iris.a + (iris.x, iris.y)
    eyelashes = draw_hanging_eyelashes(rng, region.shape, eyelid, iris.a, rng.uniform(0.1, 1)) > 0.25
    glints = draw_glints(rng, region.shape, iris.x, iris.y, 1.3 * iris.a, int(rng.integers(4))) > 0.3
    margin = top + 0.25 * u**2 + rng.uniform(0, 0.12) * (1 + generate_smooth_noise(rng, region.shape, (24, 24)))
    return region & ~eyelashes & ~glints & (v > margin)
