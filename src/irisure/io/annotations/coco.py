"""Read and write COCO instances. COCO polygons have no holes, so the iris is written with run-length encoding."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, TextIO

import cv2
import numpy as np

from irisure.arrays import FloatArray, Mask
from irisure.io.annotations.image_annotation import ImageAnnotation
from irisure.io.annotations.run_length import decode_run_lengths, encode_run_lengths
from irisure.io.annotations.shapes import (
    ExportedSegmentation,
    ImageShape,
    Shape,
    ShapeKind,
    create_box,
    create_points,
)

_LABELS = ("iris", "pupil", "limbus")


def read_coco(content: dict[str, Any]) -> Iterator[tuple[str, ImageAnnotation]]:
    labels = {category["id"]: str(category["name"]) for category in content["categories"]}
    shapes: dict[Any, list[Shape]] = defaultdict(list)
    mask_shapes = {}
    for instance in content["annotations"]:
        shapes[instance["image_id"]] += _parse_shapes(labels[instance["category_id"]], instance)
        if isinstance(region := instance.get("segmentation"), dict) and "size" in region:
            mask_shapes[instance["image_id"]] = region["size"]
    for image in content["images"]:
        # Label Studio writes null sizes for an image that it cannot open.
        height, width = mask_shapes.get(image["id"]) or (image.get("height"), image.get("width"))
        image_shape = (int(height), int(width)) if height and width else None
        yield image["file_name"], ImageAnnotation(image_shape, shapes.pop(image["id"], []))
    if shapes:
        raise ValueError(f"an annotation has image_id {next(iter(shapes))!r}, which is not in `images`")


def _parse_shapes(label: str, instance: dict[str, Any]) -> list[Shape]:
    region = instance.get("segmentation")
    if isinstance(region, dict):
        return [Shape(label, ShapeKind.MASK, partial(_decode_mask, region["counts"]))]
    if polygons := list(filter(None, region or ())):
        return [Shape(label, ShapeKind.POLYGON, partial(_decode_polygon, polygon)) for polygon in polygons]
    if keypoints := instance.get("keypoints"):
        return [Shape(label, ShapeKind.POINTS, partial(_decode_keypoints, keypoints))]
    return [Shape(label, ShapeKind.BOX, partial(_decode_box, instance["bbox"]))] if instance.get("bbox") else []


def _decode_polygon(coordinates: list[float], _: ImageShape) -> FloatArray:
    return create_points(coordinates)


def _decode_keypoints(values: list[float], _: ImageShape) -> FloatArray:
    keypoints = np.reshape(values, (-1, 3))  # x, y and a visibility, which is 0 for an unlabeled point
    return create_points(keypoints[keypoints[:, 2] > 0, :2])


def _decode_box(box: list[float], _: ImageShape) -> FloatArray:
    return create_box(complex(*box[:2]), complex(*box[2:]))


def _decode_mask(counts: str | list[int], image_shape: ImageShape) -> Mask:
    lengths = _decompress_counts(counts) if isinstance(counts, str) else counts
    return decode_run_lengths(lengths, image_shape[0] * image_shape[1]).reshape(image_shape, order="F")


def _decompress_counts(text: str) -> list[int]:
    """Decode compressed RLE: signed varints of 5 bits per character. From index 3, count i is relative to i - 2."""
    counts: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        value, shift = value | (code & 0x1F) << shift, shift + 5
        if shift > 60:
            raise ValueError("a run length exceeds 60 bits")
        if not code & 0x20:
            counts.append(value - ((code & 0x10 > 0) << shift) + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


def write_coco(segmentations: Iterable[ExportedSegmentation], handle: TextIO) -> None:
    images, instance_id = [], 0
    handle.write('{"annotations": [')
    for image_id, segmentation in enumerate(segmentations, 1):
        height, width = segmentation.mask.shape
        images.append({"id": image_id, "file_name": segmentation.name, "height": height, "width": width})
        instances: list[tuple[str, Any, Any, float]] = []
        if pixel_count := int(segmentation.mask.sum()):  # evaluation would count an empty instance as undetected
            runs = {"size": [height, width], "counts": encode_run_lengths(segmentation.mask.T.ravel())}
            instances.append(("iris", runs, cv2.boundingRect(segmentation.mask.view(np.uint8)), pixel_count))
        for label, ellipse in segmentation.get_labeled_ellipses():
            points = ellipse.outline(64).astype(float).round(3)
            box = [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).round(3).tolist()]
            instances.append((label, [points.ravel().tolist()], box, round(np.pi * ellipse.a * ellipse.b, 1)))
        for label, region, box, area in instances:
            instance_id += 1
            entry = {"id": instance_id, "image_id": image_id, "category_id": _LABELS.index(label) + 1, "area": area}
            entry |= {"segmentation": region, "bbox": box, "iscrowd": 0}
            handle.write((",\n" if instance_id > 1 else "\n") + json.dumps(entry))
    categories = [{"id": index, "name": label} for index, label in enumerate(_LABELS, 1)]
    handle.write(f'],\n"info": {{}}, "images": {json.dumps(images)},\n"categories": {json.dumps(categories)}}}\n')
