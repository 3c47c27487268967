"""Corrects the size of a labeled pupil. Labels are often drawn inside the edge, but users measure the diameter."""

from dataclasses import replace

import numpy as np

from irisure.arrays import to_xy
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid

_OFFSETS = np.arange(-4, 6.6, 0.5)  # outwards, in units of at least a pixel
_MIN_STEP = 5  # gray levels


def snap_to_edge(pyramid: ImagePyramid, pupil: Ellipse) -> Ellipse:
    """Grow or shrink `pupil` to the steepest point of its median radial profile. Without a clear edge it is kept."""
    radial, unit = pupil.compute_radial_vectors(48), min(max(pupil.radius / 25, 1), pupil.b / 4.5)
    points = pupil.center + radial + radial / abs(radial) * (unit * _OFFSETS[:, None])
    profiles = pyramid.sample_points(to_xy(points), 1).astype(np.float32)
    steps = np.median(profiles[4:] - profiles[:-4], axis=1)  # each over 2 units
    steps *= np.sign(steps.sum())
    peak = int(steps.argmax())
    if steps[peak] < _MIN_STEP or peak in (0, len(steps) - 1):
        return pupil
    weights = np.maximum(steps - 0.6 * steps[peak], 0)
    offset = unit * float(weights @ _OFFSETS[2:-2] / weights.sum())
    return replace(pupil, a=pupil.a + offset, b=pupil.b + offset)
