"""Detect a truncated Matroska or WebM file. FFmpeg only logs it, and a live recording states no duration."""

import os
from typing import IO

_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675


def is_matroska_truncated(path: str) -> bool:
    """Return whether an element ends beyond the end of the file. Elements of unknown size are entered."""
    with open(path, "rb") as file:
        file_size = os.fstat(file.fileno()).st_size
        while file.tell() < file_size:
            (element_id, _), (value, length) = _read_variable_integer(file), _read_variable_integer(file)
            marker = 1 << 7 * length
            if not length:
                return file.tell() >= file_size  # otherwise padding, or damage that the decoder reports
            if (size := value - marker) == marker - 1 and element_id in (_SEGMENT, _CLUSTER):
                continue
            if file.tell() + size > file_size:
                return True
            if element_id == _SEGMENT:
                return False
            file.seek(size, os.SEEK_CUR)
    return False


def _read_variable_integer(file: IO[bytes]) -> tuple[int, int]:
    """Return an EBML integer with its length marker, and its length in bytes, which is 0 if it is invalid."""
    first = file.read(1)
    length = 9 - first[0].bit_length() if first.strip(b"\0") else 0
    data = first + file.read(max(length - 1, 0))
    return int.from_bytes(data), length if len(data) == length else 0
