"""Finds and assesses a pupil without its iris. Low-confidence images get a bounded number of further attempts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from irisure.assessment.fast_assessor import get_no_eye_reason
from irisure.assessment.pupil_assessor import assess_pupils
from irisure.detection.detector import detect_pupils, get_image_crop
from irisure.geometry.crop import AffineCrop
from irisure.models.bundle import Thresholds
from irisure.models.network import Network
from irisure.pipeline.batching import apply_to_groups, apply_where
from irisure.pipeline.pupil_verification import MIN_OVERRULING_PROBABILITY, PupilVerifier, Verification
from irisure.pipeline.search import CandidateSearch, Pyramids
from irisure.segmentation.pupil_network import predict_pupils
from irisure.structures.candidate import Detection, EyeCandidate, PupilPrediction
from irisure.verdict import Assessment, Reason, Verdict

_CONFIDENT_LOGIT = 2.5  # of the pupil network; below it the red channel is tried too
_ROI_HALF_WIDTH = 7  # in pupil radii
_MIN_ROI_FRACTION = 0.08  # of the image's longer side, for half the ROI's width; covers the first detection's error
_FINE_SCALE = 3
_MIN_VERIFIED_PROBABILITY = 0.2  # a lower one is rejected anyway
_MIN_DETECTION_SCORE = -5.0


class ScoredPupil(NamedTuple):
    prediction: PupilPrediction
    assessment: Assessment
    verification: Verification | None = None  # of this frame, or of an earlier one in its track

    @property
    def confidence(self) -> float:
        return self.assessment.p_correct or 0.0

    @property
    def is_plausible(self) -> bool:
        return self.confidence >= _MIN_VERIFIED_PROBABILITY


def get_pupil_detection(candidate: EyeCandidate) -> Detection:
    pupil = candidate.prediction.pupil
    return Detection(pupil.x, pupil.y, pupil.a, 0, candidate.detection.score)


def predict_in_best_channel(
    network: Network, pyramids: Pyramids, detections: Sequence[Detection]
) -> list[PupilPrediction]:
    """Run the pupil stage on the gray image and, where that is not confident, on the red channel."""
    gray = predict_pupils(network, pyramids, detections)
    channels = [
        pyramid.red if prediction.confidence < _CONFIDENT_LOGIT else None
        for pyramid, prediction in zip(pyramids, gray, strict=True)
    ]
    red = apply_where(channels, gray, partial(predict_pupils, network), channels, detections)
    return [max(pair, key=lambda prediction: prediction.confidence) for pair in zip(gray, red, strict=True)]


@dataclass(frozen=True)
class PupilSearch:
    """The ways to generate starting points for the pupil stage."""

    eye_search: CandidateSearch

    def detect(self, pyramids: Pyramids) -> list[Detection]:
        return self.redetect(pyramids, [best for (best,) in self._detect_at_scale(pyramids, 1, 1)])

    def redetect(self, pyramids: Pyramids, detections: Sequence[Detection]) -> list[Detection]:
        """Detect again around each detection, which locates a small pupil and scores it in its context."""
        detector, crops = self.eye_search.detector, []
        for pyramid, detection in zip(pyramids, detections, strict=True):
            side = max(pyramid.image.shape)
            half_width = min(max(_ROI_HALF_WIDTH * detection.radius, _MIN_ROI_FRACTION * side), side / 2)
            crops.append(AffineCrop.from_center(detection.x, detection.y, half_width, detector.spec.input_size))
        return [best for (best,) in detect_pupils(detector, pyramids, crops)]

    def list_alternatives(self, pyramids: Pyramids, eyes: Sequence[EyeCandidate]) -> list[list[Detection]]:
        """Return further peaks of the detector, and the pupil that the segmentation network found in each eye."""
        groups: list[list[Detection]] = [[] for _ in pyramids]
        is_large = [max(pyramid.image.shape) >= 2 * self.eye_search.detector.spec.input_size for pyramid in pyramids]
        fine = apply_where(is_large, groups, partial(self._detect_at_scale, scale=_FINE_SCALE, count=2), pyramids)
        groups = [
            [detection for detection in (*coarse[1:], *peaks) if detection.score > _MIN_DETECTION_SCORE]
            for coarse, peaks in zip(self._detect_at_scale(pyramids, 1, 2), fine, strict=True)
        ]
        groups = apply_to_groups(self.redetect, groups, pyramids)
        return [
            group if get_no_eye_reason(eye) else [*group, get_pupil_detection(eye)]
            for group, eye in zip(groups, eyes, strict=True)
        ]

    def _detect_at_scale(self, pyramids: Pyramids, scale: int, count: int) -> list[list[Detection]]:
        detector = self.eye_search.detector
        return detect_pupils(detector, pyramids, [get_image_crop(detector, p, scale) for p in pyramids], count)


@dataclass(frozen=True)
class PupilCascade:
    search: PupilSearch
    network: Network
    assessor: Network
    thresholds: Thresholds
    verifier: PupilVerifier
    is_thorough: bool = True  # False leaves out the further starting points

    def score(self, pyramids: Pyramids, detections: Sequence[Detection]) -> list[ScoredPupil]:
        predictions = predict_in_best_channel(self.network, pyramids, detections)
        pupils = [prediction.ellipse for prediction in predictions]
        assessments = assess_pupils(self.assessor, predictions, pupils, self.thresholds.accept)
        return list(map(ScoredPupil, predictions, assessments, strict=True))

    def find_pupils(self, pyramids: Pyramids) -> list[ScoredPupil]:
        scored = self.score(pyramids, self.search.detect(pyramids))
        selected = (pupil.confidence < self.thresholds.accept for pupil in scored)
        return self.verify_eyes(pyramids, apply_where(selected, scored, self._search_further, pyramids, scored))

    def verify_eyes(self, pyramids: Pyramids, pupils: Sequence[ScoredPupil]) -> list[ScoredPupil]:
        return apply_where((pupil.is_plausible for pupil in pupils), pupils, self._verify, pyramids, pupils)

    def _verify(self, pyramids: Pyramids, pupils: Sequence[ScoredPupil]) -> list[ScoredPupil]:
        predictions, assessments = [pupil.prediction for pupil in pupils], [pupil.assessment for pupil in pupils]
        verifications = self.verifier.verify_own(pyramids, predictions, assessments)
        verified = map(self.verifier.apply, verifications, predictions, assessments, strict=True)
        return list(map(ScoredPupil, predictions, verified, verifications, strict=True))

    def _search_further(self, pyramids: Pyramids, initial: Sequence[ScoredPupil]) -> list[ScoredPupil]:
        eyes = self.search.eye_search.search_single_pass(pyramids)
        starts = self.search.list_alternatives(pyramids, eyes) if self.is_thorough else [[] for _ in eyes]
        groups = apply_to_groups(self.score, starts, pyramids)
        results = []
        for first, alternatives, eye in zip(initial, groups, eyes, strict=True):
            best = max([first, *alternatives], key=lambda pupil: pupil.confidence)
            # The segmentation network sees the whole eye, so it tells a closed eye from a missing one better.
            reason = get_no_eye_reason(eye)
            if best.assessment.verdict == Verdict.NO_EYE and not reason and eye.open_logit < 0:
                reason = Reason.EYE_CLOSED
            if reason == Reason.EYE_CLOSED and best.confidence < MIN_OVERRULING_PROBABILITY:
                best = best._replace(assessment=Assessment(Verdict.NO_EYE, reason=reason))
            results.append(best)
        return results
