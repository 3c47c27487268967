"""Follows a pupil from frame to frame. Most frames take one pass of the pupil stage and none of the other networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from irisure.pipeline.batching import apply_where
from irisure.pipeline.pupil_cascade import PupilCascade, ScoredPupil
from irisure.pipeline.search import Pyramids, is_certain_eye
from irisure.structures.candidate import Detection
from irisure.verdict import MIN_LOCATED_PROBABILITY


@dataclass(frozen=True)
class PupilFollower:
    cascade: PupilCascade

    def track(
        self, pyramids: Pyramids, previous: Sequence[ScoredPupil | None]
    ) -> list[tuple[ScoredPupil, ScoredPupil | None]]:
        """Return each frame's pupil, and the state for the next frame."""
        followed = apply_where(previous, [None] * len(pyramids), self._follow, pyramids, previous)
        selected = map(self._needs_search, followed)
        found = apply_where(selected, followed, self._search, pyramids, followed)
        # A lost pupil's position remains a start for later frames, but a pupil found there must be verified anew.
        return [
            (pupil, pupil if pupil.is_plausible else last and last._replace(verification=None))
            for pupil, last in zip(filter(None, found), previous, strict=True)
        ]

    def _follow(self, pyramids: Pyramids, previous: Sequence[ScoredPupil]) -> list[ScoredPupil | None]:
        """Run the pupil stage where the pupil was. None where it finds none, or one outside the `roi`."""
        starts = list(map(_center_on_pupil, previous))
        return [
            self._reuse_verification(pupil, last)
            if pupil.is_plausible and pyramid.is_in_roi(pupil.prediction.ellipse.center)
            else None
            for pyramid, last, pupil in zip(pyramids, previous, self.cascade.score(pyramids, starts), strict=True)
        ]

    def _reuse_verification(self, pupil: ScoredPupil, last: ScoredPupil) -> ScoredPupil:
        if not (verification := last.verification):
            return pupil
        assessment = self.cascade.verifier.apply(verification, pupil.prediction, pupil.assessment)
        return ScoredPupil(pupil.prediction, assessment, verification)

    def _needs_search(self, followed: ScoredPupil | None) -> bool:
        if not (followed and followed.verification):
            return True
        return self.cascade.is_thorough and followed.confidence < self.cascade.thresholds.accept

    def _search(self, pyramids: Pyramids, followed: Sequence[ScoredPupil | None]) -> list[ScoredPupil]:
        """Verify the followed pupil first: the whole frame is searched only if that leaves it in doubt."""
        verified = apply_where(followed, followed, self._verify_again, pyramids, followed)
        selected = (not (pupil and pupil.confidence >= MIN_LOCATED_PROBABILITY) for pupil in verified)
        found = apply_where(selected, verified, self.cascade.find_pupils, pyramids)
        return [max(filter(None, pair), key=attrgetter("confidence")) for pair in zip(found, verified, strict=True)]

    def _verify_again(self, pyramids: Pyramids, followed: Sequence[ScoredPupil]) -> list[ScoredPupil]:
        """The assessor reads the detector's score, so that is renewed too."""
        starts = self.cascade.search.redetect(pyramids, list(map(_center_on_pupil, followed)))
        scored = self.cascade.score(pyramids, starts)
        return [
            self._reuse_verification(pupil, last) if _has_clearer_eye(last, verified) else verified
            for pupil, last, verified in zip(scored, followed, self.cascade.verify_eyes(pyramids, scored), strict=True)
        ]


def _has_clearer_eye(earlier: ScoredPupil, current: ScoredPupil) -> bool:
    """An unbroken track stays on the eye that it verified, also at a gaze where the eye is hard to recognize."""
    before, now = earlier.verification, current.verification
    return bool(before and now and is_certain_eye(before.eye) and not is_certain_eye(now.eye))


def _center_on_pupil(pupil: ScoredPupil) -> Detection:
    ellipse = pupil.prediction.ellipse
    return Detection(ellipse.x, ellipse.y, ellipse.a, 0, pupil.prediction.detection.score)
