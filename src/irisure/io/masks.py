"""Read masks in other tools' encodings, and write the masks of a run."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from irisure.arrays import FloatArray, Mask
from irisure.errors import ImageError
from irisure.io.annotations.parts import PartsByLabel, parse_part_options
from irisure.io.images import ImageSource, check_size, get_source_name, open_image_source, translate_decode_errors
from irisure.io.mask_classes import find_class_index, infer_iris_mask, parse_mask_value, quantize_classes
from irisure.io.png import encode_mask
from irisure.io.writing import write_with_parents
from irisure.structures.options import Target
from irisure.structures.segmentation import Label, MaskKind, Segmentation, is_in_region
from irisure.verdict import Reason

OWN_SHAPE = (0, 0)  # for a mask that is read without its image
_LABEL_PALETTE = ((0, 0, 0), (255, 255, 255), (0, 114, 178), (230, 159, 0))  # indexed by Label
_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)
_TRANSPARENT = (-255, -255, -255)  # out of range, so that no color selects it
_LOSSY_SUFFIXES = (".jpg", ".jpeg", ".webp")
_LOSSY_TOLERANCE = 8  # intensity levels


@dataclass(frozen=True)
class MaskStyle:
    """Options for interpreting external masks."""

    values: Sequence[int | str] = ()  # pixel values of the iris: integers, or colors such as "red" and "#ff8000"
    resize: bool = False
    parts_by_label: PartsByLabel = field(default_factory=dict)  # for annotation files
    target: Target = Target.ALL  # with `PUPIL`, an annotation file gives its pupil instead of its iris

    @classmethod
    def from_options(
        cls, values: Sequence[int | str] | int | str, resize: bool, labels: Iterable[str] = ()
    ) -> MaskStyle:
        """Validate the user's options, so that an invalid value fails before any image is processed."""
        values = tuple(map(str, np.ravel(values)))
        for value in values:
            parse_mask_value(value)
        return cls(values, resize, parse_part_options(labels))

    def to_dict(self) -> dict[str, Any]:
        """Return the keys stored in run.json."""
        labels = {"labels": dict(self.parts_by_label)} if self.parts_by_label else {}
        return {"values": list(self.values), "resize": self.resize} | labels


def write_mask(path: Path, segmentation: Segmentation, kind: MaskKind) -> None:
    """Write an 8-bit PNG. Binary masks use 0 and 255, since image libraries disagree on the values of 1-bit files."""
    labels = segmentation.box_labels
    if kind == MaskKind.LABELS:
        data = encode_mask(labels, segmentation.box, segmentation.shape, _LABEL_PALETTE)
    else:
        is_region = kind == MaskKind.REGION and segmentation.iris
        mask = is_in_region(labels) if is_region else labels == segmentation.mask_label.value
        data = encode_mask(mask.view(np.uint8) * np.uint8(255), segmentation.box, segmentation.shape)
    write_with_parents(path, data)


def read_mask(source: ImageSource, shape: tuple[int, ...], style: MaskStyle | None = None, name: str = "") -> Mask:
    """Return a boolean iris mask for an image of `shape`. `name` identifies `source` in error messages."""
    style, name = style or MaskStyle(), name or get_source_name(source, "the mask")
    values, palette = _load_values(source, name)
    shape = values.shape if shape == OWN_SHAPE else shape
    if values.shape[:2] != shape[:2] and not style.resize:
        sizes = f"mask size {values.shape[1]}x{values.shape[0]} differs from image size {shape[1]}x{shape[0]}"
        is_transposed = values.shape[:2] == shape[1::-1]
        hint = "rotate it to the image's EXIF orientation, or" if is_transposed else "if the field of view is the same,"
        raise ImageError(f"{name}: {sizes}; {hint} pass --resize-masks (resize=True)", Reason.MASK_SIZE)
    class_map, class_values = quantize_classes(values, name)
    if style.values:
        tolerance = _LOSSY_TOLERANCE if name.lower().endswith(_LOSSY_SUFFIXES) else 0
        mask = np.isin(class_map, [find_class_index(value, class_values, palette, tolerance) for value in style.values])
    elif palette is not None and np.array_equal(palette[:4], _LABEL_PALETTE) and Label.USABLE_IRIS in class_values:
        mask = values == Label.USABLE_IRIS.value  # our own labels, in which occlusions may surround the pupil
    else:
        mask = infer_iris_mask(class_map, class_values, name)
    if mask.shape != shape[:2]:
        mask = cv2.resize(mask.view(np.uint8) * np.uint8(255), shape[1::-1], interpolation=cv2.INTER_AREA) > 127
    return mask


def _load_values(source: ImageSource, name: str) -> tuple[NDArray[Any], FloatArray | None]:
    """Return the pixel values, (height, width) or (height, width, 3), and the (n, 3) palette if there is one."""
    palette = None
    if isinstance(source, np.ndarray):
        values = source
    elif isinstance(source, str | os.PathLike) and name.lower().endswith(".npy"):
        with translate_decode_errors(os.fspath(source)):
            values = np.load(source, mmap_mode="r")
    else:
        with open_image_source(source) as image:
            image = ImageOps.exif_transpose(image)
            palette = np.reshape(image.getpalette() or (), (-1, 3)) if image.mode == "P" else None
            is_supported_mode = len(image.getbands()) == 1 or image.mode in ("RGB", "RGBA")
            values = np.asarray(image if is_supported_mode else image.convert("RGBA"))
    values = values.squeeze() if values.ndim > 2 else values
    if not (values.ndim == 2 or (values.ndim == 3 and values.shape[2] in (3, 4))) or values.dtype.kind not in "buif":
        expected = "expected a numeric array of shape (height, width) or (height, width, 3 or 4)"
        raise ImageError(f"{name}: has shape {values.shape} and dtype {values.dtype}; {expected}")
    check_size(values.shape[0], values.shape[1], name)
    if not values.size or (values.dtype.kind == "f" and not np.isfinite(values).all()):
        raise ImageError(f"{name}: is empty, or contains values that are not finite")
    if values.dtype.kind == "f" and (values != np.rint(values)).any() and (values.min() < 0 or values.max() <= 1):
        values = values > (0 if values.min() < 0 else 0.5)  # logits, or probabilities
    if values.ndim == 3:
        values, palette = _drop_redundant_channels(values)
    if values.dtype == bool and values.ndim == 2 and palette is None:
        palette = np.array([_BLACK, _WHITE])
    return (values != 0).view(np.uint8) if values.dtype == bool else np.asarray(values), palette


def _drop_redundant_channels(values: NDArray[Any]) -> tuple[NDArray[Any], FloatArray | None]:
    """Apply the alpha channel, and reduce three equal color channels to one."""
    rgb = values[..., :3]
    if values.shape[2] == 4 and np.ptp(alpha := values[..., 3]):
        opaque = alpha > alpha.max() / 2
        opaque_colors = rgb[opaque]
        if not np.ptp(opaque_colors, axis=0).any():  # with a single color, even black, alpha is the mask
            return opaque, np.array([_TRANSPARENT, opaque_colors[0]])
        rgb = rgb * opaque[..., None]
    return rgb[..., 0] if (rgb == rgb[..., :1]).all() else rgb, None
