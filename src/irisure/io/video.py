"""Stream the frames of a video file, a stack or a directory of numbered images."""

import heapq
import math
import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, dropwhile, islice
from typing import TYPE_CHECKING

from irisure.errors import ImageError
from irisure.io.images import IMAGE_SUFFIXES, check_file, check_size, decode_image
from irisure.io.intensity import SCALE_SAMPLE_COUNT, infer_sensor_white_level
from irisure.io.matroska import is_matroska_truncated
from irisure.io.sequences import FileSequence, Frame, list_frame_files, read_stack_frames
from irisure.io.stacks import open_stack
from irisure.io.video_index import SeekPoint, VideoIndex, build_index, demux_from
from irisure.verdict import Reason

if TYPE_CHECKING:
    from av.container import InputContainer

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".flv", ".ogv", ".3gp", ".mxf", ".nut"}
    | {".ts", ".mts", ".m2ts", ".dv", ".y4m", ".h264", ".264", ".h265", ".265", ".hevc", ".m2v", ".mjpeg", ".mjpg"}
)
DEFAULT_FRAME_RATE = 30.0  # frames per second, for image sequences without a frame rate
_RAW_FORMATS = ("h264", "hevc", "mjpeg", "mpegvideo", "m4v")  # FFmpeg reports 25 frames per second for all of these
# An allowlist, since FFmpeg's playlist formats can open other files or network connections.
_CONTAINER_FORMATS = ",".join(("mov,avi,matroska,mpeg,mpegts,asf,flv,ogg,mxf,nut,dv,yuv4mpegpipe", *_RAW_FORMATS))
_REORDER_WINDOW = 8  # maximum displacement of an out-of-order timestamp, in frames
_MAX_FULL_DECODE_STEP = 4  # a video of up to this many frames per sample may have too few keyframes
_DURATION_TOLERANCE = 1.0  # seconds by which a complete file may end before the duration in its header


def is_video(path: str) -> bool:
    return os.path.splitext(path)[1].lower() in VIDEO_SUFFIXES and not os.path.isdir(path)


def get_playback_time(frame: int | None, time: float | None) -> float:
    """Return `time`, or for a video that states no frame rate, the time of `frame` at the default rate."""
    return (frame or 0) / DEFAULT_FRAME_RATE if time is None else time


def read_frames(path: str, rate: float | None = None) -> Iterator[Frame]:
    """`rate` is the frame rate of a source that states none.

    A corrupt file yields its readable frames, then raises `ImageError`.
    """
    if os.path.isdir(path):
        return FileSequence.from_files(list_frame_files(path)).read_frames(rate or DEFAULT_FRAME_RATE)
    if not is_video(path) and (stack := open_stack(path)):
        return read_stack_frames(stack, rate)
    if os.path.splitext(path)[1].lower() in IMAGE_SUFFIXES:
        decode_image(path)  # reports an unreadable file
        raise ImageError(f"{path}: is a single image, not a video or a stack", Reason.CLIP_DAMAGED)
    return _sort_timestamps(_decode_frames(path, rate))


def seek_frames(path: str, rate: float | None, seek_point: SeekPoint) -> Iterator[Frame] | None:
    """Like `read_frames`, from `seek_point.frame` on. Return None if seeking does not arrive at exactly that frame."""
    decoded = _sort_timestamps(_decode_frames(path, rate, seek_point), seek_point.start_time)
    frames = dropwhile(lambda frame: frame.index < seek_point.frame, decoded)
    with suppress(ImageError):
        if (first := next(frames, None)) and seek_point.matches(first.index, first.time):
            return chain([first], frames)
    return None


def index_video(path: str) -> VideoIndex:
    """Read the packets of a video file. The index of an unreadable video is empty."""
    with suppress(ImageError), _open_container(path) as container:
        index = build_index(container)
        return VideoIndex(index.frame_count) if container.format.name in _RAW_FORMATS else index
    return VideoIndex()


def count_frames(path: str) -> int:
    """Count the packets of a video file, which may overestimate slightly. Return 0 for an unreadable video."""
    return index_video(path).frame_count


def read_frame_rate(path: str) -> float | None:
    """Return the mean frame rate that a video file states. Return None if it states none, or is unreadable."""
    with suppress(ImageError), _open_container(path) as container:
        return _get_stated_rate(container)
    return None


@contextmanager
def _open_container(path: str) -> Iterator[InputContainer]:
    # PyAV is slow to import. FFmpegError is bound separately, since `av` may be torn down at interpreter exit.
    import av
    from av import FFmpegError

    check_file(path)
    options = {"format_whitelist": _CONTAINER_FORMATS, "protocol_whitelist": "file"}
    try:
        with av.open(f"file:{path}", container_options=options) as container:
            if not container.streams.video or not (codec := container.streams.video[0].codec_context):
                raise ImageError(f"{path}: contains no decodable video stream")
            check_size(codec.height, codec.width, path)
            codec.thread_count = 1
            yield container
    except FFmpegError as error:
        cause = f"cannot be read as a video ({error.strerror}); a truncated MP4 file has no index"
        raise ImageError(f"{path}: {cause}", Reason.CLIP_DAMAGED) from error


def _get_stated_rate(container: InputContainer) -> float | None:
    stream = container.streams.video[0]
    if container.format.name in _RAW_FORMATS:
        return float(stream.codec_context.framerate or 0) or None
    return float(stream.average_rate or stream.guessed_rate or DEFAULT_FRAME_RATE)


def _decode_frames(path: str, default_rate: float | None, seek_point: SeekPoint | None = None) -> Iterator[Frame]:
    """Yield frames with the stream's own timestamps, then raise `ImageError` if it was corrupt or truncated."""
    from av import FFmpegError

    from irisure.io.video_pixels import FrameConverter

    keyframe = seek_point and seek_point.keyframe
    frame_count, packet_count = (keyframe.frame, keyframe.packet_index) if keyframe else (0, 0)
    time, end_time, container_end_time, damage, is_damaged = 0.0, 0.0, 0.0, "", False
    with _open_container(path) as container:
        stream, stated_rate = container.streams.video[0], _get_stated_rate(container)
        converter = FrameConverter(stream, path, partial(_measure_white_level, path, os.stat(path).st_mtime_ns))
        has_times, rate = bool(stated_rate or default_rate), stated_rate or default_rate or DEFAULT_FRAME_RATE

        def format_position() -> str:
            return f"frame {frame_count} ({end_time:.2f} s)" if has_times else f"frame {frame_count}"

        try:
            # Packets of all streams, since a header's duration is that of the longest.
            for packet in demux_from(container, keyframe) if keyframe else container.demux():
                if packet.pts is not None and packet.time_base:
                    packet_end_time = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                    container_end_time = max(container_end_time, packet_end_time)
                if packet.stream is not stream:
                    continue
                packet_count += packet.size > 0
                try:
                    frames, is_corrupt = stream.decode(packet), packet.is_corrupt
                except FFmpegError:  # decoding may recover at the next keyframe
                    frames, is_corrupt = [], True
                if keyframe:  # the frames that lead an open group of pictures refer to the previous group
                    frames = [frame for frame in frames if frame.pts is None or frame.pts >= keyframe.pts]
                if is_corrupt or any(frame.is_corrupt for frame in frames):
                    damage, is_damaged = damage or f"is damaged near {format_position()}", True
                for frame in frames:
                    time = frame.time if stated_rate and frame.time is not None else time + (frame_count > 0) / rate
                    load = partial(converter.convert, frame)
                    yield Frame(frame_count, time if has_times else None, load, is_damaged=is_damaged)
                    frame_count, end_time, is_damaged = frame_count + 1, max(end_time, time), False
        except FFmpegError as error:
            damage = damage or f"is truncated at {format_position()}: {error.strerror}"
        duration = (container.duration or 0) / 1e6
        if stream.frames:  # an AVI header counts dropped frames too
            is_truncated = max(packet_count, end_time * rate + 1) < stream.frames - 1
        else:
            is_truncated = max(packet_count / rate, container_end_time) < duration - _DURATION_TOLERANCE
        if not frame_count or is_truncated or ("matroska" in container.format.name and is_matroska_truncated(path)):
            damage = f"is truncated at {format_position()}"
            if expected_count := stream.frames or duration * rate:
                damage += f" of about {expected_count:.0f}"
    if damage:
        raise ImageError(f"{path}: {damage}; {frame_count} frames were read", Reason.CLIP_DAMAGED)


def _sort_timestamps(decoded: Iterator[Frame], start_time: float | None = None) -> Iterator[Frame]:
    """Start the times at 0 and sort them: frames arrive in display order, but some files stamp them in decode order."""
    pending: deque[Frame] = deque()
    times: list[float] = []
    decode_error = None
    while True:
        try:
            for frame in islice(decoded, _REORDER_WINDOW - len(pending)):
                pending.append(frame)
                heapq.heappush(times, frame.time or 0)
        except ImageError as error:
            decode_error = error
        if not pending:
            break
        start_time = times[0] if start_time is None else start_time
        frame, time = pending.popleft(), heapq.heappop(times) - start_time
        yield frame if frame.time is None else replace(frame, time=time)
    if decode_error:
        raise decode_error


@lru_cache(maxsize=4)  # each seek opens the file again
def _measure_white_level(path: str, _modification_time: int) -> float:
    """Infer the white level on a 16-bit scale from evenly spaced frames. A long video gives only keyframes."""
    from av import FFmpegError

    from irisure.io.video_pixels import read_16_bit_color

    step, levels, next_index = math.ceil(count_frames(path) / SCALE_SAMPLE_COUNT), [], 0
    with suppress(ImageError), _open_container(path) as container:
        for index, packet in enumerate(container.demux(video=0)):
            is_due = index >= next_index or not packet.size  # the last, empty packet flushes the decoder
            if step <= _MAX_FULL_DECODE_STEP or (is_due and packet.is_keyframe) or not packet.size:
                with suppress(FFmpegError):
                    frames = packet.decode()
                    if is_due:
                        levels += [infer_sensor_white_level(read_16_bit_color(frame)) for frame in frames]
                        next_index = index + step
    return max(levels, default=2**16 - 1)
