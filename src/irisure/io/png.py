"""Encode PNG. ISA-L deflates ten times as fast as the zlib in OpenCV and Pillow."""

import struct
from collections.abc import Sequence

import numpy as np
from isal import isal_zlib

from irisure.arrays import ImageArray

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GRAY, _RGB, _PALETTE = 0, 2, 3  # color types
_FILTER_UP = 2  # each scanline starts with its filter type; 0 is unfiltered


def encode_mask(
    values: ImageArray, box: tuple[slice, slice], shape: tuple[int, int], palette: Sequence[Sequence[int]] = ()
) -> bytes:
    """Encode an image of `shape` with `values` inside `box` and 0 elsewhere."""
    scanlines = np.zeros((shape[0], 1 + shape[1]), np.uint8)
    scanlines[:, 1:][box] = values
    palette_chunk = _encode_chunk(b"PLTE", b"".join(map(bytes, palette))) if palette else b""
    return _encode_file(scanlines, shape[1], _PALETTE if palette else _GRAY, palette_chunk)


def encode_rgb(image: ImageArray) -> bytes:
    values = image.reshape(len(image), -1)
    scanlines = np.full((len(values), 1 + values.shape[1]), _FILTER_UP, np.uint8)
    scanlines[0, 1:], scanlines[1:, 1:] = values[0], values[1:] - values[:-1]
    return _encode_file(scanlines, image.shape[1], _RGB)


def _encode_file(scanlines: ImageArray, width: int, color_type: int, palette_chunk: bytes = b"") -> bytes:
    header = _encode_chunk(b"IHDR", struct.pack(">IIBBxxx", width, len(scanlines), 8, color_type))
    data = _encode_chunk(b"IDAT", isal_zlib.compress(scanlines.data, 1))
    return _SIGNATURE + header + palette_chunk + data + _encode_chunk(b"IEND", b"")


def _encode_chunk(chunk_type: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + chunk_type + data + struct.pack(">I", isal_zlib.crc32(chunk_type + data))
