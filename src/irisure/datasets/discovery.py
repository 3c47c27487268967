"""Expand files, directories and path lists into the inputs of a batch."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from irisure.errors import IrisureError
from irisure.io.images import IMAGE_SUFFIXES
from irisure.io.records import MAYBE_RECORD_SUFFIXES, RECORD_SUFFIXES, is_biometric_record
from irisure.io.run_metadata import OUTPUT_DIRECTORIES, is_run
from irisure.io.sequences import sort_frame_files
from irisure.io.stacks import has_tiff_suffix, open_stack
from irisure.io.tables import NOT_UTF8, has_column, read_table, resolve_path
from irisure.io.video import VIDEO_SUFFIXES

_LIST_SUFFIXES = (".txt", ".lst", ".list", ".csv", ".tsv")
_INPUT_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | RECORD_SUFFIXES | MAYBE_RECORD_SUFFIXES


@dataclass
class DiscoveredInputs:
    """Input paths in argument order, and the number of other directory entries that were skipped."""

    paths: list[str] = field(default_factory=list)
    skipped: int = 0
    frame_files: dict[str, list[str]] = field(default_factory=dict)  # of each directory that is a video


def find_inputs(sources: Sequence[str], directories_are_videos: bool = False) -> DiscoveredInputs:
    """Expand `sources`. A missing or unreadable path is kept and gets an `error` record, unless no path exists."""
    if "" in sources:  # Path("") is the working directory
        raise IrisureError("an INPUT is empty")
    inputs = DiscoveredInputs()
    for source in map(Path, sources):
        is_list = source.suffix.lower() in _LIST_SUFFIXES and os.path.isfile(source)
        for path in _read_path_list(source) if is_list else [source]:
            if os.path.isdir(path):
                _scan_directory(str(path), inputs, ancestors=frozenset())
            else:
                inputs.paths.append(str(path))
    if not inputs.paths:
        raise IrisureError(f"no images in {', '.join(sources)} ({inputs.skipped} other files skipped)")
    if not any(map(os.path.lexists, inputs.paths)):
        others = f", nor any of the {len(inputs.paths) - 1} others" if inputs.paths[1:] else ""
        raise IrisureError(f"{inputs.paths[0]}: no such file or directory{others}")
    return _group_frames(inputs) if directories_are_videos else inputs


def _read_path_list(source: Path) -> Iterator[Path]:
    try:
        lines = source.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise IrisureError(f"{source}: {NOT_UTF8}") from error
    except OSError as error:
        raise IrisureError(f"{source}: cannot read this list of paths: {error}") from error
    if has_column(source, "image"):
        lines = list(dict.fromkeys(row["image"] for row in read_table(source, "image")))
    names = [name for line in lines if (name := line.strip().strip(",;\t").strip('"'))]
    # Try the list's directory first, as for a manifest, then the working directory, as `find` prints paths.
    paths = [resolve_path(name, source.parent, Path()) for name in names]
    # A missing file is resolved like the others, so that a rerun recognizes it as an input that has results.
    relative = (
        name for name, path in zip(names, paths, strict=True) if not os.path.isabs(name) and os.path.exists(path)
    )
    if (first := next(relative, None)) and not os.path.exists(resolve_path(first, source.parent)):
        paths = [
            path if os.path.exists(path) else resolve_path(name, Path())
            for name, path in zip(names, paths, strict=True)
        ]
    yield from paths


def _get_suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def _group_frames(inputs: DiscoveredInputs) -> DiscoveredInputs:
    """Replace the image files by their directories. A stack remains a video of its own."""
    files_by_path: dict[str, set[str]] = {}
    for path in inputs.paths:
        if _get_suffix(path) in IMAGE_SUFFIXES and not (has_tiff_suffix(path) and open_stack(path)):
            files_by_path.setdefault(os.path.dirname(path) or ".", set()).add(path)
        else:
            files_by_path.setdefault(path, set())
    frame_files = {path: sort_frame_files(files) for path, files in files_by_path.items() if files}
    return DiscoveredInputs(list(files_by_path), inputs.skipped, frame_files)


def list_files(directory: Path, suffixes: frozenset[str]) -> list[str]:
    """Recursively list the files with one of `suffixes`, except hidden files and the outputs of a run."""
    inputs = DiscoveredInputs()
    _scan_directory(str(directory), inputs, frozenset(), suffixes)
    return inputs.paths


def _scan_directory(
    directory: str, inputs: DiscoveredInputs, ancestors: frozenset[str], suffixes: frozenset[str] = _INPUT_SUFFIXES
) -> None:
    real_path = os.path.realpath(directory)
    if real_path in ancestors:  # symbolic link cycle
        return
    try:
        entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    except OSError:
        inputs.paths.append(directory)
        return
    excluded_names = OUTPUT_DIRECTORIES if is_run(Path(directory)) else ()
    for entry in entries:
        if entry.name.startswith(".") or entry.name in excluded_names:
            inputs.skipped += 1
        elif os.path.isdir(entry):
            _scan_directory(entry.path, inputs, ancestors | {real_path}, suffixes)
        elif (suffix := _get_suffix(entry.name)) in suffixes and (
            suffix not in MAYBE_RECORD_SUFFIXES or is_biometric_record(entry.path)
        ):
            inputs.paths.append(entry.path)
        else:
            inputs.skipped += 1
