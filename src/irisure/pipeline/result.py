"""The result for one eye in one image."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from PIL import Image as Pillow

from irisure.arguments import validate_arguments
from irisure.arrays import ImageArray
from irisure.assessment.frame_agreement import extract_signature
from irisure.assessment.paper_features import FEATURE_NAMES, extract_paper_features
from irisure.errors import ImageError
from irisure.geometry.pupil_edge import is_edge_visible
from irisure.geometry.pyramid import ImagePyramid
from irisure.io.png import encode_rgb
from irisure.models.bundle import Bundle
from irisure.pipeline.columns import Values, collect_values, list_columns
from irisure.quality.metrics import (
    QUALITY_LIMITS,
    compute_frame_quality_score,
    compute_quality,
    compute_visible_fraction,
    list_failed_metrics,
)
from irisure.quality.pupil_occlusion import measure_pupil_occlusion
from irisure.structures.image import NO_IMAGE, DecodedImage
from irisure.structures.optional import MaybeNone
from irisure.structures.segmentation import Segmentation
from irisure.verdict import Assessment, Verdict
from irisure.visualization.overlay import draw_overlay


@dataclass(frozen=True, kw_only=True, eq=False)
class Result(Assessment):
    """A segmentation with its verdict and its image.

    Attributes
    ----------
    verdict : Verdict
        ``accept``, ``reject`` or ``no_eye``; ``error`` for an unreadable image in a batch or a run.
    reason : Reason or None
        The most probable error; None for ``accept``.
    p_correct : float or None
        Calibrated probability that the parts of the `target` are correct; None for ``no_eye``.
    p_pupil, p_iris, p_eyelids : float or None
        The same for the pupil, the limbus and both eyelids. The last two are None with ``target="pupil"``.
    pupil_diameter_error : float or None
        Half-width in pixels of a 90% interval for `pupil_diameter`.
    expected_iou : float or None
        Estimated IoU of ``segmentation.region`` with the ground truth.
    segmentation : Segmentation or None
        None where no open eye was found, or the external mask is empty.
    path : str or None
        The image's file, as it was given; None for an image in memory.
    side : str
        "left" or "right", as a biometric record states it; otherwise empty.
    message : str
        For ``error``, the input and the cause.
    source : int or None
        From `select`, the index of the chosen mask.
    frame : int or None
        In a video, the frame index from 0.
    time : float or None
        In a video, seconds from its start.
    eye : int or None
        In a video with ``eyes=2``, 1 for the left eye in the frame and 2 for the right.

    Examples
    --------
    >>> import irisure
    >>> result = irisure.segment(irisure.render_eye().image)
    >>> result.verdict == "accept", result.segmentation.mask.shape
    (True, (480, 640))
    """

    segmentation: Segmentation | MaybeNone
    decoded_image: DecodedImage = field(repr=False)
    path: str | None = None
    side: str = ""
    message: str = ""
    source: int | None = None
    frame: int | None = None
    time: float | None = None
    eye: int | None = None
    has_synthetic_origin: bool = field(default=False, repr=False)  # of its bundle; selects the default encoder

    @classmethod
    def create(cls, assessment: Assessment, image: DecodedImage, segmentation: Segmentation | None = None) -> Self:
        return cls(**vars(assessment), segmentation=segmentation, decoded_image=image)

    @classmethod
    def from_error(cls, error: ImageError) -> Self:
        """Return an ``error`` result. Its image is one black pixel."""
        return replace(cls.create(Assessment(Verdict.ERROR, reason=error.reason), NO_IMAGE), message=str(error))

    def with_origin(self, bundle: Bundle) -> Self:
        """Return a copy that `encode` treats as a result of `bundle`."""
        return replace(self, has_synthetic_origin=True) if bundle.has_synthetic_origin else self

    def to_assessment(self) -> Assessment:
        """Return the verdict and its estimates, without the image and the segmentation."""
        return Assessment(**{item.name: getattr(self, item.name) for item in fields(Assessment)})

    def to_frame_assessment(self) -> Assessment:
        """Return the assessment with the signature that temporal smoothing compares."""
        signature = extract_signature(self.decoded_image.gray, self.segmentation) if self.segmentation else b""
        return replace(self.to_assessment(), signature=signature)

    @property
    def image(self) -> ImageArray:
        """The upright uint8 image, of shape (height, width) or (height, width, 3) in RGB order."""
        return self.decoded_image.pixels

    @property
    def pyramid(self) -> ImagePyramid:
        return self.decoded_image.build_pyramid()

    @cached_property
    def features(self) -> dict[str, float]:
        """The 54 features of Mahadeo et al. by name; empty without a segmentation."""
        if not self.segmentation:
            return {}
        return dict(zip(FEATURE_NAMES, extract_paper_features(self.pyramid, self.segmentation).tolist(), strict=True))

    @cached_property
    def quality(self) -> dict[str, float]:
        """The quality metrics after ISO/IEC 29794-6 by name; empty without a segmentation."""
        return compute_quality(self.pyramid, self.segmentation) if self.segmentation else {}

    @property
    def visible(self) -> float:
        """The fraction of the iris disc (with target "pupil", of the pupil) between the eyelids and in the image."""
        return compute_visible_fraction(self.segmentation) if self.segmentation else 0.0

    @cached_property
    def merit(self) -> float:
        """The frame quality score, focus times usable fraction, which ranks the frames of one video."""
        return compute_frame_quality_score(self.decoded_image.gray, self.segmentation) if self.segmentation else 0.0

    @property
    def pupil_diameter(self) -> float | None:
        """The pupil's major axis in pixels, which an off-axis gaze does not foreshorten."""
        return 2 * self.segmentation.pupil.a if self.segmentation and self.segmentation.pupil else None

    @property
    def pupil_estimated(self) -> bool:
        """Whether the image hardly shows the pupil's edge, so that its ellipse is inferred from the iris."""
        pupil = self.segmentation.pupil if self.segmentation else None
        return not (pupil and is_edge_visible(self.pyramid, pupil))

    def compute_measurements(self, is_video_frame: bool, quality: bool, features: bool) -> dict[str, float]:
        """Return the numeric columns that need the image or the masks."""
        if not (segmentation := self.segmentation):
            return {}
        measurements: dict[str, float] = {"pupil_estimated": int(self.pupil_estimated)}
        if segmentation.iris:
            measurements["roll"] = segmentation.roll_degrees
        if self.pupil_diameter is not None:
            measurements["pupil_diameter"] = self.pupil_diameter
        if is_video_frame:
            measurements |= {"visible": self.visible, "merit": self.merit}
            measurements |= measure_pupil_occlusion(self.pyramid, segmentation)
        return measurements | (self.quality if quality else {}) | (self.features if features else {})

    def to_dict(self, *, quality: bool = False, features: bool = False) -> dict[str, Any]:
        """Return the columns of results.csv, unrounded, with None for an empty cell.

        The columns that describe a run's files, or that need a whole video, are None.

        Parameters
        ----------
        quality, features : bool
            Whether to add the columns of ``--quality`` and of ``--features``.
        """
        is_video_frame = self.time is not None
        others: Values = {name: getattr(self, name) for name in ("frame", "time", "eye", "side", "source", "message")}
        others |= {"image": self.path, **self.compute_measurements(is_video_frame, quality, features)}
        if quality and self.segmentation:
            others["quality_failed"] = " ".join(list_failed_metrics(self.quality, QUALITY_LIMITS))
        pupil, iris = (self.segmentation.pupil, self.segmentation.iris) if self.segmentation else (None, None)
        if pupil and iris and self.verdict == Verdict.ACCEPT:
            others["pupil_share"] = pupil.a / iris.a
        values = collect_values(self, pupil, iris, others)
        return {column.name: values.get(column.name) for column in list_columns(is_video_frame, quality, features)}

    @validate_arguments
    def overlay(self, size: int = 640) -> Pillow.Image:
        """Draw the segmentation and the verdict over the image, scaled to `size` pixels on its longer side."""
        return Pillow.fromarray(draw_overlay(self.image, self.segmentation, self, size))

    def _repr_png_(self) -> bytes:
        """Notebooks call this to display the result."""
        return encode_rgb(np.asarray(self.overlay()))


def select_best_result(results: Sequence[Result]) -> Result:
    """Prefer an accepted result, then the highest expected IoU. The returned `source` is its index in `results`."""

    def get_rank(index: int) -> tuple[bool, bool, float]:
        result = results[index]
        estimate = result.p_correct if result.expected_iou is None else result.expected_iou
        return result.verdict == Verdict.ACCEPT, result.segmentation is not None, estimate or 0

    best = max(range(len(results)), key=get_rank)
    return replace(results[best], source=best)
