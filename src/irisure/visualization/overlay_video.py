"""Encoding of timestamped overlays as a variable-frame-rate video."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
from PIL import Image

_TIME_BASE = Fraction(1, 10_000)


def write_overlay_video(path: Path, overlays: Iterable[tuple[float, Image.Image]]) -> None:
    """Write (seconds, image) pairs as H.264 in MP4, which browsers and presentation software play."""
    with av.open(f"file:{path}", "w", "mp4") as container:
        stream = container.add_stream("h264", 30, {"preset": "veryfast", "threads": "1"})
        codec, last_pts = stream.codec_context, -1
        codec.time_base = _TIME_BASE
        for time, image in overlays:
            if last_pts < 0:
                codec.width, codec.height = (length + length % 2 for length in image.size)  # YUV 4:2:0 needs even sizes
            frame = av.VideoFrame.from_image(image)
            frame.pts = last_pts = max(round(time / _TIME_BASE), last_pts + 1)
            frame.time_base = _TIME_BASE
            container.mux(stream.encode(frame))
        if last_pts >= 0:
            container.mux(stream.encode())
