"""Image decoding: equivalent inputs give identical results, and invalid ones a clear error."""

import struct
import zlib

import cv2
import numpy as np
import pytest
from helpers import EXIF_ORIENTATION
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import irisure

CONVERSIONS = {
    "PIL": Image.fromarray,
    "PIL palette": lambda gray: Image.fromarray(gray).convert("P"),
    "PIL CMYK": lambda gray: Image.fromarray(gray).convert("CMYK"),
    "RGB": lambda gray: np.dstack([gray] * 3),
    "RGBA": lambda gray: np.dstack([gray] * 3 + [np.full_like(gray, 255)]),
    "one channel": lambda gray: gray[..., None],
    "Fortran order": np.asfortranarray,
    "floats to 1": lambda gray: gray / 255,
    "floats to 255": lambda gray: gray.astype(np.float32),
    "int64": lambda gray: gray.astype(int),
    "12 bits": lambda gray: np.rint(gray * (4095 / 255)).astype(np.uint16),
    "16 bits": lambda gray: gray.astype(np.uint16) * 257,
}


@pytest.fixture(scope="module")
def expected_labels(small_eye):
    return irisure.segment(small_eye.image).segmentation.labels


@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_in_memory_representations_give_identical_labels(small_eye, expected_labels, conversion):
    assert np.array_equal(
        irisure.segment(CONVERSIONS[conversion](small_eye.image)).segmentation.labels, expected_labels
    )


@pytest.mark.parametrize("name", ["eye.png", "eye.BMP", "eye.tif", "eye.pgm", "eye.jp2", "глаз 眼.png"])
def test_lossless_formats_give_identical_labels(save_eye, expected_labels, name):
    assert np.array_equal(irisure.segment(save_eye(name)).segmentation.labels, expected_labels)


@pytest.mark.parametrize("name", ["eye.png", "eye.tif", "eye.pgm"])
def test_16_bit_file_is_scaled_without_clipping(tmp_path, small_eye, expected_labels, name):
    Image.fromarray(CONVERSIONS["12 bits"](small_eye.image)).save(tmp_path / name)
    assert np.array_equal(irisure.segment(str(tmp_path / name)).segmentation.labels, expected_labels)


@pytest.mark.parametrize("name", ["eye.png", "eye.tif"])
def test_10_bit_color_in_16_bit_file_is_scaled(tmp_path, name):
    rgb = irisure.render_eye(irisure.EyeScene(light="colour", size=(160, 120), iris_radius=30)).image
    cv2.imwrite(str(tmp_path / name), np.rint(rgb[..., ::-1] * (1023 / 255)).astype(np.uint16))
    assert np.array_equal(irisure.segment(tmp_path / name).image, rgb)


@pytest.mark.parametrize(
    ("max_value", "dtype", "outlier"), [(1023, np.uint16, 65535), (255, float, 285), (1, float, 1.2)]
)
def test_outlier_pixels_do_not_change_intensity_scale(small_eye, max_value, dtype, outlier):
    pixels = small_eye.image * (max_value / 255)
    pixels[0, : 1 if dtype is np.uint16 else None] = outlier
    decoded = irisure.segment((pixels if dtype is float else np.rint(pixels)).astype(dtype)).image
    assert np.array_equal(decoded[1:], small_eye.image[1:])


def test_result_copies_input_buffer(small_eye):
    buffer = small_eye.image.copy()
    result = irisure.segment(buffer)
    buffer[:] = 0
    assert np.array_equal(result.image, small_eye.image)


@pytest.mark.parametrize("name", ["rotated.png", "rotated.tif"])
def test_exif_rotation_is_applied_once(tmp_path, small_eye, expected_labels, name):
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = 6
    Image.fromarray(np.rot90(small_eye.image)).save(tmp_path / name, exif=exif)
    assert np.array_equal(irisure.segment(tmp_path / name).segmentation.labels, expected_labels)


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "no such file"), (b"", "empty"), (b"plain text", "not an image")],
)
def test_invalid_file_error_names_file_and_cause(tmp_path, content, message):
    if content is not None:
        (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(irisure.IrisureError, match=f"bad.jpg: .*{message}"):
        irisure.segment(tmp_path / "bad.jpg")


@pytest.mark.parametrize(
    "name", ["truncated.jpg", "truncated.png", "truncated.bmp", "truncated.tif", "truncated.pgm", "truncated.webp"]
)
def test_truncated_file_raises_at_any_length(save_eye, name):
    path = save_eye(name)
    data = path.read_bytes()

    @given(st.floats(0, 0.95))
    def assert_truncation_raises(fraction):
        path.write_bytes(data[: int(len(data) * fraction)])
        with pytest.raises(irisure.IrisureError, match=name):
            irisure.segment(path)

    assert_truncation_raises()


@pytest.mark.parametrize("size", [(60_000, 60_000), (40_000, 10)])
def test_oversized_image_is_refused_from_header(save_eye, size):
    path = save_eye("huge.png")
    data = path.read_bytes()
    header = data[12:16] + struct.pack(">II", *size) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(irisure.IrisureError, match=r"huge.png.*limit"):
        irisure.segment(path)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros((3, 40, 40)), "shape"),
        (np.zeros((0, 40)), "nonempty numeric array"),
        (np.full((40, 40), np.nan), "not finite"),
        (np.linspace(-1, 1, 1600).reshape(40, 40), "negative"),
        (None, "NoneType"),
    ],
)
def test_invalid_array_error_names_cause(source, message):
    with pytest.raises(irisure.IrisureError, match=message):
        irisure.segment(source)


@pytest.mark.parametrize("name", ["rotated.jpg", "rotated.png", "rotated.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientations_match_pillow(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = orientation
    Image.fromarray(np.random.default_rng(0).integers(256, size=(9, 14, 3), dtype=np.uint8)).save(
        tmp_path / name, exif=exif
    )
    transposed = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / name)))
    assert np.array_equal(irisure.segment(tmp_path / name).image, transposed)
