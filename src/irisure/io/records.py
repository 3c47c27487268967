"""Read biometric records (ISO/IEC 19794-6:2005 and :2011, ANSI/NIST-ITL Type-17), and write ISO 2011 ones."""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from irisure.arrays import ImageArray
from irisure.errors import ImageError
from irisure.io.images import IMAGE_SUFFIXES, check_file, decode_image, translate_decode_errors
from irisure.io.orientation import Orientation
from irisure.structures.image import Correction, DecodedImage
from irisure.verdict import Reason

RECORD_SUFFIXES = frozenset({".iso2005", ".iso2011", ".iir", ".an2", ".eft", ".nist"})
MAYBE_RECORD_SUFFIXES = frozenset({".iso", ".raw", ".dat", ".bin"})  # generic suffixes; the signature decides
_MAX_FILE_BYTES, MAX_RECORD_IMAGES = 200_000_000, 1000
_HEADER_2011, _IMAGE_HEADER_2011 = struct.Struct(">8sIHBB"), struct.Struct(">HBBBBHHB18xI")
_SIDES_BY_EYE_LABEL = {1: "right", 2: "left"}
_SIGNATURE = re.compile(rb"IIR\x000[12]\d\x00|1\.0*1:\d+\x1d")
_TAG = re.compile(rb"(\d{1,3})\.(\d{1,9}):")
_LENGTH = re.compile(rb"\d{1,3}\.0*1:(\d{1,10})[\x1c\x1d]")
_BINARY_TYPES = range(3, 9)  # ANSI/NIST record types that start with a 4-byte length instead of a tagged field
_TYPE_CROPPED_MASKED, _FORMAT_PNG = 7, 14
_UNKNOWN_CAPTURE = b"\xff" * 9 + bytes(6)  # capture time; device identifiers and a quality score count of 0
_UNKNOWN_POSE = struct.pack(">HHH12x", 0, 0xFFFF, 0xFFFF)  # range, roll angle, roll uncertainty, iris bounds
_FLIPPED = 2  # in either 2-bit orientation field of an ISO record's image properties

# Eye label, data, raw layout and image properties.
type _ParsedImages = Iterator[tuple[int, bytes, tuple[int, int, int] | None, int]]


@dataclass(frozen=True, eq=False)
class RecordImage:
    """One undecoded image of a biometric record."""

    name: str
    side: str  # "left" or "right", as seen by the subject; empty if unknown
    data: bytes
    raw_layout: tuple[int, int, int] | None  # (height, width, bits per pixel) of uncompressed data
    properties: int = 0  # the ISO bit field, which starts with the horizontal and the vertical orientation

    def read(self) -> DecodedImage:
        """Decode the image, and undo the flips that its record states."""
        with translate_decode_errors(self.name, is_file=False):
            image = decode_image(
                self._parse_raw_pixels(*self.raw_layout) if self.raw_layout else self.data, name=self.name
            )
            orientation = Orientation(False, self.properties & 3 == _FLIPPED, self.properties >> 2 & 3 == _FLIPPED)
            if not any(orientation):
                return image
            correction = Correction(orientation.flip_x, orientation.flip_y, image.gray.shape)
            return DecodedImage(orientation.apply(image.gray), orientation.apply(image.pixels), correction=correction)

    def _parse_raw_pixels(self, height: int, width: int, bit_depth: int) -> NDArray[Any]:
        channels = 3 if bit_depth > 16 else 1
        return np.frombuffer(self.data, ">u2" if bit_depth > 8 * channels else "u1").reshape(height, width, channels)


def is_biometric_record(path: str) -> bool:
    """Decide by the suffix if it is an image or record suffix, and otherwise by the file signature."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix in IMAGE_SUFFIXES or not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as handle:
            return suffix in RECORD_SUFFIXES or bool(_SIGNATURE.match(handle.read(24)))
    except OSError:
        return suffix in RECORD_SUFFIXES


def read_biometric_record(path: str) -> list[RecordImage]:
    """Return the images of a record. A truncated image is included, and raises `ImageError` when it is read."""
    check_file(path)
    if os.path.getsize(path) > _MAX_FILE_BYTES:
        raise ImageError(f"{path}: size exceeds the limit of {_MAX_FILE_BYTES:,} bytes", Reason.IMAGE_TOO_LARGE)
    with translate_decode_errors(path):
        data = Path(path).read_bytes()
    if not _SIGNATURE.match(data):
        raise ImageError(f"{path}: is neither an ISO/IEC 19794-6 nor an ANSI/NIST record")
    parse = {b"IIR\x0001": _parse_iso_2005, b"IIR\x0002": _parse_iso_2011}.get(data[:6], _parse_type_17)
    images: list[RecordImage] = []
    try:
        for index, parsed in enumerate(islice(parse(data), MAX_RECORD_IMAGES + 1)):
            side = _SIDES_BY_EYE_LABEL.get(parsed[0], "")
            images.append(RecordImage(f"{path}, image {index}", side, *parsed[1:]))
    except (struct.error, ValueError, KeyError, IndexError) as error:
        if not images:
            raise ImageError(f"{path}: the record cannot be read ({error})", Reason.IMAGE_DAMAGED) from error
        images.append(RecordImage(f"{path}, image {len(images)} and later", "", b"", None))
    if len(images) > MAX_RECORD_IMAGES:
        raise ImageError(f"{path}: contains more than the limit of {MAX_RECORD_IMAGES} images", Reason.IMAGE_TOO_LARGE)
    if not images:
        raise ImageError(f"{path}: the record contains no iris image")
    return images


def encode_iso_record(image: ImageArray, side: str) -> bytes:
    """Return an ISO 2011 record of one cropped and masked gray image. `side` is "left", "right" or empty."""
    data, eye_label = cv2.imencode(".png", image)[1].tobytes(), {"right": 1, "left": 2}.get(side, 0)
    height, width = image.shape
    fields = _IMAGE_HEADER_2011.pack(1, eye_label, _TYPE_CROPPED_MASKED, _FORMAT_PNG, 0, width, height, 8, len(data))
    body = _UNKNOWN_CAPTURE + fields[:11] + _UNKNOWN_POSE + fields[-4:] + data
    header = _HEADER_2011.pack(b"IIR\x00020\x00", _HEADER_2011.size + 4 + len(body), 1, 0, int(eye_label > 0))
    return header + struct.pack(">I", 4 + len(body)) + body


def _parse_iso_2011(data: bytes) -> _ParsedImages:
    offset = _HEADER_2011.size
    for _ in range(_HEADER_2011.unpack_from(data)[2]):
        offset += 19 + 5 * data[offset + 18]  # skip the capture time, device identifiers and quality scores
        header = _IMAGE_HEADER_2011.unpack_from(data, offset)
        _, eye_label, _, image_format, properties, width, height, bit_depth, length = header
        offset += _IMAGE_HEADER_2011.size + length
        raw_layout = (height, width, bit_depth) if image_format == 2 else None
        yield eye_label, data[offset - length : offset], raw_layout, properties


def _parse_iso_2005(data: bytes) -> _ParsedImages:
    header = struct.unpack_from(">BHH2xHHHBB", data, 14)
    eye_count, offset, properties, image_format, width, height, bit_depth, is_polar = header
    if is_polar or image_format in (10, 12):
        raise ValueError("polar images are not supported" if is_polar else "JPEG-LS images are not supported")
    for _ in range(eye_count):
        eye_label, image_count = struct.unpack_from(">BH", data, offset)
        offset += 3
        for _ in range(image_count):
            (length,) = struct.unpack_from(">I", data, offset + 7)
            offset += 11 + length
            bits_per_pixel = 3 * bit_depth if image_format == 4 and bit_depth <= 16 else bit_depth
            raw_layout = (height, width, bits_per_pixel) if image_format in (2, 4) else None
            yield eye_label, data[offset - length : offset], raw_layout, properties


def _parse_type_17(data: bytes) -> _ParsedImages:
    """The Type-1 record lists the others. Records are split by length, since image data can contain separators."""
    offset = _parse_record_length(data, 0)
    for entry in _parse_fields(data[:offset])[3].split(b"\x1e")[1:]:
        record_type = int(entry.split(b"\x1f")[0])
        is_binary = record_type in _BINARY_TYPES
        length = struct.unpack_from(">I", data, offset)[0] if is_binary else _parse_record_length(data, offset)
        offset += length
        if record_type == 17 and 999 in (fields := _parse_fields(data[offset - length : offset])):
            raw_layout = (int(fields[7]), int(fields[6]), int(fields[12])) if fields[11].upper() == b"NONE" else None
            yield int(fields.get(3) or 0), fields[999], raw_layout, 0


def _parse_record_length(data: bytes, offset: int) -> int:
    if not (match := _LENGTH.match(data, offset)) or not int(match[1]):
        raise ValueError(f"no record starts at byte {offset}")
    return int(match[1])


def _parse_fields(record: bytes) -> dict[int, bytes]:
    fields, offset = {}, 0
    while (tag := _TAG.match(record, offset)) and int(tag[2]) not in fields:
        end = -1 if int(tag[2]) == 999 else record.find(b"\x1d", tag.end())
        fields[int(tag[2])] = record[tag.end() : end]
        offset = end + 1 if end >= 0 else len(record)
    return fields
