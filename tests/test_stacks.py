"""TIFF layouts, and image files with several frames."""

import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

import irisure
from irisure.datasets.samples import SampleReader
from irisure.io.images import read_image

RGB = np.random.default_rng(0).integers(256, size=(40, 56, 3), dtype=np.uint8)
GRAY = RGB[..., 0]
FRAMES = np.stack([np.roll(GRAY, shift, 1) for shift in range(6)])
STORAGE_OPTIONS = [
    {},
    {"compression": "lzw", "predictor": True},
    {"compression": "zlib", "tile": (16, 16)},
    {"compression": "zstd", "bigtiff": True, "byteorder": ">"},
]


def widen(pixels, bit_depth):
    return np.rint(pixels * ((2**bit_depth - 1) / 255)).astype(np.uint8 if bit_depth == 8 else np.uint16)


def read_samples(path):
    return list(SampleReader().read_samples(str(path)))


@pytest.mark.parametrize("options", STORAGE_OPTIONS)
@pytest.mark.parametrize("bit_depth", [8, 12, 16])
def test_tiff_layouts_decode_to_source(tmp_path, bit_depth, options):
    rgb, gray, path = widen(RGB, bit_depth), widen(GRAY, bit_depth), tmp_path / "image.tif"
    alpha = {"extrasamples": ["unassalpha"], "planarconfig": "separate"}
    for stored, layout, expected in (
        (rgb, {"photometric": "rgb"}, RGB),
        (np.moveaxis(rgb, 2, 0), {"photometric": "rgb", "planarconfig": "separate"}, RGB),
        (np.stack([gray, gray * 0]), {"photometric": "minisblack", **alpha}, GRAY),
        (2**bit_depth - 1 - gray, {"photometric": "miniswhite"}, GRAY),
        (np.iinfo(gray.dtype).max - gray, {"photometric": "miniswhite"}, GRAY),
        (np.rot90(rgb), {"photometric": "rgb", "extratags": [(274, "H", 1, 6)]}, RGB),
    ):
        tifffile.imwrite(path, stored, **layout, **options)
        assert np.array_equal(read_image(path), expected), layout
        assert np.array_equal(read_image(path.read_bytes()), expected), layout


def test_compressed_tiffs_are_read_without_imagecodecs(tmp_path):
    cases = {
        "gray": (widen(FRAMES, 12), {}, FRAMES),
        "float": (FRAMES.astype(np.float32), {"predictor": True}, FRAMES),
        "inverted8": (255 - FRAMES, {"photometric": "miniswhite"}, FRAMES),
        "inverted16": (65535 - widen(FRAMES, 16), {"photometric": "miniswhite"}, FRAMES),
        "color": (widen(np.stack([RGB, RGB[::-1]]), 10), {"tile": (16, 16)}, [RGB, RGB[::-1]]),
        "rotated": (widen(np.rot90(RGB), 12), {"extratags": [(274, "H", 1, 6)]}, [RGB]),
        "planar8": (np.moveaxis(RGB, 2, 0), {"photometric": "rgb", "planarconfig": "separate"}, [RGB]),
        "planar16": (widen(np.moveaxis(RGB, 2, 0), 16), {"photometric": "rgb", "planarconfig": "separate"}, None),
    }
    for name, (stored, options, _) in cases.items():
        tifffile.imwrite(tmp_path / name, stored, compression="lzw", **options)
    script = """
import sys, numpy
sys.modules["imagecodecs"] = None
from irisure.datasets.samples import SampleReader
for name in sys.argv[1:]:
    numpy.save(name, [sample.get_image().pixels for sample in SampleReader().read_samples(name)])
"""
    process = subprocess.run([sys.executable, "-c", script, *cases], cwd=tmp_path, capture_output=True, text=True)
    assert "planar16: this TIFF layout and compression needs the `tiff` extra" in process.stderr
    for name, (*_, expected) in list(cases.items())[:-1]:
        assert np.array_equal(np.load(tmp_path / f"{name}.npy"), expected), name


def test_unloaded_pil_tiff_is_read_like_its_file(tmp_path):
    tifffile.imwrite(tmp_path / "image.tif", 65535 - widen(GRAY, 16), photometric="miniswhite")
    with Image.open(tmp_path / "image.tif") as image:
        assert np.array_equal(read_image(image), GRAY)


@pytest.mark.parametrize("mode", ["1", "P", "LA", "CMYK", "YCbCr", "F"])
def test_tiff_modes_match_pillow(tmp_path, mode):
    image = Image.fromarray(RGB).convert(mode)
    image.save(tmp_path / "stack.tif", save_all=True, append_images=[image], compression="tiff_lzw")
    expected = np.asarray(Image.open(tmp_path / "stack.tif").convert("RGB"), int)
    for sample in read_samples(tmp_path / "stack.tif"):
        assert np.abs(np.atleast_3d(sample.get_image().pixels) - expected).max() <= (mode == "F")


@pytest.mark.parametrize(
    "options",
    [
        *STORAGE_OPTIONS,
        {"imagej": True},
        {"imagej": True, "truncate": True, "byteorder": ">"},
        {"ome": True, "metadata": {"axes": "TYX"}},
        {"volumetric": True, "tile": (2, 16, 16)},
        {"planarconfig": "separate"},
    ],
)
def test_stack_yields_every_frame(tmp_path, options):
    tifffile.imwrite(tmp_path / "stack.tif", widen(FRAMES, 12), photometric="minisblack", **options)
    samples = read_samples(tmp_path / "stack.tif")
    assert [sample.frame for sample in samples] == list(range(6))
    assert np.array_equal([sample.get_image().pixels for sample in samples], FRAMES)


@pytest.mark.parametrize("name", ["stack.gif", "stack.png", "stack.webp"])
def test_animation_yields_every_frame(tmp_path, name):
    first, *others = map(Image.fromarray, FRAMES)
    first.save(tmp_path / name, save_all=True, append_images=others, lossless=True)
    assert np.array_equal([sample.get_image().gray for sample in read_samples(tmp_path / name)], FRAMES)


@pytest.mark.parametrize("frame_count", [1, 3])
def test_thumbnails_are_not_frames(tmp_path, frame_count):
    with tifffile.TiffWriter(tmp_path / "stack.tif") as writer:
        for frame in FRAMES[:frame_count]:
            writer.write(frame[::4, ::4], subfiletype=1)
            writer.write(frame)
    samples = read_samples(tmp_path / "stack.tif")
    assert [sample.frame for sample in samples] == ([None] if frame_count == 1 else [0, 1, 2])
    assert np.array_equal([sample.get_image().pixels for sample in samples], FRAMES[:frame_count])


@pytest.mark.parametrize("options", [{}, {"compression": "lzw"}, {"imagej": True, "truncate": True}])
@pytest.mark.parametrize("fraction", [0.3, 0.6, 0.9])
def test_truncated_stack_is_reported(tmp_path, options, fraction):
    path = tmp_path / "stack.tif"
    tifffile.imwrite(path, FRAMES, **options)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    first, *_, last = read_samples(path)
    assert np.array_equal(first.get_image().pixels, FRAMES[0])
    assert last.content.reason == "image_damaged"


def test_segment_refuses_stack(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", FRAMES)
    with pytest.raises(irisure.IrisureError, match=r"stack.tif: has several frames.*segment_video"):
        irisure.segment(tmp_path / "stack.tif")


@pytest.mark.parametrize(
    ("options", "metadata"),
    [
        ({"imagej": True}, {"finterval": 0.02}),
        ({"imagej": True}, {"finterval": 20, "tunit": "ms"}),
        ({"ome": True}, {"TimeIncrement": 20, "TimeIncrementUnit": "ms"}),
        ({"ome": True}, {"Plane": {"DeltaT": [1 + 0.02 * index for index in range(6)]}}),
    ],
)
def test_stack_with_stated_times_is_a_video(run_cli, read_results, tmp_path, options, metadata):
    tifffile.imwrite(tmp_path / "stack.tif", FRAMES, metadata={"axes": "TYX", **metadata}, **options)
    run_cli("segment", "stack.tif", "-o", "run", "--jobs", 1)
    assert [float(row["time"]) for row in read_results()] == [0, 0.02, 0.04, 0.06, 0.08, 0.1]


def test_stack_gets_a_row_and_a_template_per_page(run_cli, read_results, small_eye, tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", [np.roll(small_eye.image, 4 * index, 1) for index in range(5)])
    run_cli("segment", "stack.tif", "-o", "run", "--jobs", 1)
    rows = read_results()
    assert [(row["frame"], row["time"]) for row in rows] == [(str(index), "") for index in range(5)]
    assert np.diff([float(row["pupil_x"]) for row in rows]) == pytest.approx(4, abs=0.5)
    assert len({row["mask"] for row in rows}) == 5
    assert [template.frame for template in irisure.encode_all(tmp_path / "run")] == list("01234")
