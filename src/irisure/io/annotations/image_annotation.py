"""Combine the labeled shapes on one image into an iris mask and ellipses.

Every shape contributes, or causes an error that names its label.
"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType

import cv2
import numpy as np

from irisure.arrays import FloatArray, Mask
from irisure.errors import ImageError, IrisureError
from irisure.geometry.ellipse import Ellipse, fit_ellipse
from irisure.io.annotations.parts import Part, PartsByLabel, infer_part, normalize_label
from irisure.io.annotations.shapes import ImageShape, Shape, ShapeData, ShapeKind, create_half_plane, rasterize
from irisure.io.images import check_size
from irisure.structures.options import Target
from irisure.verdict import Reason

_MAX_SHAPES = 1000  # per image
_MAX_CLOSING_GAP = 0.25  # a polyline is closed if the distance between its ends is below this fraction of its extent
_MAX_ELLIPSE_RESIDUAL = 0.05  # in radii; an outline that deviates more follows an eyelid
_EYELIDS = (Part.EYELID, Part.UPPER_EYELID, Part.LOWER_EYELID)
_DISCS = (Part.IRIS, Part.LIMBUS, Part.PUPIL)
_OPEN_KINDS = (ShapeKind.POLYLINE, ShapeKind.POINTS)


class _AmbiguousShapeError(Exception):
    """The message names the shape and the option that maps its label."""

    def __init__(self, shape: Shape, cause: str, *parts: Part, by_kind: bool = False) -> None:
        key = f"{shape.kind}:{shape.label}" if by_kind else shape.label
        option = f"--mask-label {shlex.quote(f'{key}=PART')}, with PART one of {', '.join(parts or Part)}"
        super().__init__(f"the {shape.kind} labeled {shape.label!r} {cause}; pass {option}")


@dataclass(frozen=True, eq=False)
class _Region:
    """A decoded shape and its part. `kind` differs from the shape's after a conversion."""

    shape: Shape
    part: Part
    is_explicit: bool  # `part` is from --mask-label
    kind: ShapeKind
    data: ShapeData
    image_shape: ImageShape

    @property
    def points(self) -> FloatArray:
        assert not isinstance(self.data, Ellipse)
        return self.data

    def rasterize(self) -> Mask:
        return rasterize(self.data, self.image_shape)

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.rasterize()))

    def fit_ellipse(self, is_required: bool) -> Ellipse | None:
        """Unless `is_required`, return None where an ellipse is better estimated from the final mask."""
        if isinstance(self.data, Ellipse):
            return self.data
        if self.kind == ShapeKind.MASK:
            if not is_required:
                return None
            return fit_ellipse(_trace_outline(self.rasterize())) if self.area else None
        ellipse = fit_ellipse(self.points)
        if not ellipse or is_required:
            return ellipse
        is_elliptical = np.abs(ellipse.compute_normalized_radius(*self.points.T) - 1).max() < _MAX_ELLIPSE_RESIDUAL
        return ellipse if is_elliptical else None


@dataclass(frozen=True)
class ImageAnnotation:
    """All shapes on one image."""

    image_shape: ImageShape | None  # None if the file does not state it
    shapes: Sequence[Shape]
    has_single_label: bool = False  # in the whole file; a label without a keyword is then the iris

    def render(
        self,
        name: str,
        default_shape: ImageShape = (0, 0),
        parts_by_label: PartsByLabel = MappingProxyType({}),
        target: Target = Target.ALL,
    ) -> tuple[Mask, Ellipse | None, Ellipse | None]:
        """Return the iris mask without pupil and occlusions, and the pupil and limbus ellipses if annotated.

        For `Target.PUPIL`, return the mask of the pupil instead, if it is annotated.
        """
        image_shape = self.image_shape or default_shape
        check_size(*image_shape, name)
        if len(self.shapes) > _MAX_SHAPES:
            raise ImageError(f"{name}: has more than the limit of {_MAX_SHAPES} shapes", Reason.IMAGE_TOO_LARGE)
        try:
            regions = [self._decode_shape(shape, image_shape, parts_by_label) for shape in self.shapes]
            decoded = _convert_open_shapes(list(filter(None, regions)))
            if target == Target.PUPIL and (pupils := _select_regions(decoded, Part.PUPIL)):
                return _compute_union(pupils), _fit_single_ellipse(pupils), None
            if not _select_regions(decoded, Part.IRIS, Part.LIMBUS):
                if not decoded:
                    return np.zeros(image_shape, bool), None, None
                cause = f"is read as {decoded[0].part}, and no shape is the iris or limbus"
                raise _AmbiguousShapeError(decoded[0].shape, cause)
            return _combine_regions(_resolve_nested_irises(decoded))
        except _AmbiguousShapeError as error:
            raise ImageError(f"{name}: {error}", Reason.MASK_AMBIGUOUS) from None
        except (ValueError, LookupError, TypeError, OverflowError, IrisureError, cv2.error) as error:
            raise ImageError(f"{name}: invalid shape data ({error})", Reason.IMAGE_DAMAGED) from error

    def _decode_shape(self, shape: Shape, image_shape: ImageShape, parts_by_label: PartsByLabel) -> _Region | None:
        label, kind = normalize_label(shape.label), shape.kind
        explicit_part = parts_by_label.get(f"{kind}:{label}") or parts_by_label.get(label)
        part = explicit_part or infer_part(shape.label) or (Part.IRIS if self.has_single_label else None)
        if not part:
            raise _AmbiguousShapeError(shape, "is of no known part")
        if part == Part.IGNORE:
            return None
        if kind == ShapeKind.OTHER or (kind == ShapeKind.BOX and part != Part.OCCLUSION):
            raise _AmbiguousShapeError(shape, f"does not outline the {part}", Part.IGNORE, by_kind=True)
        data = shape.decode(image_shape)
        if kind == ShapeKind.POLYLINE and not isinstance(data, Ellipse):
            is_closed = np.hypot(*data[-1] - data[0]) <= _MAX_CLOSING_GAP * np.hypot(*np.ptp(data, axis=0))
            kind = ShapeKind.POLYGON if is_closed else kind
        return _Region(shape, part, bool(explicit_part), kind, data, image_shape)


def _select_regions(regions: Sequence[_Region], *parts: Part) -> list[_Region]:
    return [region for region in regions if region.part in parts]


def _compute_union(regions: Sequence[_Region]) -> Mask:
    mask = np.zeros(regions[0].image_shape, bool)
    for region in regions:
        mask |= region.rasterize()
    return mask


def _trace_outline(mask: Mask) -> FloatArray:
    """Return the (n, 2) pixels on the outer boundaries of a nonempty mask."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return np.concatenate(contours)[:, 0].astype(float)


def _find_center(mask: Mask) -> FloatArray:
    """Return x and y of the center of a mask's bounding box."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array((left + width // 2, top + height // 2))


def _convert_open_shapes(regions: list[_Region]) -> list[_Region]:
    """Convert the points and open polylines of a boundary to one ellipse, and those of an eyelid to polylines."""
    converted = [region for region in regions if region.kind not in _OPEN_KINDS]
    for part in Part:
        if not (group := [region for region in _select_regions(regions, part) if region.kind in _OPEN_KINDS]):
            continue
        first, points = group[0], np.concatenate([region.points for region in group])
        if part in _DISCS and (ellipse := fit_ellipse(points, roundness=0.002)):
            disc_part = Part.LIMBUS if part == Part.IRIS else part
            converted.append(replace(first, part=disc_part, kind=ShapeKind.ELLIPSE, data=ellipse))
        elif part in _EYELIDS and all(region.kind == ShapeKind.POLYLINE for region in group):
            converted += group
        elif part in _EYELIDS and part != Part.EYELID and np.ptp(points[:, 0]):
            converted.append(replace(first, kind=ShapeKind.POLYLINE, data=points[points[:, 0].argsort()]))
        else:
            raise _AmbiguousShapeError(first.shape, f"does not outline the {part}", by_kind=True)
    return converted


def _resolve_nested_irises(regions: list[_Region]) -> list[_Region]:
    """An iris shape inside another would vanish in their union, so it must be a hole or another part."""
    irises = _select_regions(regions, Part.IRIS)
    if len(irises) < 2:
        return regions
    outer = max(irises, key=lambda region: region.area)
    outer_mask = outer.rasterize()
    x, y = _find_center(outer_mask)

    def resolve_part(inner: _Region) -> Part:
        if inner.part != Part.IRIS or inner is outer:
            return inner.part
        inner_mask = inner.rasterize()
        if np.count_nonzero(inner_mask & outer_mask) <= 0.9 * inner.area:
            return Part.IRIS
        is_same_class = (inner.shape.label, inner.kind) == (outer.shape.label, outer.kind)
        if (inner.is_explicit or outer.is_explicit) and not is_same_class:
            return Part.IRIS
        if inner.shape.label != outer.shape.label:
            raise _AmbiguousShapeError(inner.shape, f"lies inside the {outer.shape.kind} {outer.shape.label!r}")
        if inner.kind != outer.kind:
            raise _AmbiguousShapeError(outer.shape, f"contains a {inner.shape.kind} with the same label", by_kind=True)
        if inner.kind == ShapeKind.MASK or inner.area > 0.8 * outer.area:  # brush strokes, or a duplicate
            return Part.IRIS
        return Part.PUPIL if inner_mask[y, x] else Part.OCCLUSION  # polygon formats store a hole as a second outline

    return [replace(region, part=resolve_part(region)) for region in regions]


def _combine_regions(regions: list[_Region]) -> tuple[Mask, Ellipse | None, Ellipse | None]:
    irises, limbi, pupils = (_select_regions(regions, part) for part in _DISCS)
    if irises and len(limbi) > 1:
        raise _AmbiguousShapeError(limbi[-1].shape, f"is one of {len(limbi)} outlines of the limbus")
    mask = _compute_union(irises or limbi)
    center = _find_center(_compute_union(limbi) if irises and limbi else mask)
    is_brush_mask = all(region.kind == ShapeKind.MASK for region in irises or limbi)
    for region in pupils:
        hole = region.rasterize()
        # A brush mask that already excludes the pupil keeps its own pupil boundary.
        if not (is_brush_mask and (mask & hole).sum() < 0.1 * hole.sum()):
            mask &= ~hole
    if apertures := _select_regions(regions, Part.APERTURE):
        mask &= _compute_union(apertures)
    for region in _close_eyelid_curves(_select_regions(regions, Part.OCCLUSION, Part.SCLERA, *_EYELIDS), center):
        hole = region.rasterize()
        _require_occlusion(region, hole, mask, center)
        mask &= ~hole
    limbus_regions = limbi or [region for region in irises if region.kind == ShapeKind.ELLIPSE]
    return mask, _fit_single_ellipse(pupils), _fit_single_ellipse(limbus_regions, is_required=bool(irises))


def _fit_single_ellipse(regions: Sequence[_Region], is_required: bool = False) -> Ellipse | None:
    return regions[0].fit_ellipse(is_required) if len(regions) == 1 else None


def _close_eyelid_curves(regions: list[_Region], center: FloatArray) -> list[_Region]:
    """Replace each eyelid margin by a polygon of the side that faces away from the aperture."""
    curves = [region for region in regions if region.kind == ShapeKind.POLYLINE]
    if len(curves) > 2 or (len(curves) == 2 and curves[0].part == curves[1].part != Part.EYELID):
        raise _AmbiguousShapeError(curves[-1].shape, f"is one of {len(curves)} curves; expected one per eyelid")
    closed = [region for region in regions if region not in curves]
    for curve, other in zip(curves, reversed(curves), strict=True):
        extent, middle = sum(curve.image_shape), curve.points.mean(axis=0)
        if other is not curve:
            visible_point = np.median(other.points, axis=0)
        elif curve.part == Part.EYELID:
            visible_point = center
        else:
            visible_point = middle + np.array((0, extent / 4 if curve.part == Part.UPPER_EYELID else -extent / 4))
        polygon = create_half_plane(curve.points, visible_point, extent)
        closed.append(replace(curve, data=polygon, is_explicit=curve.is_explicit or other is not curve))
    return closed


def _require_occlusion(region: _Region, hole: Mask, mask: Mask, center: FloatArray) -> None:
    """Raise if a shape that would be subtracted from `mask` may instead mark what is visible."""
    if region.is_explicit or region.part == Part.OCCLUSION:
        return
    covers_center = hole[center[1], center[0]]
    if region.kind == ShapeKind.POLYLINE:  # a drooping eyelid, or an eye that is not upright
        if covers_center:
            cause = "would hide the iris center; name its side of the image"
            raise _AmbiguousShapeError(region.shape, cause, Part.UPPER_EYELID, Part.LOWER_EYELID)
    elif region.part in (Part.EYELID, Part.SCLERA):
        column_hole = hole[mask[:, center[0]], center[0]]
        is_band = column_hole.any() and not (column_hole[0] or column_hole[-1])
        if covers_center or (is_band and region.part == Part.EYELID):
            cause = "covers the middle of the iris, so it may outline the eye's aperture"
            raise _AmbiguousShapeError(region.shape, cause, Part.APERTURE, Part.OCCLUSION, Part.IGNORE)
