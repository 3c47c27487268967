"""The first, cheap assessment of our own candidates, from the networks' outputs alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irisure.arrays import FloatArray, sigmoid
from irisure.assessment.candidate_features import CANDIDATE_FEATURE_NAMES, extract_candidate_features
from irisure.assessment.features import Extractors, assemble_features
from irisure.assessment.outputs import ProbabilityCap, decode_outputs
from irisure.assessment.pupil_features import extract_pupil_difference_features, extract_pupil_features
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pupil_edge import is_edge_visible
from irisure.geometry.pyramid import ImagePyramid
from irisure.models.bundle import Thresholds
from irisure.models.network import Network
from irisure.structures.candidate import EyeCandidate, EyeState, PupilPrediction
from irisure.structures.options import Target
from irisure.verdict import Assessment, Reason, Verdict

MIN_IRIS_RADIUS = 4.0  # pixels
_MIN_EYE_LOGIT = 2.0
_MIN_OPEN_LOGIT = -2.0  # a squint has a logit near 0; it keeps its mask, and is rejected
_VISIBLE_AREA_INDEX, _MAX_SQUINT_AREA = CANDIDATE_FEATURE_NAMES.index("iris_visible_area"), 0.45
_OPEN_MARGIN = 1.2  # the networks saw few blinks in training, so their logit of an open eye is too high


@dataclass(frozen=True, eq=False)
class EyeEvidence:
    """What the networks found at one location of an image."""

    pyramid: ImagePyramid
    candidate: EyeCandidate
    pupil: PupilPrediction | None  # None without a pupil stage, or without an open eye

    @cached_property
    def candidate_features(self) -> FloatArray:
        return extract_candidate_features(self.candidate, self.pyramid.image.shape)

    def create_extractors(self, pupil: Ellipse | None) -> Extractors:
        """Return a function for each feature group that needs no mask. `pupil` is compared with the pupil stage's."""
        prediction = self.candidate.prediction
        extractors = {
            "candidate": lambda: self.candidate_features,
            "segmenter": lambda: np.append(prediction.log_errors, math.log(min(prediction.iris.a, 100))),
        }
        if stage := self.pupil:
            extractors["pupil"] = lambda: extract_pupil_features(stage)
            extractors["pupil_difference"] = lambda: extract_pupil_difference_features(stage, pupil)
        return extractors

    def decode(self, outputs: Sequence[FloatArray], target: Target, thresholds: Thresholds) -> Assessment:
        cap = get_probability_cap(self.candidate, thresholds.eye_margin)
        if target != Target.IRIS and self._is_squinting and not cap.overrides_reason:
            cap = cap._replace(reason=Reason.EYE_CLOSED, overrides_reason=True)
        return decode_outputs(outputs, target, thresholds.accept, cap, self._is_pupil_visible)

    @property
    def _is_squinting(self) -> bool:
        """Whether the eyelids cover the pupil and most of the iris."""
        is_pupil_hidden = self.pupil is not None and self.pupil.eye_state.argmax() == EyeState.CLOSED_EYE
        return is_pupil_hidden and self.candidate_features[_VISIBLE_AREA_INDEX] < _MAX_SQUINT_AREA

    @cached_property
    def _is_pupil_visible(self) -> bool:
        if self.pupil and self.pupil.is_covered:
            return False
        if self.pupil and self.pupil.is_pupil_of(self.candidate.prediction.iris):
            return self.pupil.edge.is_visible
        return is_edge_visible(self.pyramid, self.candidate.prediction.pupil)


@dataclass(frozen=True, eq=False)
class ScoredCandidate:
    evidence: EyeEvidence
    assessment: Assessment

    @property
    def candidate(self) -> EyeCandidate:
        return self.evidence.candidate

    @property
    def confidence(self) -> float:
        return self.assessment.p_correct or 0.0

    @property
    def has_open_eye(self) -> bool:
        return self.assessment.verdict != Verdict.NO_EYE


def score_candidates(
    network: Network, eyes: Sequence[EyeEvidence], target: Target, thresholds: Thresholds
) -> list[ScoredCandidate]:
    reasons = [get_no_eye_reason(eye.candidate) for eye in eyes]
    inputs = [
        assemble_features(network.spec.feature_names, eye.create_extractors(eye.candidate.prediction.pupil))
        for eye, reason in zip(eyes, reasons, strict=True)
        if not reason
    ]
    # Without the embedding: a calibration is fitted on the full assessor's, which is another feature space.
    outputs = (values[:1] for values in network.run(inputs))
    return [
        ScoredCandidate(
            eye, Assessment(Verdict.NO_EYE, reason=reason) if reason else eye.decode(next(outputs), target, thresholds)
        )
        for eye, reason in zip(eyes, reasons, strict=True)
    ]


def get_no_eye_reason(candidate: EyeCandidate) -> Reason | None:
    """Return why `candidate` shows no open eye, or None where it may show one."""
    if candidate.eye_logit < _MIN_EYE_LOGIT:
        return Reason.EYE_NOT_FOUND
    return Reason.EYE_CLOSED if candidate.open_logit < _MIN_OPEN_LOGIT else None


def get_probability_cap(candidate: EyeCandidate, eye_margin: float) -> ProbabilityCap:
    """Return the probability that `candidate` is an open eye of a workable size."""
    if candidate.prediction.iris.a < MIN_IRIS_RADIUS:
        return ProbabilityCap(0.0, Reason.IRIS_TOO_SMALL, overrides_reason=True)
    logit, reason = min(
        (candidate.eye_logit - eye_margin, Reason.EYE_NOT_FOUND),
        (candidate.open_logit - _OPEN_MARGIN, Reason.EYE_CLOSED),
    )
    return ProbabilityCap(float(sigmoid(logit)), reason, overrides_reason=candidate.open_logit < 0)
