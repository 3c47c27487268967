"""The pupil stage: regresses an ellipse in a crop that is scaled to the pupil. It needs no limbus.

The network's first output has the center (2) in crop radii, the log radius, the log-shape terms (2), the estimated log
errors (3), the confidence logit, and the logits of each `EyeState`. The second is the aperture map.
"""

import cmath
import math
from collections.abc import Sequence

from irisure.arrays import FloatArray, log_softmax
from irisure.geometry.crop import AffineCrop
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pupil_edge import measure_edge
from irisure.geometry.pyramid import ImagePyramid
from irisure.models.network import Network
from irisure.segmentation.refinement import refine_pupil
from irisure.structures.candidate import Detection, PupilPrediction

ELLIPSE_OUTPUTS, ERROR_OUTPUTS, CONFIDENCE_OUTPUT, STATE_OUTPUTS = slice(0, 5), slice(5, 8), 8, slice(9, 12)
_MIN_RADIUS = 1.0  # pixels
_CENTERED_OFFSET = 0.22  # in radii; further from its crop's center, a pupil is regressed again
_MAX_PASSES = 3


def encode_ellipse(ellipse: Ellipse) -> tuple[float, ...]:
    """Return the regression targets of an ellipse whose coordinates are in crop radii from the crop's center."""
    shape = cmath.rect(math.log(ellipse.a / ellipse.b) / 2, math.radians(2 * ellipse.angle))
    return ellipse.x, ellipse.y, math.log(ellipse.radius), shape.real, shape.imag


def predict_pupils(
    network: Network, pyramids: Sequence[ImagePyramid], detections: Sequence[Detection]
) -> list[PupilPrediction]:
    """Regress a pupil near each detection, recentering the crop until it holds the pupil at the nominal size."""
    spec, detections = network.spec, list(detections)
    outputs: dict[int, tuple[Detection, AffineCrop, Ellipse, FloatArray, FloatArray]] = {}
    pending = list(range(len(detections)))
    for _ in range(_MAX_PASSES):
        crops = [
            AffineCrop.from_center(d.x, d.y, max(d.radius, _MIN_RADIUS) * spec.field_of_view, spec.input_size)
            for d in map(detections.__getitem__, pending)
        ]
        inputs = [pyramids[index].prepare_network_input(crop)[None] for index, crop in zip(pending, crops, strict=True)]
        previous, pending = pending, []
        for index, crop, (values, aperture) in zip(previous, crops, network.run(inputs), strict=True):
            start = detections[index]
            pupil = _decode_ellipse(values[ELLIPSE_OUTPUTS].tolist(), start)
            outputs[index] = start, crop, pupil, values, aperture[0]
            if abs(pupil.center - complex(start.x, start.y)) + abs(pupil.a - start.radius) > _CENTERED_OFFSET * pupil.a:
                detections[index] = Detection(pupil.x, pupil.y, pupil.a, 0, start.score)
                pending.append(index)
    return [_create_prediction(pyramid, *outputs[index]) for index, pyramid in enumerate(pyramids)]


def _decode_ellipse(values: Sequence[float], start: Detection) -> Ellipse:
    dx, dy, log_radius, *shape = values
    unit = max(start.radius, _MIN_RADIUS)
    radius, stretch = unit * math.exp(min(max(log_radius, -1.2), 1)), math.exp(min(math.hypot(*shape), 0.7))
    angle = math.degrees(math.atan2(shape[1], shape[0]) / 2)
    return Ellipse(start.x + dx * unit, start.y + dy * unit, radius * stretch, radius / stretch, angle)


def _create_prediction(
    pyramid: ImagePyramid, start: Detection, crop: AffineCrop, pupil: Ellipse, values: FloatArray, aperture: FloatArray
) -> PupilPrediction:
    crop = crop.resize(len(aperture))
    pupil, strength = refine_pupil(pyramid, pupil, crop, aperture)
    state, confidence = log_softmax(values[STATE_OUTPUTS]), float(values[CONFIDENCE_OUTPUT])
    edge = measure_edge(pyramid, pupil)
    return PupilPrediction(start, pupil, crop, aperture, state, confidence, values[ERROR_OUTPUTS], edge, strength)
