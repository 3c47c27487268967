"""Recognize an ordinary TIFF file from its first directory, without importing tifffile."""

import os
import struct
from typing import IO, Any

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # the last two are BigTIFF
_CLASSIC_VERSION, _SHORT, _ENTRY_SIZE = 42, 3, 12
_WIDTH, _HEIGHT, _BITS, _COMPRESSION = 256, 257, 258, 259
_PHOTOMETRIC, _SAMPLES, _PLANAR, _IMAGE_DEPTH = 262, 277, 284, 32997
_PLAIN_COMPRESSIONS = (1, 5, 7, 8, 32773, 32946)  # none, LZW, JPEG, Deflate, PackBits and old-style Deflate
_PLAIN_LAYOUTS = ((1, 1, 8), (1, 1, 16), (2, 3, 8), (2, 4, 8), (6, 3, 8))  # photometric, samples, bits per sample
_MAX_OVERHEAD = 1.25  # file size over the size of one uncompressed image


def is_tiff(file: IO[bytes]) -> bool:
    file.seek(0)
    return file.read(4) in _SIGNATURES


def is_plain_tiff(file: IO[bytes]) -> bool:
    """Return whether a TIFF file is one gray or interleaved 8-bit color image, which Pillow reads correctly."""
    file_size = file.seek(0, os.SEEK_END)
    file.seek(0)
    order = "<" if file.read(2) == b"II" else ">"

    def unpack(layout: str) -> tuple[Any, ...]:
        return struct.unpack(order + layout, file.read(struct.calcsize(order + layout)))

    try:
        version, offset = unpack("HI")
        if version != _CLASSIC_VERSION:
            return False
        file.seek(offset)
        entries = struct.iter_unpack(order + "HHI4s", file.read(_ENTRY_SIZE * unpack("H")[0]))
        (next_offset,) = unpack("I")
        tags = {
            tag: struct.unpack_from(order + ("H" if kind == _SHORT and count <= 2 else "I"), value)[0]
            for tag, kind, count, value in entries
        }
        samples, bits = tags.get(_SAMPLES, 1), tags.get(_BITS, 1)
        if samples > 2:  # `bits` is the offset of one value per sample
            file.seek(bits)
            (bits,) = unpack("H")
    except struct.error:
        return False
    return (
        not next_offset
        and _IMAGE_DEPTH not in tags
        and tags.get(_COMPRESSION, 1) in _PLAIN_COMPRESSIONS
        and (tags.get(_PHOTOMETRIC), samples, bits) in _PLAIN_LAYOUTS
        and (samples == 1 or tags.get(_PLANAR, 1) == 1)
        # ImageJ and MetaMorph can store a whole stack behind one directory.
        and file_size < _MAX_OVERHEAD * tags.get(_WIDTH, 0) * tags.get(_HEIGHT, 0) * samples * bits / 8
    )
