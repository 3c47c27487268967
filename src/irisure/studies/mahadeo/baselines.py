"""The segmentation quality scores of the two baselines in Mahadeo et al.

Both are reconstructed from that paper's summary of them. docs/mahadeo.md lists the assumptions.
"""

import math
from dataclasses import replace

import numpy as np

from irisure.arrays import FloatArray
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.polar import compute_polar_grid
from irisure.geometry.pyramid import ImagePyramid
from irisure.structures.segmentation import Segmentation

_RAY_COUNT, _SECTOR_COUNT = 96, 12
_MARGIN = 0.06  # iris radii on each side of a boundary
_REFLECTION_THRESHOLD = 240
_MIN_STD = 2.0  # gray levels; many cameras clip the pupil to one value


def compute_kalka_scores(pyramid: ImagePyramid, segmentation: Segmentation) -> FloatArray:
    """Kalka, Bartlow and Cukic: the pupil's intensity score (0 to 1), and the center distance in iris radii."""
    pupil, iris = segmentation.pupil, segmentation.limbus
    if pupil is None:
        return np.array([0.0, 1.0])

    def sample_diffuse(inner: Ellipse, outer: Ellipse) -> FloatArray:
        values = _sample_annulus(pyramid, inner, outer, iris, row_count=8).ravel()
        return values[values < _REFLECTION_THRESHOLD] + 1

    inside = sample_diffuse(_expand_ellipse(pupil, -pupil.radius / 2), pupil)
    outside = sample_diffuse(pupil, _expand_ellipse(pupil, 2 * _MARGIN * iris.radius))
    annulus = sample_diffuse(pupil, iris)
    score = 0.0
    if len(inside) and len(outside) and len(annulus):
        oversegmented = (_compute_gamma_log_pdf(inside, inside) < _compute_normal_log_pdf(inside, annulus)).mean()
        undersegmented = (_compute_gamma_log_pdf(outside, inside) > _compute_normal_log_pdf(outside, annulus)).mean()
        score = (1 - oversegmented) * (1 - undersegmented)
    return np.array([score, math.hypot(pupil.x - iris.x, pupil.y - iris.y) / iris.radius])


def compute_zuo_scores(pyramid: ImagePyramid, segmentation: Segmentation) -> FloatArray:
    """Zuo and Schmid: the median over sectors of the radial intensity step, at the pupil and at the limbus."""
    iris = segmentation.limbus
    margin = _MARGIN * iris.radius

    def compute_contrast(boundary: Ellipse) -> float:
        inner, outer = _expand_ellipse(boundary, -margin), _expand_ellipse(boundary, margin)
        annulus = _sample_annulus(pyramid, inner, outer, iris, row_count=6)
        return float(np.median((annulus[3:] - annulus[:3]).mean(axis=0).reshape(_SECTOR_COUNT, -1).mean(axis=1)))

    return np.array([compute_contrast(segmentation.pupil) if segmentation.pupil else 0.0, compute_contrast(iris)])


def _sample_annulus(pyramid: ImagePyramid, inner: Ellipse, outer: Ellipse, iris: Ellipse, row_count: int) -> FloatArray:
    return pyramid.sample_points(compute_polar_grid(inner, outer, row_count, _RAY_COUNT), iris.radius / 100).astype(
        float
    )


def _expand_ellipse(ellipse: Ellipse, margin: float) -> Ellipse:
    return replace(ellipse, a=max(ellipse.a + margin, 0), b=max(ellipse.b + margin, 0))


def _compute_gamma_log_pdf(values: FloatArray, sample: FloatArray) -> FloatArray:
    """The distribution is fitted to `sample` by the method of moments."""
    scale = (sample.var() + _MIN_STD**2) / sample.mean()
    shape = sample.mean() / scale
    return (shape - 1) * np.log(values) - values / scale - math.lgamma(shape) - shape * math.log(scale)


def _compute_normal_log_pdf(values: FloatArray, sample: FloatArray) -> FloatArray:
    variance = sample.var() + _MIN_STD**2
    return -((values - sample.mean()) ** 2 / variance + math.log(2 * math.pi * variance)) / 2
