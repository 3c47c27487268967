"""Derive unique output names from input paths."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import PurePath


def generate_mask_names(images: Sequence[str]) -> Iterator[str]:
    """Yield a unique relative mask path for each image, mirroring the directories below their common parent.

    The name is `<stem>.png`. On a case-insensitive collision it is `<stem>.<extension>.png`, then numbered.
    """
    directories = {os.path.dirname(_strip_drive(image)) for image in images}
    root = os.path.commonpath(list(directories))
    used_names = set()
    for directory in directories:  # a directory named `01.png` would collide with the mask of `01.jpg`
        for parent in PurePath(directory[len(root) :].lstrip(os.sep), "_").parents:
            if (name := normalize_name(parent.as_posix())).endswith(".png"):
                used_names.add(name.removesuffix(".png"))
    counters: dict[str, Iterator[int]] = defaultdict(lambda: count(2))  # so that a repeated path takes linear time
    for image in images:
        relative = _strip_drive(image)[len(root) :].lstrip(os.sep).replace(os.sep, "/")
        relative = relative.encode(errors="replace").decode()  # results.csv is UTF-8
        stem = os.path.splitext(relative)[0]
        name = stem if normalize_name(stem) not in used_names else relative
        while normalize_name(name) in used_names:
            name = f"{relative}.{next(counters[normalize_name(relative)])}"
        used_names.add(normalize_name(name))
        yield f"{name}.png"


def _strip_drive(path: str) -> str:
    return os.path.splitdrive(os.path.abspath(path))[1]


def normalize_name(name: str) -> str:
    """Return a comparison key that ignores case and Unicode normalization form."""
    return unicodedata.normalize("NFC", name).casefold()
