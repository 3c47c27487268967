"""Creates a corrected result from the shapes that a user dragged, or from a click on the eye."""

import math
from dataclasses import replace

import numpy as np

from irisure.errors import IrisureError
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.roi import Roi
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.result import Result, select_best_result
from irisure.review.eyelids import rasterize_aperture
from irisure.review.shapes import Shapes
from irisure.segmentation.mask_fitting import fit_pupil_segmentation
from irisure.segmentation.postprocessing import detect_occlusions
from irisure.structures.image import DecodedImage
from irisure.structures.segmentation import Segmentation, compute_bounding_box, compute_labels
from irisure.verdict import Reason, Verdict

_MIN_SEARCH_HALF_WIDTH = 24  # pixels
_CLICK_TOLERANCE = 1.5  # in radii of the outer ellipse


def segment_at(pipeline: IrisPipeline, image: DecodedImage, point: complex) -> Result | None:
    """Return the best eye at `point`. Its size is unknown, so the search covers boxes of halving size."""
    if not image.search_region.contains(point):
        raise IrisureError("the click is outside the image")
    half_widths = max(image.gray.shape) / 2 ** np.arange(1, 7)
    boxes = [Roi.from_center(point, half_width) for half_width in half_widths if half_width >= _MIN_SEARCH_HALF_WIDTH]

    def is_at_point(result: Result) -> bool:
        ellipse = result.segmentation and result.segmentation.outer_ellipse
        return bool(ellipse and abs(ellipse.center - point) < _CLICK_TOLERANCE * ellipse.a)

    results = list(filter(is_at_point, pipeline.segment([image.restrict(box) for box in boxes])))
    return select_best_result(results) if results else None


def assess_shapes(pipeline: IrisPipeline, image: DecodedImage, shapes: Shapes, original: Segmentation | None) -> Result:
    """Rasterize and assess `shapes`. Raises `IrisureError` if they are not an eye's."""
    assert shapes.pupil
    segmentation = (
        _rasterize_eye(pipeline, image, shapes) if shapes.iris else _rasterize_pupil(image, shapes.pupil, original)
    )
    if not (segmentation and segmentation.mask.any()):
        raise IrisureError("the outlines enclose no pixel of the image")
    ((result,),) = pipeline.assess([image], [[segmentation]])
    if result.verdict == Verdict.NO_EYE:  # the user sees one
        result = replace(result, verdict=Verdict.REJECT, p_correct=0.0, reason=Reason.LOOKS_WRONG)
    return replace(result, segmentation=segmentation)


def _rasterize_eye(pipeline: IrisPipeline, image: DecodedImage, shapes: Shapes) -> Segmentation:
    pupil, iris, eyelids = shapes
    assert pupil and iris and eyelids
    shape, chord = image.gray.shape, eyelids[0][-1] - eyelids[0][0]
    box, roll_degrees = compute_bounding_box(iris, shape), math.degrees(math.atan2(chord[1], chord[0]))
    (occlusion,) = detect_occlusions(pipeline.bundle.occlusion, [image.build_pyramid()], [iris], [roll_degrees])
    labels = compute_labels(pupil, iris, box, rasterize_aperture(eyelids, box), occlusion)
    return Segmentation(pupil, iris, eyelids, shape, box, labels, roll_degrees=roll_degrees)


def _rasterize_pupil(image: DecodedImage, pupil: Ellipse, original: Segmentation | None) -> Segmentation | None:
    """Without eyelid curves, the part of the `original` pupil that an eyelid covers stays covered."""
    mask = pupil.mask(image.gray.shape)
    if original and original.pupil and original.mask.any():  # a run may have no masks
        mask &= original.mask | ~original.pupil.scale(0.97).mask(mask.shape)
    return fit_pupil_segmentation(mask, pupil)
