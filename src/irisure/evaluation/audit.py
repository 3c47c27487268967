"""Ranks a dataset's ground-truth masks by the evidence that they are mislabeled."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from irisure.arrays import ImageArray, Mask
from irisure.datasets.discovery import find_inputs
from irisure.datasets.external_masks import MaskReference, open_mask_source
from irisure.errors import ImageError, IrisureError
from irisure.evaluation.grading import ERROR_LIMITS
from irisure.geometry.masks import compute_iou
from irisure.io.images import decode_image
from irisure.io.masks import MaskStyle
from irisure.models.bundle import BundleSource
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.result import Result
from irisure.runs.executor import WORKER_LOST_MESSAGE, ExecutorConfig, map_in_order
from irisure.structures.external_mask import ExternalMask
from irisure.structures.segmentation import Segmentation
from irisure.verdict import Reason, Verdict
from irisure.visualization.mask_pair import draw_mask_pair

type _Item = tuple[str, MaskReference]


@dataclass(frozen=True)
class AuditedMask:
    """One row of audit.csv, as `audit_masks` returns it.

    Attributes
    ----------
    image, mask : str
        The two files.
    score : float
        From 0 to 1; a higher one is more probably mislabeled. It ranks, and is not calibrated. NaN for ``error``.
    verdict, reason, p_correct
        Of the mask, as from `check`.
    deviation : float
        The width of the widest area in which the mask and irisure's own segmentation disagree, in iris radii.
    iou, own_p_correct : float
        The overlap with that segmentation, and the probability that it is correct.
    message : str
        For ``error``, the input and the cause.
    """

    image: str
    mask: str
    score: float
    verdict: Verdict
    reason: Reason | None
    p_correct: float = math.nan
    deviation: float = math.nan
    iou: float = math.nan
    own_p_correct: float = math.nan
    message: str = ""

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


@dataclass(frozen=True)
class MaskAuditor:
    masks: Path
    style: MaskStyle
    suffix: str = ""
    target: str = "all"
    model: BundleSource = None

    def match_masks(self, inputs: Sequence[str]) -> dict[str, MaskReference]:
        IrisPipeline.load(self.model, target=self.target)  # reports an invalid argument once, not for every image
        source = open_mask_source(self.masks)
        if not (images := source.exclude_masks(find_inputs(inputs).paths, self.suffix)):
            raise IrisureError(f"{inputs[0]}: is one of the masks, and so is every other input")
        return dict(zip(images, source.match_images(images, self.suffix), strict=True))

    def rank_masks(
        self,
        references: dict[str, MaskReference],
        config: ExecutorConfig,
        track_progress: Callable[[Iterator[AuditedMask | None]], Iterable[AuditedMask | None]] = iter,
    ) -> list[AuditedMask]:
        """Return the rows by descending score, followed by the errors."""
        outputs = track_progress(map_in_order(self._audit_mask, references.items(), config, len(references)))
        rows = [
            row or _create_error_row(image, ImageError(f"{image}: {WORKER_LOST_MESSAGE}", Reason.WORKER_LOST))
            for image, row in zip(references, outputs, strict=True)
        ]
        rows.sort(key=lambda row: math.inf if row.verdict == Verdict.ERROR else -row.score)
        if rows[0].verdict == Verdict.ERROR:
            raise IrisureError(rows[0].message)
        return rows

    def draw_mask(self, image: str, reference: MaskReference) -> ImageArray:
        given, own = self._assess_mask(image, reference)
        empty = np.zeros(given.decoded_image.gray.shape, bool)
        masks = (_get_region(result.segmentation) if result.segmentation else empty for result in (given, own))
        return draw_mask_pair(given.image, *masks)

    def _assess_mask(self, image: str, reference: MaskReference) -> tuple[Result, Result]:
        pipeline, decoded = IrisPipeline.load(self.model, target=self.target), decode_image(image)
        mask = ExternalMask(*reference.read(image, decoded.gray.shape, self.style))
        return pipeline.select([decoded], [[mask]])[0], pipeline.segment([decoded])[0]

    def _audit_mask(self, item: _Item) -> AuditedMask:
        image, reference = item
        try:
            given, own = self._assess_mask(image, reference)
        except ImageError as error:
            return _create_error_row(image, error)
        p_correct, own_p_correct, deviation, iou, evidence = (
            given.p_correct or 0,
            own.p_correct or 0,
            math.nan,
            0.0,
            0.0,
        )
        if given.segmentation and own.segmentation:
            deviation = _compute_deviation(given.segmentation, own.segmentation)
            iou = compute_iou(_get_region(given.segmentation), _get_region(own.segmentation))
            # The assessor tolerates small errors, so a confident disagreement is further evidence.
            evidence = own_p_correct * deviation**2 / (deviation**2 + ERROR_LIMITS["limbus"].failed ** 2)
        # An empty mask is the correct label of an image without an open eye.
        score = 1 - p_correct * (1 - evidence) if given.segmentation else own_p_correct
        return AuditedMask(
            image, reference.source, score, given.verdict, given.reason, p_correct, deviation, iou, own_p_correct
        )


def _create_error_row(image: str, error: ImageError) -> AuditedMask:
    return AuditedMask(image, "", math.nan, Verdict.ERROR, error.reason, message=str(error))


def _get_region(segmentation: Segmentation) -> Mask:
    return segmentation.region if segmentation.iris else segmentation.mask


def _compute_deviation(given: Segmentation, own: Segmentation) -> float:
    """Eyelashes and reflections do not count, since datasets differ in whether they exclude them."""
    disagreement = (given.mask & ~_get_region(own)) | (own.mask & ~_get_region(given))
    distances = cv2.distanceTransform(np.pad(disagreement, 1).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    boundary = own.iris or own.pupil
    assert boundary
    return 2 * float(distances.max()) / boundary.radius
