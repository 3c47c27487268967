"""Expands an input (image, stack, biometric record, video or frame directory) into its decoded images."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from irisure.datasets.video_inputs import VideoInputs
from irisure.datasets.video_parts import find_frame_span
from irisure.errors import ImageError
from irisure.io.checksum import compute_checksum, require_unchanged
from irisure.io.images import StackError, decode_image
from irisure.io.records import is_biometric_record, read_biometric_record
from irisure.io.sequences import FileSequence, Frame, list_frame_files
from irisure.io.stacks import has_tiff_suffix, open_stack
from irisure.io.video import index_video, is_video, read_frames, seek_frames
from irisure.io.video_index import SeekPoint, VideoIndex
from irisure.structures.image import DecodedImage
from irisure.structures.time_interval import WHOLE_VIDEO, TimeInterval
from irisure.verdict import Reason


@dataclass(frozen=True, eq=False)
class Sample:
    """One image of an input, or the error that prevented decoding it."""

    content: DecodedImage | ImageError
    frame: int | None = None  # index in a video, stack or biometric record
    time: float | None = None  # seconds; set for the frames of a video with a frame rate
    side: str = ""  # "left" or "right", from a biometric record
    file: str = ""  # the frame's file in a frame directory
    checksum: str = ""  # of the file that holds the image
    is_video_frame: bool = False
    is_damaged: bool = False  # decoded, but with an error

    def get_image(self) -> DecodedImage:
        """Return the image, or raise the `ImageError` from decoding."""
        if isinstance(self.content, ImageError):
            raise self.content
        return self.content


@dataclass(frozen=True, slots=True)
class FrameRange:
    """The frames `start` to `stop - 1` of a video."""

    start: int
    stop: int
    is_last: bool = False  # read to the end of the video, since `stop` is an estimate
    rate: float | None = None  # frames per second, for a source that states none
    sequence: FileSequence | None = None  # the files of a frame directory, from frame `start - 1` on
    is_video: bool = True  # False for a stack without a frame rate, whose frames are independent images
    is_first: bool = True  # of the ranges of its input
    seek_point: SeekPoint | None = None  # of frame `start - 1`; without one, decoding starts at frame 0
    error: ImageError | None = None  # why no frames could be selected


def split_frame_ranges(
    path: str, length: int, videos: VideoInputs, interval: TimeInterval = WHOLE_VIDEO
) -> list[FrameRange]:
    """Split a video or stack into ranges of `length` frames. Other inputs have none.

    With an `interval`, the ranges are those of the whole video, clipped to it.
    """
    count, index, whole = 0, VideoIndex(), FrameRange(0, 0, rate=videos.file_rate)
    if is_video(path):
        index = index_video(path)
        count = index.frame_count
    elif videos.directory_rate and (path in videos.frame_files or os.path.isdir(path)):
        whole = replace(whole, rate=videos.directory_rate)
        with suppress(ImageError):  # the worker reports it
            sequence = FileSequence.from_files(videos.frame_files.get(path) or list_frame_files(path))
            count, whole = len(sequence.files), replace(whole, sequence=sequence)
    # Opening every input here would delay the start, so an animation without a rate is left to one worker.
    elif (videos.file_rate or has_tiff_suffix(path)) and (stack := open_stack(path)):
        count, whole = stack.frame_count, replace(whole, is_video=bool(videos.file_rate or stack.times))
    else:
        return []
    span = range(count)
    if interval and count and whole.is_video:
        times = [frame / whole.rate for frame in span] if whole.sequence and whole.rate else index.times
        try:
            span = find_frame_span(path, videos.file_rate, interval, times)
        except ImageError as error:
            return [replace(whole, error=error)]
    starts = [span.start, *range((span.start // length + 1) * length, span.stop, length)]
    return [
        replace(
            whole,
            start=start,
            stop=stop,
            is_first=start == span.start,
            is_last=stop == span.stop and (stop == count or interval.end is None),
            seek_point=index.find_seek_point(start - 1),
            sequence=whole.sequence and whole.sequence.slice(max(start - 1, 0), stop),
        )
        for start, stop in pairwise([*starts, span.stop])
    ]


class _Cursor(NamedTuple):
    key: object  # identifies the file and its rate
    frame: Frame | None
    remaining: Iterator[Frame]
    has_seeked: bool = False


class SampleReader:
    """Reads samples, and keeps the last video open so that reading its frames in order takes linear time.

    Without a range's `seek_point`, an earlier frame is reached by decoding from the start.
    All copies that one worker process unpickles are the same object, so the position persists between its tasks.
    """

    def __init__(self) -> None:
        self._id = os.urandom(16)
        self._cursor: _Cursor | None = None
        self._named_sequence: tuple[str, Sequence[str], FileSequence] | None = None

    def __reduce__(self) -> tuple[Callable[[bytes], SampleReader], tuple[bytes]]:
        return _get_worker_reader, (self._id,)

    def read_samples(self, path: str, frame_range: FrameRange | None = None) -> Iterator[Sample]:
        """Yield the images of `path`. An error in the input as a whole is the last sample, and has no `frame`.

        A directory is read as a video if `frame_range` is given.
        """
        checksum = compute_checksum(path)  # before decoding, so that a file replaced meanwhile is detected later
        try:
            if is_biometric_record(path):
                entries = list(enumerate(read_biometric_record(path)))
                for index, entry in entries[frame_range.start : frame_range.stop] if frame_range else entries:
                    yield Sample(try_decode(entry.read), index, side=entry.side, checksum=checksum)
            elif not frame_range and not is_video(path) and (image := _decode_unless_stack(path)):
                yield Sample(image, checksum=checksum)
            else:
                frame_range = frame_range or FrameRange(0, 0, is_last=True, is_video=is_video(path))
                for frame in self._read_frames(path, frame_range):
                    yield Sample(
                        try_decode(frame.load),
                        frame.index,
                        frame.time if frame_range.is_video else None,
                        file=frame.file,
                        checksum=compute_checksum(frame.file) if frame.file else checksum,
                        is_video_frame=frame_range.is_video,
                        is_damaged=frame.is_damaged,
                    )
        except ImageError as error:
            yield Sample(error, checksum=checksum)

    def read_image(
        self, path: str, frame: int | None = None, checksum: str = "", names: Sequence[str] = ()
    ) -> DecodedImage:
        """Return one image. Raises `ImageError` if it is unreadable or its file no longer has `checksum`.

        `names` are the frame files of a directory, if the run stored them.
        """
        require_unchanged(path, checksum)
        if frame is None and (image := _decode_unless_stack(path)):
            return image
        frame = frame or 0
        sequence = self._get_sequence(path, names).slice(frame, frame + 1) if names else None
        samples = list(self.read_samples(path, FrameRange(frame, frame + 1, sequence=sequence)))
        if not samples:
            raise ImageError(f"{path}: has no frame {frame}", Reason.FILE_MISSING)
        require_unchanged(samples[0].file, checksum)
        return samples[0].get_image()

    def _get_sequence(self, path: str, names: Sequence[str]) -> FileSequence:
        cached = self._named_sequence
        if not cached or cached[0] != path or cached[1] is not names:
            files = [os.path.join(path, name) for name in names]
            cached = self._named_sequence = path, names, FileSequence.from_files(files)
        return cached[2]

    def _read_frames(self, path: str, frame_range: FrameRange) -> Iterator[Frame]:
        if frame_range.error:
            raise frame_range.error
        if sequence := frame_range.sequence:
            # A worker may have another working directory than the process that listed the files.
            files = [os.path.join(path, os.path.basename(file)) for file in sequence.files]
            yield from (
                replace(sequence, files=files).slice(frame_range.start, frame_range.stop).read_frames(frame_range.rate)
            )
            return
        cursor = self._take_cursor(path, frame_range)
        frame = cursor.frame
        while frame:
            if frame.index >= frame_range.start:
                yield frame
            if not frame_range.is_last and frame.index + 1 >= frame_range.stop:
                self._cursor = cursor._replace(frame=frame)
                return
            frame = next(cursor.remaining, None)

    def _take_cursor(self, path: str, frame_range: FrameRange) -> _Cursor:
        """Return the nearest position before `frame_range`: the last one, a keyframe, or the first frame."""
        key = (os.path.abspath(path), os.path.exists(path) and os.stat(path).st_mtime_ns, frame_range.rate)
        cursor, self._cursor, seek_point = self._cursor, None, frame_range.seek_point
        position = -1
        if cursor and cursor.key == key and cursor.frame and (seek_point or not cursor.has_seeked):
            position = cursor.frame.index if cursor.frame.index <= frame_range.start else -1
        should_seek = seek_point and seek_point.keyframe.frame > max(position, 0)
        if seek_point and should_seek and (frames := seek_frames(path, frame_range.rate, seek_point)):
            return _Cursor(key, next(frames), frames, has_seeked=True)
        if cursor and position >= 0:
            return cursor
        frames = read_frames(path, frame_range.rate)
        return _Cursor(key, next(frames, None), frames)


@lru_cache(maxsize=1)
def _get_worker_reader(reader_id: bytes) -> SampleReader:
    return SampleReader()


def _decode_unless_stack(path: str) -> DecodedImage | None:
    with suppress(StackError):
        return decode_image(path)
    return None


def try_decode(decode: Callable[[], DecodedImage]) -> DecodedImage | ImageError:
    try:
        return decode()
    except ImageError as error:
        return error
