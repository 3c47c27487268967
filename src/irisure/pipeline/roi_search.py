"""Confines the search for an eye to a pyramid's `roi`.

The eye is located in the cropped image and segmented in the whole one, so a box that cuts the iris does not cut the
mask. It counts only if its center lies in the box.
"""

from collections.abc import Sequence
from dataclasses import replace

from irisure.assessment.fast_assessor import ScoredCandidate
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.geometry.roi import Roi
from irisure.pipeline.batching import apply_where
from irisure.pipeline.cascade import Cascade
from irisure.pipeline.pupil_cascade import PupilCascade, ScoredPupil
from irisure.pipeline.search import Pyramids
from irisure.structures.candidate import Detection
from irisure.structures.segmentation import Segmentation
from irisure.verdict import Assessment, Reason, Verdict

NOT_FOUND = Assessment(Verdict.NO_EYE, reason=Reason.EYE_NOT_FOUND)


class RoiCascade(Cascade):
    def find_eyes(self, pyramids: Pyramids) -> list[ScoredCandidate]:
        eyes = super().find_eyes([pyramid.crop_to_roi() for pyramid in pyramids])
        return apply_where((pyramid.roi for pyramid in pyramids), eyes, self._score_uncropped, pyramids, eyes)

    def _score_uncropped(self, pyramids: Pyramids, cropped: Sequence[ScoredCandidate]) -> list[ScoredCandidate]:
        starts = [
            _uncrop_detection(pyramid, eye.candidate.detection, eye.candidate.prediction.iris)
            for pyramid, eye in zip(pyramids, cropped, strict=True)
        ]
        eyes = self._score_with_augmentation(pyramids, self.search.predict(pyramids, starts))
        return [
            eye if pyramid.is_in_roi(eye.candidate.prediction.iris.center) else replace(eye, assessment=NOT_FOUND)
            for pyramid, eye in zip(pyramids, eyes, strict=True)
        ]


class RoiPupilCascade(PupilCascade):
    def find_pupils(self, pyramids: Pyramids) -> list[ScoredPupil]:
        pupils = super().find_pupils([pyramid.crop_to_roi() for pyramid in pyramids])
        selected = (
            pyramid.roi and pupil.assessment.verdict != Verdict.NO_EYE
            for pyramid, pupil in zip(pyramids, pupils, strict=True)
        )
        return apply_where(selected, pupils, self._score_uncropped, pyramids, pupils)

    def _score_uncropped(self, pyramids: Pyramids, cropped: Sequence[ScoredPupil]) -> list[ScoredPupil]:
        starts = [
            _uncrop_detection(pyramid, prediction.detection, prediction.ellipse)
            for pyramid, (prediction, *_) in zip(pyramids, cropped, strict=True)
        ]
        return [
            pupil if pyramid.is_in_roi(pupil.prediction.ellipse.center) else pupil._replace(assessment=NOT_FOUND)
            for pyramid, pupil in zip(pyramids, self.verify_eyes(pyramids, self.score(pyramids, starts)), strict=True)
        ]


def uncrop_segmentation(segmentation: Segmentation, roi: Roi, shape: tuple[int, int]) -> Segmentation:
    """Move a segmentation of the pixels in `roi` to the whole image, which has this `shape`."""
    rows, columns = segmentation.box
    pupil, iris = (e and replace(e, x=e.x + roi.x, y=e.y + roi.y) for e in (segmentation.pupil, segmentation.iris))
    return replace(
        segmentation,
        pupil=pupil,
        iris=iris,
        eyelids=(segmentation.upper_lid + roi[:2], segmentation.lower_lid + roi[:2]),
        shape=shape,
        box=(slice(rows.start + roi.y, rows.stop + roi.y), slice(columns.start + roi.x, columns.stop + roi.x)),
    )


def _uncrop_detection(pyramid: ImagePyramid, detection: Detection, ellipse: Ellipse) -> Detection:
    assert pyramid.roi
    return replace(detection, x=ellipse.x + pyramid.roi.x, y=ellipse.y + pyramid.roi.y, radius=max(ellipse.a, 1))
