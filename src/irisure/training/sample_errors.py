"""Measures a segmentation's errors against an example's labels. An error that the labels leave open is missing."""

import numpy as np

from irisure.assessment.segmentation_errors import ReferenceEye, compute_segmentation_errors
from irisure.geometry.crop import AffineCrop
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.masks import compute_iou
from irisure.structures.candidate import EyeState
from irisure.structures.segmentation import Segmentation
from irisure.training.examples import RENDERED, Example

# Radii and the `_pixels` errors are in pixels. The others are in the units of `ERROR_LIMITS`.
ERROR_NAMES = (
    *("pupil_radius", "pupil", "amodal_pupil", "pupil_center_pixels", "pupil_radius_pixels", "diameter_pixels"),
    *("iris_radius", "iou", "region", "pupil_mask", "false_positive", "limbus", "amodal_limbus", "iris_disc"),
    *("limbus_false_positive", "limbus_false_negative"),
    *(f"{eyelid}_false_{kind}" for eyelid in ("upper", "lower") for kind in ("positive", "negative")),
)
_IRIS_CROP_SIZE, _PUPIL_CROP_SIZE = 160, 96
_MIN_REGION_FRACTION = 0.55  # of the visible iris disc; a dilated pupil leaves too thin a ring to measure errors by


def measure_pupil_errors(pupil: Ellipse | None, example: Example) -> dict[str, float]:
    expected = example.pupil
    if not expected or example.eye_state != EyeState.OPEN_EYE:
        return {}
    pupil = pupil or expected.scale(0.01)
    crop = AffineCrop.from_center(expected.x, expected.y, 2 * expected.a, _PUPIL_CROP_SIZE)
    valid = crop.compute_valid_mask(example.pyramid.image.shape)
    visible = valid & (example.aperture.sample(crop) > 127) if example.aperture else valid
    predicted, true = (ellipse.transform(crop.inverse).mask(valid.shape) for ellipse in (pupil, expected))
    errors = {
        "pupil_radius": expected.radius,
        "pupil": 1 - compute_iou(predicted & visible, true & visible) if (true & visible).any() else 1,
        "amodal_pupil": 1 - compute_iou(predicted, true),
        "pupil_center_pixels": abs(pupil.center - expected.center),
        "pupil_radius_pixels": abs(pupil.radius - expected.radius),
    }
    # Only rendered pupils are known to a fraction of a pixel.
    return errors | ({"diameter_pixels": 2 * abs(pupil.a - expected.a)} if example.dataset == RENDERED else {})


def measure_errors(segmentation: Segmentation, example: Example) -> dict[str, float]:
    """Return values for `ERROR_NAMES`; none where the example has no open eye."""
    values = measure_pupil_errors(segmentation.pupil, example)
    if not (example.iris and example.aperture) or example.eye_state != EyeState.OPEN_EYE:
        return values
    iris = example.iris
    crop = AffineCrop.from_center(iris.x, iris.y, 1.5 * iris.a, _IRIS_CROP_SIZE, example.roll_degrees)
    valid = crop.compute_valid_mask(segmentation.shape)
    limbus, true_limbus = segmentation.limbus.transform(crop.inverse), iris.transform(crop.inverse)
    pupil = (example.pupil or segmentation.pupil or iris).transform(crop.inverse)
    aperture, true_disc = (example.aperture.sample(crop) > 127) & valid, true_limbus.mask(valid.shape)
    errors, *_ = compute_segmentation_errors(segmentation, ReferenceEye(crop, pupil, true_limbus, aperture))
    visible = true_disc & aperture
    region_fraction = np.count_nonzero(visible & ~pupil.mask(valid.shape)) / (np.count_nonzero(visible) + 1)
    scale = min(float(region_fraction) / _MIN_REGION_FRACTION, 1) if region_fraction else 1
    disc_iou = compute_iou(limbus.mask(valid.shape) & valid, true_disc & valid)
    return values | {
        "iris_radius": iris.radius,
        "iou": errors.iou,
        "region": scale * (1 - max(errors.iou, errors.region_iou)),
        "pupil_mask": 1 - errors.pupil_iou,
        "false_positive": scale * errors.false_positive,
        "limbus": errors.limbus_distance,
        "amodal_limbus": limbus.distance_to(true_limbus) / true_limbus.a,
        "iris_disc": 1 - (errors.visible_iou if example.truth_kind == "classes" else disc_iou),
        "limbus_false_positive": scale * errors.false_positive_past_limbus,
        "limbus_false_negative": scale * errors.false_negative_past_limbus,
        "upper_false_positive": scale * errors.false_positive_on_upper_eyelid,
        "upper_false_negative": scale * errors.false_negative_above,
        "lower_false_positive": scale * errors.false_positive_on_lower_eyelid,
        "lower_false_negative": scale * errors.false_negative_below,
    }
