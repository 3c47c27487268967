"""The `frames.json` of a run: which files of a directory are the frames of its video, in order."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from irisure.errors import IrisureError
from irisure.io.writing import open_atomic

FRAME_LISTS_FILE = "frames.json"
_FORMAT_VERSION = 1


type FrameFiles = Mapping[str, Sequence[str]]  # by their directory's name in the `image` column


def write_frame_lists(run_directory: Path, frame_files: FrameFiles) -> None:
    """Other directories keep their lists, since a run keeps the results of an input that is missing."""
    if frame_files:
        names = {directory: list(map(os.path.basename, files)) for directory, files in frame_files.items()}
        content = {"format_version": _FORMAT_VERSION, "directories": {**_read_frame_lists(run_directory), **names}}
        with open_atomic(run_directory / FRAME_LISTS_FILE) as handle:
            json.dump(content, handle)


def read_frame_list(run_directory: Path, image: str) -> Sequence[str]:
    """Return the file names of the video `image`. Without any, its frames are all images of the directory."""
    return _read_frame_lists(run_directory).get(image, ())


def list_dropped_frames(run_directory: Path, frame_files: FrameFiles) -> set[str]:
    """Return the files that were frames of the run's videos, but are not in `frame_files`."""
    return {
        os.path.abspath(os.path.join(directory, name))
        for directory, files in frame_files.items()
        for name in set(read_frame_list(run_directory, directory)).difference(map(os.path.basename, files))
    }


def _read_frame_lists(run_directory: Path) -> FrameFiles:
    path = run_directory.absolute() / FRAME_LISTS_FILE
    return _parse_frame_lists(path, path.stat().st_mtime_ns) if path.exists() else {}


@lru_cache(maxsize=4)  # a video has one record per frame
def _parse_frame_lists(path: Path, _modification_time: int) -> FrameFiles:
    try:
        return json.loads(path.read_bytes())["directories"]
    except (ValueError, KeyError, TypeError) as error:
        raise IrisureError(f"{path}: is damaged ({error}); delete it and rerun the command") from error
