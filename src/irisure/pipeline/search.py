"""The ways to generate eye candidates. Each takes one item per image, and returns one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from operator import attrgetter

from irisure.detection.detector import detect_irises, get_image_crop
from irisure.geometry.crop import AffineCrop
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.models.network import Network
from irisure.pipeline.batching import apply_to_groups, apply_where
from irisure.segmentation.network import average_predictions, predict_crops
from irisure.structures.candidate import CropPrediction, Detection, EyeCandidate

type Pyramids = Sequence[ImagePyramid]

_CERTAIN_EYE_LOGIT = 10  # hardly any non-eye reaches it
_MIN_IRIS_RADIUS = 4  # pixels; smaller detections are not worth a forward pass
_DETECTABLE_RADIUS = 7  # in the detector's input pixels
_ROI_HALF_WIDTH = 2.6  # in iris radii
_MIN_PEAK_SCORE = -2.0  # of the detector; a lower peak is not worth a forward pass
_FACE_SCALE = 2  # covers 13.7 iris radii around an eye; a human's other eye is 10.7 away
_MAX_SCALE = 10
_MIN_RETRIED_ROLL = 30  # degrees
_DETECTIONS_PER_SCALE = {1: 3, 2: 2, 4: 3, 8: 3}
_get_eye_logit = attrgetter("eye_logit")


@dataclass(frozen=True)
class CandidateSearch:
    detector: Network
    segmenter: Network

    def predict(self, pyramids: Pyramids, detections: Sequence[Detection]) -> list[EyeCandidate]:
        """Run one forward pass at each detection."""
        return list(map(EyeCandidate, detections, predict_crops(self.segmenter, pyramids, detections), strict=True))

    def search_single_pass(self, pyramids: Pyramids) -> list[EyeCandidate]:
        return self.predict(pyramids, [best for (best,) in self._detect(pyramids, 1, 1)])

    def search_from_track(self, pyramids: Pyramids, previous: Sequence[EyeCandidate]) -> list[EyeCandidate]:
        """Run one forward pass where the iris was in the previous frame."""
        return self.predict(pyramids, [_center_on_iris(candidate) for candidate in previous])

    def search_multiscale(self, pyramids: Pyramids, initial: Sequence[EyeCandidate]) -> list[EyeCandidate]:
        """Apply `search_scales`, then test-time augmentation."""
        return self.augment(pyramids, self.search_scales(pyramids, initial))

    def search_scales(self, pyramids: Pyramids, initial: Sequence[EyeCandidate]) -> list[EyeCandidate]:
        """Detect at finer scales while the best candidate may be no eye."""
        best = list(initial)
        for scale in _DETECTIONS_PER_SCALE:
            min_side = self.detector.spec.input_size * scale if scale > 1 else 0
            selected = (
                max(pyramid.image.shape) >= min_side and not is_certain_eye(candidate)
                for pyramid, candidate in zip(pyramids, best, strict=True)
            )
            best = apply_where(selected, best, partial(self._search_scale, scale), pyramids, initial, best)
        return best

    def search_in_roi(self, pyramids: Pyramids, irises: Sequence[Ellipse]) -> list[EyeCandidate]:
        """Detect around each of `irises`, and apply test-time augmentation where there may be an eye."""
        candidates = self.search_near(pyramids, irises)
        selected = map(may_be_eye, candidates)
        return apply_where(selected, candidates, self.augment, pyramids, candidates)

    def search_near(self, pyramids: Pyramids, irises: Sequence[Ellipse]) -> list[EyeCandidate]:
        """Run one forward pass at the best detection around each of `irises`."""
        crops = []
        for pyramid, iris in zip(pyramids, irises, strict=True):
            radius = min(max(iris.a, _MIN_IRIS_RADIUS), max(pyramid.image.shape))
            crops.append(
                AffineCrop.from_center(iris.x, iris.y, _ROI_HALF_WIDTH * radius, self.detector.spec.input_size)
            )
        return self.predict(pyramids, [best for (best,) in detect_irises(self.detector, pyramids, crops)])

    def retry(self, pyramids: Pyramids, rejected: Sequence[EyeCandidate]) -> list[list[EyeCandidate]]:
        """Return alternatives to candidates whose position, size or roll may have misled the network."""
        redetected = self.search_near(pyramids, [candidate.prediction.iris for candidate in rejected])
        upright = [
            [replace(_center_on_iris(c), roll_degrees=0)] if abs(c.detection.roll_degrees) > _MIN_RETRIED_ROLL else []
            for c in rejected
        ]
        groups = zip(redetected, apply_to_groups(self.predict, upright, pyramids), strict=True)
        return [[candidate, *others] for candidate, others in groups]

    def search_second_eye(
        self, pyramids: Pyramids, first_eyes: Sequence[EyeCandidate], is_in_face: bool
    ) -> list[EyeCandidate | None]:
        """Return the most probable eye that is apart from the first and of a similar size.

        With `is_in_face`, the search reaches only as far as a face's other eye.
        """
        irises, detections = [candidate.prediction.iris for candidate in first_eyes], []
        for pyramid, iris in zip(pyramids, irises, strict=True):  # the scale, and so the input size, differs by image
            crop = get_pair_crop(self.detector, pyramid, iris.center, iris.a, is_in_face)
            (peaks,) = detect_irises(self.detector, [pyramid], [crop], 8)
            detections.append([d for d in peaks if _can_pair(iris, Ellipse(d.x, d.y, d.radius, d.radius))][:3])
        return [
            max((c for c in candidates if _can_pair(iris, c.prediction.iris)), key=_get_eye_logit, default=None)
            for iris, candidates in zip(irises, self._predict_until_certain(pyramids, detections), strict=True)
        ]

    def augment(self, pyramids: Pyramids, candidates: Sequence[EyeCandidate]) -> list[EyeCandidate]:
        """Test-time augmentation: average a mirrored, a tighter and a wider crop centered on each predicted iris."""
        detections = [candidate.detection for candidate in candidates]

        def predict(
            previous: Sequence[CropPrediction], scale: float, roll_degrees: float, mirror: bool = False
        ) -> list[CropPrediction]:
            centered = [_recenter(d, p.iris, scale, roll_degrees) for d, p in zip(detections, previous, strict=True)]
            return predict_crops(self.segmenter, pyramids, centered, mirror)

        mirrored = predict([candidate.prediction for candidate in candidates], 1, 0, mirror=True)
        augmented = zip(predict(mirrored, 0.97, 4), mirrored, predict(mirrored, 1.1, -6), strict=True)
        return [
            EyeCandidate(detection, average_predictions(predictions), predictions)
            for detection, predictions in zip(detections, augmented, strict=True)
        ]

    def _detect(self, pyramids: Pyramids, scale: int, count: int) -> list[list[Detection]]:
        crops = [get_image_crop(self.detector, pyramid, scale) for pyramid in pyramids]
        return detect_irises(self.detector, pyramids, crops, count)

    def _search_scale(
        self, scale: int, pyramids: Pyramids, initial: Sequence[EyeCandidate], best: Sequence[EyeCandidate]
    ) -> list[EyeCandidate]:
        peaks = self._detect(pyramids, scale, _DETECTIONS_PER_SCALE[scale])
        detections = [
            [detection for detection in group if detection != first.detection and detection.radius >= _MIN_IRIS_RADIUS]
            for group, first in zip(peaks, initial, strict=True)
        ]
        groups = self._predict_until_certain(pyramids, detections)
        return [max([current, *group], key=_get_eye_logit) for current, group in zip(best, groups, strict=True)]

    def _predict_until_certain(
        self, pyramids: Pyramids, detections: Sequence[Sequence[Detection]]
    ) -> list[list[EyeCandidate]]:
        """Predict at each image's likely `detections` in their order, until one is certainly an eye."""
        groups: list[list[EyeCandidate]] = [[] for _ in pyramids]
        for ranked in zip_longest(*detections):
            selected = (
                detection and detection.score > _MIN_PEAK_SCORE and not any(map(is_certain_eye, group))
                for detection, group in zip(ranked, groups, strict=True)
            )
            candidates = apply_where(selected, [None] * len(groups), self.predict, pyramids, ranked)
            groups = [[*group, new] if new else group for group, new in zip(groups, candidates, strict=True)]
        return groups


def is_certain_eye(candidate: EyeCandidate) -> bool:
    return candidate.eye_logit > _CERTAIN_EYE_LOGIT


def may_be_eye(candidate: EyeCandidate) -> bool:
    """Whether further passes might still show an eye."""
    return candidate.eye_logit > 0


def get_pair_crop(
    detector: Network, pyramid: ImagePyramid, center: complex, radius: float, is_in_face: bool = False
) -> AffineCrop:
    """Return a crop in which an iris of this `radius` is detectable: the whole image, or the face around `center`."""
    size = detector.spec.input_size
    scale = math.ceil(_DETECTABLE_RADIUS * max(pyramid.image.shape) / (size * radius))
    if is_in_face and scale > _FACE_SCALE:
        half_width = _FACE_SCALE * size / 2 * radius / _DETECTABLE_RADIUS
        return AffineCrop.from_center(center.real, center.imag, half_width, _FACE_SCALE * size)
    return get_image_crop(detector, pyramid, min(scale, _MAX_SCALE))


def _center_on_iris(candidate: EyeCandidate) -> Detection:
    iris = candidate.prediction.iris
    return replace(candidate.detection, x=iris.x, y=iris.y, radius=iris.a)


def _recenter(detection: Detection, iris: Ellipse, scale: float, roll_degrees: float) -> Detection:
    """The radius is clamped near that of `detection`, so that a non-eye cannot shrink it to 0."""
    radius = min(max(iris.a, 0.6 * detection.radius), 1.7 * detection.radius) * scale
    return Detection(iris.x, iris.y, radius, detection.roll_degrees + roll_degrees, detection.score)


def _can_pair(first: Ellipse, second: Ellipse) -> bool:
    return abs(second.center - first.center) > 3 * first.a and 0.55 < second.a / first.a < 1.8
