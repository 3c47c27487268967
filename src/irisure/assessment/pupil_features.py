"""Features of the pupil stage."""

import math

import numpy as np

from irisure.arrays import FloatArray
from irisure.geometry.ellipse import Ellipse
from irisure.structures.candidate import EyeState, PupilPrediction

PUPIL_FEATURE_NAMES = (
    *("confidence", "closed_logit", "no_eye_logit", "center_error", "radius_error", "shape_error"),
    *("detection_score", "detection_offset", "radius", "aspect", "visible_fraction"),
    *("edge_step", "edge_contrast", "edge_fraction", "edge_strength"),
)
PUPIL_DIFFERENCE_FEATURE_NAMES = ("scale", "diameter_error", "shift", "hausdorff", "hausdorff_pixels")


def extract_pupil_features(prediction: PupilPrediction) -> FloatArray:
    """Return the values of `PUPIL_FEATURE_NAMES`."""
    pupil, edge, state = prediction.ellipse, prediction.edge, prediction.eye_state.tolist()
    logits = (state[other] - state[EyeState.OPEN_EYE] for other in (EyeState.CLOSED_EYE, EyeState.NO_EYE))
    return np.array(
        [
            *(12 * math.tanh(value / 12) for value in (prediction.confidence, *logits)),
            *prediction.log_errors.tolist(),
            math.tanh(prediction.detection.score / 4),
            math.log(prediction.detection_offset + 0.1),
            math.log(min(pupil.a, 200)),
            pupil.b / pupil.a,
            prediction.visible_fraction,
            math.log(abs(edge.step) + 2),
            math.log(abs(edge.contrast) + 0.03),
            edge.fraction,
            prediction.edge_strength,
        ]
    )


def extract_pupil_difference_features(prediction: PupilPrediction, pupil: Ellipse | None) -> FloatArray:
    """Return the values of `PUPIL_DIFFERENCE_FEATURE_NAMES`: how `pupil` differs from the pupil stage's."""
    reference = prediction.ellipse
    pupil = pupil or reference.scale(0.05)
    distance = pupil.distance_to(reference)
    return np.array(
        [
            math.tanh(3 * math.log(pupil.radius / reference.radius)),
            math.log(2 * abs(pupil.a - reference.a) + 0.1),
            math.log(min(abs(pupil.center - reference.center) / reference.radius, 3) + 0.04),
            math.log(min(distance / reference.radius, 3) + 0.04),
            math.log(min(distance, 30) + 0.3),
        ]
    )
