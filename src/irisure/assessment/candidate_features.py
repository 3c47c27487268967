"""Features of one eye candidate: the network's confidence, the plausibility of its shape, and image statistics."""

import math

import cv2
import numpy as np

from irisure.arrays import FloatArray, sigmoid, to_complex, to_xy
from irisure.geometry.masks import compute_iou
from irisure.geometry.pyramid import sample_grid
from irisure.structures.candidate import CropPrediction, EyeCandidate, EyeState, MapChannel

_BOUNDARY_NAMES = (
    *("visible_fraction", "visible_uncertainty", "uncertainty", "max_uncertainty"),
    *("residual", "max_residual", "contrast", "contrast_consistency"),
)
_AUGMENTATION_NAMES = ("used", "pupil_by_iris_radius", "pupil_by_pupil_radius", "limbus", "region", "open_loss")
CANDIDATE_FEATURE_NAMES = (
    *("closed_logit", "no_eye_logit", "detection_score", "detection_shift", "detection_scale_error"),
    *("pupil_iris_ratio", "center_distance", "pupil_aspect", "iris_aspect", "iris_radius"),
    *(f"{part}_{name}" for part in ("pupil", "limbus") for name in _BOUNDARY_NAMES),
    *("iris_visible_area", "iris_area_in_image", "pupil_visible_area", "upper_eyelid_entropy", "lower_eyelid_entropy"),
    *("region_entropy", "visible_entropy", "pupil_entropy", "iris_entropy"),
    *("mean_intensity", "intensity_std", "high_frequency_ratio", "saturated_fraction"),
    *(f"augmentation_{name}" for name in _AUGMENTATION_NAMES),
)
_BOUNDARY_OFFSETS = np.array([-3.0, 3.0])[:, None, None]  # patch pixels, inside and outside


def extract_candidate_features(candidate: EyeCandidate, shape: tuple[int, ...]) -> FloatArray:
    """Return the values of `CANDIDATE_FEATURE_NAMES`. `shape` only masks what lies outside the image."""
    prediction = candidate.prediction
    pupil, iris, aperture = sigmoid(prediction.logits)
    valid = prediction.crop.compute_valid_mask(shape).astype(np.float32)
    visible = aperture * valid
    features = [
        *_extract_confidence(candidate),
        *_extract_geometry(prediction),
        *_extract_boundaries(prediction, visible),
        *_extract_areas(prediction, pupil, iris, aperture, valid),
        *_extract_intensity(prediction, iris * visible > 0.5),
        *_extract_disagreement(candidate),
    ]
    return np.array(features, np.float32)


def _log(value: float, offset: float) -> float:
    return math.log(max(value, 0) + offset)


def _extract_confidence(candidate: EyeCandidate) -> list[float]:
    detection, iris, state = candidate.detection, candidate.prediction.iris, candidate.prediction.eye_state
    logits = (float(state[other] - state[EyeState.OPEN_EYE]) for other in (EyeState.CLOSED_EYE, EyeState.NO_EYE))
    return [
        *(12 * math.tanh(value / 12) for value in logits),
        math.tanh(detection.score / 4),
        _log(math.hypot(detection.x - iris.x, detection.y - iris.y) / iris.a, 0.08),
        _log(abs(math.log(iris.a / detection.radius)), 0.08),
    ]


def _extract_geometry(prediction: CropPrediction) -> list[float]:
    pupil, iris = prediction.pupil, prediction.iris
    return [
        min(pupil.a / iris.a, 1),
        _log(abs(pupil.center - iris.center) / iris.a, 0.05),
        pupil.b / pupil.a,
        iris.b / iris.a,
        math.log(min(iris.a, 24)),  # a larger iris adds no detail that the network uses
    ]


def _extract_boundaries(prediction: CropPrediction, visible: FloatArray) -> list[float]:
    """Both boundaries are computed at once, as the two rows of each array, to halve the NumPy calls."""
    contours = (prediction.pupil_contour, prediction.iris_contour)
    xy, uncertainty = np.array([c.points for c in contours]), np.array([c.uncertainty for c in contours])
    points, visibility = to_complex(xy), sample_grid(visible, xy)
    residuals = abs(np.array([c.ellipse.compute_signed_distance(p) for c, p in zip(contours, points, strict=True)]))
    radial = points - [[contour.ellipse.center] for contour in contours]
    scale = len(prediction.patch) / prediction.crop.size
    samples = radial / (abs(radial) + 1e-3) * _BOUNDARY_OFFSETS + (points * scale + (scale - 1) * (0.5 + 0.5j))
    inner, outer = sample_grid(prediction.patch, to_xy(samples.reshape(4, -1))).astype(np.float32).reshape(2, 2, -1)
    contrasts = (outer - inner) / (outer + inner + 10)
    weights = visibility + 0.01
    weights /= weights.sum(axis=1, keepdims=True)
    visible_means = np.vecdot(np.array([uncertainty, residuals, contrasts, contrasts > 0, contrasts < 0]), weights)
    means = np.array([visibility, uncertainty]).sum(axis=2) / uncertainty.shape[1]
    maxima = np.array([uncertainty * visibility, residuals]).max(axis=2)
    features = []
    for row in np.vstack([visible_means, means, maxima]).T.tolist():
        visible_width, residual, contrast, positive, negative, fraction, width, max_width, max_residual = row
        features += [fraction, _log(visible_width, 0.02), _log(width, 0.02), _log(max_width, 0.05)]
        features += [_log(residual, 0.03), _log(max_residual, 0.1), _log(abs(contrast), 0.03)]
        features.append(positive if contrast > 0 else negative)
    return features


def _extract_areas(
    prediction: CropPrediction, pupil: FloatArray, iris: FloatArray, aperture: FloatArray, valid: FloatArray
) -> list[float]:
    visible = aperture * valid
    visible_iris = iris * visible
    maps = np.array([visible_iris - visible_iris * pupil, visible_iris, pupil, iris]).reshape(4, -1)
    areas, squares = maps.dot(np.ones(iris.size, np.float32)).tolist(), np.vecdot(maps, maps).tolist()
    _, visible_area, pupil_area, iris_area = (area + 1 for area in areas)
    eyelid_entropy = np.vecdot(visible_iris, 1 - aperture).tolist()
    center_row = max(0, round(prediction.iris_contour.ellipse.y))
    return [
        visible_area / iris_area,
        float(np.vdot(iris, valid)) / iris_area,
        float(np.vdot(pupil, visible)) / pupil_area,
        _log(sum(eyelid_entropy[:center_row]) / visible_area, 0.003),
        _log(sum(eyelid_entropy[center_row:]) / visible_area, 0.003),
        *(_log(1 - square / (area + 0.01), 0.01) for area, square in zip(areas, squares, strict=True)),
    ]


def _extract_intensity(prediction: CropPrediction, visible_iris: FloatArray) -> list[float]:
    """Statistics of one patch pixel per map cell."""
    patch, mask = prediction.patch, visible_iris.view(np.uint8)
    intensities, laplacian = patch[::2, ::2].copy(), cv2.Laplacian(patch, cv2.CV_16S)[::2, ::2]
    mean, std = (value.item() for value in cv2.meanStdDev(intensities, mask=mask))
    laplacian_std = cv2.meanStdDev(laplacian, mask=mask)[1].item()
    saturated = cv2.mean((intensities > 245).view(np.uint8), mask=mask)[0]
    return [_log(mean, 8), _log(std, 2), _log(laplacian_std / (std + 1), 0.1), _log(saturated, 0.03)]


def _extract_disagreement(candidate: EyeCandidate) -> list[float]:
    """How far the test-time augmentations deviate from their mean; all 0 for a single pass."""
    if not candidate.augmented_predictions:
        return [0.0] * len(_AUGMENTATION_NAMES)
    mean, region = candidate.prediction, _threshold_region(candidate.prediction.logits)
    deviations = [
        (
            (pupil_distance := single.pupil.distance_to(mean.pupil)) / mean.iris.a,
            pupil_distance / mean.pupil.a / 3,
            single.iris.distance_to(mean.iris) / mean.iris.a,
            1 - compute_iou(_threshold_region(single.crop.project_to(mean.crop, single.logits)), region),
            -float(single.eye_state[EyeState.OPEN_EYE]),
        )
        for single in candidate.augmented_predictions
    ]
    return [1.0, *(_log(value / 0.04, 0.25) for value in np.mean(deviations, axis=0).tolist())]


def _threshold_region(logits: FloatArray) -> FloatArray:
    return (logits[MapChannel.IRIS] > 0) & (logits[MapChannel.APERTURE] > 0) & (logits[MapChannel.PUPIL] < 0)
