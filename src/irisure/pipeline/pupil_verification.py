"""Checks a pupil against the eye around it. In its own crop, a hole or a dark iris may pass for a pupil."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from irisure.arrays import logit, sigmoid
from irisure.assessment.fast_assessor import EyeEvidence, get_no_eye_reason, score_candidates
from irisure.models.bundle import SegmentationNetworks
from irisure.pipeline.batching import apply_where
from irisure.pipeline.search import CandidateSearch, Pyramids
from irisure.structures.candidate import EyeCandidate, EyeState, PupilPrediction
from irisure.structures.options import Target
from irisure.verdict import Assessment, Reason, Verdict

MIN_OVERRULING_PROBABILITY = 0.7  # of a pupil that is kept where the segmentation network sees no open eye
_IRIS_PUPIL_RATIO = 3
_SURE_EYE_LOGIT = 7
_MIN_AGREEING_PROBABILITY = 0.4
# The two assessors' errors are partly independent, so their logits add up to more than their mean.
_POOLING_WEIGHT = 0.7
# How much a later frame's pupil may differ from a verified one, and still share its verification.
_MAX_ODDS_RATIO, _MAX_VISIBLE_LOSS, _MAX_SIZE_CHANGE = 2, 0.1, 0.15


class Verification(NamedTuple):
    """The eye around a pupil, and the probability of that pupil from each assessor."""

    eye: EyeCandidate
    pupil: PupilPrediction
    pupil_assessor_probability: float
    fast_assessor_probability: float

    def covers(self, pupil: PupilPrediction, probability: float) -> bool:
        """Whether `pupil`, of a later frame, has the same shape and is neither less probable nor more occluded."""
        before, own, verified = self.pupil_assessor_probability, pupil.ellipse, self.pupil.ellipse
        return (
            _MAX_ODDS_RATIO * probability * (1 - before) >= before * (1 - probability)
            and max(abs(own.a - verified.a), abs(own.b - verified.b)) <= _MAX_SIZE_CHANGE * verified.a
            and self.pupil.visible_fraction - pupil.visible_fraction <= _MAX_VISIBLE_LOSS
        )


@dataclass(frozen=True)
class PupilVerifier:
    search: CandidateSearch
    networks: SegmentationNetworks

    def verify_own(
        self, pyramids: Pyramids, pupils: Sequence[PupilPrediction], assessments: Sequence[Assessment]
    ) -> list[Verification]:
        """Ask the fast assessor, which sees the whole eye."""
        eyes = self._find_eyes(pyramids, pupils)
        evidence = list(map(EyeEvidence, pyramids, eyes, pupils, strict=True))
        scored = score_candidates(self.networks.fast_assessor, evidence, Target.PUPIL, self.networks.thresholds)
        return [
            Verification(eye.candidate, pupil, assessment.p_correct or 0.0, eye.confidence)
            for eye, pupil, assessment in zip(scored, pupils, assessments, strict=True)
        ]

    def apply(self, verification: Verification, pupil: PupilPrediction, assessment: Assessment) -> Assessment:
        """Pool the probability with the fast assessor's, then cap it. `pupil` may be of a later frame."""
        probability, second = assessment.p_correct or 0.0, verification.fast_assessor_probability
        is_agreed = probability >= self.networks.thresholds.accept and second >= _MIN_AGREEING_PROBABILITY
        can_pool = not is_agreed and verification.covers(pupil, probability)
        pooled = self._pool_probabilities(pupil, assessment, second) if can_pool else assessment
        return self._cap_by_eye(pooled, assessment, verification.eye)

    def verify_external(
        self, pyramids: Pyramids, references: Sequence[PupilPrediction], assessments: Sequence[Assessment]
    ) -> list[Assessment]:
        """Only cap each probability, since the fast assessor knows only our own pupils."""
        return list(map(self._cap_by_eye, assessments, assessments, self._find_eyes(pyramids, references), strict=True))

    def _find_eyes(self, pyramids: Pyramids, pupils: Sequence[PupilPrediction]) -> list[EyeCandidate]:
        irises = []
        for pyramid, pupil in zip(pyramids, pupils, strict=True):
            side = max(pyramid.image.shape)
            radius = min(max(_IRIS_PUPIL_RATIO * pupil.ellipse.a, side / 22), side / 5)
            irises.append(replace(pupil.ellipse, a=radius, b=radius))
        near = self.search.search_near(pyramids, irises)
        # A pinpoint or a fully dilated pupil says little about the size of its iris.
        selected = (eye.eye_logit < _SURE_EYE_LOGIT for eye in near)
        overall = apply_where(selected, near, self.search.search_single_pass, pyramids)
        return [
            second if second.eye_logit > first.eye_logit and _contains_pupil(second, pupil) else first
            for first, second, pupil in zip(near, overall, pupils, strict=True)
        ]

    def _pool_probabilities(self, pupil: PupilPrediction, assessment: Assessment, second: float) -> Assessment:
        first, threshold = assessment.p_correct or 0.0, self.networks.thresholds.accept
        pooled = float(sigmoid(_POOLING_WEIGHT * (logit(first) + logit(second))))
        if assessment.is_pupil_invisible or pupil.eye_state.argmax() != EyeState.OPEN_EYE:
            pooled = min(pooled, first)
        return assessment.update_verdict(pooled, None if pooled >= threshold else assessment.likely_error)

    def _cap_by_eye(self, assessment: Assessment, unpooled: Assessment, eye: EyeCandidate) -> Assessment:
        if (reason := get_no_eye_reason(eye)) and (unpooled.p_correct or 0) < MIN_OVERRULING_PROBABILITY:
            return Assessment(Verdict.NO_EYE, reason=reason)
        thresholds = self.networks.thresholds
        cap = float(sigmoid(eye.eye_logit - thresholds.eye_margin))
        if cap >= min(max(assessment.p_correct or 0, unpooled.p_correct or 0), thresholds.accept):
            return assessment
        assessment = replace(assessment, likely_error=Reason.EYE_NOT_FOUND)
        return assessment.update_verdict(min(cap, assessment.p_correct or 0), Reason.EYE_NOT_FOUND)


def _contains_pupil(eye: EyeCandidate, pupil: PupilPrediction) -> bool:
    return abs(eye.prediction.iris.center - pupil.ellipse.center) < eye.prediction.iris.a
