"""Decode files, arrays and PIL images to 8-bit images with the EXIF orientation applied."""

import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import IO, Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from irisure.arrays import ImageArray
from irisure.errors import ImageError, create_missing_extra_error
from irisure.io.intensity import Scale, infer_white_level, scale_to_uint8
from irisure.io.orientation import Orientation
from irisure.io.tiff_header import is_plain_tiff, is_tiff
from irisure.structures.image import DecodedImage
from irisure.verdict import Reason

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".pnm", ".webp", ".gif"}
    | {".btf", ".tf8", ".jp2", ".j2k", ".avif", ".heic", ".heif"}
)
MAX_PIXELS = 170_000_000
MAX_SIDE_LENGTH = 32_000  # OpenCV's `remap` is limited to 32,767
# An allowlist, since some other Pillow plugins run external programs.
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "TIFF", "WEBP", "JPEG2000", "AVIF")
_HIGH_BIT_DEPTH_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")  # the further images of a JPEG or HEIC file are not frames
_JPEG2000_CODESTREAM, _JPEG2000_DEPTH_OFFSET = b"\xff\x4f\xff\x51", 42  # to the first component's Ssiz
_STACK_MESSAGE = "has several frames, but one image is expected; pass its path to `segment_video` or `segment_batch`"

type EncodedSource = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
type ImageSource = EncodedSource | NDArray[Any] | Image.Image | DecodedImage


class StackError(ImageError):
    """A file holds several frames where one image is expected."""


def decode_image(source: ImageSource, scale: Scale = infer_white_level, name: str = "") -> DecodedImage:
    """Decode `source`. A color JPEG file is decoded to gray now, and to RGB on first use.

    `scale` applies to pixels of more than 8 bits, and `name` identifies `source` in error messages.
    """
    if isinstance(source, DecodedImage):
        return source
    name = name or get_source_name(source, "the array" if isinstance(source, np.ndarray) else "the image")
    raw_pixels, read_color = _read_source(source, name, defer_color=True)
    pixels = scale_to_uint8(raw_pixels, name, scale)
    return DecodedImage(to_gray(pixels), read_color or pixels)


def read_image(source: ImageSource) -> ImageArray:
    """Return a uint8 array: gray (height, width) or RGB (height, width, 3)."""
    return scale_to_uint8(read_raw_pixels(source), get_source_name(source, "the image"))


def read_raw_pixels(source: ImageSource) -> NDArray[Any]:
    """Like `read_image`, but with the stored dtype and values."""
    return _read_source(source, get_source_name(source, "the image"), defer_color=False)[0]


def _read_source(
    source: ImageSource, name: str, defer_color: bool
) -> tuple[NDArray[Any], Callable[[], ImageArray] | None]:
    """Return the raw pixels, and if they are only the luma of a JPEG, a function that decodes its color."""
    if isinstance(source, DecodedImage):
        return source.pixels, None
    if isinstance(source, np.ndarray):
        return _select_channels(source, name).copy(), None  # a camera driver may reuse its buffer
    if isinstance(source, Image.Image):
        with open_image_source(source):
            if source.format == "TIFF" and (file := _get_unread_file(source)) and not is_plain_tiff(file):
                return _select_channels(_read_tiff(file, name, source.tell()), name), None
            return _select_channels(read_pil_image(source), name), None
    with _open_binary(source, name) as file:
        if is_tiff(file) and not is_plain_tiff(file):
            return _select_channels(_read_tiff(file, name), name), None
        # Given a path, Pillow maps uncompressed pixels instead of copying them.
        with open_image_file(os.fspath(source) if isinstance(source, str | os.PathLike) else file, name) as image:
            if is_animation(image):
                raise StackError(f"{name}: {_STACK_MESSAGE}")
            read_color = None
            if defer_color and image.format in ("JPEG", "MPO") and image.mode == "RGB":
                image.draft("L", None)
                file.seek(0)
                read_color = partial(read_image, file.read())
            return _select_channels(read_pil_image(image), name), read_color


@contextmanager
def _open_binary(source: EncodedSource, name: str) -> Iterator[IO[bytes]]:
    if isinstance(source, str | os.PathLike):
        with translate_decode_errors(os.fspath(source)), open(source, "rb") as file:
            yield file
        return
    if not isinstance(source, bytes | bytearray | memoryview) and not hasattr(source, "read"):
        expected = "a path, bytes, a binary file, a NumPy array or a PIL image"
        raise ImageError(f"expected {expected}, but got {type(source).__name__}")
    if isinstance(source, io.TextIOBase):
        raise ImageError(f"{name}: is open in text mode; open it with mode 'rb'", Reason.FILE_UNREADABLE)
    with translate_decode_errors(name, is_file=False):
        yield io.BytesIO(source if isinstance(source, bytes | bytearray | memoryview) else source.read())


def _read_tiff(file: IO[bytes], name: str, page_index: int | None = None) -> NDArray[Any]:
    from irisure.io.tiff import TiffStack  # tifffile is slow to import

    stack = TiffStack(file, name, page_index)
    if len(stack) > 1 or stack.damage:
        raise StackError(
            f"{name}: {stack.damage or _STACK_MESSAGE}", Reason.IMAGE_DAMAGED if stack.damage else Reason.NOT_AN_IMAGE
        )
    return stack.read_frame(0)


def is_animation(image: Image.Image) -> bool:
    return image.format in _ANIMATED_FORMATS and getattr(image, "is_animated", False)


def get_source_path(source: ImageSource) -> str | None:
    return get_source_name(source, "") or None


def get_source_name(source: ImageSource, default: str) -> str:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "filename", getattr(source, "name", ""))
    return (isinstance(name, str | os.PathLike) and os.fspath(name)) or default


@contextmanager
def open_image_source(source: ImageSource) -> Iterator[Image.Image]:
    """Open a path or pass a PIL image through. Decoding errors inside the context are raised as `ImageError`."""
    name = get_source_name(source, "the PIL image")
    if not isinstance(source, str | os.PathLike | Image.Image):
        raise ImageError(f"expected a path, a NumPy array or a PIL image, but got {type(source).__name__}")
    if getattr(source, "tile", None) and getattr(source, "fp", None) is None:
        raise ImageError(f"{name}: the PIL image was closed before it was loaded", Reason.FILE_UNREADABLE)
    with (
        translate_decode_errors(name, is_file=not isinstance(source, Image.Image)),
        nullcontext(source) if isinstance(source, Image.Image) else open_image_file(name, name) as image,
    ):
        check_size(image.height, image.width, name)
        yield image


def open_image_file(file: str | IO[bytes], name: str) -> Image.Image:
    """Detect the format from the content, and check the size from the header before any pixel is decoded."""
    try:
        image = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        if not find_spec("pillow_heif"):
            if name.lower().endswith((".heic", ".heif")):
                raise ImageError(f"{name}: {create_missing_extra_error('heic', 'HEIC')}") from None
            raise
        import_module("pillow_heif").register_heif_opener(decode_threads=1)
        image = Image.open(file, formats=("HEIF",))
    try:
        check_size(image.height, image.width, name)
    except ImageError:
        image.close()
        raise
    return image


@contextmanager
def translate_decode_errors(name: str, is_file: bool = True) -> Iterator[None]:
    """Raise decoder exceptions as `ImageError`, with `name` and the cause."""
    if is_file:
        check_file(name)
    try:
        yield
    except ImageError:
        raise
    except UnidentifiedImageError as error:
        raise ImageError(f"{name}: not an image in a supported format, or its header is damaged") from error
    except Image.DecompressionBombError as error:
        raise ImageError(f"{name}: exceeds the limit of {MAX_PIXELS:,} pixels", Reason.IMAGE_TOO_LARGE) from error
    except PermissionError as error:
        raise ImageError(f"{name}: {error.strerror}", Reason.FILE_UNREADABLE) from error
    except Exception as error:  # Pillow's decoders raise many exception types on corrupt data
        raise ImageError(f"{name}: the image is truncated or damaged ({error})", Reason.IMAGE_DAMAGED) from error


def to_gray(image: ImageArray) -> ImageArray:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def read_gray(source: ImageSource) -> ImageArray:
    return decode_image(source).gray


def check_file(name: str) -> None:
    """Raise `ImageError` unless `name` is a nonempty regular file."""
    try:
        status = os.stat(name)
    except FileNotFoundError as error:
        raise ImageError(f"{name}: no such file", Reason.FILE_MISSING) from error
    except (OSError, ValueError) as error:
        raise ImageError(f"{name}: cannot be opened ({error})", Reason.FILE_UNREADABLE) from error
    if not stat.S_ISREG(status.st_mode):
        cause = "is a directory, not an image file" if stat.S_ISDIR(status.st_mode) else "not a regular file"
        raise ImageError(f"{name}: {cause}", Reason.FILE_UNREADABLE)
    if not status.st_size:
        raise ImageError(f"{name}: the file is empty", Reason.FILE_EMPTY)


def check_size(height: int, width: int, name: str) -> None:
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE_LENGTH:
        limit = f"the limit is {MAX_PIXELS:,} in total and {MAX_SIDE_LENGTH:,} per side"
        raise ImageError(f"{name}: has {width}x{height} pixels, and {limit}", Reason.IMAGE_TOO_LARGE)


def read_pil_image(image: Image.Image) -> NDArray[Any]:
    """Return the raw pixels of the current frame, with the orientation applied."""
    if (file := _get_unread_file(image)) and _is_high_bit_depth_color(image, file):
        pixels = _read_high_bit_depth_color(file)
    else:
        image.load()  # applies and removes the orientation tag of a TIFF
        # Pillow's own conversion from more than 8 bits clips instead of scaling.
        pixels = np.asarray(image if image.mode in ("L", "RGB", *_HIGH_BIT_DEPTH_MODES) else image.convert("RGB"))
    return Orientation.from_exif(image.getexif().get(ExifTags.Base.Orientation)).apply(pixels)


def _get_unread_file(image: Image.Image) -> IO[bytes] | None:
    """Return None once Pillow has decoded the pixels."""
    return getattr(image, "fp", None) if getattr(image, "tile", None) else None


def _is_high_bit_depth_color(image: Any, file: IO[bytes]) -> bool:
    if image.mode not in ("RGB", "RGBA", "LA"):
        return False
    match image.format:
        case "PNG":
            return ";16" in image.tile[0].args
        case "PPM":
            return image.tile[0].codec_name != "raw" and image.tile[0].args[-1] > 255  # the maximum value
        case "JPEG2000":
            file.seek(0)
            data = file.read()
            return data[data.index(_JPEG2000_CODESTREAM) + _JPEG2000_DEPTH_OFFSET] & 0x7F >= 8  # bit depth - 1
    return False


def _read_high_bit_depth_color(file: IO[bytes]) -> NDArray[Any]:
    """Decode with OpenCV. Pillow keeps only the high byte of 16-bit color, which loses most of 10- or 12-bit data."""
    file.seek(0)
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    if (pixels := cv2.imdecode(np.frombuffer(file.read(), np.uint8), flags)) is None:
        raise ValueError("its 16-bit pixels cannot be decoded")
    return pixels


def _select_channels(array: NDArray[Any], name: str) -> NDArray[Any]:
    """Validate `array`, and drop an alpha channel."""
    if array.ndim == 3 and array.shape[2] in (1, 2, 3, 4):
        array = array[..., :3] if array.shape[2] >= 3 else array[..., 0]
    elif array.ndim != 2:
        raise ImageError(f"{name}: has shape {array.shape}; expected (height, width) or (height, width, 3)")
    if not array.size or array.dtype.kind not in "uif":
        raise ImageError(f"{name}: has shape {array.shape} and dtype {array.dtype}; expected a nonempty numeric array")
    check_size(array.shape[0], array.shape[1], name)
    return array
