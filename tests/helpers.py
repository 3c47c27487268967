"""Functions shared by tests and fixtures of any scope."""

import csv
import os
import signal
import subprocess
import sys
import time
import warnings
from contextlib import chdir, contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image
from typer.testing import CliRunner

from irisure.cli.app import create_app

PROJECT_ROOT = Path(__file__).resolve().parents[1]
SHARED_DIRECTORY = PROJECT_ROOT.parent / "shared"
EXIF_ORIENTATION = 0x0112


def invoke_cli(directory, *arguments, expected_status=0):
    """Run a command in this process, assert its exit status and return a result with `stdout` and `stderr`."""
    with chdir(directory), warnings.catch_warnings():
        # Unlike the real command, pytest's process holds idle native threads (xdist, PyArrow) when workers fork.
        warnings.filterwarnings("ignore", r".*use of fork\(\) may lead to deadlocks", DeprecationWarning)
        result = CliRunner().invoke(
            create_app(arguments), list(map(str, arguments)), prog_name="irisure", catch_exceptions=False
        )
    assert result.exit_code == expected_status, f"exit status {result.exit_code}\n{result.output}"
    return result


def spawn_cli(directory, *arguments, expected_status=0):
    """Like `invoke_cli`, in a new interpreter."""
    command = [sys.executable, "-m", "irisure", *map(str, arguments)]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    assert result.returncode == expected_status, f"exit status {result.returncode}\n{result.stdout}{result.stderr}"
    return result


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def save_image(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def write_video(path, frames, times=None, codec="libx264", rotation=0, pixel_format="yuv420p", **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options or {"qp": "0"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape
        stream.codec_context.pix_fmt = pixel_format
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "gray")
            if times:
                frame.pts, frame.time_base = times[index], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@contextmanager
def start_process(directory, *command, stderr=subprocess.DEVNULL):
    options = {"cwd": directory, "start_new_session": True, "stdout": subprocess.DEVNULL, "stderr": stderr}
    with subprocess.Popen([sys.executable, "-m", *map(str, command)], **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def wait_for_file(path, process):
    while not path.exists():
        assert process.poll() is None
        time.sleep(0.01)


def read_files(directory):
    """Return the contents of the visible files below `directory`, by relative path."""
    paths = {path.relative_to(directory).as_posix(): path for path in directory.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in paths.items() if "/." not in f"/{name}"}
