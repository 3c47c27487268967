"""The segmentation of one eye: ellipses, eyelid curves and a label map."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum
from functools import cached_property

import cv2
import numpy as np

from irisure.arrays import FloatArray, ImageArray, Mask
from irisure.errors import IrisureError
from irisure.geometry.ellipse import Ellipse
from irisure.structures.optional import MaybeNone

MASKED_EYELID_INTENSITY, MASKED_SCLERA_INTENSITY = 128, 200  # gray levels in a masked record of ISO/IEC 19794-6

type Eyelids = tuple[FloatArray, FloatArray]  # upper and lower, each (n, 2)
NO_EYELIDS: Eyelids = (np.empty((0, 2)), np.empty((0, 2)))


class MaskKind(StrEnum):
    USABLE = "usable"
    REGION = "region"
    LABELS = "labels"
    NONE = "none"


class Label(IntEnum):
    """The pixel values of `Segmentation.labels`.

    Attributes
    ----------
    BACKGROUND
        Outside the limbus or behind an eyelid.
    USABLE_IRIS
        Unoccluded iris texture.
    PUPIL
        The visible part of the pupil.
    COVERED_IRIS
        Iris between the eyelids that is occluded by eyelashes, shadow, specular reflections or objects.

    Examples
    --------
    >>> import irisure
    >>> labels = irisure.segment(irisure.render_eye().image).segmentation.labels
    >>> pupil_mask = labels == irisure.Label.PUPIL
    """

    BACKGROUND = 0
    USABLE_IRIS = 1
    PUPIL = 2
    COVERED_IRIS = 3


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The segmentation of one eye, in pixels of the image after EXIF orientation.

    Masks and eyelid curves are computed on first access.

    Attributes
    ----------
    pupil : Ellipse or None
        The pupil boundary, including occluded parts. None only for an external mask without a pupil.
    iris : Ellipse or None
        The limbus, including occluded parts. None with ``target="pupil"``, where the eyelid curves are empty too.
    upper_lid, lower_lid : (n, 2) ndarray of float
        x and y along the eyelid margins, across the iris. "Upper" is anatomical, whatever the eye's roll.
    roll_degrees : float
        The rotation of the eye from upright, from +x towards +y, in [-180, 180]. 0 for an external mask.
    shape : tuple of int
        (rows, columns) of the image.
    region : (rows, columns) ndarray of bool
        All pixels between the pupil, the limbus and the eyelids.
    usable : (rows, columns) ndarray of bool
        `region` without occlusions: eyelashes, shadow, specular reflections and objects.
    mask : (rows, columns) ndarray of bool
        `usable`, or with ``target="pupil"`` the visible pupil.
    labels : (rows, columns) ndarray of uint8
        The `Label` of each pixel.

    Examples
    --------
    >>> import irisure
    >>> image = irisure.render_eye().image
    >>> segmentation = irisure.segment(image).segmentation
    >>> segmentation.mask.shape
    (480, 640)
    >>> iris_pixels = image[segmentation.mask]
    """

    pupil: Ellipse | MaybeNone
    iris: Ellipse | MaybeNone
    eyelids: Eyelids | Callable[[], Eyelids] = field(repr=False)  # lazy, because few callers need them
    shape: tuple[int, int]
    box: tuple[slice, slice] = field(repr=False)  # bounding box of the iris, as (rows, columns)
    label_source: ImageArray | Callable[[], ImageArray] = field(repr=False)  # of `box_labels`
    is_external: bool = field(default=False, repr=False)  # an external mask is assessed on `usable`, not `region`
    roll_degrees: float = field(default=0, repr=False)

    @property
    def limbus(self) -> Ellipse:
        """`iris`, for the operations that require one."""
        if self.iris is None:
            raise IrisureError("the result has no limbus, since it was segmented with target 'pupil'; use target 'all'")
        return self.iris

    @property
    def outer_ellipse(self) -> Ellipse:
        """The outer boundary of `mask`: the limbus, or the pupil where there is no limbus."""
        return self.iris or self.pupil or self.limbus

    @property
    def mask_label(self) -> Label:
        """The label of the pixels in `mask`."""
        return Label.USABLE_IRIS if self.iris else Label.PUPIL

    @cached_property
    def box_labels(self) -> ImageArray:
        """The `Label` of each pixel in `box`."""
        return self.label_source() if callable(self.label_source) else self.label_source

    @cached_property
    def _eyelid_curves(self) -> Eyelids:
        return self.eyelids() if callable(self.eyelids) else self.eyelids

    @property
    def upper_lid(self) -> FloatArray:
        return self._eyelid_curves[0]

    @property
    def lower_lid(self) -> FloatArray:
        return self._eyelid_curves[1]

    @cached_property
    def labels(self) -> ImageArray:
        return self._pad_to_image(self.box_labels)

    @cached_property
    def usable(self) -> Mask:
        return self._pad_to_image(self.box_labels == Label.USABLE_IRIS.value)

    @cached_property
    def region(self) -> Mask:
        return self._pad_to_image(is_in_region(self.box_labels))

    @property
    def mask(self) -> Mask:
        return self.usable if self.iris else self.labels == Label.PUPIL.value

    def sample_labels(self, points: FloatArray) -> ImageArray:
        """Sample the `Label` at (rows, columns, 2) points in image coordinates."""
        box_points = points - (self.box[1].start, self.box[0].start)
        return cv2.remap(self.box_labels, box_points.astype(np.float32), None, cv2.INTER_NEAREST)

    def _pad_to_image(self, box_values: ImageArray) -> ImageArray:
        padded = np.zeros(self.shape, box_values.dtype)
        padded[self.box] = box_values
        return padded


def remove_iris(segmentation: Segmentation) -> Segmentation:
    """Return a segmentation that labels only the visible pupil."""
    labels = np.where(segmentation.box_labels == Label.PUPIL.value, segmentation.box_labels, np.uint8(0))
    return replace(segmentation, iris=None, eyelids=NO_EYELIDS, label_source=labels)


def is_in_region(labels: ImageArray) -> Mask:
    return (labels == Label.USABLE_IRIS.value) | (labels == Label.COVERED_IRIS.value)


def compute_bounding_box(ellipse: Ellipse, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """Compute non-empty (rows, columns) slices that contain `ellipse`, clipped to an image of this shape."""
    radius = max(ellipse.a, ellipse.b)
    return compute_span(ellipse.y, radius, shape[0]), compute_span(ellipse.x, radius, shape[1])


def compute_span(center: float, radius: float, length: int) -> slice:
    """Compute a non-empty slice of the indices within `radius` of `center`, clipped to [0, length)."""
    start = min(max(math.floor(center - radius), 0), length - 1)
    return slice(start, min(max(math.ceil(center + radius) + 1, start + 1), length))


def compute_labels(
    pupil: Ellipse, iris: Ellipse, box: tuple[slice, slice], aperture: Mask, occlusion: Mask
) -> ImageArray:
    """Compute the `Label` of each pixel in `box`. `aperture` and `occlusion` have the shape of `box`."""
    top, left = box[0].start, box[1].start
    labels = occlusion.view(np.uint8) * np.uint8(Label.COVERED_IRIS - Label.USABLE_IRIS) + np.uint8(Label.USABLE_IRIS)
    pupil_box, pupil_mask = rasterize_pupil(pupil, left, top, labels.shape)
    np.copyto(labels[pupil_box], Label.PUPIL.value, where=pupil_mask)
    iris_mask = Ellipse(iris.x - left, iris.y - top, iris.a, iris.b, iris.angle).mask(labels.shape)
    labels *= (aperture & iris_mask).view(np.uint8)
    return labels


def rasterize_pupil(pupil: Ellipse, left: int, top: int, shape: tuple[int, ...]) -> tuple[tuple[slice, slice], Mask]:
    """Return the pupil's bounding box within the image region of `shape` at (left, top), and its mask in that box."""
    # Dilated by half a pixel: a pixel on the pupil boundary is not iris texture.
    x, y, a, b = pupil.x - left, pupil.y - top, pupil.a + 0.5, pupil.b + 0.5
    rows, columns = compute_span(y, max(a, b), shape[0]), compute_span(x, max(a, b), shape[1])
    dilated = Ellipse(x - columns.start, y - rows.start, a, b, pupil.angle)
    return (rows, columns), dilated.mask((rows.stop - rows.start, columns.stop - columns.start))
