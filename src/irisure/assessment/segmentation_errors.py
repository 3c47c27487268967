"""Per-part errors of a segmentation against a reference: the network's prediction or the ground truth."""

from dataclasses import dataclass

import cv2
import numpy as np

from irisure.arrays import ImageArray, Mask
from irisure.geometry.crop import AffineCrop
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.masks import compute_iou
from irisure.structures.segmentation import Label, Segmentation, is_in_region

_LIMBUS_POINT_COUNT = 48


@dataclass(frozen=True, eq=False)
class ReferenceEye:
    """An eye in the coordinates of an upright `crop`. `aperture` is True between the eyelids and within the image."""

    crop: AffineCrop
    pupil: Ellipse
    iris: Ellipse
    aperture: Mask


@dataclass(frozen=True)
class SegmentationErrors:
    """Areas are fractions of the reference's region. The field order is the assessor network's input order."""

    iou: float
    region_iou: float  # with the holes of eyelashes and reflections filled
    pupil_iou: float  # of the visible pupils
    visible_iou: float  # of the visible irises, including the pupils
    false_positive_on_pupil: float
    false_positive_past_limbus: float
    false_positive_on_upper_eyelid: float
    false_positive_on_lower_eyelid: float
    false_negative_in_pupil: float
    false_negative_past_limbus: float
    false_negative_above: float
    false_negative_below: float
    occluded: float
    limbus_distance: float  # maximum over the visible limbus, in iris radii

    @property
    def false_positive(self) -> float:
        return (
            self.false_positive_on_pupil
            + self.false_positive_past_limbus
            + self.false_positive_on_upper_eyelid
            + self.false_positive_on_lower_eyelid
        )


def compute_segmentation_errors(
    segmentation: Segmentation, reference: ReferenceEye
) -> tuple[SegmentationErrors, Mask, Mask]:
    """Return the errors, and the false positive and false negative masks in `reference.crop`."""
    crop, aperture, count = reference.crop, reference.aperture, np.count_nonzero
    labels = _warp_labels(segmentation, crop)
    usable, region, pupil = labels == Label.USABLE_IRIS.value, is_in_region(labels), labels == Label.PUPIL.value
    predicted = usable if segmentation.is_external else region
    limbus = segmentation.limbus.transform(crop.inverse)
    iris, expected_iris = limbus.mask(aperture.shape), reference.iris.mask(aperture.shape)
    expected_visible, expected_pupil = expected_iris & aperture, reference.pupil.mask(aperture.shape) & aperture
    expected = expected_visible & ~expected_pupil
    false_positive, false_negative = predicted & ~expected, expected & ~region
    area = max(int(count(expected)), 1)
    outside_area = 0.0
    if _exceeds_crop(segmentation, crop):
        usable_area = count(segmentation.box_labels == Label.USABLE_IRIS.value) / crop.pixel_size**2
        outside_area = max(float(usable_area - count(usable)), 0)
    center_row = min(max(round(reference.iris.y), 0), crop.size)
    # False positives on an eyelid count as eyelid errors up to 8% beyond the reference limbus.
    on_eyelid = false_positive & ~aperture & (expected_iris | reference.iris.scale(1.08).mask(aperture.shape))
    cut_by_eyelid = false_negative & iris & ~pupil
    on_pupil_area = count(false_positive & expected_pupil)
    values = (
        count(predicted & expected) / (area + count(false_positive) + outside_area),
        count(region & expected) / (area + count(region & ~expected) + outside_area),
        compute_iou(pupil, expected_pupil),
        count((labels > 0) & expected_visible) / (count((labels > 0) | expected_visible) + outside_area + 1),
        on_pupil_area / area,
        (count(false_positive) - on_pupil_area - count(on_eyelid) + outside_area) / area,
        count(on_eyelid[:center_row]) / area,
        count(on_eyelid[center_row:]) / area,
        count(false_negative & pupil) / area,
        count(false_negative & ~iris & ~pupil) / area,
        count(cut_by_eyelid[:center_row]) / area,
        count(cut_by_eyelid[center_row:]) / area,
        count(region & ~predicted) / area,
        _compute_limbus_distance(limbus, reference),
    )
    return SegmentationErrors(*map(float, values)), false_positive, false_negative


def _warp_labels(segmentation: Segmentation, crop: AffineCrop) -> ImageArray:
    matrix = crop.matrix - np.array([[0, 0, segmentation.box[1].start], [0, 0, segmentation.box[0].start]])
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(segmentation.box_labels, matrix, (crop.size, crop.size), flags=flags)


def _exceeds_crop(segmentation: Segmentation, crop: AffineCrop) -> bool:
    rows, columns = segmentation.box
    corners = np.array([[x, y] for x in (columns.start, columns.stop) for y in (rows.start, rows.stop)])
    corners = crop.from_image(corners)
    return bool(corners.min() < 0 or corners.max() > crop.size)


def _compute_limbus_distance(limbus: Ellipse, reference: ReferenceEye) -> float:
    points = reference.iris.outline(_LIMBUS_POINT_COUNT)
    columns, rows = np.clip(np.rint(points), 0, reference.crop.size - 1).astype(int).T
    distances = np.abs(1 - 1 / np.maximum(limbus.compute_normalized_radius(*points.T), 0.2))
    return float(distances[reference.aperture[rows, columns]].max(initial=0))
