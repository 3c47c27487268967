"""Setup for the long-running commands that depend on an optional extra."""

import logging
from importlib.util import find_spec

from irisure.errors import create_missing_extra_error

_EXTRA_MODULES = {"train": ("torch", "onnx"), "study": ("sklearn",), "review": ("starlette", "uvicorn", "polars")}


def require_extra(extra: str) -> None:
    if not all(map(find_spec, _EXTRA_MODULES[extra])):
        raise create_missing_extra_error(extra, "this command")


def enable_progress_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("irisure").setLevel(logging.INFO)
