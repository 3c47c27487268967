"""Read and write Label Studio tasks with brush masks, polygons and ellipses."""

import json
import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, TextIO
from urllib.parse import quote, unquote

import numpy as np

from irisure.arrays import FloatArray, Mask
from irisure.io.annotations.image_annotation import ImageAnnotation
from irisure.io.annotations.run_length import encode_run_lengths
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
from irisure.io.images import IMAGE_SUFFIXES

_LOCAL_FILES_PREFIX = "/data/local-files/?d="
_LENGTH_BITS = (3, 4, 8, 16)  # the selectable bit widths of a run length
_CHANNELS = 4  # brush masks are RGBA
# A region's kind is that of the first of these keys in its value.
_KIND_BY_KEY = {
    "rle": ShapeKind.MASK,
    "radiusX": ShapeKind.ELLIPSE,
    "points": ShapeKind.POLYGON,
    "vertices": ShapeKind.POLYLINE,
    "height": ShapeKind.BOX,
    "x": ShapeKind.POINTS,
}

type _Region = dict[str, Any]  # the keys of a result, and those of its `value`


def read_label_studio(content: Any) -> Iterator[tuple[str, ImageAnnotation]]:
    """Read the export formats JSON and JSON-MIN."""
    for task in content if isinstance(content, list) else [content]:
        if regions := _merge_regions(_list_results(task) if "data" in task else _list_minimal_results(task)):
            height, width = regions[0]["original_height"], regions[0]["original_width"]
            image_shape = (int(height), int(width)) if height and width else None
            yield _get_image_name(task.get("data", task)), ImageAnnotation(image_shape, [*map(_parse_shape, regions)])


def _list_results(task: dict[str, Any]) -> list[_Region]:
    """Return the results of the task's latest annotation or, if it has none, of its latest prediction."""
    versions = [*task.get("predictions", ()), *task.get("annotations", ())]
    versions = [version for version in versions if isinstance(version, dict) and not version.get("was_cancelled")]
    return [result | result.get("value", {}) for result in versions[-1]["result"]] if versions else []


def _list_minimal_results(task: dict[str, Any]) -> list[_Region]:
    fields = [(name, values) for name, values in task.items() if isinstance(values, list)]
    return [{"from_name": name} | value for name, values in fields for value in values if isinstance(value, dict)]


def _merge_regions(results: list[_Region]) -> list[_Region]:
    """A `Labels` tag stores a region's labels in a second result, with the same `id` and coordinates."""
    regions: dict[str, _Region] = {}
    for result in results:
        coordinates = [result.get(key) for key in (*_KIND_BY_KEY, "y")]
        key = result.get("id") or repr(coordinates)
        if "original_width" in result or any(value is not None for value in coordinates) or key in regions:
            labels = [label for name, values in result.items() if name.endswith("labels") for label in values or ()]
            if labels and regions.get(key, {}).get("label"):  # two labeled regions with the same coordinates
                key = f"{key} {len(regions)}"
            region = regions.setdefault(key, {"original_height": None, "original_width": None})
            region |= result | ({"label": " ".join(labels)} if labels else {})
    return list(regions.values())


def _get_image_name(data: dict[str, Any]) -> str:
    paths = [_parse_url(url) for url in (data.get("image"), *data.values()) if isinstance(url, str)]
    return next((path for path in paths if os.path.splitext(path)[1].lower() in IMAGE_SUFFIXES), paths[0])


def _parse_url(url: str) -> str:
    _, is_local_file, path = url.partition(_LOCAL_FILES_PREFIX)
    return unquote(path if is_local_file else url.partition("?")[0])


def _parse_shape(region: _Region) -> Shape:
    kind = next((kind for key, kind in _KIND_BY_KEY.items() if key in region), ShapeKind.OTHER)
    if kind == ShapeKind.POLYLINE and region.get("closed"):
        kind = ShapeKind.POLYGON
    # A tool without labels is identified by its name.
    return Shape(str(region.get("label") or region.get("from_name", "")), kind, partial(_decode_shape, kind, region))


def _decode_shape(kind: ShapeKind, region: _Region, image_shape: ImageShape) -> ShapeData:
    def get_pixels(x_key: str, y_key: str) -> FloatArray:
        return np.array((region[x_key], region[y_key]), float) * scale

    scale, angle = np.array(image_shape[::-1]) / 100, float(region.get("rotation") or 0)  # from percentages
    match kind:
        case ShapeKind.MASK:
            return _decode_mask(bytes(list(region["rle"])), image_shape)
        case ShapeKind.ELLIPSE:
            (x, y), (a, b) = get_pixels("x", "y").tolist(), get_pixels("radiusX", "radiusY").tolist()
            return create_ellipse(x, y, a, b, angle)
        case ShapeKind.BOX:
            return create_box(complex(*get_pixels("x", "y")), complex(*get_pixels("width", "height")), angle)
        case ShapeKind.POINTS:
            return create_points(get_pixels("x", "y"))
    points = region.get("points") or [(vertex["x"], vertex["y"]) for vertex in region["vertices"]]
    return create_points(np.array(points, float) * scale)


def _decode_mask(data: bytes, image_shape: ImageShape) -> Mask:
    bits, offset = (np.unpackbits(np.frombuffer(data, np.uint8)) + ord("0")).tobytes(), 0

    def read_bits(count: int) -> int:
        nonlocal offset
        offset += count
        return int(bits[offset - count : offset], 2)

    value_count, value_bits, length_bits = read_bits(32), read_bits(5) + 1, [read_bits(4) + 1 for _ in _LENGTH_BITS]
    if value_count != image_shape[0] * image_shape[1] * _CHANNELS:
        raise ValueError(f"brush mask has {value_count} values; expected shape {(*image_shape, _CHANNELS)}")
    values, position = np.zeros(value_count, bool), 0
    while position < value_count:
        is_run, length = read_bits(1), read_bits(length_bits[read_bits(2)]) + 1
        values[position : position + length] = [read_bits(value_bits) > 127 for _ in range(1 if is_run else length)]
        position += length
    return values.reshape(*image_shape, _CHANNELS)[..., -1]


def _encode_mask(mask: Mask) -> list[int]:
    bit_fields = [f"{mask.size * _CHANNELS:032b}{7:05b}", *(f"{width - 1:04b}" for width in _LENGTH_BITS)]
    max_run_length = 2 ** _LENGTH_BITS[-1]
    for index, run in enumerate(encode_run_lengths(mask.ravel())):
        for start in range(0, run * _CHANNELS, max_run_length):
            bit_fields.append(f"111{min(run * _CHANNELS - start, max_run_length) - 1:016b}{index % 2 * 255:08b}")
    return np.packbits(np.frombuffer("".join(bit_fields).encode(), np.uint8) - ord("0")).tolist()


def write_label_studio(segmentations: Iterable[ExportedSegmentation], handle: TextIO) -> None:
    """Write predictions, which Label Studio presents for correction."""
    handle.write("[")
    for index, segmentation in enumerate(segmentations):
        height, width = segmentation.mask.shape
        values: list[tuple[str, str, dict[str, Any]]] = [
            ("brush", "iris", {"format": "rle", "rle": _encode_mask(segmentation.mask)})
        ]
        for label, ellipse in segmentation.get_labeled_ellipses():
            center = {"x": 100 * (ellipse.x / width), "y": 100 * (ellipse.y / height)}
            radii = {"radiusX": 100 * (ellipse.a / width), "radiusY": 100 * (ellipse.b / height)}
            values.append(("ellipse", label, center | radii | {"rotation": ellipse.angle % 180}))
        common = {"to_name": "image", "original_width": width, "original_height": height, "image_rotation": 0}
        results = [
            {"id": label, "from_name": tool, "type": f"{tool}labels", "value": value | {f"{tool}labels": [label]}}
            for tool, label, value in values
        ]
        prediction = {"model_version": "irisure", "result": [common | result for result in results]}
        url = _LOCAL_FILES_PREFIX + quote(segmentation.name, errors="replace")
        handle.write((",\n" if index else "\n") + json.dumps({"data": {"image": url}, "predictions": [prediction]}))
    handle.write("\n]\n")
