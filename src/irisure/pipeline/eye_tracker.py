"""Follows the eyes of a video, and keeps each track on its own eye."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from irisure.geometry.roi import Roi
from irisure.pipeline.iris_pipeline import IrisPipeline, TrackState
from irisure.pipeline.result import Result
from irisure.pipeline.roi_search import NOT_FOUND
from irisure.pipeline.search_schedule import SearchSchedule
from irisure.pipeline.second_eye import EyeLocation, FoundEye, find_eye, find_other_eyes
from irisure.structures.image import DecodedImage
from irisure.verdict import is_located


class Anchor(NamedTuple):
    """Where a track's eye was last located, and in which frame."""

    location: EyeLocation
    image: DecodedImage


class EyeTracker:
    """Tracks 0 and 1 are the two eyes of a video. The first `eye_count` are reported.

    Once both are known, each is searched for only on its own side, and a lost eye's location moves with the other's.
    """

    def __init__(self, pipeline: IrisPipeline, eye_count: int) -> None:
        self._thorough_pipeline, self._eye_count, self._schedule = pipeline, eye_count, SearchSchedule()
        self._anchors: dict[int, Anchor] = {}
        self._states: dict[int, TrackState] = {}
        self._is_restarting = True

    @property
    def has_pair(self) -> bool:
        return len(self._anchors) == 2

    @property
    def _pipeline(self) -> IrisPipeline:
        return self._thorough_pipeline if self._schedule.is_due else self._thorough_pipeline.quick

    def restart(self) -> None:
        """Search the next frame as a new tracker would. Only the identity of the eyes is kept."""
        self._states, self._is_restarting, self._schedule = {}, True, SearchSchedule()

    def resume(self, anchors: Mapping[int, Anchor]) -> None:
        """Continue the tracks of another tracker."""
        self._anchors = dict(anchors)
        if len(anchors) == 1:
            [(track, (location, image))] = anchors.items()
            if (other := self._find_second_eye(image, location)) and other.location:
                self._anchors[1 - track] = Anchor(other.location, image)

    def update(self, image: DecodedImage) -> list[Result]:
        eyes = self._follow_pair(image) if self.has_pair and not self._is_restarting else {}
        if not any(eye.location for eye in eyes.values()):
            eyes |= self._search(image)
        self._move_anchors(image, eyes)
        for track in range(self._eye_count):
            if track not in eyes:
                eyes[track] = self._follow(image, track) if self.has_pair else FoundEye(Result.create(NOT_FOUND, image))
        self._states = {track: eye.state for track, eye in eyes.items()}
        self._schedule.record_frame(all(eyes[track].is_accepted for track in range(self._eye_count)))
        return [eyes[track].result for track in range(self._eye_count)]

    def _follow(self, image: DecodedImage, track: int) -> FoundEye:
        own, other = self._anchors[track].location, self._anchors[1 - track].location
        return find_eye(self._pipeline, image, self._states.get(track), _get_own_side(own, other))

    def _follow_pair(self, image: DecodedImage) -> dict[int, FoundEye]:
        eyes = {0: self._follow(image, 0)}
        if self._eye_count == 2 or not eyes[0].location:
            eyes[1] = self._follow(image, 1)
        return eyes

    def _search(self, image: DecodedImage) -> dict[int, FoundEye]:
        """Search the whole frame, and assign what it shows to the tracks."""
        known_track = min(self._anchors, default=0)
        first = find_eye(self._pipeline, image, self._states.get(known_track))
        eyes = [first] if first.location else []
        if not eyes and self._eye_count == 2:  # the best candidate may be a closed eye beside an open one
            eyes = _sort_by_evidence(find_other_eyes(self._pipeline, image, None))[:2]
        elif eyes and (self._eye_count == 2 or self._is_restarting or self.has_pair):
            eyes += filter(None, [self._find_second_eye(image, first.location)])
        if not any(is_located(eye.result) for eye in eyes):
            return {} if self.has_pair else {known_track: first}
        self._is_restarting = False
        track = self._assign_track(image, [eye.location for eye in eyes if eye.location])
        return dict(zip((track, 1 - track), eyes, strict=False))

    def _find_second_eye(self, image: DecodedImage, first: EyeLocation | None) -> FoundEye | None:
        """A closed or rejected eye may be a false detection, so it counts only where two eyes are expected."""
        others = () if image.roi else find_other_eyes(self._pipeline, image, first)
        return next((eye for eye in _sort_by_evidence(others) if self._eye_count == 2 or eye.is_accepted), None)

    def _assign_track(self, image: DecodedImage, locations: Sequence[EyeLocation]) -> int:
        """Return the track of the first of one or two `locations`."""
        location, *others = locations
        if self.has_pair or (others and self._anchors):
            # For two eyes and two anchors, least squares keeps the order of the eyes, however far they have moved.
            costs = [
                sum(map(self._get_squared_distance, tracks, locations, strict=False)) for tracks in ((0, 1), (1, 0))
            ]
            return int(costs[1] < costs[0])
        if others:
            offset = others[0].center - location.center
            return int(max(offset.real, offset.imag, key=abs) < 0)  # numbered from the left, or from the top
        for track, anchor in self._anchors.items():
            is_same = location.is_near(anchor.location) or not self._is_other_eye(anchor, Anchor(location, image))
            return track if is_same else 1 - track
        return self._get_expected_track(image, location)

    def _get_squared_distance(self, track: int, location: EyeLocation) -> float:
        return abs(self._anchors[track].location.center - location.center) ** 2 if track in self._anchors else 0

    def _get_expected_track(self, image: DecodedImage, location: EyeLocation) -> int:
        """A single eye is the first, unless two are expected and it lies well to the right of the frame's center."""
        mirrored = location._replace(center=image.gray.shape[1] - location.center.conjugate())
        return int(
            self._eye_count == 2 and location.center.real > mirrored.center.real and not location.is_near(mirrored)
        )

    def _is_other_eye(self, previous: Anchor, current: Anchor) -> bool:
        """Tell a second eye from one that has moved: a frame shows both open, or each shows the other one closed."""
        if self._get_expected_track(current.image, current.location) != self._get_expected_track(*previous[::-1]):
            return True
        eyes = [
            find_eye(self._pipeline, own.image, roi=_get_own_side(other.location, own.location))
            for own, other in ((previous, current), (current, previous))
        ]
        return any(eye.location for eye in eyes) or all(eye.is_eye for eye in eyes)

    def _move_anchors(self, image: DecodedImage, eyes: Mapping[int, FoundEye]) -> None:
        located = {track: Anchor(eye.location, image) for track, eye in eyes.items() if eye.location}
        if self.has_pair and len(located) == 1:
            [(track, (location, _))] = located.items()
            lost = self._anchors[1 - track].location
            center = lost.center + location.center - self._anchors[track].location.center
            located[1 - track] = Anchor(lost._replace(center=center), image)
        self._anchors |= located


def _get_own_side(own: EyeLocation, other: EyeLocation) -> Roi:
    """Return a box around `own` that reaches halfway to `other`."""
    return Roi.from_center(own.center, abs(other.center - own.center) / 2)


def _sort_by_evidence(eyes: Iterable[FoundEye]) -> list[FoundEye]:
    """Accepted eyes come first, and those without a location last."""
    return sorted(eyes, key=lambda eye: (not eye.is_accepted, not is_located(eye.result), not eye.location))
