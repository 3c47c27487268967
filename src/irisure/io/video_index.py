"""Predicts the frames of a video from its packets, without decoding, so that a reader can start at a keyframe."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from av import Packet
    from av.container import InputContainer

_MAX_DISPLACEMENT = 32  # frames between a packet's position and its timestamp's rank; more is a discontinuity
_MAX_EMPTY_MPEG4_PACKET = 8  # bytes; such a packet repeats a frame, and the decoder yields nothing for it
_PROGRESSIVE = 1  # FFmpeg's AV_FIELD_PROGRESSIVE; 0 is unknown
_TIME_TOLERANCE = 1e-6  # seconds


class Keyframe(NamedTuple):
    frame: int
    packet_index: int
    pts: int
    dts: int


class SeekPoint(NamedTuple):
    """The way to frame `frame`, whose `time` tells whether decoding from `keyframe` numbered it correctly."""

    frame: int
    time: float
    keyframe: Keyframe
    start_time: float  # the stream's timestamp of frame 0, in seconds

    def matches(self, frame: int | None, time: float | None) -> bool:
        return frame == self.frame and time is not None and abs(time - self.time) < _TIME_TOLERANCE


@dataclass(frozen=True)
class VideoIndex:
    """`times` and `keyframes` are empty unless each packet appears to be one frame with its own timestamp."""

    frame_count: int = 0  # may be a slight overestimate
    times: Sequence[float] = ()  # seconds from frame 0
    keyframes: Sequence[Keyframe] = ()
    start_time: float = 0.0

    def find_seek_point(self, frame: int) -> SeekPoint | None:
        position = bisect_right(self.keyframes, frame, key=lambda keyframe: keyframe.frame)
        if not position or frame >= len(self.times):
            return None
        return SeekPoint(frame, self.times[frame], self.keyframes[position - 1], self.start_time)


def build_index(container: InputContainer) -> VideoIndex:
    stream = container.streams.video[0]
    min_size = _MAX_EMPTY_MPEG4_PACKET if stream.codec_context.name == "mpeg4" else 0
    timestamps, keyframes, packet_count = array("q"), [], 0
    # Interlaced H.264 and HEVC may store each field in a packet of its own.
    is_regular = stream.codec_context.name not in ("h264", "hevc") or stream.codec_context.field_order <= _PROGRESSIVE
    for packet in container.demux(stream):
        if not packet.size:
            continue
        if packet.pts is None or packet.is_corrupt or packet.size <= min_size:
            is_regular = False
        elif not packet.is_discard:  # an edit list hides it
            timestamps.append(packet.pts)
            if packet.is_keyframe:
                keyframes.append((packet_count, packet.pts, packet.pts if packet.dts is None else packet.dts))
        is_regular &= bool(packet_count or packet.is_keyframe)
        packet_count += 1
    order = np.argsort(timestamps, kind="stable")
    ascending = np.asarray(timestamps)[order]
    if not (is_regular and timestamps and stream.time_base and np.diff(ascending).all()):
        return VideoIndex(packet_count)
    if np.abs(order - np.arange(len(order))).max() > _MAX_DISPLACEMENT:
        return VideoIndex(packet_count)
    times = ascending.astype(float) * stream.time_base.numerator / stream.time_base.denominator  # as `av.Frame.time`
    frames = np.searchsorted(ascending, [pts for _, pts, _ in keyframes]).tolist()
    return VideoIndex(
        len(times),
        array("d", times - times[0]),
        [Keyframe(frame, *values) for frame, values in zip(frames, keyframes, strict=True)],
        float(times[0]),
    )


def demux_from(container: InputContainer, keyframe: Keyframe) -> Iterator[Packet]:  # type: ignore[type-arg]
    """Yield the packets of all streams from `keyframe` on, or none if the container seeks past it."""
    stream = container.streams.video[0]
    container.seek(min(keyframe.pts, keyframe.dts), stream=stream)
    packets = container.demux()
    for packet in packets:
        if packet.stream is stream and packet.is_keyframe and (packet.pts or 0) >= keyframe.pts:
            if packet.pts == keyframe.pts:
                yield packet
                yield from packets
            return
