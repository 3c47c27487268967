"""Pupil localization in color images: a darker ellipse near the iris center, with the shape of the limbus."""

import cv2
import numpy as np

from irisure.geometry.crop import AffineCrop
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.polar import compute_shape_matrix
from irisure.geometry.pyramid import ImagePyramid
from irisure.segmentation.classical.circles import CircleSearch, compute_radial_edges
from irisure.segmentation.classical.intensity import suppress_reflections, to_log_intensity

_CROP_SIZE, _IRIS_RADIUS = 72, 32  # the crop maps the limbus to a circle of this radius
_CENTER = (_CROP_SIZE - 1) / 2
_SEARCH = CircleSearch(ray_count=40, radius_range=(0.17, 0.68), log_step=0.04, max_offset=0.36, offset_steps=6)
_PRIOR_RADIUS = 0.33  # in iris radii; determines the result where a dark iris shows no pupil edge


def find_pupil(pyramid: ImagePyramid, limbus: Ellipse) -> Ellipse:
    linear = compute_shape_matrix(limbus) / _IRIS_RADIUS
    crop = AffineCrop(np.column_stack([linear, (limbus.x, limbus.y) - linear.sum(axis=1) * _CENTER]), _CROP_SIZE)
    intensity = cv2.GaussianBlur(to_log_intensity(suppress_reflections(pyramid.sample(crop), 7)), (3, 3), 0.7)
    polar = cv2.remap(intensity, _SEARCH.compute_grid(_CENTER, _CENTER, _IRIS_RADIUS), None, cv2.INTER_LINEAR)
    scores = _SEARCH.score_circles(compute_radial_edges(polar, noise_floor=0.02, tangential_weight=0.4))
    scores -= 0.25 * np.log(_SEARCH.radii / _PRIOR_RADIUS) ** 2
    scores -= 8 * np.outer((_SEARCH.offsets**2).sum(axis=1), _SEARCH.radii**2)
    pupil, _ = _SEARCH.select_best_circle(scores, Ellipse(_CENTER, _CENTER, _IRIS_RADIUS, _IRIS_RADIUS))
    return pupil.transform(crop.matrix)
