"""Estimation of the pupil, limbus and eyelids from a binary iris mask alone."""

from dataclasses import replace
from functools import partial
from statistics import median

import cv2
import numpy as np

from irisure.arrays import FloatArray, ImageArray, Mask, to_complex, to_xy
from irisure.geometry.ellipse import Ellipse, EllipseFitter
from irisure.structures.segmentation import NO_EYELIDS, Eyelids, Label, Segmentation, rasterize_pupil

_WORKING_SIZE = 96  # holes are detected after resizing the mask's longer side to this many pixels
_CLOSING_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (_WORKING_SIZE // 12 + 1,) * 2)
_MIN_COMPONENT_FRACTION = 0.04  # of the largest component's area; smaller components do not affect the fit
_HULL_POINT_COUNT = 96
_REFLECTED_POINT_WEIGHT = 0.3  # the pupil and the limbus are only roughly concentric
_ROUNDNESS_PER_CUT_FRACTION = 0.2
_RAY_DIRECTIONS = Ellipse(0, 0, 1, 1).compute_radial_vectors(48)
_RAY_STEPS = np.linspace(0.5, 2.6, 64)  # in radii of the hole's largest inscribed circle
_RAY_SAMPLES = np.outer(_RAY_DIRECTIONS, _RAY_STEPS)
_MIN_PUPIL_RADIUS, _MAX_PUPIL_OFFSET = 0.06, 0.75  # in iris radii


def fit_segmentation(
    mask: Mask, pupil: Ellipse | None = None, iris: Ellipse | None = None, roll_degrees: float = 0
) -> Segmentation | None:
    """Create a segmentation whose `usable` equals `mask`, fitting omitted ellipses. Return None for an empty mask.

    `region` also includes the narrow holes of eyelashes and reflections. `roll_degrees` orients the eyelids.
    """
    pixels = np.ascontiguousarray(mask).view(np.uint8)
    left, top, width, height = cv2.boundingRect(pixels)
    if not width:
        return None
    box = np.s_[top : top + height, left : left + width]
    hull = _compute_hull(pixels[box]) + np.array((left, top), np.int32)
    is_cut_at_side = not iris and _is_on_border(hull[:, 0], mask.shape[1]).any()
    iris = iris or (_compute_enclosing_circle(hull) if is_cut_at_side else _fit_ellipse_to_hull(hull, mask.shape))

    x, y, hull_width, hull_height = cv2.boundingRect(hull)
    hull_box = np.s_[y : y + hull_height, x : x + hull_width]
    scale = _WORKING_SIZE / max(hull_width, hull_height)
    size = (max(1, round(hull_width * scale)), max(1, round(hull_height * scale)))
    resized = cv2.resize(pixels[hull_box] * np.uint8(255), size, interpolation=cv2.INTER_LINEAR)
    x_step, y_step = hull_width / size[0], hull_height / size[1]
    to_image = np.array([[x_step, 0, x + (x_step - 1) / 2], [0, y_step, y + (y_step - 1) / 2]])
    vertices = np.rint((hull - to_image[:, 2]) / (x_step, y_step)).astype(np.int32)
    hull_mask = cv2.fillConvexPoly(np.zeros_like(resized), vertices, 255)
    pupil = pupil or _fit_pupil(pixels, (hull_mask > 0) & (resized < 128), to_image, iris)
    if is_cut_at_side:
        iris = _fit_ellipse_to_hull(hull, mask.shape, pupil)

    def restore_size(values: ImageArray) -> Mask:
        return cv2.resize(values, (hull_width, hull_height), interpolation=cv2.INTER_LINEAR) > 224

    labels = np.zeros((height, width), np.uint8)
    hull_labels = labels[y - top : y - top + hull_height, x - left : x - left + hull_width]
    closed = np.minimum(cv2.morphologyEx(resized, cv2.MORPH_CLOSE, _CLOSING_KERNEL), hull_mask)
    np.multiply(restore_size(closed).view(np.uint8), Label.COVERED_IRIS.value, out=hull_labels)
    if pupil:
        pupil_box, pupil_mask = rasterize_pupil(pupil, x, y, hull_labels.shape)
        np.copyto(hull_labels[pupil_box], Label.PUPIL.value, where=pupil_mask & restore_size(hull_mask)[pupil_box])
    np.copyto(labels, Label.USABLE_IRIS.value, where=mask[box])
    eyelids = partial(_trace_eyelids, hull, roll_degrees)
    return Segmentation(pupil, iris, eyelids, mask.shape, box, labels, is_external=True, roll_degrees=roll_degrees)


def fit_pupil_segmentation(mask: Mask, pupil: Ellipse | None = None) -> Segmentation | None:
    """Create a segmentation without a limbus from a mask of the visible pupil. Return None for an empty mask."""
    pupil = pupil or fit_disc(mask)
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    if not width:
        return None
    box = np.s_[top : top + height, left : left + width]
    return Segmentation(pupil, None, NO_EYELIDS, mask.shape, box, mask[box] * np.uint8(Label.PUPIL), is_external=True)


def fit_disc(visible: Mask) -> Ellipse | None:
    """Fit the amodal ellipse of a pupil or iris to the mask of its part between the eyelids."""
    return _fit_ellipse_to_hull(_compute_hull(visible.view(np.uint8)), visible.shape) if visible.any() else None


def _compute_hull(pixels: ImageArray) -> FloatArray:
    """Compute the (n, 2) convex hull of a mask, ignoring small components."""
    contours, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(contour) for contour in contours]
    min_area = _MIN_COMPONENT_FRACTION * max(areas)
    large_contours = [contour for contour, area in zip(contours, areas, strict=True) if area >= min_area]
    return cv2.convexHull(np.concatenate(large_contours))[:, 0]


def _compute_enclosing_circle(points: FloatArray) -> Ellipse:
    (x, y), radius = cv2.minEnclosingCircle(points.astype(np.float32))
    return Ellipse(x, y, radius, radius)


def _is_on_border(coordinates: FloatArray, length: int) -> Mask:
    """Also True beyond the border."""
    return (coordinates <= 1) | (coordinates >= length - 2)


def _fit_ellipse_to_hull(hull: FloatArray, shape: tuple[int, ...], pupil: Ellipse | None = None) -> Ellipse:
    """Start from the enclosing circle and iteratively down-weight interior points, since eyelids only remove area.

    Where the image's left or right border cuts an iris, one arc of the limbus and two eyelids also fit a long, flat
    ellipse. The missing arc is therefore estimated by reflecting the visible one through the center of `pupil`.
    """
    polygon = to_complex(np.concatenate([hull, hull[:1]]))
    arc_lengths = np.concatenate([[0], abs(polygon[1:] - polygon[:-1]).cumsum()])
    sample_lengths = np.arange(_HULL_POINT_COUNT) * (arc_lengths[-1] / _HULL_POINT_COUNT)
    points = np.interp(sample_lengths, arc_lengths, polygon)
    is_cut = _is_on_border(points.real, shape[1])
    weights, roundness = 1.0 - (is_cut | _is_on_border(points.imag, shape[0])), 0.02
    if pupil and is_cut.any():
        reflected = 2 * pupil.center - points[weights > 0]
        reflected = reflected[_is_on_border(reflected.real, shape[1])]
        hull, points = np.vstack([hull, to_xy(reflected)]), np.append(points, reflected)
        weights = np.append(weights, np.full(len(reflected), _REFLECTED_POINT_WEIGHT))
        roundness += _ROUNDNESS_PER_CUT_FRACTION * is_cut.mean()
    ellipse = _compute_enclosing_circle(hull)
    radius, fitter = ellipse.a, EllipseFitter(points)
    for tolerance in (0.12, 0.1, 0.08, 0.06, 0.04, 0.03, 0.02, 0.015) if radius > 2 else ():
        depths = np.minimum(ellipse.compute_signed_distance(points), 0)
        falloff = -1 / (ellipse.radius * (tolerance + 0.4 / radius)) ** 2
        fitted = fitter.fit(weights * np.exp(depths * depths * falloff), roundness)
        if fitted is None or fitted.a > 3 * radius:
            break
        ellipse = fitted
    # The hull passes through the centers of the outermost pixels, slightly inside the true boundary.
    return replace(ellipse, a=ellipse.a + 0.3, b=ellipse.b + 0.3)


def _fit_pupil(pixels: ImageArray, holes: Mask, to_image: FloatArray, iris: Ellipse) -> Ellipse | None:
    """Find the widest hole near the iris center and fit an ellipse to the first mask pixel along rays from it."""
    distances = cv2.distanceTransform(holes.view(np.uint8), cv2.DIST_L2, 5)
    (x_step, _, left), (_, y_step, top) = to_image.tolist()
    x_offsets = np.arange(holes.shape[1]) * (x_step / iris.a) + (left - iris.x) / iris.a
    y_offsets = np.arange(holes.shape[0]) * (y_step / iris.a) + (top - iris.y) / iris.a
    center_prior = np.exp(-2 * y_offsets**2)[:, None] * np.exp(-2 * x_offsets**2)
    row, column = divmod(int((distances * center_prior).argmax()), holes.shape[1])
    radius = float(distances[row, column]) * (x_step + y_step) / 2
    center = complex(left + column * x_step, top + row * y_step)
    if not _MIN_PUPIL_RADIUS * iris.a < radius < iris.a:
        return None
    if iris.compute_signed_distance(np.array(center)) > (_MAX_PUPIL_OFFSET - 1) * iris.radius:
        return None
    lengths = radius * _RAY_STEPS
    hits = cv2.remap(pixels, to_xy(_RAY_SAMPLES * radius + center).astype(np.float32), None, cv2.INTER_NEAREST) > 0
    first_hit, has_hit = hits.argmax(axis=1), hits.any(axis=1)
    hit_lengths = lengths[first_hit]
    points = center + _RAY_DIRECTIONS * (hit_lengths - (lengths[1] - lengths[0]) / 2)
    # A ray that crosses an eyelid has no hit, and one through a masked reflection is too long.
    median_length = median(hit_lengths[first_hit > 0].tolist() or [radius])
    weights = has_hit / (1 + (hit_lengths / (1.35 * median_length)) ** 12)
    pupil, fitter = Ellipse(center.real, center.imag, radius, radius), EllipseFitter(points)
    for tolerance in (0.12, 0.07, 0.04, None):  # of the weights for the next fit
        fitted = fitter.fit(weights, roundness=0.01)
        if fitted is None or fitted.a > iris.a:
            break
        pupil = fitted
        if tolerance:
            residuals = pupil.compute_signed_distance(points) / (pupil.radius * (tolerance + 0.5 / radius))
            weights = has_hit / (1 + residuals**2) ** 2
    return pupil


def _trace_eyelids(hull: FloatArray, roll_degrees: float) -> Eyelids:
    """Trace the top and bottom edges of the upright `hull` over the central 90% of its width."""
    rotation = np.exp(1j * np.radians(roll_degrees))
    vertices = hull @ (1, 1j) / rotation
    vertices = np.roll(vertices, -vertices.real.argmin())
    right = vertices.real.argmax()
    x = vertices[0].real + np.ptp(vertices.real) * np.linspace(0.05, 0.95, _HULL_POINT_COUNT)
    chains = (vertices[: right + 1], np.append(vertices[right:], vertices[0])[::-1])  # both from left to right
    top, bottom = np.sort([np.interp(x, chain.real, chain.imag) for chain in chains], axis=0)
    # The hull passes through the centers of the outermost pixels.
    return to_xy((x + 1j * (top - 0.5)) * rotation), to_xy((x + 1j * (bottom + 0.5)) * rotation)
