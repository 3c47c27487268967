"""Extraction of the pupil from an external mask, which may cover the pupil or the iris around it."""

from dataclasses import replace

import numpy as np

from irisure.arrays import ImageArray, Mask
from irisure.geometry.ellipse import Ellipse
from irisure.segmentation.mask_fitting import fit_pupil_segmentation, fit_segmentation
from irisure.structures.candidate import CropPrediction, MapChannel
from irisure.structures.segmentation import Label, Segmentation, compute_bounding_box, compute_labels

_MIN_REFLECTION_CONTRAST = 30  # gray levels by which a reflection exceeds the pupil around it


def list_pupil_interpretations(
    image: ImageArray, mask: Mask, pupil: Ellipse | None = None, iris: Ellipse | None = None
) -> list[Segmentation]:
    """Return `mask` read as an iris mask, as a pupil mask, or as both. The list is empty if it defines no pupil.

    A hole that is bright in `image` is ambiguous: it is a reflection in a pupil mask, or a bright pupil in an iris.
    """
    if not (annulus := fit_segmentation(mask, pupil, iris)):
        return []
    hole = annulus.box_labels == Label.PUPIL.value
    if pupil:
        is_pupil_mask = bool(2 * np.count_nonzero(mask & pupil.mask(mask.shape)) > np.count_nonzero(mask))
        is_iris_mask = not is_pupil_mask
    elif hole.any():
        contrast = np.median(image[annulus.box][hole]) - np.median(image[mask])
        is_iris_mask, is_pupil_mask = True, not iris and contrast > _MIN_REFLECTION_CONTRAST
    else:
        is_iris_mask, is_pupil_mask = False, not iris
    solid = fit_pupil_segmentation(mask, pupil) if is_pupil_mask else None
    return list(filter(None, (annulus if is_iris_mask else None, solid)))


def add_predicted_iris(segmentation: Segmentation, prediction: CropPrediction) -> Segmentation:
    """Surround a pupil with the predicted limbus and eyelids, for an assessor that grades only whole eyes."""
    rows, columns = box = compute_bounding_box(prediction.iris, segmentation.shape)
    window = (columns.start, rows.start, (rows.stop - rows.start, columns.stop - columns.start))
    aperture = prediction.crop.project(prediction.logits[MapChannel.APERTURE], *window) > 0
    labels = compute_labels(segmentation.outer_ellipse, prediction.iris, box, aperture, np.zeros_like(aperture))
    return replace(segmentation, iris=prediction.iris, box=box, label_source=labels)
