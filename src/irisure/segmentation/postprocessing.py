"""Converts eye candidates to segmentations at the image's resolution."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from irisure.arrays import FloatArray, ImageArray, Mask, sigmoid
from irisure.geometry.crop import AffineCrop
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.models.network import Network
from irisure.segmentation.refinement import refine_limbus, refine_pupil
from irisure.structures.candidate import CropPrediction, EyeCandidate, MapChannel, PupilPrediction
from irisure.structures.segmentation import (
    NO_EYELIDS,
    Label,
    Segmentation,
    compute_bounding_box,
    compute_labels,
    compute_span,
)

_OCCLUSION_LOGIT = -0.25  # below 0, since a missed occlusion harms an iris code more than a lost pixel does


def postprocess_candidates(
    occlusion: Network,
    pyramids: Sequence[ImagePyramid],
    candidates: Sequence[EyeCandidate],
    pupils: Sequence[PupilPrediction | None],
) -> list[Segmentation]:
    """Refine the ellipses, detect occlusions, and rasterize the labels. `pupils` are from the pupil stage."""
    items = list(zip(pyramids, candidates, strict=True))
    irises = [refine_limbus(pyramid, candidate.prediction) for pyramid, candidate in items]
    masks = detect_occlusions(occlusion, pyramids, irises, [c.detection.roll_degrees for c in candidates])
    segmentations = []
    for (pyramid, candidate), stage, iris, is_occluded in zip(items, pupils, irises, masks, strict=True):
        prediction, shape = candidate.prediction, pyramid.image.shape
        pupil = _choose_pupil(pyramid, prediction, stage)
        rows, columns = box = compute_bounding_box(iris, shape)
        window = (columns.start, rows.start, pyramid.image[box].shape)
        aperture = prediction.crop.project(prediction.logits[MapChannel.APERTURE], *window) > 0
        labels = compute_labels(pupil, iris, box, aperture, is_occluded)
        eyelids, roll = partial(_trace_eyelids, prediction), math.remainder(candidate.detection.roll_degrees, 360)
        segmentations.append(Segmentation(pupil, iris, eyelids, shape, box, labels, roll_degrees=roll))
    return segmentations


def detect_occlusions(
    network: Network, pyramids: Sequence[ImagePyramid], irises: Sequence[Ellipse], rolls: Sequence[float]
) -> list[Mask]:
    """Return the occluded pixels in the bounding box of each iris. `rolls` are in degrees."""
    spec = network.spec
    crops = [
        AffineCrop.from_center(iris.x, iris.y, iris.a * spec.field_of_view, spec.input_size, roll)
        for iris, roll in zip(irises, rolls, strict=True)
    ]
    outputs = network.run([p.prepare_network_input(crop)[None] for p, crop in zip(pyramids, crops, strict=True)])
    masks = []
    for pyramid, iris, crop, (logits,) in zip(pyramids, irises, crops, outputs, strict=True):
        rows, columns = box = compute_bounding_box(iris, pyramid.image.shape)
        masks.append(crop.project(logits[0], columns.start, rows.start, pyramid.image[box].shape) > _OCCLUSION_LOGIT)
    return masks


def create_pupil_segmentation(
    pupil: Ellipse, crop: AffineCrop, aperture: FloatArray, shape: tuple[int, int]
) -> Segmentation:
    """Return a segmentation that labels only the visible pupil. `aperture` holds logits over `crop`."""
    box = compute_bounding_box(pupil, shape)
    return Segmentation(pupil, None, NO_EYELIDS, shape, box, partial(_label_visible_pupil, pupil, crop, aperture, *box))


def _label_visible_pupil(
    pupil: Ellipse, crop: AffineCrop, aperture: FloatArray, rows: slice, columns: slice
) -> ImageArray:
    box_shape = (rows.stop - rows.start, columns.stop - columns.start)
    disc = replace(pupil, x=pupil.x - columns.start, y=pupil.y - rows.start).mask(box_shape)
    visible = disc & (crop.project(aperture, columns.start, rows.start, box_shape) > 0)
    return visible.view(np.uint8) * np.uint8(Label.PUPIL)


def _choose_pupil(pyramid: ImagePyramid, prediction: CropPrediction, stage: PupilPrediction | None) -> Ellipse:
    """Without a visible edge, the segmentation network estimates the pupil better, since it sees the whole eye."""
    if stage and stage.is_pupil_of(prediction.iris):
        return stage.ellipse
    return refine_pupil(pyramid, prediction.pupil, prediction.crop, prediction.logits[MapChannel.APERTURE])[0]


def _trace_eyelids(prediction: CropPrediction) -> tuple[FloatArray, FloatArray]:
    """Return the top and bottom of the aperture in each column of the upright map that crosses the iris."""
    iris = prediction.iris_contour.ellipse
    span = compute_span(iris.x, 0.9 * math.hypot(*iris.axes[::2]), prediction.crop.size)
    aperture = sigmoid(prediction.logits[MapChannel.APERTURE][:, span])
    heights = aperture.sum(axis=0)
    centers = np.arange(len(aperture)) @ aperture / (heights + 1e-6)
    columns = np.arange(span.start, span.stop)
    upper, lower = (np.array([columns, centers + side * heights / 2]).T[heights > 1] for side in (-1, 1))
    return prediction.crop.to_image(upper), prediction.crop.to_image(lower)
