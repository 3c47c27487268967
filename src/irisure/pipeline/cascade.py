"""Chooses how much search each image gets, by the fast assessor's confidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from irisure.assessment.fast_assessor import EyeEvidence, ScoredCandidate, get_no_eye_reason, score_candidates
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.models.bundle import SegmentationNetworks
from irisure.models.network import Network
from irisure.pipeline.batching import apply_where
from irisure.pipeline.pupil_cascade import get_pupil_detection, predict_in_best_channel
from irisure.pipeline.search import CandidateSearch, Pyramids, is_certain_eye, may_be_eye
from irisure.structures.candidate import EyeCandidate, PupilPrediction
from irisure.structures.options import Target
from irisure.verdict import Assessment, Reason

_MAX_DETECTION_OFFSET = 0.2  # further from the crop's center, the occluded parts are predicted less accurately
_MIN_PART_PROBABILITY = 0.25
_MIN_FACE_WIDTH = 14  # in iris radii; a narrower image cannot hold two eyes
_SAME_IRIS_DISTANCE = 0.25  # Hausdorff distance, in iris radii
# Test-time augmentation changes no verdict from a `p_correct` of 0.95, which is 5 times the risk of an early exit.
_SINGLE_PASS_RISK_FACTOR = 5


def can_exit_early(scored: ScoredCandidate, early_exit_threshold: float) -> bool:
    return scored.confidence >= early_exit_threshold and scored.candidate.detection_offset <= _MAX_DETECTION_OFFSET


def is_false_detection(scored: ScoredCandidate, assessment: Assessment) -> bool:
    """Whether a doubtful eye has neither a plausible pupil nor a plausible limbus. Format 1 bundles cannot tell."""
    if not scored.evidence.pupil or is_certain_eye(scored.candidate) or assessment.reason == Reason.EYE_CLOSED:
        return False
    parts = [probability for probability in (assessment.p_pupil, assessment.p_iris) if probability is not None]
    return max(parts, default=1) < _MIN_PART_PROBABILITY and assessment.reason != Reason.IRIS_TOO_SMALL


def scale_risk(probability: float, factor: float) -> float:
    return 1 - factor * (1 - probability)


def collect_evidence(
    network: Network | None, pyramids: Pyramids, candidates: Sequence[EyeCandidate]
) -> list[EyeEvidence]:
    """Run the pupil stage, if there is a `network` for it, on each candidate that may be an open eye."""
    pupils: Sequence[PupilPrediction | None] = [None] * len(candidates)
    if network:
        selected = (not get_no_eye_reason(candidate) for candidate in candidates)
        starts = list(map(get_pupil_detection, candidates))
        pupils = apply_where(selected, pupils, partial(predict_in_best_channel, network), pyramids, starts)
    return list(map(EyeEvidence, pyramids, candidates, pupils, strict=True))


@dataclass(frozen=True)
class Cascade:
    networks: SegmentationNetworks
    target: Target = Target.ALL
    is_thorough: bool = True  # False leaves out the finer scales, and the other eye of a face

    @cached_property
    def search(self) -> CandidateSearch:
        return CandidateSearch(self.networks.detector, self.networks.segmenter)

    def score(self, pyramids: Pyramids, candidates: Sequence[EyeCandidate]) -> list[ScoredCandidate]:
        eyes = collect_evidence(self.networks.pupil, pyramids, candidates)
        return score_candidates(self.networks.fast_assessor, eyes, self.target, self.networks.thresholds)

    def find_eyes(self, pyramids: Pyramids) -> list[ScoredCandidate]:
        """Return the best eye of each image: from a single pass where that is confident, else from a full search."""
        best = self._find_first_eyes(pyramids)
        # In a face, the first eye may be closed or occluded while the other is not.
        selected = map(self._may_have_better_eye, pyramids, best, strict=True)
        others = apply_where(selected, [None] * len(best), self._find_second_eyes, pyramids, best)
        return list(map(_select_more_confident, best, others, strict=True))

    def find_pairs(self, pyramids: Pyramids) -> list[tuple[ScoredCandidate, ScoredCandidate | None]]:
        """Return the best eye of each image and the other one, open or closed."""
        first = self._find_first_eyes(pyramids)
        second = self._find_second_eyes(pyramids, first, is_anywhere=True)
        # Where the first may be a false detection, the second is the one to pair.
        is_doubtful = [
            not (self._is_accepted(eye) or is_certain_eye(eye.candidate))
            and _select_more_confident(eye, other) is not eye
            for eye, other in zip(first, second, strict=True)
        ]
        partners = apply_where(is_doubtful, first, partial(self._find_second_eyes, is_anywhere=True), pyramids, second)
        return [
            (other, partner) if other and doubtful else (eye, other)
            for eye, other, partner, doubtful in zip(first, second, partners, is_doubtful, strict=True)
        ]

    def is_confident(self, scored: ScoredCandidate) -> bool:
        """Whether further passes would add nothing."""
        return can_exit_early(scored, scale_risk(self.networks.thresholds.early_exit, _SINGLE_PASS_RISK_FACTOR))

    def is_probable_eye(self, candidate: EyeCandidate | None) -> bool:
        return candidate is not None and candidate.eye_logit > self.networks.thresholds.eye_margin

    def find_references(
        self, pyramids: Pyramids, own: Sequence[ScoredCandidate], irises: Sequence[Ellipse]
    ) -> list[ScoredCandidate]:
        """Return our candidate to compare each external iris with. `own` may be wrong, or be the other eye.

        `own` has priority, since a crop around a wrong segmentation may repeat its error.
        """
        selected = map(self._needs_roi_search, own, irises, strict=True)
        return apply_where(selected, own, self._search_references, pyramids, own, irises)

    def _needs_search(self, scored: ScoredCandidate) -> bool:
        return not self.is_confident(scored)

    def _is_accepted(self, scored: ScoredCandidate) -> bool:
        return scored.confidence >= self.networks.thresholds.accept

    def _find_first_eyes(self, pyramids: Pyramids) -> list[ScoredCandidate]:
        scored = self.score(pyramids, self.search.search_single_pass(pyramids))
        selected = (self.is_thorough and self._needs_search(eye) for eye in scored)
        return self._augment_uncertain(pyramids, apply_where(selected, scored, self._search_scales, pyramids, scored))

    def _search_scales(self, pyramids: Pyramids, initial: Sequence[ScoredCandidate]) -> list[ScoredCandidate]:
        best = self.search.search_scales(pyramids, [scored.candidate for scored in initial])
        is_new = (candidate is not scored.candidate for candidate, scored in zip(best, initial, strict=True))
        return apply_where(is_new, initial, self.score, pyramids, best)

    def _may_have_better_eye(self, pyramid: ImagePyramid, scored: ScoredCandidate) -> bool:
        is_face = max(pyramid.image.shape) > _MIN_FACE_WIDTH * scored.candidate.prediction.iris.a
        return self.is_thorough and is_face and not self._is_accepted(scored) and self.is_probable_eye(scored.candidate)

    def _find_second_eyes(
        self, pyramids: Pyramids, first: Sequence[ScoredCandidate], is_anywhere: bool = False
    ) -> list[ScoredCandidate | None]:
        """Search each face for its other eye and, with `is_anywhere`, the whole image where that finds none."""
        missing, eyes = [None] * len(pyramids), [scored.candidate for scored in first]
        search = self.search.search_second_eye
        others = apply_where(map(_is_eye, eyes), missing, partial(search, is_in_face=True), pyramids, eyes)
        selected = (
            is_anywhere and _is_eye(eye) and not self.is_probable_eye(other)
            for eye, other in zip(eyes, others, strict=True)
        )
        others = apply_where(selected, others, partial(search, is_in_face=False), pyramids, eyes)
        return apply_where(map(_is_eye, others), missing, self._score_with_augmentation, pyramids, others)

    def _score_with_augmentation(self, pyramids: Pyramids, candidates: Sequence[EyeCandidate]) -> list[ScoredCandidate]:
        return self._augment_uncertain(pyramids, self.score(pyramids, candidates))

    def _augment_uncertain(self, pyramids: Pyramids, scored: Sequence[ScoredCandidate]) -> list[ScoredCandidate]:
        def augment(pyramids: Pyramids, scored: Sequence[ScoredCandidate]) -> list[ScoredCandidate]:
            return self.score(pyramids, self.search.augment(pyramids, [eye.candidate for eye in scored]))

        selected = (self._needs_search(eye) and may_be_eye(eye.candidate) for eye in scored)
        return apply_where(selected, scored, augment, pyramids, scored)

    def _needs_roi_search(self, own: ScoredCandidate, iris: Ellipse) -> bool:
        own_iris = own.candidate.prediction.iris
        is_same = self._is_accepted(own) and own_iris.distance_to(iris) < _SAME_IRIS_DISTANCE * own_iris.a
        return _is_apart(own_iris, iris) or (self._needs_search(own) and not is_same)

    def _search_references(
        self, pyramids: Pyramids, own: Sequence[ScoredCandidate], irises: Sequence[Ellipse]
    ) -> list[ScoredCandidate]:
        local_candidates = self.score(pyramids, self.search.search_in_roi(pyramids, irises))
        references = []
        for first, local, iris in zip(own, local_candidates, irises, strict=True):
            is_other_eye = _is_apart(first.candidate.prediction.iris, iris) and self._is_accepted(local)
            references.append(local if is_other_eye or local.confidence > first.confidence else first)
        return references


def _select_more_confident(first: ScoredCandidate, other: ScoredCandidate | None) -> ScoredCandidate:
    return other if other and other.confidence > first.confidence else first


def _is_eye(candidate: EyeCandidate | None) -> bool:
    return candidate is not None and get_no_eye_reason(candidate) != Reason.EYE_NOT_FOUND


def _is_apart(own: Ellipse, external: Ellipse) -> bool:
    return abs(own.center - external.center) > own.a + min(external.a, own.a)
