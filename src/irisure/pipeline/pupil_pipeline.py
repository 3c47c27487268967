"""The stages of `IrisPipeline` for `Target.PUPIL`."""

from collections.abc import Sequence
from dataclasses import dataclass

from irisure.assessment.assessor import apply_calibrations
from irisure.assessment.pupil_assessor import assess_pupils
from irisure.models.calibration import Calibration
from irisure.pipeline.pupil_cascade import PupilCascade, ScoredPupil
from irisure.pipeline.pupil_following import PupilFollower
from irisure.pipeline.result import Result
from irisure.pipeline.search import Pyramids
from irisure.segmentation.postprocessing import create_pupil_segmentation
from irisure.structures.candidate import Detection
from irisure.structures.image import DecodedImage
from irisure.structures.segmentation import Segmentation, remove_iris
from irisure.verdict import Verdict


@dataclass(frozen=True)
class PupilPipeline:
    cascade: PupilCascade
    calibrations: Sequence[Calibration]

    def track(
        self, images: Sequence[DecodedImage], previous: Sequence[ScoredPupil | None]
    ) -> list[tuple[Result, ScoredPupil | None]]:
        tracked = PupilFollower(self.cascade).track([image.build_pyramid() for image in images], previous)
        return [(self._finalize(image, pupil), state) for image, (pupil, state) in zip(images, tracked, strict=True)]

    def segment_at(
        self, images: Sequence[DecodedImage], pyramids: Pyramids, starts: Sequence[Detection]
    ) -> list[Result]:
        return list(map(self._finalize, images, self.cascade.score(pyramids, starts), strict=True))

    def assess(
        self, images: Sequence[DecodedImage], pyramids: Pyramids, segmentations: Sequence[Segmentation]
    ) -> list[Result]:
        """Compare each external pupil with the one that the pupil stage finds around it."""
        pupils = [segmentation.pupil or segmentation.limbus.scale(0.4) for segmentation in segmentations]
        starts = self.cascade.search.redetect(pyramids, [Detection(p.x, p.y, p.a, 0, 0) for p in pupils])
        references = [scored.prediction for scored in self.cascade.score(pyramids, starts)]
        external = [segmentation.pupil for segmentation in segmentations]
        assessments = assess_pupils(self.cascade.assessor, references, external, self.cascade.thresholds.accept)
        assessments = self.cascade.verifier.verify_external(pyramids, references, assessments)
        results = map(Result.create, assessments, images, map(remove_iris, segmentations), strict=True)
        return [apply_calibrations(result, self.calibrations) for result in results]

    def _finalize(self, image: DecodedImage, pupil: ScoredPupil) -> Result:
        prediction, assessment, _ = pupil
        if assessment.verdict == Verdict.NO_EYE:
            return Result.create(assessment, image)
        segmentation = create_pupil_segmentation(
            prediction.ellipse, prediction.aperture_crop, prediction.aperture, image.gray.shape
        )
        return Result.create(apply_calibrations(assessment, self.calibrations), image, segmentation)
