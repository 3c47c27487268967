"""Features of any segmentation: its difference from our own prediction, and its agreement with the image."""

import math
from dataclasses import fields

import cv2
import numpy as np

from irisure.arrays import FloatArray
from irisure.assessment.paper_features import FEATURE_NAMES, extract_paper_features
from irisure.assessment.segmentation_errors import ReferenceEye, SegmentationErrors, compute_segmentation_errors
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid, sample_map
from irisure.structures.candidate import CropPrediction, MapChannel
from irisure.structures.segmentation import Segmentation

_PARTS = ("pupil", "limbus")
_ERROR_NAMES = tuple(field.name for field in fields(SegmentationErrors))
DIFFERENCE_FEATURE_NAMES = (
    *("iou_logit", *_ERROR_NAMES, "false_positive"),
    *(f"{kind}_false_{side}" for kind in ("weighted", "confident") for side in ("positive", "negative")),
    *(f"{part}_{name}" for part in _PARTS for name in ("scale", "scale_error", "shift", "hausdorff")),
)
SHAPE_FEATURE_NAMES = (
    *("pupil_iris_ratio", "center_distance", "pupil_aspect", "iris_aspect"),
    *(f"{part}_{name}" for part in _PARTS for name in (*(f"gradient_{n}" for n in range(4)), "edge_fraction")),
)
# Positions and sizes only identify the camera, and the sums repeat the means.
_SKIPPED = ("r_p", "r_i", "x_p", "y_p", "x_i", "y_i", "c3", "c5", "c8", "c11", "c15", "c19", "c23")
PAPER_FEATURE_NAMES = tuple(name for name in FEATURE_NAMES if name not in _SKIPPED)
_PAPER_INDICES = [FEATURE_NAMES.index(name) for name in PAPER_FEATURE_NAMES]
_UNITLESS = ("u_p", "u_i", "H_iu", "H_il", "c1", "c2", "c4", "c16", "c17", "c18")
_IS_INTENSITY = np.array([name not in _UNITLESS for name in PAPER_FEATURE_NAMES])
_CONFIDENT_LOGIT = 4  # from here on the segmentation network is seldom wrong
_EDGE_OFFSETS = np.array([-2.0, -1, 0, 1, 2])[:, None, None]  # steps across a boundary
_EDGE_STEP = 0.035  # in iris radii


def extract_difference_features(prediction: CropPrediction, segmentation: Segmentation) -> FloatArray:
    """Return the values of `DIFFERENCE_FEATURE_NAMES`."""
    crop = prediction.crop.resize(len(prediction.patch))
    pupil, iris, aperture = prediction.logits
    size = (crop.size, crop.size)
    visible = (cv2.resize(aperture, size) > 0) & crop.compute_valid_mask(segmentation.shape)
    ellipses = prediction.pupil.transform(crop.inverse), prediction.iris.transform(crop.inverse)
    errors, *error_masks = compute_segmentation_errors(segmentation, ReferenceEye(crop, *ellipses, visible))
    region_logits = cv2.resize(np.minimum(np.minimum(iris, aperture), -pupil), size)
    area = max(int(np.count_nonzero(region_logits > 0)), 1)
    values = [getattr(errors, name) for name in _ERROR_NAMES]
    confidences = [np.minimum(np.abs(region_logits[mask]), 2 * _CONFIDENT_LOGIT) for mask in error_masks]
    return np.array(
        [
            math.log((errors.iou + 0.01) / (1.04 - errors.iou)),
            *(_log_error(1 - iou) for iou in values[:4]),
            *map(_log_error, (*values[4:], errors.false_positive)),
            *(_log_error(float(logits.sum()) / area / _CONFIDENT_LOGIT) for logits in confidences),
            *(_log_error(float((logits > _CONFIDENT_LOGIT).sum()) / area) for logits in confidences),
            *(_compare_ellipses(segmentation.pupil, prediction.pupil) if segmentation.pupil else (-1, 1, 1, 1)),
            *_compare_ellipses(segmentation.limbus, prediction.iris),
        ]
    )


def extract_shape_features(pyramid: ImagePyramid, prediction: CropPrediction, segmentation: Segmentation) -> FloatArray:
    """Return the values of `SHAPE_FEATURE_NAMES`, which still inform where our own prediction is uncertain."""
    iris = segmentation.limbus
    pupil = segmentation.pupil or Ellipse(iris.x, iris.y, 0.1, 0.1)
    return np.array(
        [
            min(pupil.a / iris.a, 1),
            _log_error(abs(pupil.center - iris.center) / iris.a),
            pupil.b / pupil.a,
            iris.b / iris.a,
            *_measure_edge(pyramid, prediction, pupil, _EDGE_STEP * iris.a),
            *_measure_edge(pyramid, prediction, iris, _EDGE_STEP * iris.a),
        ]
    )


def extract_normalized_paper_features(pyramid: ImagePyramid, segmentation: Segmentation) -> FloatArray:
    """Return the values of `PAPER_FEATURE_NAMES`, with intensities relative to the iris's mean."""
    values = extract_paper_features(pyramid, segmentation)
    scale = np.where(_IS_INTENSITY, 5 / (values[FEATURE_NAMES.index("mu_i")] + 10), 1)
    return np.arcsinh(values[_PAPER_INDICES] * scale)


def _log_error(value: float) -> float:
    """Expand the range near 0, where the verdict is decided."""
    return math.log(min(value, 3) + 0.04)


def _compare_ellipses(ellipse: Ellipse, reference: Ellipse) -> tuple[float, ...]:
    log_scale = math.log(ellipse.radius / reference.radius)
    shift, distance = abs(ellipse.center - reference.center), ellipse.distance_to(reference)
    errors = abs(log_scale), shift / reference.radius, distance / reference.radius
    return math.tanh(3 * log_scale), *map(_log_error, errors)


def _measure_edge(pyramid: ImagePyramid, prediction: CropPrediction, ellipse: Ellipse, step: float) -> list[float]:
    points = ellipse.outline(40)
    normals = points - (ellipse.x, ellipse.y)
    normals *= step / (np.hypot(*normals.T)[:, None] + 1e-6)
    intensities = pyramid.sample_points(points + normals * _EDGE_OFFSETS, step).astype(np.float32)
    weights = 0.02 + (sample_map(prediction.logits[MapChannel.APERTURE], prediction.crop.from_image(points)) > 0)
    weights /= weights.sum()
    gradients = np.diff(intensities, axis=0) / (intensities.mean(axis=0) + 10)
    has_edge = gradients[1] + gradients[2] > 0.02
    return [*np.arcsinh(20 * np.clip(gradients, -0.3, 0.3) @ weights), float(has_edge @ weights)]
