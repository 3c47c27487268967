"""Daugman's integro-differential circle search, on a log-polar grid.

Sample radii along a ray grow geometrically. The path of an off-center circle then has the same shape at every radius
and only shifts along the radial axis, so one lookup table of paths serves all radii.
"""

import math

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from irisure.arrays import FloatArray
from irisure.geometry.ellipse import Ellipse, fit_ellipse


class CircleSearch:
    """A log-polar grid around a seed circle, and the candidate circles on it. Lengths are in seed radii.

    Candidate centers lie within `max_offset` candidate radii of the seed's, in `offset_steps` steps per direction.
    """

    def __init__(
        self, ray_count: int, radius_range: tuple[float, float], log_step: float, max_offset: float, offset_steps: int
    ) -> None:
        min_radius, max_radius = radius_range
        self.directions = Ellipse(0, 0, 1, 1).outline(ray_count)
        steps = np.arange(-offset_steps, offset_steps + 1)
        grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        self.offsets = grid[np.hypot(*grid.T) <= offset_steps + 0.3] * (max_offset / offset_steps)
        projections = self.offsets @ self.directions.T
        distances = projections + np.sqrt(1 - (self.offsets**2).sum(axis=1, keepdims=True) + projections**2)
        paths = np.rint(np.log(distances) / log_step).astype(int)
        self._paths = paths - paths.min()
        radius_count = round(math.log(max_radius / min_radius) / log_step) + 1
        self.radii = min_radius * np.exp(log_step * np.arange(radius_count))
        self.sample_radii = min_radius * np.exp(log_step * np.arange(paths.min(), paths.max() + radius_count))
        self._unit_grid = (self.directions[:, None] * self.sample_radii[:, None]).astype(np.float32)

    def compute_grid(self, x: float, y: float, radius: float) -> FloatArray:
        """Return the sample coordinates around a seed circle, with shape (rays, samples, 2)."""
        return cv2.transform(self._unit_grid, np.array([[radius, 0, x], [0, radius, y]]))

    def score_circles(self, edges: FloatArray) -> FloatArray:
        """Average `edges`, of shape (rays, samples), along every candidate. The result is (offsets, radii)."""
        windows = sliding_window_view(edges, len(self.radii), axis=1)
        return windows[np.arange(len(edges)), self._paths].mean(axis=1)

    def select_best_circle(self, scores: FloatArray, seed: Ellipse) -> tuple[Ellipse, float]:
        offset_index, radius_index = np.unravel_index(scores.argmax(), scores.shape)
        radius = float(self.radii[radius_index] * seed.a)
        x, y = (self.offsets[offset_index] * radius + (seed.x, seed.y)).tolist()
        return Ellipse(x, y, radius, radius), float(scores[offset_index, radius_index])


def compute_radial_edges(polar: FloatArray, noise_floor: float, tangential_weight: float) -> FloatArray:
    """Return the radial component, from -1 to 1, of the normalized gradient of a (rays, samples) polar image.

    Gradients well above `noise_floor` saturate, so a few eyelashes cannot outweigh a low-contrast boundary.
    """
    radial = cv2.Sobel(polar, cv2.CV_32F, 1, 0, scale=1 / 8, borderType=cv2.BORDER_REPLICATE)
    tangential = (np.roll(polar, 1, axis=0) - np.roll(polar, -1, axis=0)) * (tangential_weight / 2)
    return radial / np.sqrt(radial * radial + tangential * tangential + noise_floor**2)


def fit_circle(points: FloatArray, weights: FloatArray, initial: Ellipse, tolerance: float) -> Ellipse:
    """Fit a circle by reweighted least squares. Points with residuals above `tolerance` radii are down-weighted."""
    circle = initial
    for _ in range(3):
        residuals = (circle.compute_normalized_radius(*points.T) - 1) / tolerance
        fitted = fit_ellipse(points, weights / (1 + residuals**4), roundness=1e6)
        if fitted is None or fitted.distance_to(initial) > initial.a / 3:
            break
        circle = Ellipse(fitted.x, fitted.y, fitted.radius, fitted.radius)
    return circle
