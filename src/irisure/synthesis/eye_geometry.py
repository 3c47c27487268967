"""The eyelid curves and the boundaries of a rendered eye."""

import math
from functools import cached_property

import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray
from irisure.geometry.ellipse import Ellipse
from irisure.synthesis.scene import EyeScene

IRIS_PLANE_DISTANCE = 1.7  # from the center of the eyeball, in iris radii


class EyeGeometry:
    """Eyelid curves in eye coordinates: `u` along the eye and `v` towards the lower eyelid, in iris radii."""

    def __init__(self, scene: EyeScene, rng: Generator) -> None:
        width, height = scene.size
        self.shape = (height, width)
        self.x, self.y = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
        x0, y0 = scene.centre or ((width - 1) / 2, (height - 1) / 2)
        self.radius = radius = float(scene.iris_radius)
        self.roll = math.radians(scene.tilt)
        cos, sin = math.cos(self.roll), math.sin(self.roll)
        self.matrix = np.array([[radius * cos, -radius * sin, x0], [radius * sin, radius * cos, y0]])
        dx, dy = (self.x - float(x0)) / radius, (self.y - float(y0)) / radius
        self.u, self.v = dx * cos + dy * sin, dy * cos - dx * sin
        self.half_width, self._skew = rng.uniform(2.1, 2.7), rng.uniform(-0.25, 0.25)
        self.corner_v = rng.uniform(0.1, 0.35)
        iris_v = IRIS_PLANE_DISTANCE * math.sin(math.radians(scene.gaze[1]))  # the eyelids follow the gaze
        self.lower_apex = rng.uniform(0.75, 1.1) + 0.35 * iris_v - 0.25 * max(0, 1 - scene.openness / 0.6)
        self.upper_apex = self.lower_apex - scene.openness * (self.lower_apex + 0.92 - 0.8 * iris_v)

    def evaluate_eyelid(self, u: FloatArray, apex: float) -> FloatArray:
        """Return `v` on the curve through both eye corners and (0, `apex`)."""
        t = np.clip(u / self.half_width, -1, 1)
        return self.corner_v + (apex - self.corner_v) * (1 - t * t) * (1 + self._skew * t)

    def compute_eyelid_points(self, u: FloatArray, apex: float, v_offset: float = 0) -> FloatArray:
        """Return (n, 2) image coordinates of the curve of `evaluate_eyelid`, shifted by `v_offset`."""
        points = np.stack([u, self.evaluate_eyelid(u, apex) + v_offset], axis=1)
        return points @ self.matrix[:, :2].T + self.matrix[:, 2]

    def compute_eyelid_margins(self) -> tuple[FloatArray, FloatArray]:
        """Return 48 points on the upper and on the lower eyelid, from corner to corner."""
        u = np.linspace(-self.half_width, self.half_width, 48)
        return self.compute_eyelid_points(u, self.upper_apex), self.compute_eyelid_points(u, self.lower_apex)

    @cached_property
    def upper_distance(self) -> FloatArray:
        """Each pixel's signed distance from the upper eyelid in iris radii, positive inside the aperture."""
        return self.v - self.evaluate_eyelid(self.u, self.upper_apex)

    @cached_property
    def lower_distance(self) -> FloatArray:
        return self.evaluate_eyelid(self.u, self.lower_apex) - self.v

    @cached_property
    def eyelid_distance(self) -> FloatArray:
        return np.minimum(self.upper_distance, self.lower_distance)

    def compute_angles(self, center: Ellipse) -> FloatArray:
        """Return each pixel's angle around `center`, in turns from the `u` axis."""
        return (np.arctan2(self.y - center.y, self.x - center.x) - self.roll) / (2 * np.pi) % 1

    def compute_aperture_opacity(self) -> FloatArray:
        eyelid_gap = np.clip((self.upper_distance + self.lower_distance) * self.radius, 0, 1)
        return np.clip(self.eyelid_distance * self.radius + 0.5, 0, 1) * eyelid_gap


def project_boundaries(scene: EyeScene, geometry: EyeGeometry, rng: Generator) -> tuple[Ellipse, Ellipse]:
    """Return the pupil and iris ellipses in image coordinates, foreshortened by the gaze angle."""
    gaze_u, gaze_v = (math.sin(math.radians(angle)) for angle in scene.gaze)
    axis_ratio = math.sqrt(max(1 - gaze_u**2 - gaze_v**2, 0.04))
    angle = math.degrees(math.atan2(gaze_v, gaze_u)) + 90
    iris = Ellipse(IRIS_PLANE_DISTANCE * gaze_u, IRIS_PLANE_DISTANCE * gaze_v, 1, axis_ratio, angle)
    dx, dy = (rng.uniform(-0.06, 0.06, 2) * axis_ratio).tolist()
    pupil = Ellipse(iris.x + dx, iris.y + dy, scene.dilation, scene.dilation * axis_ratio, angle)
    return pupil.transform(geometry.matrix), iris.transform(geometry.matrix)
