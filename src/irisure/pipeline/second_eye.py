"""Finds the other eye of an image for any target: one detector pass, and a search only around a likely peak."""

from collections.abc import Iterator
from typing import NamedTuple

from irisure.detection.detector import detect_irises, detect_pupils, get_image_crop
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.roi import Roi
from irisure.pipeline.iris_pipeline import IrisPipeline, TrackState
from irisure.pipeline.result import Result
from irisure.pipeline.roi_search import NOT_FOUND
from irisure.pipeline.search import get_pair_crop
from irisure.structures.image import DecodedImage
from irisure.verdict import Reason, Verdict, is_located

_IRIS_PUPIL_RATIO = 2.5  # estimates the iris radius where only the pupil is known
_PEAK_COUNT = 4
_MIN_PEAK_SCORE = -2.0
# Lengths in iris radii. Human eyes are 10.7 apart; two close-ups side by side, about 3 to 6.
_SAME_EYE_DISTANCE = 1.5
_SEARCH_HALF_WIDTH = 2.6
_FACE_MARGIN, _CLOSE_UP_MARGIN = 9, 3
_MIN_CLOSE_UP_OFFSET = 0.12  # from the image's center, as a fraction of its side


class EyeLocation(NamedTuple):
    center: complex
    radius: float  # of the iris

    def is_near(self, other: EyeLocation) -> bool:
        return abs(self.center - other.center) < _SAME_EYE_DISTANCE * (self.radius + other.radius) / 2


class FoundEye(NamedTuple):
    result: Result
    state: TrackState = None
    location: EyeLocation | None = None  # None where the eye is missing, closed or probably segmented incorrectly

    @property
    def is_eye(self) -> bool:
        """Whether there is an eye, open or closed."""
        return self.result.reason != Reason.EYE_NOT_FOUND

    @property
    def is_accepted(self) -> bool:
        return self.result.verdict == Verdict.ACCEPT


def get_eye_location(pupil: Ellipse | None, iris: Ellipse | None) -> EyeLocation | None:
    if iris:
        return EyeLocation(iris.center, iris.a)
    return EyeLocation(pupil.center, _IRIS_PUPIL_RATIO * pupil.a) if pupil else None


def locate_result(result: Result) -> EyeLocation | None:
    segmentation = result.segmentation
    return get_eye_location(segmentation.pupil, segmentation.iris) if segmentation and is_located(result) else None


def find_eye(pipeline: IrisPipeline, image: DecodedImage, state: TrackState = None, roi: Roi | None = None) -> FoundEye:
    """Follow the eye from `state`, or else search for it. Its center lies in both `roi` and the image's own."""
    if roi:
        if not (roi := roi.intersect(image.search_region)):
            return FoundEye(Result.create(NOT_FOUND, image))
        image = image.restrict(roi)
    [(result, next_state)] = pipeline.track([image], [state])
    return FoundEye(result, next_state, locate_result(result))


def find_other_eyes(pipeline: IrisPipeline, image: DecodedImage, first: EyeLocation | None) -> Iterator[FoundEye]:
    """Yield the eyes that are apart from `first` and from each other. A closed one has the detector's location."""
    known = [first] if first else []
    for peak in _detect_peaks(pipeline, image, first):
        if any(map(peak.is_near, known)):
            continue
        half_width = min([_SEARCH_HALF_WIDTH * peak.radius, *(abs(peak.center - eye.center) / 2 for eye in known)])
        eye = find_eye(pipeline, image, roi=Roi.from_center(peak.center, half_width))
        if eye.is_eye:
            known.append(eye.location or peak)
            yield eye._replace(location=peak) if eye.result.reason == Reason.EYE_CLOSED and not eye.location else eye


def has_second_eye(pipeline: IrisPipeline, result: Result) -> bool:
    """Whether the image of `result` shows another open eye. A close-up of one eye is ruled out by its framing."""
    image, first = result.decoded_image, locate_result(result)
    if not (first and _may_frame_two_eyes(first, image.gray.shape)):
        return False
    return any(eye.is_accepted for eye in find_other_eyes(pipeline, image, first))


def _may_frame_two_eyes(eye: EyeLocation, shape: tuple[int, ...]) -> bool:
    for position, side in ((eye.center.real, shape[1]), (eye.center.imag, shape[0])):
        offset = abs(position - side / 2)
        min_margin = _CLOSE_UP_MARGIN if offset > _MIN_CLOSE_UP_OFFSET * side else _FACE_MARGIN
        if side / 2 + offset > min_margin * eye.radius:
            return True
    return False


def _detect_peaks(pipeline: IrisPipeline, image: DecodedImage, first: EyeLocation | None) -> list[EyeLocation]:
    detector, pyramid = pipeline.bundle.detector, image.build_pyramid()
    crop = get_pair_crop(detector, pyramid, *first) if first else get_image_crop(detector, pyramid)
    detect, ratio = (detect_pupils, _IRIS_PUPIL_RATIO) if pipeline.uses_pupil_stage else (detect_irises, 1)
    (peaks,) = detect(detector, [pyramid], [crop], _PEAK_COUNT)
    return [EyeLocation(complex(peak.x, peak.y), ratio * peak.radius) for peak in peaks if peak.score > _MIN_PEAK_SCORE]
