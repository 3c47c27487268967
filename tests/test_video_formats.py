"""Video decoding: pixel formats, display geometry, frame rates and truncation."""

import copy
import pickle
from fractions import Fraction
from itertools import product

import av
import cv2
import numpy as np
import pytest

import irisure
from irisure.io.video import read_frames

GRADIENT = np.add.outer(2 * np.arange(48), 2 * np.arange(70)).astype(np.uint8) + np.uint8(10)
GRAY_FORMATS = ["gray", "gray10le", "gray12be", "gray16be", "ya8", "ya16be"]
YUV_FORMATS = ["yuv410p", "yuv420p", "yuva420p", "yuv422p10le", "yuv444p12le", "yuv420p16le", "nv12", "uyvy422"]
RGB_FORMATS = ["rgb24", "bgra", "gbrp", "gbrp12le", "rgb48le", "rgba64be"]


def write_video(path, frames, codec="ffv1", pixel_format="gray", rate=30, configure=None, audio_seconds=0, **options):
    with av.open(str(path), "w", options=options.pop("container_options", {})) as container:
        height, width = frames[0].shape
        stream = container.add_stream(codec, rate, options, width=width, height=height, pix_fmt=pixel_format)
        audio = container.add_stream("aac" if codec == "flv" else "libopus", 48000) if audio_seconds else None
        if configure:
            configure(stream)
        for index in range(max(len(frames), round(audio_seconds * rate))):
            if index < len(frames):
                source_format = "gray" if frames[index].dtype == np.uint8 else pixel_format
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frames[index].copy(), source_format)))
            if audio:
                silence = av.AudioFrame.from_ndarray(np.zeros((1, 48000 // rate), np.int16), "s16", "mono")
                silence.sample_rate, silence.pts = 48000, index * (48000 // rate)
                container.mux(audio.encode(silence))
        container.mux([*stream.encode(), *(audio.encode() if audio else ())])
    return path


def read_images(path):
    return [frame.image for frame in read_frames(str(path))]


@pytest.mark.parametrize("pixel_format", GRAY_FORMATS + YUV_FORMATS + RGB_FORMATS)
def test_pixel_format_decodes_to_source(tmp_path, pixel_format):
    codec = "png" if pixel_format.startswith("ya") else "rawvideo"
    [image] = read_images(write_video(tmp_path / "video.nut", [GRADIENT], codec, pixel_format))
    assert np.abs(image.gray.astype(int) - GRADIENT).max() <= 2
    assert np.abs(image.pixels.astype(int) - GRADIENT[..., None]).max() <= 3


@pytest.mark.parametrize(
    ("pixel_format", "bit_depth"), [("gray16le", 8), ("gray16le", 10), ("gray16le", 12), ("gray12le", 10)]
)
@pytest.mark.parametrize("frame_count", [3, 300])
def test_low_bits_get_one_scale_per_video(tmp_path, pixel_format, bit_depth, frame_count):
    gains = np.linspace(0, 1, frame_count)
    frames = [np.rint(GRADIENT * gain * (2**bit_depth - 1) / 255).astype(np.uint16) for gain in gains]
    images = read_images(write_video(tmp_path / "video.mkv", frames, pixel_format=pixel_format))
    assert np.abs([image.gray - GRADIENT * gain for image, gain in zip(images, gains, strict=True)]).max() <= 2
    assert np.abs(images[-1].pixels.astype(int) - GRADIENT[..., None]).max() <= 2


@pytest.mark.parametrize(("degrees", "is_mirrored"), list(product((0, 90, 180, 270), (False, True))))
def test_display_matrix_is_applied(tmp_path, degrees, is_mirrored):
    def configure(stream):
        stream.set_display_rotation(degrees, hflip=is_mirrored)

    [image] = read_images(write_video(tmp_path / "video.mov", [GRADIENT], "png", configure=configure))
    expected = np.rot90(GRADIENT, degrees // 90)  # counterclockwise, and then mirrored
    assert np.array_equal(image.gray, expected[:, ::-1] if is_mirrored else expected)
    assert np.array_equal(image.pixels[..., 0], image.gray)
    with av.open(tmp_path / "video.mov") as container:
        format_1_image = np.rot90(GRADIENT, round(next(container.decode()).rotation / 90))
    assert np.array_equal(image.undo_correction().gray, format_1_image)


@pytest.mark.parametrize("stored_width", [180, 300])
def test_non_square_pixels_are_resampled(tmp_path, small_eye, stored_width):
    height, width = small_eye.image.shape

    def configure(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(width, stored_width)

    stored = cv2.resize(small_eye.image, (stored_width, height), interpolation=cv2.INTER_AREA)
    (result,) = irisure.segment_video(write_video(tmp_path / "video.mkv", [stored], configure=configure))
    assert result.image.shape[:2] == (height, width)
    assert result.pupil_diameter == pytest.approx(irisure.segment(small_eye.image).pupil_diameter, rel=0.015)


@pytest.mark.parametrize(
    ("name", "options", "first_row"),
    [
        ("flagged.mp4", {"codec": "libx264", "flags": "+ildct+ilme", "field_order": "tt", "crf": "5"}, 0),
        ("flagged.mkv", {"field_order": "bb"}, 1),
        ("unflagged.avi", {}, 0),
    ],
)
def test_interlaced_frame_shows_its_first_field(tmp_path, small_eye, name, options, first_row):
    woven = np.roll(small_eye.image, 8, 1)
    woven[first_row::2] = small_eye.image[first_row::2]
    (result,) = irisure.segment_video(write_video(tmp_path / name, [woven], **options))
    expected = irisure.segment(small_eye.image)
    assert result.segmentation.pupil.distance_to(expected.segmentation.pupil) < 0.5
    assert result.pupil_diameter == pytest.approx(expected.pupil_diameter, rel=0.015)


@pytest.mark.parametrize(("name", "codec"), [("a.h264", "libx264"), ("a.hevc", "libx265"), ("a.m2v", "mpeg2video")])
def test_raw_stream_has_its_stated_rate(tmp_path, name, codec):
    path = write_video(tmp_path / name, [GRADIENT] * 5, codec, "yuv420p", rate=60)
    assert [frame.time for frame in read_frames(str(path), rate=10)] == pytest.approx(np.arange(5) / 60)


@pytest.mark.parametrize(
    ("name", "codec", "container_options"),
    [("a.mkv", "mpeg4", {}), ("a.webm", "libvpx", {}), ("live.webm", "libvpx", {"live": "1"}), ("a.flv", "flv", {})],
)
def test_truncation_is_detected_beside_longer_audio_track(tmp_path, name, codec, container_options):
    frames = list(np.random.default_rng(0).integers(256, size=(60, 48, 64), dtype=np.uint8))
    path = write_video(tmp_path / name, frames, codec, "yuv420p", audio_seconds=4, container_options=container_options)
    assert len(read_images(path)) == 60
    data = path.read_bytes()
    for fraction in (0.4, 0.85):
        path.write_bytes(data[: int(len(data) * fraction)])
        with pytest.raises(irisure.IrisureError, match="is truncated"):
            read_images(path)


def test_results_of_every_source_can_be_pickled(tmp_path, small_eye, save_eye):
    color = irisure.render_eye(irisure.EyeScene(light="colour", size=(240, 180), iris_radius=44)).image
    cv2.imwrite(str(tmp_path / "color.jpg"), color[..., ::-1])
    video = write_video(tmp_path / "video.mp4", [small_eye.image, small_eye.image * 0], "libx264", "yuv420p")
    results = [
        *irisure.segment_video(video),
        *irisure.segment_video(video, target="pupil"),
        irisure.segment(tmp_path / "color.jpg"),
        irisure.segment(color, method="hu"),
        irisure.segment(color, roi=(0, 0, 200, 150)),
        irisure.check(save_eye("eye.png"), small_eye.region),
    ]
    for result in results:
        for clone in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
            assert (clone.verdict, clone.time, clone.merit) == (result.verdict, result.time, result.merit)
            assert np.array_equal(clone.overlay(), result.overlay())
