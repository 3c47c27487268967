"""Quantize the pixel values of an external mask into classes, and identify the iris class."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor

from irisure.arrays import FloatArray, ImageArray, Mask
from irisure.errors import ImageError, IrisureError
from irisure.geometry.masks import fill_convex_hull
from irisure.verdict import Reason

_MAX_CLASSES = 20
_CLASS_TOLERANCE = 0.16  # fraction of the value range; covers JPEG and resampling noise
_MIN_CLASS_FRACTION = 0.004  # of the foreground pixels; smaller classes are outliers
_MAX_IRIS_ASPECT_RATIO = 1.6  # an iris is rarely more elongated, and a sclera rarely less
_KERNEL = np.ones((3, 3), np.uint8)


def quantize_classes(values: NDArray[Any], name: str) -> tuple[ImageArray, FloatArray]:
    """Return the (height, width) class map and the (classes, channels) class values, darkest first.

    Antialiased pixels are assigned to the nearest class.
    """
    if values.ndim == 2:
        low, high = values.min(), values.max()
        foreground = values > low
        if np.count_nonzero(foreground) == np.count_nonzero(values == high) or low == high:  # fast path: binary mask
            return foreground.view(np.uint8), np.unique([low, high])[:, None]
    pixels = values.reshape(*values.shape[:2], -1).astype(np.float32)
    samples, tolerance = _sample_uniform_regions(pixels)
    class_values: list[FloatArray] = []
    max_outliers = 0.0
    while len(samples) > max_outliers or not class_values:
        if len(class_values) == _MAX_CLASSES:
            raise ImageError(f"{name}: not a mask; it has more than {_MAX_CLASSES} classes", Reason.MASK_AMBIGUOUS)
        unique_values, counts = np.unique(samples, axis=0, return_counts=True)
        class_values.append(unique_values[counts.argmax()])
        samples = samples[np.abs(samples - class_values[-1]).max(axis=1) > tolerance]
        max_outliers = max_outliers or _MIN_CLASS_FRACTION * len(samples)
    class_map, min_distance = np.zeros(values.shape[:2], np.uint8), np.full(values.shape[:2], np.inf, np.float32)
    class_values.sort(key=np.sum)
    for index, class_value in enumerate(class_values):
        distance = np.abs(pixels - class_value).sum(axis=2)
        class_map[distance < min_distance] = index
        np.minimum(min_distance, distance, out=min_distance)
    return class_map, np.array(class_values)


def _sample_uniform_regions(pixels: FloatArray) -> tuple[FloatArray, float]:
    """Return pixel values sampled away from edges, and the maximum distance between two values of one class."""
    gradient = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, _KERNEL).reshape(pixels.shape).max(axis=2)
    stride, value_range = max(1, min(gradient.shape) // 160), float(np.ptp(pixels))
    pixels, gradient = pixels[::stride, ::stride], gradient[::stride, ::stride]
    is_lossless = len(np.unique(pixels.sum(axis=2))) <= _MAX_CLASSES
    samples = pixels[gradient <= (0 if is_lossless else max(0.04 * value_range, float(gradient.min())))]
    return samples if len(samples) else pixels[0, :1], 0 if is_lossless else _CLASS_TOLERANCE * value_range


def parse_mask_value(value: int | str) -> FloatArray:
    """Return an integer as shape (1,), and a CSS color as RGB of shape (3,)."""
    try:
        return np.array([int(value)] if str(value).lstrip("-").isdigit() else ImageColor.getrgb(str(value))[:3])
    except ValueError as error:
        raise IrisureError(f"--mask-value (values=) is {value!r}; expected an integer or a color") from error


def _format_mask_value(value: FloatArray) -> str:
    return f"{value[0]:g}" if len(value) == 1 else f"#{bytes(value.astype(np.uint8)).hex()}"


def find_class_index(value: int | str, class_values: FloatArray, palette: FloatArray | None, tolerance: int) -> int:
    """Return the index of the class within `tolerance` of `value`, or -1 if there is none, as in an empty mask."""
    target = parse_mask_value(value)
    if palette is not None and (len(target) == 3 or target[0] >= len(palette)):  # a color or gray level, not an index
        class_values = palette[np.minimum(class_values[:, 0].astype(int), len(palette) - 1)]
    elif len(target) == 3 and class_values.max() == 2**16 - 1:
        class_values = class_values / 257
    distances = np.abs(class_values - target).max(axis=1)
    return int(distances.argmin()) if distances.min() <= tolerance else -1


def infer_iris_mask(class_map: ImageArray, class_values: FloatArray, name: str) -> Mask:
    """Return the foreground of a binary mask or, with more classes, the class that surrounds the pupil."""
    if len(class_values) == 1:
        return np.full(class_map.shape, bool(class_values.any()))
    border = np.concatenate([class_map[0], class_map[-1], class_map[:, 0], class_map[:, -1]])
    if len(class_values) == 2:
        corners = class_map[[0, 0, -1, -1], [0, -1, 0, -1]]
        is_inverted = corners.sum() >= 3 and border.mean() > 0.5
        return class_map == (0 if is_inverted else 1)
    background = np.bincount(border).argmax()
    masks = {index: class_map == index for index in range(len(class_values)) if index != background}
    hulls = {index: fill_convex_hull(mask) for index, mask in masks.items()}

    def encloses(outer: int, inner: int) -> bool:
        return outer != inner and hulls[outer][masks[inner]].mean() > 0.8

    pupil = min(hulls, key=lambda index: np.count_nonzero(hulls[index]))
    dilated = cv2.dilate(masks[pupil].view(np.uint8), _KERNEL, iterations=2) > 0
    iris = max((index for index in masks if index != pupil), key=lambda index: np.count_nonzero(masks[index] & dilated))
    sides = cv2.minAreaRect(cv2.findNonZero(hulls[iris].view(np.uint8)))[1]
    is_round = max(sides) < _MAX_IRIS_ASPECT_RATIO * min(sides)
    if encloses(iris, pupil) and (is_round or any(encloses(index, iris) for index in masks)):
        return masks[iris]
    labels = map(_format_mask_value, class_values)
    cause = f"cannot infer which of the classes {', '.join(labels)} is the iris; pass --mask-value (values=)"
    raise ImageError(f"{name}: {cause}", Reason.MASK_AMBIGUOUS)
