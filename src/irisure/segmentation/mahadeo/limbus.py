"""Limbus localization: a coarse-to-fine search for the circle around the pupil with the strongest radial edge."""

import cv2
import numpy as np

from irisure.arrays import FloatArray
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.segmentation.classical.circles import CircleSearch, compute_radial_edges
from irisure.segmentation.classical.intensity import to_log_intensity

_COARSE = CircleSearch(ray_count=96, radius_range=(1.3, 6.5), log_step=0.02, max_offset=0.18, offset_steps=6)
_FINE = CircleSearch(ray_count=96, radius_range=(0.94, 1.06), log_step=0.01, max_offset=0.06, offset_steps=5)
# The eyelids nearly always occlude the top of the limbus, and often the bottom.
_RAY_WEIGHTS = np.interp(_COARSE.directions[:, 1], (-0.7, -0.2, 0.6, 1), (0, 1, 1, 0.15)).astype(np.float32)[:, None]


def find_limbus(pyramid: ImagePyramid, pupil: Ellipse) -> Ellipse:
    scores = _score_circles(pyramid, pupil, pupil, _COARSE, noise_floor=0.018)
    scores -= 2.5 * (_COARSE.offsets**2 @ (1, 1.5))[:, None]
    scores -= 0.15 * np.log(_COARSE.radii / 3) ** 2
    limbus, _ = _COARSE.select_best_circle(scores, pupil)
    scores = _score_circles(pyramid, pupil, limbus, _FINE, noise_floor=0.03)
    scores -= 3 * (_FINE.offsets**2 @ (1, 1.5))[:, None]
    return _FINE.select_best_circle(scores, limbus)[0]


def _score_circles(
    pyramid: ImagePyramid, pupil: Ellipse, seed: Ellipse, search: CircleSearch, noise_floor: float
) -> FloatArray:
    grid = search.compute_grid(seed.x, seed.y, seed.a)
    polar = cv2.GaussianBlur(
        to_log_intensity(cv2.medianBlur(pyramid.sample_points(grid, pupil.a / 25), 5)), (7, 3), 1.2
    )
    outside_pupil = pupil.compute_normalized_radius(grid[..., 0], grid[..., 1]) > 1.3
    edges = compute_radial_edges(polar, noise_floor, tangential_weight=1)
    return search.score_circles(edges * _RAY_WEIGHTS * outside_pupil)
