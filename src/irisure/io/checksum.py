"""Detect input files that have changed since a run."""

import os
import zlib

from irisure.errors import ImageError
from irisure.verdict import Reason

_SAMPLE_BYTES = 1 << 16


def compute_checksum(path: str) -> str:
    """Hash the size, first block and middle block of a file in constant time. Return "" if it is unreadable."""
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb", buffering=0) as handle:
            start, size = handle.read(_SAMPLE_BYTES), handle.seek(0, os.SEEK_END)
            handle.seek(max(size // 2, _SAMPLE_BYTES))
            # The prefix stops spreadsheets from parsing the checksum as a number.
            return f"x{zlib.crc32(start + handle.read(_SAMPLE_BYTES), size & 0xFFFFFFFF):08x}"
    except OSError:
        return ""


def require_unchanged(path: str, expected_checksum: str) -> None:
    """Raise `ImageError` on a mismatch. An empty `expected_checksum`, as in external tables, is not checked."""
    if expected_checksum and compute_checksum(path) not in (expected_checksum, ""):
        raise ImageError(f"{path}: has changed since the run; rerun the command that created it", Reason.FILE_CHANGED)
