"""Parts of a video, seeking, and runs without masks."""

from pathlib import Path

import av
import numpy as np
import pytest
from helpers import save_image, write_video

import irisure
from irisure import EyeScene, render_eye
from irisure.io.video import index_video, read_frames, seek_frames
from irisure.runs import segment_task

EYE = render_eye(EyeScene(1, size=(160, 120), iris_radius=36)).image


def create_frames(count):
    return [np.roll(EYE, (index // 10 % 10, index % 10), (0, 1)) for index in range(count)]


@pytest.fixture(autouse=True)
def short_ranges(monkeypatch):
    monkeypatch.setattr(segment_task, "RESTART_INTERVAL", 6)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("closed.mp4", "libx264", {"g": "10"}),
        ("open.mp4", "libx264", {"x264-params": "keyint=10:open-gop=1:bframes=3:b-adapt=0"}),
        ("decode_order.avi", "libx264", {"g": "10"}),
        ("b_frames.avi", "mpeg4", {"g": "10", "bf": "2"}),
        ("lossless.mkv", "ffv1", {"g": "12"}),
        ("transport.ts", "libx264", {"g": "10"}),
    ],
)
def test_seeking_yields_same_frames_as_decoding_from_start(tmp_path, name, codec, options):
    path = str(write_video(tmp_path / name, create_frames(40), codec=codec, **options))

    def describe(frames):
        return [(frame.index, frame.time, frame.image.gray.tobytes()) for frame in frames]

    expected, index = describe(read_frames(path)), index_video(path)
    for start in range(9, 40, 3):
        assert describe(seek_frames(path, None, index.find_seek_point(start))) == expected[start:]


def test_workers_decode_each_frame_about_once(run_cli, read_results, tmp_path, monkeypatch):
    from irisure.io import video

    write_video(tmp_path / "long.mp4", [EYE] * 1200, g="25")
    log, frame_type = tmp_path / "decoded", video.Frame

    def create_frame(*arguments, **keywords):
        with log.open("a") as file:
            file.write(".")
        return frame_type(*arguments, **keywords)

    monkeypatch.setattr(segment_task, "RESTART_INTERVAL", 120)
    monkeypatch.setattr(video, "Frame", create_frame)
    run_cli("segment", "long.mp4", "-o", "run", "--jobs", 4, "--mask", "none")
    assert [int(row["frame"]) for row in read_results()] == list(range(1200))
    if not log.exists():
        pytest.skip("the workers were spawned, so they did not inherit the counter")
    assert 1200 <= log.stat().st_size < 1.15 * 1200


@pytest.mark.parametrize("damage", ["header", "tail"])
def test_damaged_video_gives_same_rows_for_any_worker_count(run_cli, read_results, tmp_path, damage):
    """A damaged header loses the frame, which renumbers the later ones. A damaged tail is concealed."""
    path = write_video(tmp_path / "damaged.avi", create_frames(30), codec="mpeg4", g="4", qmax="3")
    with av.open(str(path)) as container:
        packet = bytes(list(container.demux(video=0))[8])
    kept = 0 if damage == "header" else len(packet) // 2
    path.write_bytes(path.read_bytes().replace(packet, packet[:kept].ljust(len(packet), b"\0")))
    for jobs in (1, 4):
        run_cli("segment", path.name, "-o", f"run{jobs}", "--jobs", jobs, expected_status=1)
    *frames, last = read_results("run4")
    assert [*frames, last] == read_results("run1")
    assert [int(row["frame"]) for row in frames] == list(range(29 if damage == "header" else 30))
    assert "is damaged near frame 8" in last["message"]


@pytest.mark.parametrize("name", ["video.mp4", "raw.h264", "frames"])
def test_start_and_end_keep_frame_and_time(run_cli, read_results, tmp_path, name):
    frames = create_frames(30)
    if name == "frames":
        for index, frame in enumerate(frames):
            save_image(tmp_path / name / f"{index}.png", frame)
    else:
        write_video(tmp_path / name, frames, g="4", qp="0")
    run_cli(
        "segment", name, "-o", "run", "--start", 0.4, "--end", 0.8, *(["--as-clip", 25] if name == "frames" else [])
    )
    rows, results = read_results(), list(irisure.segment_video(tmp_path / name, start=0.4, end=0.8, rate=25))
    expected = [(index, pytest.approx(index / 25)) for index in range(10, 20)]
    assert [(int(row["frame"]), float(row["time"])) for row in rows] == expected
    assert [(result.frame, result.time) for result in results] == expected
    assert np.diff([float(row["pupil_x"]) for row in rows]) == pytest.approx(1, abs=0.5)
    assert Path(rows[0]["mask"]).name == "000010.png"


def test_start_after_end_of_video_fails_only_that_video(run_cli, read_results, tmp_path):
    write_video(tmp_path / "short.mp4", create_frames(3))
    write_video(tmp_path / "long.mp4", create_frames(12))
    run_cli("segment", "short.mp4", "long.mp4", "-o", "run", "--start", 0.4, expected_status=1)
    failed, *frames = read_results()
    assert (failed["reason"], failed["message"]) == ("no_frames", "short.mp4: has no frames from 0.4 s")
    assert [row["frame"] for row in frames] == ["10", "11"]


@pytest.mark.parametrize(("start", "end"), [(2, 1), (1, 1), (float("nan"), None)])
def test_empty_interval_raises(start, end):
    with pytest.raises(irisure.IrisureError, match="start must be less than end"):
        list(irisure.segment_video([EYE], start=start, end=end))


def test_run_without_masks_keeps_measurements_and_refuses_mask_commands(run_cli, read_results, tmp_path):
    write_video(tmp_path / "video.mp4", create_frames(8))
    run_cli("segment", "video.mp4", "-o", "masks")
    run_cli("segment", "video.mp4", "-o", "run", "--mask", "none", "--overlays")
    assert read_results() == [row | {"mask": "", "overlay": "overlays/video.mp4.mp4"} for row in read_results("masks")]
    assert not (tmp_path / "run" / "masks").exists()
    with av.open(tmp_path / "run" / "overlays" / "video.mp4.mp4") as container:
        assert len(list(container.decode(video=0))) == 8
    run_cli("report", "run")
    for command in (["encode", "run", "-o", "templates"], ["export", "run", "--to", "coco", "-o", "coco.json"]):
        assert "--mask none" in run_cli(*command, expected_status=2).stderr
