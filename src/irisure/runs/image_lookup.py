"""Finds the images of a run, which may have been moved or copied to another machine since it was written."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from irisure.io.checksum import compute_checksum
from irisure.io.run_metadata import FORMAT_VERSION
from irisure.io.tables import resolve_path
from irisure.structures.segmentation import MaskKind


class RunContext(NamedTuple):
    """What is needed to open the files that a record names."""

    run_directory: Path = Path()
    working_directory: Path | None = None  # of the command that wrote the run
    mask_kind: MaskKind = MaskKind.USABLE
    reader_directory: Path = Path()  # the working directory of the command that reads the run
    image_root: Path | None = None  # absolute; where the user says that the images are now
    format_version: int = FORMAT_VERSION
    has_synthetic_origin: bool = False  # of the bundle that made the run


def find_image(name: str, checksum: str, context: RunContext) -> Path:
    """Return the path of the input `name`. A relative path is relative to `context.reader_directory`.

    The first candidate with `checksum` is chosen, so another file of the same name is never mistaken for the image.
    Without one, the result is a changed or missing file, which its reader reports.
    """
    original = context.working_directory and resolve_path(name, context.working_directory)
    local = resolve_path(name, context.reader_directory)

    def generate_named_paths() -> Iterator[Path]:
        if context.image_root:
            yield from _generate_moved_paths(original or local, [context.image_root])
        yield from filter(os.path.exists, [original, local] if original else [local])

    def generate_candidates() -> Iterator[Path]:
        yield from generate_named_paths()
        if checksum:  # a run that moved with its images still shares an ancestor directory with them
            run_directory = context.run_directory.resolve()
            yield from _generate_moved_paths(original or local, [run_directory, *run_directory.parents])

    path = next((path for path in generate_candidates() if _has_checksum(path, checksum)), None)
    path = path or next(generate_named_paths(), original or local)
    if path != original and not os.path.isabs(name) and path.is_relative_to(context.reader_directory):
        return path.relative_to(context.reader_directory)
    return path


def _generate_moved_paths(original: Path, roots: list[Path]) -> Iterator[Path]:
    """Yield the existing paths that consist of one of `roots` and an end of `original`, longest end first."""
    # A Windows path splits at both separators, so runs from either system are found on the other.
    parts = PureWindowsPath(original).parts[1:] if "\\" in str(original) else original.parts[1:]
    for root in roots:
        for start in range(len(parts)):
            if os.path.exists(path := os.path.join(root, *parts[start:])):
                yield Path(os.path.normpath(path))


def _has_checksum(path: Path, checksum: str) -> bool:
    """The frames of a directory have their own checksums, which are verified when they are read."""
    if not checksum or path.is_dir():
        return True
    return _compute_cached_checksum(str(path), path.stat().st_mtime_ns) == checksum


@lru_cache(maxsize=16)  # a video has one record per frame
def _compute_cached_checksum(path: str, modification_time: int) -> str:
    return compute_checksum(path)
