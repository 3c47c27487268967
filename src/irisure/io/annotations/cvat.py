"""Read and write the XML format `CVAT for images 1.1`."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TextIO
from xml.etree.ElementTree import Element, SubElement, iterparse, tostring

import cv2
import numpy as np

from irisure.arrays import Mask
from irisure.errors import IrisureError
from irisure.io.annotations.image_annotation import ImageAnnotation
from irisure.io.annotations.run_length import decode_run_lengths, encode_run_lengths
from irisure.io.annotations.shapes import (
    ExportedSegmentation,
    ImageShape,
    Shape,
    ShapeData,
    ShapeKind,
    create_box,
    create_ellipse,
    create_points,
)

_BOX_KEYS, _ELLIPSE_KEYS = ("left", "top", "width", "height"), ("cx", "cy", "rx", "ry", "rotation")
_NO_FRAME = 1_000_000_000  # an `id` from here on is no frame of any task
_LABEL_TYPES = {"iris": "mask", "pupil": "ellipse", "limbus": "ellipse"}


def read_cvat(path: Path) -> Iterator[tuple[str, ImageAnnotation]]:
    with path.open("rb") as handle:
        for _, element in iterparse(handle):
            if element.tag == "track":
                raise IrisureError(f"{path}: contains tracks; export it as `CVAT for images 1.1`")
            if element.tag == "image":
                image_shape = int(element.attrib["height"]), int(element.attrib["width"])
                shapes = [_parse_shape(child) for child in element if child.tag != "tag"]  # a tag has no geometry
                yield element.attrib["name"], ImageAnnotation(image_shape, shapes)
                element.clear()


def _parse_shape(element: Element) -> Shape:
    kind = ShapeKind(element.tag) if element.tag in ShapeKind else ShapeKind.OTHER
    return Shape(element.get("label", ""), kind, partial(_decode_shape, kind, {"rotation": "0"} | element.attrib))


def _decode_shape(kind: ShapeKind, values: dict[str, str], image_shape: ImageShape) -> ShapeData:
    match kind:
        case ShapeKind.ELLIPSE:
            return create_ellipse(*(float(values[key]) for key in _ELLIPSE_KEYS))
        case ShapeKind.MASK:
            return _decode_mask(values["rle"], [round(float(values[key])) for key in _BOX_KEYS], image_shape)
        case ShapeKind.BOX:
            start, end = (complex(float(values[f"x{corner}"]), float(values[f"y{corner}"])) for corner in ("tl", "br"))
            return create_box(start, end - start, float(values["rotation"]), (end - start) / 2)
    return create_points([float(value) for value in values["points"].replace(";", ",").split(",")])


def _decode_mask(runs: str, box: list[int], image_shape: ImageShape) -> Mask:
    left, top, width, height = box
    if not (left >= 0 and top >= 0 and 0 < width <= image_shape[1] - left and 0 < height <= image_shape[0] - top):
        raise ValueError(f"mask box (left, top, width, height) = {box} is outside the image")
    mask = np.zeros(image_shape, bool)
    cropped = decode_run_lengths([int(value) for value in runs.split(",")], width * height)
    mask[top : top + height, left : left + width] = cropped.reshape(height, width)
    return mask


def write_cvat(segmentations: Iterable[ExportedSegmentation], handle: TextIO) -> None:
    """CVAT matches an image by name, or else uses its `id` as the frame number, so an unknown frame gets none."""
    labels = "".join(
        f"<label><name>{name}</name><type>{kind}</type><attributes/></label>" for name, kind in _LABEL_TYPES.items()
    )
    handle.write('<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n')
    handle.write(f"<meta><task><mode>annotation</mode><labels>{labels}</labels></task></meta>\n")
    for index, segmentation in enumerate(segmentations):
        image_id = _NO_FRAME + index if segmentation.task_frame is None else segmentation.task_frame
        image_height, image_width = map(str, segmentation.mask.shape)
        image = Element("image", id=str(image_id), name=segmentation.name, width=image_width, height=image_height)
        defaults = {"source": "auto", "occluded": "0", "z_order": "0"}
        left, top, width, height = box = cv2.boundingRect(segmentation.mask.view(np.uint8))
        if width:
            runs = encode_run_lengths(segmentation.mask[top : top + height, left : left + width].ravel())
            attributes = defaults | dict(zip(_BOX_KEYS, map(str, box), strict=True))
            SubElement(image, "mask", attributes, label="iris", rle=", ".join(map(str, runs)))
        for label, ellipse in segmentation.get_labeled_ellipses():
            values = (f"{value:.3f}" for value in (ellipse.x, ellipse.y, ellipse.a, ellipse.b, ellipse.angle % 180))
            SubElement(image, "ellipse", defaults | dict(zip(_ELLIPSE_KEYS, values, strict=True)), label=label)
        handle.write(tostring(image, encoding="unicode") + "\n")
    handle.write("</annotations>\n")
