"""Measures the intensity step across a pupil's boundary."""

from typing import NamedTuple

import numpy as np

from irisure.arrays import to_xy
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid

_RAY_COUNT = 24
_RINGS = np.array([0.65, 0.8, 1.2, 1.35])[:, None]  # in radii: two inside, two outside
_MIN_STEP, _MIN_CONTRAST = 2.5, 0.04  # in gray levels, and relative to the mean intensity
_MIN_EDGE_FRACTION = 0.4


class PupilEdge(NamedTuple):
    step: float  # median, in gray levels; negative for a bright pupil
    contrast: float  # `step` over the mean intensity
    fraction: float  # of the rays that have a step of the dominant polarity

    @property
    def is_visible(self) -> bool:
        return self.fraction >= _MIN_EDGE_FRACTION


def measure_edge(pyramid: ImagePyramid, pupil: Ellipse) -> PupilEdge:
    points = _RINGS * pupil.compute_radial_vectors(_RAY_COUNT) + pupil.center
    rings = pyramid.sample_points(to_xy(points), pupil.b / 16).astype(np.float32)
    inner, outer = (rings[::2] + rings[1::2]) / 2
    steps, levels = outer - inner, (outer + inner) / 2
    thresholds = np.maximum(levels * _MIN_CONTRAST, _MIN_STEP)
    positive, negative = int(np.count_nonzero(steps > thresholds)), int(np.count_nonzero(steps < -thresholds))
    step = sorted(steps.tolist())[_RAY_COUNT // 2]
    # Noise and texture give steps of both polarities, which cancel.
    fraction = (max(positive, negative) - min(positive, negative) / 2) / _RAY_COUNT
    return PupilEdge(step, step / (float(levels.sum()) / _RAY_COUNT + 5), fraction)


def is_edge_visible(pyramid: ImagePyramid, pupil: Ellipse) -> bool:
    """Test whether the gray image or its red channel shows the boundary of `pupil`."""
    return measure_edge(pyramid, pupil).is_visible or bool(pyramid.red and measure_edge(pyramid.red, pupil).is_visible)
