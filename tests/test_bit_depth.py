"""Pixels of more than 8 bits, in single images and in sequences."""

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile

from irisure.io.images import read_gray, read_image
from irisure.io.sequences import read_image_sequence
from irisure.io.video import read_frames

RGB = np.random.default_rng(0).integers(256, size=(70, 80, 3), dtype=np.uint8)
ENCODERS = {
    "PPM": lambda pixels, _: b"P6 80 70 65535\n" + pixels.astype(">u2").tobytes(),
    "PPM with exact maximum": lambda pixels, depth: b"P6 80 70 %d\n" % (2**depth - 1) + pixels.astype(">u2").tobytes(),
    "plain PPM": lambda pixels, _: b"P3 80 70 65535\n" + b"".join(b"%d\n" % value for value in pixels.flat),
    "JP2": lambda pixels, _: imagecodecs.jpeg2k_encode(pixels),
    "JP2 with exact depth": lambda pixels, depth: imagecodecs.jpeg2k_encode(pixels, bitspersample=depth),
    "J2K with alpha": lambda pixels, _: imagecodecs.jpeg2k_encode(pixels[..., [0, 1, 2, 0]], codecformat="j2k"),
    "PNG with alpha": lambda pixels, _: cv2.imencode(".png", pixels[..., [2, 1, 0, 0]])[1].tobytes(),
}


@pytest.mark.parametrize("bit_depth", [10, 12, 16])
@pytest.mark.parametrize("encoder", ENCODERS)
def test_high_bit_depth_color_is_scaled(encoder, bit_depth):
    pixels = np.rint(RGB * ((2**bit_depth - 1) / 255)).astype(np.uint16)
    assert np.array_equal(read_image(ENCODERS[encoder](pixels, bit_depth)), RGB)


@pytest.mark.parametrize("channels", [0, [0, 1]], ids=["gray", "gray with alpha"])
def test_10_bit_gray_jpeg_2000_is_scaled(channels):
    pixels = np.rint(RGB[..., channels] * (1023 / 255)).astype(np.uint16)
    assert np.array_equal(read_gray(imagecodecs.jpeg2k_encode(pixels)), RGB[..., 0])


@pytest.mark.parametrize("peaks", [(510, 514, 508), (1020, 1030, 1010), (4100, 4090, 4105)])
@pytest.mark.parametrize("source", ["list", "array", "generator", "paths", "directory", "stack"])
def test_sequence_does_not_flicker(tmp_path, source, peaks):
    images = [np.rint(RGB[..., 0] * (peak / 255)).astype(np.uint16) for peak in peaks]
    paths = [tmp_path / f"{index}.png" for index in range(3)]
    for path, image in zip(paths, images, strict=True):
        cv2.imwrite(str(path), image)
    if source == "stack":
        tifffile.imwrite(tmp_path / "stack.tif", images, photometric="minisblack")
        frames = read_frames(str(tmp_path / "stack.tif"))
    elif source == "directory":
        frames = read_frames(str(tmp_path))
    else:
        sources = {"list": images, "array": np.stack(images), "generator": iter(images), "paths": paths}
        frames = read_image_sequence(sources[source], 30)
    means = [frame.image.gray.mean() for frame in frames]
    assert min(means) > 30
    assert max(means) / min(means) < 1.03


@pytest.mark.parametrize("create_source", [list, iter])
def test_black_first_frame_does_not_saturate_sequence(create_source):
    image = np.rint(RGB * (4095 / 255)).astype(np.uint16)
    frames = read_image_sequence(create_source([image * 0, image]), 30)
    assert np.array_equal([frame.image.pixels for frame in frames], [RGB * 0, RGB])
