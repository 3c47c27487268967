"""Follows an iris from frame to frame with one pass of the segmentation network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from irisure.assessment.fast_assessor import ScoredCandidate
from irisure.pipeline.batching import apply_where
from irisure.pipeline.cascade import Cascade, can_exit_early, scale_risk
from irisure.pipeline.search import Pyramids
from irisure.structures.candidate import EyeCandidate

_TRACKED_RISK_FACTOR = 3  # tracked frames exit early at `p_correct >= 0.97` instead of 0.99
_KEPT_RISK_FACTOR = 10  # a pass without the detector is repeated with it only below 0.9


class IrisState(NamedTuple):
    """Where a track last located its eye. Unless `is_confident`, the next frame detects the eye anew around it."""

    candidate: EyeCandidate
    is_confident: bool = False


@dataclass(frozen=True)
class IrisFollower:
    cascade: Cascade

    @property
    def early_exit_threshold(self) -> float:
        return scale_risk(self.cascade.networks.thresholds.early_exit, _TRACKED_RISK_FACTOR)

    def create_state(self, eye: ScoredCandidate) -> IrisState:
        return IrisState(eye.candidate, can_exit_early(eye, self.early_exit_threshold))

    def follow(self, pyramids: Pyramids, previous: Sequence[IrisState]) -> list[ScoredCandidate | None]:
        """Segment each frame where its eye was. None where that shows no eye, or one outside the `roi`."""
        candidates, selected = [state.candidate for state in previous], (state.is_confident for state in previous)
        eyes = apply_where(selected, [None] * len(previous), self._follow_directly, pyramids, candidates)
        eyes = apply_where((not eye for eye in eyes), eyes, self._detect_nearby, pyramids, candidates)
        return [
            eye
            if self.cascade.is_probable_eye(eye.candidate) and pyramid.is_in_roi(eye.candidate.prediction.iris.center)
            else None
            for pyramid, eye in zip(pyramids, filter(None, eyes), strict=True)
        ]

    def _follow_directly(self, pyramids: Pyramids, previous: Sequence[EyeCandidate]) -> list[ScoredCandidate | None]:
        threshold = scale_risk(self.cascade.networks.thresholds.early_exit, _KEPT_RISK_FACTOR)
        scored = self.cascade.score(pyramids, self.cascade.search.search_from_track(pyramids, previous))
        return [eye if can_exit_early(eye, threshold) else None for eye in scored]

    def _detect_nearby(self, pyramids: Pyramids, previous: Sequence[EyeCandidate]) -> list[ScoredCandidate]:
        irises = [candidate.prediction.iris for candidate in previous]
        return self.cascade.score(pyramids, self.cascade.search.search_near(pyramids, irises))
