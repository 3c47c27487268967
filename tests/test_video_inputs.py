"""Which files and rates make a video: `--fps` and `--as-clip`."""

import json

import cv2
import numpy as np
import pytest
import tifffile
from test_record_orientation import FLIPPED, encode_2011
from test_video_formats import write_video

import irisure
from irisure.datasets.samples import SampleReader
from irisure.runs.result_loader import load_result
from irisure.runs.run_directory import read_records


@pytest.fixture
def frames(small_eye):
    return [np.roll(small_eye.image, 2 * index, 1) for index in range(3)]


def reload_images(run_directory):
    reader = SampleReader()
    return [load_result(record, reader).image for record in read_records(run_directory)]


def test_stream_without_rate_has_times_only_with_fps(run_cli, read_results, frames, tmp_path):
    path = write_video(tmp_path / "raw.mjpeg", frames, "mjpeg", "yuvj420p")
    run_cli("segment", "raw.mjpeg", "-o", "run", "--jobs", 1, "--overlays", "--best", 1)
    assert [(row["frame"], row["time"], bool(row["merit"])) for row in read_results()] == [(n, "", True) for n in "012"]
    assert (tmp_path / "run/overlays/raw.mjpeg.mp4").is_file()
    assert len(irisure.encode_all(tmp_path / "run")) <= 3
    assert [result.time for result in irisure.segment_video(path)] == [None] * 3
    assert [result.time for result in irisure.segment_video(path, rate=50)] == pytest.approx([0, 0.02, 0.04])


def test_fps_applies_to_inputs_that_state_no_rate(run_cli, read_results, frames, tmp_path):
    write_video(tmp_path / "raw.mjpeg", frames, "mjpeg", "yuvj420p")
    write_video(tmp_path / "stated.mkv", frames, rate=10)
    tifffile.imwrite(tmp_path / "stack.tif", frames, photometric="minisblack")
    run_cli("segment", "raw.mjpeg", "stated.mkv", "stack.tif", "--fps", 50, "-o", "run", "--jobs", 1)
    assert [float(row["time"]) for row in read_results()] == [0, 0.02, 0.04, 0, 0.1, 0.2, 0, 0.02, 0.04]


@pytest.mark.parametrize(("name", "message"), [("stated.mkv", "states 10 frames"), ("eye.png", "--as-clip")])
def test_fps_without_effect_is_refused(run_cli, save_eye, frames, tmp_path, name, message):
    write_video(tmp_path / "stated.mkv", frames, rate=10)
    save_eye("eye.png")
    assert message in run_cli("segment", name, "--fps", 50, "-o", "run", expected_status=2).stderr


def test_hyperstack_is_not_a_video(run_cli, read_results, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((3, 2, 32, 32), np.uint8), imagej=True, metadata={"axes": "TCYX"})
    run_cli("segment", "a.tif", "--fps", 50, "-o", "run", "--jobs", 1, expected_status=1)
    assert ["not one video" in row["message"] for row in read_results()] == [True]


def test_as_clip_reads_and_reloads_only_named_files(run_cli, read_results, frames, tmp_path):
    for number, frame in zip((1, 2, 10), frames, strict=True):
        cv2.imwrite(str(tmp_path / f"left_{number}.png"), frame.astype(np.uint16) * 257)
        cv2.imwrite(str(tmp_path / f"right_{number}.png"), np.rint(frame * (1023 / 255)).astype(np.uint16))
    names, options = ["right_1.png", "right_10.png", "right_2.png"], ["--as-clip", 10, "-o", "run", "--jobs", 1]
    run_cli("segment", *names, *options, "--best", 1)
    assert [row["source"].removeprefix("./") for row in read_results()] == sorted(names, key=len)
    assert np.array_equal(reload_images(tmp_path / "run"), frames)
    assert "--overwrite" in run_cli("segment", "left_1.png", *options, expected_status=2).stderr


def test_unreadable_frame_does_not_end_directory(run_cli, read_results, frames, tmp_path):
    for index, frame in enumerate(frames):
        cv2.imwrite(str(tmp_path / f"{index}.png"), frame)
    (tmp_path / "1.png").write_bytes(b"")
    results = [(result.frame, result.verdict, result.reason or "") for result in irisure.segment_video(tmp_path)]
    assert results[1] == (1, "error", "file_empty")
    run_cli("segment", ".", "--as-clip", 30, "-o", "run", "--jobs", 1, expected_status=1)
    assert [(int(row["frame"]), row["verdict"], row["reason"]) for row in read_results()] == results


def test_run_of_format_1_reloads_flipped_record_as_stored(run_cli, small_eye, tmp_path):
    (tmp_path / "eye.iso").write_bytes(encode_2011(small_eye.image, FLIPPED))
    run_cli("segment", "eye.iso", "-o", "run", "--jobs", 1)
    assert np.array_equal(reload_images(tmp_path / "run"), [small_eye.image[:, ::-1]])
    metadata_path = tmp_path / "run/run.json"
    metadata_path.write_text(json.dumps(json.loads(metadata_path.read_text()) | {"format_version": 1}))
    assert np.array_equal(reload_images(tmp_path / "run"), [small_eye.image])
