"""Read the frames of any TIFF file, including ImageJ, OME and BigTIFF stacks."""

import logging
import math
import struct
from contextlib import suppress
from functools import cached_property
from typing import IO, Any
from xml.etree import ElementTree

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError
from tifffile import COMPRESSION, PHOTOMETRIC

from irisure.errors import ImageError, create_missing_extra_error
from irisure.io.images import MAX_PIXELS, check_size, read_pil_image
from irisure.io.intensity import infer_sensor_white_level
from irisure.io.orientation import Orientation
from irisure.verdict import Reason

_GRAY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_SECONDS_BY_UNIT = {"s": 1, "sec": 1, "second": 1, "ms": 1e-3, "msec": 1e-3, "µs": 1e-6, "us": 1e-6, "usec": 1e-6}
_SECONDS_BY_UNIT |= {"ns": 1e-9, "min": 60, "h": 3600, "hour": 3600}

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # `TiffStack.damage` reports what it would print


class TiffStack:
    """The frames of a TIFF file: every plane of every page, except thumbnails and transparency masks.

    With `page_index`, only that page is read. The caller closes `file`.
    """

    def __init__(self, file: IO[bytes], name: str, page_index: int | None = None) -> None:
        file.seek(0)
        self._file, self._name = file, name
        self._tiff = tiff = tifffile.TiffFile(file, name="stack.tif", is_scanimage=False, _multifile=False)
        self._cached_page: tuple[int, NDArray[Any]] | None = None
        self._frames: list[tuple[int, int]] = []  # page index and plane index
        self.damage = ""  # set if frames are missing at the end
        if page_index is None:
            self._list_frames()
        else:
            self._frames = [(page_index, 0)]
        self._metadata = tiff.imagej_metadata or {}

    def __len__(self) -> int:
        return len(self._frames)

    def _list_frames(self) -> None:
        tiff, thumbnails = self._tiff, list[tuple[int, int]]()
        try:
            for index in range(len(tiff.pages)):
                page = self._get_page(index)
                frames = thumbnails if page.is_reduced or page.is_mask else self._frames
                frames += [(index, plane) for plane in range(self._count_planes(page))]
            tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
            (next_offset,) = struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))
        except tifffile.TiffFileError, struct.error:
            next_offset = 1
        self._frames = self._frames or thumbnails
        if not self._frames:
            raise ValueError("it has no readable page")
        if next_offset or len(self) < (tiff.imagej_metadata or {}).get("images", 0):
            self.damage = f"is truncated or damaged after frame {len(self) - 1}"

    def _get_page(self, index: int) -> tifffile.TiffPage:
        return self._tiff.pages[index].aspage()

    def _count_planes(self, page: tifffile.TiffPage) -> int:
        check_size(page.imagelength, page.imagewidth, self._name)
        if page.size > 4 * MAX_PIXELS:
            raise ImageError(f"{self._name}: a page exceeds the limit of {MAX_PIXELS:,} pixels", Reason.IMAGE_TOO_LARGE)
        if self._is_contiguous_stack(page):
            return math.prod(self._tiff.series[0].shape) // page.size
        return page.shaped[1] * (page.shaped[0] if _has_gray_planes(page) else 1)

    def _is_contiguous_stack(self, page: tifffile.TiffPage) -> bool:
        """MetaMorph, and ImageJ above 4 GB, write one page and append the pixels of the other frames to it."""
        return len(self._tiff.pages) == 1 and page.is_final and self._tiff.series[0].is_truncated

    def read_frame(self, index: int) -> NDArray[Any]:
        """Return the raw pixels, upright and with 0 as black."""
        page_index, plane = self._frames[index]
        page = self._get_page(page_index)
        is_jpeg_color = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
        if page.photometric not in (*_GRAY, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE) and not is_jpeg_color:
            return self._read_with_libtiff(page, page_index)  # CMYK, YCbCr or CIELAB
        try:
            pixels = self._read_plane(page, page_index, plane)
        except (ValueError, ImportError, NotImplementedError) as error:
            if "imagecodecs" not in str(error):
                raise
            return self._read_with_libtiff(page, page_index)
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            pixels = (page.colormap.T >> 8 * (page.colormap.max() > 255)).astype(np.uint8)[pixels[..., 0].astype(int)]
        elif page.bitspersample < 8:
            pixels = (pixels * (255 / (2**page.bitspersample - 1))).round().astype(np.uint8)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            pixels = _invert(pixels[..., 0])
        return Orientation.from_exif(page.tags.valueof("Orientation")).apply(pixels)

    @cached_property
    def _pil_image(self) -> Image.Image:
        return Image.open(self._file, formats=("TIFF",))

    def _read_with_libtiff(self, page: tifffile.TiffPage, page_index: int) -> NDArray[Any]:
        """Decode LZW, JPEG and fax pages through Pillow or OpenCV, since tifffile needs the large imagecodecs."""
        is_high_bit_depth = page.bitspersample > 8
        is_high_bit_depth_color = is_high_bit_depth and page.photometric == PHOTOMETRIC.RGB
        if is_high_bit_depth_color and page.shaped[:2] == (1, 1):  # Pillow would keep only the high byte
            self._file.seek(0)
            data, flags = np.frombuffer(self._file.read(), np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB
            if pages := cv2.imdecodemulti(data, flags, None, (page_index, page_index + 1))[1]:
                return pages[0]
        elif not is_high_bit_depth_color and self._count_planes(page) == 1:
            with suppress(UnidentifiedImageError, KeyError):  # an unknown layout or compression
                self._pil_image.seek(page_index)
                pixels = read_pil_image(self._pil_image)  # inverts MinIsWhite only up to 8 bits
                return _invert(pixels) if is_high_bit_depth and page.photometric == PHOTOMETRIC.MINISWHITE else pixels
        raise ImageError(f"{self._name}: {create_missing_extra_error('tiff', 'this TIFF layout and compression')}")

    def _read_plane(self, page: tifffile.TiffPage, page_index: int, plane: int) -> NDArray[Any]:
        """Return a (height, width, samples) array."""
        if self._is_contiguous_stack(page) and page.dtype:
            offset, dtype = page.dataoffsets[0] + plane * page.nbytes, self._tiff.byteorder + page.dtype.char
            return _split_planes(page, self._tiff.filehandle.read_array(dtype, page.size, offset))[0]
        if not self._cached_page or self._cached_page[0] != page_index:
            if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > self._tiff.filehandle.size:
                raise ValueError("its pixels end beyond the end of the file")
            self._cached_page = page_index, _split_planes(page, page.asarray(maxworkers=1))
        return self._cached_page[1][plane]

    @property
    def _ome_pixels(self) -> list[ElementTree.Element]:
        """One element per series of an OME-TIFF."""
        try:
            return ElementTree.fromstring(self._tiff.ome_metadata or "<OME/>").findall(".//{*}Pixels")
        except ElementTree.ParseError:
            return []

    @property
    def is_hyperstack(self) -> bool:
        """Whether the frames vary along several of time, depth, channel and series, so that they form no video."""
        sizes = [self._metadata.get(key, 1) for key in ("frames", "slices", "channels")]
        if series := self._ome_pixels:
            sizes = [len(series), *(int(series[0].get(key, 1)) for key in ("SizeT", "SizeZ"))]
            sizes.append(len(series[0].findall("{*}Channel")))
        return sum(size > 1 for size in sizes) > 1

    def read_times(self) -> list[float] | None:
        """Return the time of each frame in seconds, if the ImageJ or OME metadata states it."""
        interval = _convert_to_seconds(self._metadata.get("finterval"), self._metadata.get("tunit"))
        for pixels in self._ome_pixels[:1]:
            interval = _convert_to_seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit"))
            planes = pixels.findall("{*}Plane[@DeltaT]")
            times = sorted(_convert_to_seconds(plane.get("DeltaT"), plane.get("DeltaTUnit")) for plane in planes)
            if len(set(times)) >= len(self):
                return [time - times[0] for time in times]
        return [index * interval for index in range(len(self))] if interval > 0 else None


def _invert(pixels: NDArray[Any]) -> NDArray[Any]:
    """In a MinIsWhite image, black is the largest value of the sensor's bit depth."""
    white_level = infer_sensor_white_level(pixels)
    return (white_level - np.minimum(pixels, white_level)).astype(pixels.dtype)


def _has_gray_planes(page: tifffile.TiffPage) -> bool:
    """Separately stored samples of a gray page are frames, unless they are alpha."""
    return page.photometric in _GRAY and page.shaped[0] > 1 and not any(page.extrasamples)


def _split_planes(page: tifffile.TiffPage, array: NDArray[Any]) -> NDArray[Any]:
    """Return a (planes, height, width, samples) array."""
    array = array.reshape(page.shaped)  # separate samples, depth, height, width, interleaved samples
    if _has_gray_planes(page):
        return array.reshape(-1, *page.shaped[2:])
    return np.moveaxis(array, 0, -1).reshape(*page.shaped[1:4], -1)


def _convert_to_seconds(value: Any, unit: str | None) -> float:
    """Return 0 for a missing value or an unknown unit."""
    return float(value or 0) * _SECONDS_BY_UNIT.get(unit or "s", 0)
