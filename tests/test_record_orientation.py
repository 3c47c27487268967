"""The orientation fields of ISO/IEC 19794-6 records."""

import struct
from itertools import product

import numpy as np
import pytest

from irisure.io.records import encode_iso_record, read_biometric_record

IMAGE = np.arange(24, dtype=np.uint8).reshape(4, 6)
FLIPPED = 2
PROPERTIES_OFFSET_2011 = 40


def encode_2011(image, properties):
    record = bytearray(encode_iso_record(image, "left"))
    record[PROPERTIES_OFFSET_2011] = properties
    return record


def encode_2005(image, properties):
    body = struct.pack(">BHHBHHI", 2, 1, 1, 0, 0xFFFF, 0xFFFF, image.size) + image.tobytes()
    fields = struct.pack(">IHBHHHHHHBB16x", 45 + len(body), 0, 1, 45, properties, 0, 2, *image.shape[::-1], 8, 0)
    return b"IIR\x00010\x00" + fields + body


@pytest.mark.parametrize("encode", [encode_2005, encode_2011])
@pytest.mark.parametrize(("horizontal", "vertical"), list(product(range(3), repeat=2)))
def test_flipped_record_is_read_upright(tmp_path, encode, horizontal, vertical):
    stored = IMAGE[:: -1 if vertical == FLIPPED else 1, :: -1 if horizontal == FLIPPED else 1]
    (tmp_path / "eye.iso").write_bytes(encode(stored.copy(), 0x40 | vertical << 2 | horizontal))
    [image] = read_biometric_record(str(tmp_path / "eye.iso"))
    assert image.side == "left"
    assert np.array_equal(image.read().pixels, IMAGE)
