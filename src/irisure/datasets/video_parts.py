"""Selects the frames of a video that lie in a time interval."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from irisure.errors import ImageError
from irisure.io.sequences import Frame
from irisure.io.video import index_video, is_video, read_frames, seek_frames
from irisure.structures.time_interval import TimeInterval
from irisure.verdict import Reason


def read_frames_in(path: str, rate: float | None, interval: TimeInterval) -> Iterator[Frame]:
    """Like `read_frames`, for the frames in `interval`. A video file is entered at a keyframe where possible."""
    frames = None
    if interval.start and is_video(path):
        index = index_video(path)
        seek_point = index.find_seek_point(interval.find_frames(index.times).start)
        frames = seek_point and seek_frames(path, rate, seek_point)
    return select_frames(frames or read_frames(path, rate), interval, path)


def find_frame_span(path: str, rate: float | None, interval: TimeInterval, times: Sequence[float]) -> range:
    """Return the indices of the frames in `interval`. Without their `times`, the video is decoded."""
    if times:
        if not (span := interval.find_frames(times)):
            raise _create_empty_interval_error(path, interval)
        return span
    frames = select_frames(read_frames(path, rate), interval, path)
    first = last = next(frames).index
    with suppress(ImageError):  # the worker that reaches the damage reports it
        for frame in frames:
            last = frame.index
    return range(first, last + 1)


def select_frames(frames: Iterable[Frame], interval: TimeInterval, name: str) -> Iterator[Frame]:
    """Yield the frames in `interval`. Raises `ImageError` if it has none."""
    if not interval:
        yield from frames
        return
    is_empty = True
    for frame in frames:
        if frame.time is None:
            cause = "states no frame rate, so a part cannot be selected by time; pass --fps (in Python, rate)"
            raise ImageError(f"{name}: {cause}", Reason.NO_FRAMES)
        if interval.ends_before(frame.time):
            break
        if not interval.starts_after(frame.time):
            is_empty = False
            yield frame
    if is_empty:
        raise _create_empty_interval_error(name, interval)


def _create_empty_interval_error(name: str, interval: TimeInterval) -> ImageError:
    return ImageError(f"{name}: has no frames {interval}", Reason.NO_FRAMES)
