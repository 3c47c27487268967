"""Which eyes of an image or video to report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched

from irisure.errors import ChoiceError
from irisure.geometry.roi import Roi
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.result import Result
from irisure.structures.image import DecodedImage
from irisure.structures.options import Method


@dataclass(frozen=True)
class EyeSelection:
    """One eye, both eyes from left to right, or one eye in each of `rois`."""

    eye_count: int = 1
    rois: tuple[Roi, ...] = ()

    def __post_init__(self) -> None:
        if self.eye_count not in (1, 2):
            raise ChoiceError(f"eyes is {self.eye_count!r}, but must be 1 or 2")
        if self.eye_count == 2 and self.rois:
            raise ChoiceError("a roi holds one eye, so eyes must be 1; give one roi for each eye")

    @classmethod
    def create(cls, eyes: int, roi: Sequence[float] | None) -> EyeSelection:
        """Validate the arguments of a public function."""
        return cls(eyes, () if roi is None else (Roi.parse(roi),))

    @property
    def eye_numbers(self) -> Sequence[int | None]:
        """The `Result.eye` of each result of one image."""
        count = len(self.rois) or self.eye_count
        return range(1, count + 1) if count > 1 else [None]

    @property
    def is_default(self) -> bool:
        """Whether the choice of eye is left to the search, so that a second eye would go unreported."""
        return self.eye_count == 1 and not self.rois

    def validate_method(self, method: Method) -> None:
        if self.eye_count == 2 and method != Method.AUTO:
            raise ChoiceError(f"--method {method} takes an image of one eye; --eyes 2 needs --method auto")

    def restrict_image(self, image: DecodedImage) -> list[DecodedImage]:
        """Return `image` once for each ROI, or itself if there is none."""
        return list(map(image.restrict, self.rois)) or [image]

    def segment(self, pipeline: IrisPipeline, images: Sequence[DecodedImage]) -> list[list[Result]]:
        """Return the results of each image, in the order of `eye_numbers`."""
        if self.eye_count == 2:
            return list(map(self.number_results, pipeline.segment_both(images)))
        results = pipeline.segment([restricted for image in images for restricted in self.restrict_image(image)])
        return list(map(self.number_results, batched(results, len(self.eye_numbers), strict=True)))

    def number_results(self, results: Sequence[Result]) -> list[Result]:
        pairs = zip(results, self.eye_numbers, strict=True)
        return [replace(result, eye=number) if number else result for result, number in pairs]


ONE_EYE = EyeSelection()
