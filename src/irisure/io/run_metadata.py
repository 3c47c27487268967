"""The layout of a run directory, and its `run.json`."""

import json
from pathlib import Path
from typing import Any

from irisure.io.writing import open_atomic

FORMAT_VERSION = 2  # format 1 ignored ISO flips, mirrored video and non-square pixels; see `Correction`
METADATA_FILE = "run.json"
RESULTS_FILE = "results.csv"
OUTPUT_DIRECTORIES = ("masks", "overlays", "best", "plots")
MASKS_DIRECTORY, OVERLAYS_DIRECTORY, BEST_DIRECTORY, PLOTS_DIRECTORY = OUTPUT_DIRECTORIES
_FORMAT_NAME = "irisure run"


def is_run(directory: Path) -> bool:
    return read_run_metadata(directory) is not None


def read_run_metadata(directory: Path) -> dict[str, Any] | None:
    """Return the contents of `run.json`, or None if `directory` is not a run."""
    try:
        metadata = json.loads((directory / METADATA_FILE).read_bytes())
    except OSError, ValueError:
        return None
    return metadata if isinstance(metadata, dict) and metadata.get("format") == _FORMAT_NAME else None


def write_run_metadata(directory: Path, settings: dict[str, Any], inputs_digest: str) -> None:
    metadata = {"format": _FORMAT_NAME, "format_version": FORMAT_VERSION, "settings": settings, "inputs": inputs_digest}
    metadata["working_folder"] = str(Path.cwd())  # the base of relative paths in the `image` column
    with open_atomic(directory / METADATA_FILE) as handle:
        handle.write(json.dumps(metadata, indent=1) + "\n")
