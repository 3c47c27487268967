"""Convert decoded video frames to 8-bit images that are upright, progressive and have square pixels."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from av import VideoFormat, VideoFrame
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream
from numpy.typing import NDArray

from irisure.arrays import ImageArray
from irisure.io.images import check_size
from irisure.io.intensity import scale_to_uint8
from irisure.io.orientation import Orientation
from irisure.structures.image import Correction, DecodedImage

_PLANAR_YUV_FORMATS = frozenset(f"yuv{full}{chroma}p" for full in ("", "j") for chroma in (420, 422, 444))
_FULL_RANGE = 2  # FFmpeg's AVCOL_RANGE_JPEG
_LUMA_GAIN = 255 / 219  # expands limited-range luma, 16 to 235
_TOP_FIRST_ORDERS, _BOTTOM_FIRST_ORDERS = (2, 4), (3, 5)  # FFmpeg's AVFieldOrder
_FIELD_KERNEL = np.array([[-1], [9], [9], [-1]], np.float32) / 16  # cubic interpolation between two rows
# Squared difference of adjacent rows over that of every second row: under 0.5 for progressive eyes, and 1 for noise.
_COMBING_RATIO = 1.5
_COMBING_ROW_STEP, _COMBING_MIN_HEIGHT = 7, 64


class FrameConverter:
    """Converts the frames of one stream, in any order.

    `measure_white_level` returns the video's white level on a 16-bit scale. It is called once, and only if needed.
    """

    def __init__(self, stream: VideoStream, name: str, measure_white_level: Callable[[], float]) -> None:
        self._name, self._measure_white_level = name, measure_white_level
        self._pixel_aspect_ratio = float(stream.sample_aspect_ratio or 1)
        self._field_order = stream.codec_context.field_order
        self._orientation: Orientation | None = None
        self._reformatter = VideoReformatter()  # reused, since creating one costs more than converting a frame

    @cached_property
    def _white_level(self) -> float:
        return self._measure_white_level()

    def convert(self, frame: VideoFrame) -> DecodedImage:
        # Read once, since PyAV's side data keeps a frame alive until the next garbage collection.
        self._orientation = orientation = self._orientation or _read_orientation(frame)
        width = max(round(frame.width * self._pixel_aspect_ratio), 1)
        check_size(frame.height, width, self._name)
        white_level = self._white_level if _has_unknown_bit_depth(frame.format) else None
        gray = self._read_gray(frame, white_level)
        is_flagged = frame.interlaced_frame or self._field_order in _TOP_FIRST_ORDERS + _BOTTOM_FIRST_ORDERS
        first_row = int(self._field_order in _BOTTOM_FIRST_ORDERS) if is_flagged or _has_combing(gray) else None
        geometry = _Geometry(first_row, width, orientation)
        color, correction = _LazyColor(frame, white_level, geometry), geometry.get_correction(gray.shape)
        return DecodedImage(geometry.apply(gray), color, correction=correction)

    def _read_gray(self, frame: VideoFrame, white_level: float | None) -> ImageArray:
        if frame.format.name not in _PLANAR_YUV_FORMATS:
            return _reformat(self._reformatter, frame, ("gray", "gray16le"), white_level)
        plane = frame.planes[0]  # luma; FFmpeg's conversion takes five times as long
        luma = np.asarray(plane, np.uint8).reshape(-1, plane.line_size)[: frame.height, : frame.width]
        is_full_range = frame.color_range == _FULL_RANGE or frame.format.name.startswith("yuvj")
        return luma.copy() if is_full_range else cv2.addWeighted(luma, _LUMA_GAIN, luma, 0, -16 * _LUMA_GAIN)


@dataclass(frozen=True)
class _Geometry:
    first_row: int | None  # of the earlier field, in an interlaced frame
    width: int  # with square pixels
    orientation: Orientation

    def apply(self, pixels: ImageArray) -> ImageArray:
        if self.first_row is not None and len(pixels) > 1:
            pixels = _deinterlace(pixels, self.first_row)
        if self.width != pixels.shape[1]:
            interpolation = cv2.INTER_CUBIC if self.width > pixels.shape[1] else cv2.INTER_AREA
            pixels = cv2.resize(pixels, (self.width, len(pixels)), interpolation=interpolation)
        return np.ascontiguousarray(self.orientation.apply(pixels))

    def get_correction(self, stored_shape: tuple[int, ...]) -> Correction | None:
        """Format 1 applied only the angle atan2(b, a) of the display matrix, which takes a mirror for a rotation."""
        transpose, flip_x, flip_y = self.orientation
        is_mirrored = transpose ^ flip_x ^ flip_y
        if not is_mirrored and self.width == stored_shape[1]:
            return None
        shape = stored_shape[::-1] if transpose else stored_shape
        return Correction(is_mirrored and transpose, is_mirrored and not transpose, shape)


@dataclass(frozen=True, eq=False)
class _LazyColor:
    """Converts a frame to RGB when called. It is pickled as that array, since FFmpeg's frames cannot be pickled."""

    frame: VideoFrame
    white_level: float | None
    geometry: _Geometry

    def __call__(self) -> ImageArray:
        return self.geometry.apply(_reformat(VideoReformatter(), self.frame, ("rgb24", "rgb48le"), self.white_level))

    def __reduce__(self) -> tuple[Callable[[ImageArray], ImageArray], tuple[ImageArray]]:
        return np.asarray, (self(),)


def read_16_bit_color(frame: VideoFrame) -> NDArray[Any]:
    return frame.reformat(format="rgb48le", threads=1).to_ndarray()


def _reformat(
    reformatter: VideoReformatter, frame: VideoFrame, formats: tuple[str, str], white_level: float | None
) -> ImageArray:
    """`formats` are the 8-bit and the 16-bit target."""
    if white_level is None:
        return reformatter.reformat(frame, format=formats[0], threads=1).to_ndarray()
    pixels = reformatter.reformat(frame, format=formats[1], threads=1).to_ndarray()
    return scale_to_uint8(pixels, "the frame", lambda _: white_level)


def _has_unknown_bit_depth(pixel_format: VideoFormat) -> bool:
    """Sensor data may use only the low bits of its format. Broadcast YUV of 10 to 14 bits uses all of them."""
    components = pixel_format.components
    bit_depth = pixel_format.bits_per_pixel if pixel_format.is_bayer else components[0].bits
    is_yuv = len(components) >= 3 and not pixel_format.is_rgb
    return bit_depth >= (16 if is_yuv else 9)


def _read_orientation(frame: VideoFrame) -> Orientation:
    """The display matrix maps (x, y) to (a x + c y, b x + d y). Other angles are rounded to multiples of 90°."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return Orientation()
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    return Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)


def _has_combing(gray: ImageArray) -> bool:
    """Detect motion between the fields of a frame that is not flagged as interlaced, as from analog frame grabbers."""
    if len(gray) < _COMBING_MIN_HEIGHT:
        return False
    above, middle, below = (gray[start : len(gray) - 2 + start : _COMBING_ROW_STEP] for start in range(3))
    adjacent = min(cv2.norm(above, middle, cv2.NORM_L2SQR), cv2.norm(middle, below, cv2.NORM_L2SQR))
    return adjacent > _COMBING_RATIO * cv2.norm(above, below, cv2.NORM_L2SQR) + middle.size


def _deinterlace(pixels: ImageArray, first_row: int) -> ImageArray:
    """Keep the field that starts at `first_row`, and interpolate the other, which was exposed at another time."""
    progressive = pixels.copy()
    other_field = progressive[1 - first_row :: 2]
    field = cv2.copyMakeBorder(pixels[first_row::2], 0, 1, 0, 0, cv2.BORDER_REPLICATE)
    interpolated = cv2.filter2D(field, -1, _FIELD_KERNEL, anchor=(0, 1 + first_row), borderType=cv2.BORDER_REPLICATE)
    other_field[:] = interpolated[: len(other_field)]
    return progressive
