"""Image files that hold several frames: TIFF stacks, and GIF, PNG, WebP and AVIF animations."""

import os
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import IO, Any

from numpy.typing import NDArray

from irisure.errors import ImageError
from irisure.io.images import is_animation, open_image_file, read_pil_image, translate_decode_errors
from irisure.io.tiff_header import is_plain_tiff, is_tiff

_TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")


@dataclass(frozen=True, eq=False)
class Stack:
    """The frames of one file, which stays open as long as this object exists."""

    path: str
    frame_count: int
    _read_frame: Callable[[int], NDArray[Any]]
    times: Sequence[float] | None = None  # seconds, if the file states them
    is_hyperstack: bool = False  # see `TiffStack.is_hyperstack`
    damage: str = ""  # set if frames are missing at the end

    def read_pixels(self, index: int) -> NDArray[Any]:
        """Return the raw pixels of a frame."""
        with translate_decode_errors(f"{self.path}, frame {index}", is_file=False):
            return self._read_frame(index)


def has_tiff_suffix(path: str) -> bool:
    return os.path.splitext(path)[1].lower() in _TIFF_SUFFIXES


def open_stack(path: str) -> Stack | None:
    """Return None for a single image, and for an unreadable file, whose error `decode_image` reports."""
    with suppress(ImageError), translate_decode_errors(path), ExitStack() as resources:
        file = resources.enter_context(open(path, "rb"))
        if stack := _open_tiff(file, path) if is_tiff(file) else _open_animation(file, path):
            weakref.finalize(stack, resources.pop_all().close)
            return stack
    return None


def _open_tiff(file: IO[bytes], path: str) -> Stack | None:
    if is_plain_tiff(file):
        return None
    from irisure.io.tiff import TiffStack  # tifffile is slow to import

    tiff = TiffStack(file, path)
    if len(tiff) == 1 and not tiff.damage:
        return None
    is_hyperstack = tiff.is_hyperstack
    times = None if is_hyperstack else tiff.read_times()
    return Stack(path, len(tiff), tiff.read_frame, times, is_hyperstack, tiff.damage)


def _open_animation(file: IO[bytes], path: str) -> Stack | None:
    """An animation's delays are a playback speed, so they give no `times`."""
    image = open_image_file(file, path)

    def read_frame(index: int) -> NDArray[Any]:
        image.seek(index)
        return read_pil_image(image)

    return Stack(path, getattr(image, "n_frames", 1), read_frame) if is_animation(image) else None
