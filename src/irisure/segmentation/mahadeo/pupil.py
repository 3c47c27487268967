"""Pupil localization: selects the dark blob with the strongest circular edge, and refines its boundary."""

import math
from dataclasses import dataclass, replace
from operator import attrgetter

import cv2
import numpy as np

from irisure.arrays import FloatArray
from irisure.geometry.crop import AffineCrop
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.segmentation.classical.circles import CircleSearch, compute_radial_edges, fit_circle
from irisure.segmentation.classical.intensity import suppress_reflections, to_log_intensity
from irisure.segmentation.mahadeo.blobs import detect_dark_blobs

_COARSE = CircleSearch(ray_count=32, radius_range=(0.55, 1.7), log_step=0.05, max_offset=0.42, offset_steps=6)
_FINE = CircleSearch(ray_count=64, radius_range=(0.8, 1.25), log_step=0.015, max_offset=0.001, offset_steps=1)
_CONTRAST_RINGS = np.multiply.outer((0.8, 1.25), _COARSE.directions)
_RADIAL_WINDOW = np.exp(-((np.log(_FINE.sample_radii) / 0.2) ** 2))


@dataclass(frozen=True, slots=True)
class _PupilCandidate:
    circle: Ellipse
    edge_support: float  # the fraction of the circle that lies on an edge
    intensity: float  # just inside the boundary
    contrast: float  # across the boundary
    surround_range: float  # just outside the boundary; high for the dark center of a ring of reflections

    @property
    def score(self) -> float:
        """Includes a radius term, since small circles match spurious edges more often."""
        return self.edge_support + 0.1 * math.log(self.circle.a) + 0.15 * min(self.contrast, 1)

    def is_plausible_pupil_of(self, outer: _PupilCandidate) -> bool:
        pupil, iris = self.circle, outer.circle
        is_nested = math.hypot(pupil.x - iris.x, pupil.y - iris.y) < 0.4 * iris.a and 0.12 < pupil.a / iris.a < 0.8
        is_darker = outer.intensity - self.intensity > max(0.08, 0.2 * outer.contrast, self.surround_range)
        return is_nested and is_darker and self.edge_support > 0.45


def find_pupil(pyramid: ImagePyramid) -> Ellipse | None:
    candidates = [_fit_candidate(pyramid, blob) for blob in detect_dark_blobs(pyramid)]
    if not candidates:
        return None
    best = max(candidates, key=attrgetter("score"))
    # A dark iris can outscore its pupil, so also search for a darker circle inside the best candidate.
    candidates.append(_fit_candidate(pyramid, replace(best.circle, a=0.38 * best.circle.a, b=0.38 * best.circle.a)))
    nested = [candidate for candidate in candidates if candidate.is_plausible_pupil_of(best)]
    return _refine_pupil(pyramid, max(nested, key=attrgetter("score"), default=best).circle)


def _fit_candidate(pyramid: ImagePyramid, seed: Ellipse) -> _PupilCandidate:
    polar = _sample_polar(pyramid, seed, _COARSE, crop_size=64, reflection_size=9)
    edges = compute_radial_edges(polar, noise_floor=0.04, tangential_weight=0.4)
    dilated = cv2.dilate(edges, np.ones((1, 3), np.uint8))  # tolerates a slightly non-circular pupil
    circle, edge_support = _COARSE.select_best_circle(_COARSE.score_circles((edges + dilated) / 2), seed)
    rings = pyramid.sample_points(_CONTRAST_RINGS * circle.a + (circle.x, circle.y), circle.a / 8)
    inside, outside = np.sort(to_log_intensity(rings)).tolist()
    # A low quantile (index 10 of 32) is robust to reflections, which only increase the intensity.
    return _PupilCandidate(circle, edge_support, inside[10], outside[10] - inside[10], outside[24] - outside[10])


def _refine_pupil(pyramid: ImagePyramid, pupil: Ellipse) -> Ellipse:
    """Fit a circle to the gradient maximum of each ray."""
    polar = _sample_polar(pyramid, pupil, _FINE, crop_size=128, reflection_size=7)
    gradients = np.maximum(cv2.Sobel(polar, cv2.CV_32F, 1, 0), 0) * _RADIAL_WINDOW
    weights = gradients**4
    radii = weights @ _FINE.sample_radii / (weights.sum(axis=1) + 1e-12)
    points = _FINE.directions * (pupil.a * radii[:, None]) + (pupil.x, pupil.y)
    return fit_circle(points, gradients.max(axis=1), pupil, tolerance=0.12)


def _sample_polar(
    pyramid: ImagePyramid, seed: Ellipse, search: CircleSearch, crop_size: int, reflection_size: int
) -> FloatArray:
    crop = AffineCrop.from_center(seed.x, seed.y, seed.a * float(search.sample_radii[-1]) * 1.05, crop_size)
    patch = suppress_reflections(pyramid.sample(crop), reflection_size)
    intensity = cv2.GaussianBlur(to_log_intensity(patch), (3, 3), 0.7)
    center = (crop_size - 1) / 2
    return cv2.remap(intensity, search.compute_grid(center, center, seed.a / crop.pixel_size), None, cv2.INTER_LINEAR)
