"""The features of Mahadeo et al., made independent of a mask's style and of the exposure. See docs/mahadeo.md."""

from dataclasses import replace

import cv2
import numpy as np

from irisure.arrays import FloatArray, ImageArray, Mask
from irisure.assessment.paper_features import (
    FEATURE_NAMES,
    SAMPLES_PER_RADIUS,
    compute_coverage,
    compute_mean,
    extract_paper_features,
    normalize_geometry,
    resample_to_grid,
)
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.structures.segmentation import Label, Segmentation, is_in_region

_EYELID_FEATURES = ("u", "edge", "step_left", "step_right", "offset_left", "offset_right", "sigma_out", "sigma_in")
ROBUST_FEATURE_NAMES = (
    *FEATURE_NAMES,
    *(f"{eyelid}_{name}" for eyelid in ("upper", "lower") for name in _EYELID_FEATURES),
    *("pupil_step", "pupil_step_min", "limbus_step_min"),
)

_INDEX = {name: index for index, name in enumerate(ROBUST_FEATURE_NAMES)}
# A few outliers in these would otherwise dominate the standard deviation by which the SVM scales them.
_RATIOS = [_INDEX[name] for name in ("c1", "c3", "c4")]
_RATIO_OFFSETS = (0.1, 8, 0.1)
_CONTRASTS = [
    *(_INDEX[name] for name in ("sigma_p", "sigma_i", "mu_br", "mu_bl")),
    *(_INDEX[f"c{number}"] for number in (7, 10, 11, 12, 13, 14, 21, 22, 25, 26)),
    *(_INDEX[name] for name in ROBUST_FEATURE_NAMES[len(FEATURE_NAMES) :] if not name.endswith("_u")),
]
_CONTRAST_SCALE = 5  # in levels of `_LOG_INTENSITY`
_LOG_INTENSITY = np.rint(255 * np.log1p(np.arange(256) / 16) / np.log1p(255 / 16)).astype(np.uint8)
_GLINT_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
_STRIP_DEPTH, _STRIP_HALF_WIDTH, _EDGE_DEPTH = 6, 30, 4  # in grid samples
_PUPIL_RING_OFFSETS = np.array([-0.05, 0.05])[:, None] * SAMPLES_PER_RADIUS
_PUPIL_RAYS = np.exp(2j * np.pi * np.arange(48) / 48)


def extract_robust_features(pyramid: ImagePyramid, segmentation: Segmentation) -> FloatArray:
    """Return finite values in the order of `ROBUST_FEATURE_NAMES`. The cost does not depend on the image size."""
    gray, grid = resample_to_grid(pyramid.image, segmentation)
    gray, labels = _LOG_INTENSITY[gray], grid.box_labels
    pupil = grid.pupil.mask(grid.shape) if grid.pupil else np.zeros(grid.shape, bool)
    iris, region = grid.limbus.mask(grid.shape) & ~pupil, is_in_region(labels)

    # The convex hull has the same smooth eyelids whether or not a tool cuts out eyelashes and reflections.
    hull = np.zeros_like(labels)
    if labels.any():
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(labels)), 1)
    hull_labels = hull * np.where(pupil, np.uint8(Label.PUPIL), np.uint8(Label.USABLE_IRIS))
    without_glints = np.where(pupil, cv2.morphologyEx(gray, cv2.MORPH_OPEN, _GLINT_KERNEL), gray)
    paper = extract_paper_features(ImagePyramid(without_glints), replace(grid, label_source=hull_labels))
    # Resampling removed the position and size, and the hull filled the parts that the mask lacks.
    paper[: _INDEX["u_p"]] = normalize_geometry(segmentation)
    paper[_INDEX["u_p"]] = compute_coverage(labels == Label.PUPIL.value, pupil)
    paper[_INDEX["u_i"]] = compute_coverage(region, iris)

    values, half_height = paper.tolist(), len(gray) // 2
    for rows in (np.s_[:], np.s_[::-1]):  # the lower eyelid is the upper one of the flipped grid
        values.append(compute_coverage(region[rows][:half_height], iris[rows][:half_height]))
        values += _measure_upper_eyelid(gray[rows], hull[rows], pupil[rows], paper[_INDEX["mu_i"]])
    values += _measure_pupil_boundary(gray, grid.pupil) if grid.pupil else [0, 0]
    features = np.array([*values, min(paper[_INDEX["mu_br"]], paper[_INDEX["mu_bl"]])])
    features[_RATIOS] = np.log(features[_RATIOS] + _RATIO_OFFSETS)
    features[_CONTRASTS] = np.arcsinh(features[_CONTRASTS] / _CONTRAST_SCALE)
    return features


def _measure_upper_eyelid(gray: ImageArray, hull: ImageArray, pupil: Mask, iris_mean: float) -> list[float]:
    """Compare the strips on both sides of the hull's top edge, as the paper does at the limbus.

    The paper's inner strip alone cannot distinguish an eyelid from a cut through the iris.
    """
    columns = len(gray) // 2 + np.arange(-_STRIP_HALF_WIDTH, _STRIP_HALF_WIDTH)
    offsets = np.arange(-_STRIP_DEPTH, _STRIP_DEPTH)[:, None]
    rows = np.clip(hull[:, columns].argmax(axis=0) + offsets, 0, len(gray) - 1)
    shape = (2, _STRIP_DEPTH, 2, _STRIP_HALF_WIDTH)  # outside and inside, row, left and right, column
    strips = gray[rows, columns].astype(float).reshape(shape)
    is_valid = (hull[:, columns].any(axis=0) & ~pupil[rows, columns]).reshape(shape)

    column_steps = strips[0, -_EDGE_DEPTH:].mean(axis=0) - strips[1, :_EDGE_DEPTH].mean(axis=0)
    edge = compute_mean(np.abs(column_steps)[is_valid.all(axis=(0, 1))], 0)
    sums, counts = (strips * is_valid).sum(axis=(1, 3)), is_valid.sum(axis=(1, 3))
    outer, inner = np.where(counts, sums / np.maximum(counts, 1), iris_mean)
    deviations = (strip[mask].std() if mask.any() else 0 for strip, mask in zip(strips, is_valid, strict=True))
    return [edge, *(outer - inner), *(inner - iris_mean), *deviations]


def _measure_pupil_boundary(gray: ImageArray, pupil: Ellipse) -> list[float]:
    """Return the mean and the minimum over the quadrants of the median intensity step across the boundary."""
    radii = 1 / pupil.compute_normalized_radius(pupil.x + _PUPIL_RAYS.real, pupil.y + _PUPIL_RAYS.imag)
    points = pupil.center + (radii + _PUPIL_RING_OFFSETS) * _PUPIL_RAYS
    rows, columns = np.rint(np.clip([points.imag, points.real], 0, len(gray) - 1)).astype(np.intp)
    inner, outer = gray[rows, columns].astype(float)
    steps = np.median((outer - inner).reshape(4, -1), axis=1)
    return [steps.mean(), steps.min()]
