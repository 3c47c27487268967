"""The frames of a sequence of images. All frames of one sequence get one intensity scale."""

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from pathlib import PurePath
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from irisure.errors import ChoiceError, ImageError
from irisure.io.images import IMAGE_SUFFIXES, ImageSource, decode_image, read_raw_pixels
from irisure.io.intensity import SCALE_SAMPLE_COUNT, Scale, StreamScale, infer_sensor_white_level
from irisure.io.stacks import Stack
from irisure.structures.image import DecodedImage
from irisure.verdict import Reason

type FrameSource = ImageSource | tuple[float, ImageSource]  # an image, or (seconds, image)


@dataclass(frozen=True, eq=False)
class Frame:
    """A video frame. Pixels are converted on first access, so that skipping frames is cheap."""

    index: int
    time: float | None  # seconds from the start of the video; None if it has no frame rate
    load: Callable[[], DecodedImage]
    file: str = ""  # the image file, if the source is a directory
    is_damaged: bool = False  # the decoder reported an error in this frame or just before it

    @cached_property
    def image(self) -> DecodedImage:
        return self.load()


@dataclass(frozen=True, slots=True)
class FileSequence:
    """The image files of a video, or a part of them that starts at frame `first_index`."""

    files: Sequence[str]
    white_level: float | None  # of the whole video; None for 8-bit images
    first_index: int = 0

    @classmethod
    def from_files(cls, files: Sequence[str]) -> Self:
        return cls(files, _measure_white_level(len(files), lambda index: read_raw_pixels(files[index])))

    def slice(self, start: int, stop: int) -> Self:
        return replace(self, files=self.files[start - self.first_index : stop - self.first_index], first_index=start)

    def read_frames(self, rate: float | None) -> Iterator[Frame]:
        scale = _create_scale(self.white_level)
        for index, file in enumerate(self.files, self.first_index):
            yield Frame(index, _compute_time(index, rate), partial(decode_image, file, scale), file)


def list_frame_files(directory: str) -> list[str]:
    """Return the image files of `directory` in the order of `sort_frame_files`."""
    try:
        names = [name for name in os.listdir(directory) if PurePath(name).suffix.lower() in IMAGE_SUFFIXES]
    except OSError as error:
        raise ImageError(f"{directory}: {error.strerror}", Reason.FILE_UNREADABLE) from error
    if not (files := [os.path.join(directory, name) for name in names if not name.startswith(".")]):
        raise ImageError(f"{directory}: contains no image files", Reason.FILE_EMPTY)
    return sort_frame_files(files)


def sort_frame_files(files: Iterable[str]) -> list[str]:
    """Sort the files of one directory in natural order (2 before 10)."""
    return sorted(files, key=lambda file: (re.sub(r"[0-9]+", lambda digits: digits[0].zfill(24), file.lower()), file))


def read_image_sequence(images: Iterable[FrameSource], rate: float | None) -> Iterator[Frame]:
    """Yield the frames of a list, or of an iterator, which is never read ahead. `rate` is for bare images."""
    scale: Scale = StreamScale()
    if isinstance(images, Sequence | np.ndarray):

        def read_pixels(index: int) -> NDArray[Any]:
            _, image = _split_time(images[index], index, rate)
            if hasattr(image, "read"):
                raise ImageError("an open file can be read only once")
            return read_raw_pixels(image)

        scale = _create_scale(_measure_white_level(len(images), read_pixels))
    for index, item in enumerate(images):
        time, image = _split_time(item, index, rate)
        yield Frame(index, time, partial(decode_image, image, scale))


def _split_time(item: Any, index: int, rate: float | None) -> tuple[float | None, ImageSource]:
    if not (isinstance(item, tuple | list) and len(item) == 2):
        return _compute_time(index, rate), item
    time, image = item
    if not (isinstance(time, Real) and math.isfinite(time)):
        raise ChoiceError(
            f"frame {index}: a pair must be (time, frame) with a finite time in seconds, not {time!r:.40}"
        )
    return float(time), image


def read_stack_frames(stack: Stack, rate: float | None) -> Iterator[Frame]:
    """`rate` applies if `stack` states no times. A truncated file yields its frames, then raises `ImageError`."""
    if rate and stack.is_hyperstack:
        cause = "has several of the axes time, depth, channel and series, so its pages are not one video"
        raise ImageError(f"{stack.path}: {cause}; save one channel's time series, or give no frame rate")
    scale = _create_scale(_measure_white_level(stack.frame_count, stack.read_pixels))

    def load_frame(index: int) -> DecodedImage:
        return decode_image(stack.read_pixels(index), scale, f"{stack.path}, frame {index}")

    for index in range(stack.frame_count):
        yield Frame(
            index, stack.times[index] if stack.times else _compute_time(index, rate), partial(load_frame, index)
        )
    if stack.damage:
        raise ImageError(f"{stack.path}: {stack.damage}", Reason.IMAGE_DAMAGED)


def _compute_time(index: int, rate: float | None) -> float | None:
    return index / rate if rate else None


def _create_scale(white_level: float | None) -> Scale:
    return (lambda _: white_level) if white_level else StreamScale()


def _measure_white_level(frame_count: int, read_pixels: Callable[[int], NDArray[Any]]) -> float | None:
    """Infer the white level from evenly spaced frames. Return None at once if the first has 8 bits."""
    levels: list[float] = []
    for index in np.linspace(0, frame_count - 1, min(frame_count, SCALE_SAMPLE_COUNT), dtype=int).tolist():
        try:
            pixels = read_pixels(index)
        except ImageError:  # reported when the frame is loaded
            continue
        if pixels.dtype == np.uint8 and not levels:
            return None
        if np.isfinite(pixels).all():
            levels.append(infer_sensor_white_level(pixels))
    return max(levels, default=None)
