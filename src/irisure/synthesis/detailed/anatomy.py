"""Asymmetric eyelids, refracted boundaries, and colors from the full range of subjects and wavelengths."""

import math

import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray
from irisure.geometry.ellipse import Ellipse
from irisure.synthesis.eye_geometry import IRIS_PLANE_DISTANCE, EyeGeometry
from irisure.synthesis.palette import Palette, sample_palette
from irisure.synthesis.scene import EyeScene
from irisure.synthesis.textures import sample_log_uniform, sample_noise


class DetailedGeometry(EyeGeometry):
    """The inner corner and the nose are at negative `u`."""

    def __init__(self, scene: EyeScene, rng: Generator) -> None:
        super().__init__(scene, rng)
        self.half_width = rng.uniform(1.85, 2.65)
        self.corner_v += rng.uniform(-0.25, 0.15)
        self._slope, self._taper = rng.normal(-0.05, 0.05), rng.uniform(-0.3, 0.3)
        self._ripple = rng.uniform(0, 0.015), rng.uniform(2, 5), rng.uniform(0, 2 * math.pi)
        self._skew, self._lower_skew = rng.normal(-0.1, 0.2), rng.normal(0.15, 0.2)
        self._is_closed = scene.openness < 0.3

    def evaluate_eyelid(self, u: FloatArray, apex: float) -> FloatArray:
        t = np.clip(u / self.half_width, -1, 1)
        skew = self._lower_skew if apex == self.lower_apex or self._is_closed else self._skew
        amplitude, frequency, phase = self._ripple
        arch = (1 - t * t) * (1 + min(max(skew, -0.5), 0.5) * t - self._taper * t * t)
        return (
            self.corner_v + (apex - self.corner_v) * arch + self._slope * u + amplitude * np.sin(frequency * u + phase)
        )

    def sample_noise(self, rng: Generator, width: float, height: float | None = None) -> FloatArray:
        """Return noise with cells of `width` × `height` iris radii. Cells below a pixel average out."""
        height = height or width
        return sample_noise(rng, self.u / width, self.v / height) * min(1, min(width, height) * self.radius)

    def compute_distance(self, u: float, v: float, width: float, height: float) -> FloatArray:
        """Return each pixel's distance from (u, v), which is 1 on an ellipse with these semi-axes."""
        return np.sqrt(((self.u - u) / width) ** 2 + ((self.v - v) / height) ** 2)

    def to_image(self, u: FloatArray, v: FloatArray) -> FloatArray:
        return np.stack([u, v], axis=-1) @ self.matrix[:, :2].T + self.matrix[:, 2]

    def compute_span(self, extent: float, softness: float = 0.4) -> FloatArray:
        """Return 1 between the eye corners, fading to 0 at `extent` times their distance from the center."""
        return np.clip((self.half_width * extent - np.abs(self.u)) / softness, 0, 1)


def project_refracted_boundaries(scene: EyeScene, geometry: EyeGeometry, rng: Generator) -> tuple[Ellipse, Ellipse]:
    """Return the pupil and the iris. Seen through the cornea, the pupil is less foreshortened and is displaced."""
    gaze = np.sin(np.radians(scene.gaze))
    sine = min(float(np.hypot(*gaze)), 0.98)
    direction = gaze / sine if sine else np.array([1.0, 0.0])
    # Part of the angle is due to the camera's position, which does not move the iris between the eyelids.
    center = IRIS_PLANE_DISTANCE * gaze * (rng.uniform(0.55, 1), rng.uniform(0.8, 1))

    def project(ellipse: Ellipse, angle: float, origin: FloatArray) -> Ellipse:
        foreshortening = np.eye(2) - (1 - math.cos(angle)) * np.outer(direction, direction)
        return ellipse.transform(np.column_stack([foreshortening, origin])).transform(geometry.matrix)

    limbus = Ellipse(0, 0, 1, rng.uniform(0.935, 1), rng.normal(0, 15))
    dx, dy = (rng.normal((-0.025, -0.02), 0.035) * min(1, 2 * (1 - scene.dilation))).tolist()
    pupil = Ellipse(dx, dy, scene.dilation, scene.dilation * rng.uniform(0.93, 1), rng.uniform(0, 180))
    displacement = gaze * rng.uniform(-0.1, 0.2) * (1 - scene.dilation)
    return project(pupil, math.asin(sine) / 1.12, center + displacement), project(limbus, math.asin(sine), center)


def sample_detailed_palette(scene: EyeScene, rng: Generator) -> Palette:
    """Return colors of shape (channels, 1, 1)."""
    if scene.light == "nir":
        skin = 190.0
        sclera = skin * rng.uniform(0.6, 1.1)
        iris = sclera / (1 + sample_log_uniform(rng, 0.06, 1.1))
        pupil = iris * (rng.uniform(0.02, 0.4) if rng.random() < 0.8 else rng.uniform(0.4, 0.75))
        hair = rng.uniform(5, 70) if rng.random() < 0.85 else rng.uniform(70, 150)
        colors = np.array([skin, sclera, iris, pupil, hair, skin * rng.uniform(0.78, 1.15)])[:, None]
    else:
        base = sample_palette(scene, rng)
        sclera_color = base.sclera * rng.uniform(0.5, 1.05)
        iris_color = np.minimum(base.iris * rng.uniform(0.5, 1.2), 0.8 * sclera_color)
        pupil_color = np.minimum(base.pupil * rng.uniform(0.5, 2), 0.85 * iris_color)
        hair_color = base.hair if rng.random() < 0.8 else base.skin * rng.uniform(0.3, 0.8)
        margin_color = base.eyelid_margin * rng.uniform(0.85, 1.25)
        colors = np.array([base.skin, sclera_color, iris_color, pupil_color, hair_color, margin_color])
    return Palette(*colors.astype(np.float32)[:, :, None, None])
