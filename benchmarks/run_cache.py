"""Runs irisure's commands into a cache directory, so that several benchmarks share one segmentation pass."""

import argparse
import contextlib
import hashlib
import io
import sys
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import irisure
from irisure.cli.app import create_app
from irisure.cli.command import EXIT_PARTIAL_FAILURE
from irisure.models.bundle import load_bundle


def compute_key(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]


@cache
def _create_temporary_directory() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="irisure-benchmarks-")  # removed when the process exits


@cache
def _compute_source_key() -> str:
    return compute_key(*(path.read_bytes() for path in sorted(Path(irisure.__file__).parent.rglob("*.py"))))


def get_cache_directory(options: argparse.Namespace) -> Path:
    """Each state of irisure's source has its own subdirectory, so that results of earlier code are never reported."""
    directory = Path(options.cache or _create_temporary_directory().name, _compute_source_key()).resolve()
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def run_command(*arguments: object) -> str:
    """Run an irisure command in this process and return its standard output. An unreadable input is no failure."""
    texts = list(map(str, arguments))
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = create_app(texts)(texts, prog_name="irisure", standalone_mode=False)
    if status and status != EXIT_PARTIAL_FAILURE:
        sys.exit(status)
    return output.getvalue()


def create_run(
    options: argparse.Namespace, command: str, inputs: Iterable[Path], *settings: object, model: Path | None = None
) -> irisure.Run:
    """Run `segment` or `check` with `model` (default: `--model`). A cached run resumes, which takes almost no time."""
    model, paths = model or options.model, [str(path.resolve()) for path in inputs]
    key = compute_key(load_bundle(model).fingerprint, paths, *map(str, settings))
    directory = get_cache_directory(options) / f"{command}-{key}"
    input_list = directory.with_suffix(".txt")
    input_list.write_text("\n".join(paths), encoding="utf-8")
    for name, value in (("--model", model), ("--jobs", options.jobs)):
        settings += (name, value) if value else ()
    run_command(command, input_list, "-o", directory, *settings)
    return irisure.read_run(directory)


def segment_images(
    options: argparse.Namespace,
    images: Iterable[Path],
    target: str = "all",
    *,
    eye_count: int = 1,
    method: str = "auto",
    model: Path | None = None,
) -> irisure.Run:
    """The masks hold labels, so that one run gives both the `region` and the `usable` mask."""
    settings = ["--mask", "labels", "--target", target, "--eyes", eye_count, "--method", method]
    return create_run(options, "segment", images, *settings, model=model)
