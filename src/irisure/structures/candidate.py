"""Intermediate outputs of detection and segmentation, from which the assessor's features are extracted."""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from irisure.arrays import FloatArray, ImageArray
from irisure.geometry.crop import AffineCrop
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pupil_edge import PupilEdge

_MIN_VISIBLE_FRACTION = 0.3
_MAX_DILATION = 0.95  # the pupil's radius over the iris's


class MapChannel(IntEnum):
    """Output channels of the segmentation network. Pupil and iris are amodal: they include occluded parts."""

    PUPIL = 0
    IRIS = 1
    APERTURE = 2


class EyeState(IntEnum):
    """Classes of the segmentation network's classification head."""

    OPEN_EYE = 0
    CLOSED_EYE = 1
    NO_EYE = 2


@dataclass(frozen=True, slots=True)
class Detection:
    """A detected iris or pupil, in image pixels. `roll_degrees` is measured from +x towards +y; `score` is a logit."""

    x: float
    y: float
    radius: float
    roll_degrees: float
    score: float


@dataclass(frozen=True, eq=False)
class BoundaryContour:
    """A pupil or iris boundary, traced along rays. Lengths are in pixels of the logit map."""

    ellipse: Ellipse
    points: FloatArray  # (rays, 2)
    uncertainty: FloatArray  # (rays,): width of the transition between foreground and background


@dataclass(frozen=True, eq=False)
class CropPrediction:
    """The segmentation network's output for one crop, or the average over several."""

    crop: AffineCrop  # at the resolution of `logits`
    patch: ImageArray
    logits: FloatArray  # (channels, rows, columns), indexed by `MapChannel`
    eye_state: FloatArray  # log-probabilities, indexed by `EyeState`
    pupil_contour: BoundaryContour
    iris_contour: BoundaryContour
    pupil: Ellipse  # in image pixels
    iris: Ellipse
    log_errors: FloatArray  # the network's estimate of its Dice error per `MapChannel`; empty in format 1


@dataclass(frozen=True, eq=False)
class EyeCandidate:
    """A detection and its prediction. After test-time augmentation, `prediction` averages `augmented_predictions`."""

    detection: Detection
    prediction: CropPrediction
    augmented_predictions: tuple[CropPrediction, ...] = ()

    @property
    def eye_logit(self) -> float:
        """Log-odds of an eye, open or closed, combining the segmentation network and the detector."""
        state = self.prediction.eye_state
        crop_logit = max(state[EyeState.OPEN_EYE], state[EyeState.CLOSED_EYE]) - state[EyeState.NO_EYE]
        return float(crop_logit) + 2 * self.detection.score

    @property
    def detection_offset(self) -> float:
        """Center distance plus radius difference between the detection and the segmented iris, in iris radii."""
        detection, iris = self.detection, self.prediction.iris
        return (math.hypot(detection.x - iris.x, detection.y - iris.y) + abs(detection.radius - iris.a)) / iris.a

    @property
    def open_logit(self) -> float:
        """Log-odds of an open eye against a closed one."""
        return float(self.prediction.eye_state[EyeState.OPEN_EYE] - self.prediction.eye_state[EyeState.CLOSED_EYE])


@dataclass(frozen=True, eq=False)
class PupilPrediction:
    """The pupil network's output for one crop, after edge refinement."""

    detection: Detection  # the crop's center and scale
    ellipse: Ellipse  # in image pixels
    aperture_crop: AffineCrop
    aperture: FloatArray  # logits that a cell lies between the eyelids
    eye_state: FloatArray  # log-probabilities, indexed by `EyeState`
    confidence: float  # logit that the pupil is visible and `ellipse` is accurate
    log_errors: FloatArray  # the network's estimates of its center, radius and shape errors, in radii
    edge: PupilEdge
    edge_strength: float  # from 0 to 1: how much of the boundary refinement found sharp

    @property
    def is_covered(self) -> bool:
        """Whether the eyelids hide so much that their own edges may pass for the pupil's."""
        return self.visible_fraction < _MIN_VISIBLE_FRACTION

    def is_pupil_of(self, iris: Ellipse) -> bool:
        """Whether this is a confident pupil inside `iris`. In its own crop, a whole dark iris may pass for a pupil."""
        pupil = self.ellipse
        return self.confidence > 0 and abs(pupil.center - iris.center) < iris.a and pupil.a < _MAX_DILATION * iris.a

    @property
    def visible_fraction(self) -> float:
        """The fraction of the crop's center, which the pupil fills, that lies between the eyelids."""
        span = slice(len(self.aperture) * 3 // 10, len(self.aperture) * 7 // 10)
        center = self.aperture[span, span]
        return np.count_nonzero(center > 0) / center.size

    @property
    def detection_offset(self) -> float:
        """Center distance plus radius difference between the crop and the pupil, in pupil radii."""
        detection, pupil = self.detection, self.ellipse
        return (math.hypot(detection.x - pupil.x, detection.y - pupil.y) + abs(detection.radius - pupil.a)) / pupil.a
