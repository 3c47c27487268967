"""Two eyes, regions of interest, live frames, and the identity of a track."""

from functools import cache

import numpy as np
import pytest
from helpers import read_csv, save_image, write_video

import irisure
from irisure import EyeScene, render_eye
from irisure.pipeline import tracking
from irisure.runs import segment_task

WIDTH, HEIGHT = 240, 180
RANGE_LENGTH = 5
TARGETS = ["all", "pupil", "iris"]


@cache
def render_side(side, is_open=True):
    scene = EyeScene(side + 1, size=(WIDTH, HEIGHT), iris_radius=44, dilation=(0.35, 0.5)[side], openness=0.9 * is_open)
    return render_eye(scene)


def render_frames(left, right):
    """Two eyes side by side. Each string has one character per frame: `o` for open, `-` for closed."""
    rng = np.random.default_rng(0)
    return [
        np.hstack([render_side(side, state == "o").image for side, state in enumerate(states)])
        | rng.integers(2, size=(HEIGHT, 2 * WIDTH), dtype=np.uint8)
        for states in zip(left, right, strict=True)
    ]


def get_side(pupil_x):
    return "-" if pupil_x in (None, "") else "LR"[float(pupil_x) > WIDTH]


def format_results(results):
    return "".join(get_side(result.segmentation.pupil.x if result.segmentation else None) for result in results)


def format_rows(rows):
    return "".join(get_side(row["pupil_x"]) for row in rows)


@pytest.fixture
def short_ranges(monkeypatch):
    """A range starts every 5 frames. A worker's tracker never sees a restart, so it does not need the patch."""
    monkeypatch.setattr(segment_task, "RESTART_INTERVAL", RANGE_LENGTH)
    monkeypatch.setattr(tracking, "RESTART_INTERVAL", RANGE_LENGTH)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("oo--oo", "oooooo", "LL--LL"),
        ("--oooo", "ooo--o", "RRR--R"),
        ("oo--oo", "--oo-o", "LL--LL"),
        ("o---oo", "o--ooo", "L---LL"),
    ],
)
def test_track_keeps_its_eye_through_blinks(target, left, right, expected):
    assert format_results(irisure.segment_video(render_frames(left, right), target=target)) == expected


@pytest.mark.parametrize("target", TARGETS)
def test_two_eyes_are_numbered_from_left_when_first_frame_shows_one(target):
    results = list(irisure.segment_video(render_frames("--ooo-", "ooo-oo"), eyes=2, target=target))
    assert [(result.frame, result.eye) for result in results] == [(frame, eye) for frame in range(6) for eye in (1, 2)]
    assert (format_results(results[::2]), format_results(results[1::2])) == ("--LLL-", "RRR-RR")


def test_single_eye_is_followed_to_another_position():
    frame = np.pad(render_side(0).image, ((0, 0), (0, WIDTH)), "edge")
    assert format_results(irisure.segment_video([frame, frame[:, ::-1], frame])) == "LRL"


def test_track_keeps_its_eye_when_head_moves_during_blink():
    """The right eye moves to where the left one was last seen."""
    frames = render_frames("o------o", "oooooooo")
    shifts = [0, 0, 50, 100, 150, 200, 240, 240]
    padded = [
        np.pad(frame, ((0, 0), (WIDTH - shift, shift)), "edge") for frame, shift in zip(frames, shifts, strict=True)
    ]
    first, *closed, last = irisure.segment_video(padded)
    assert not any(result.segmentation for result in closed)
    assert last.segmentation.pupil.x == pytest.approx(first.segmentation.pupil.x - 240, abs=1)


@pytest.mark.usefixtures("short_ranges")
@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [("oooo---ooo-ooo", "oooooooooooooo", "LLLL---LLL-LLL"), ("-ooooooooooooo", "oooo--oooooooo", "RRRR--RRRRRRRR")],
)
def test_track_keeps_its_eye_across_ranges_and_resume(run_cli, read_results, tmp_path, left, right, expected):
    write_video(tmp_path / "both.mp4", render_frames(left, right), g="4", qp="0")
    for jobs in (1, 3):
        output = run_cli("segment", "both.mp4", "-o", f"run{jobs}", "--jobs", jobs).stdout
        assert "both.mp4 shows a second eye" in output
    rows = read_results("run3")
    assert format_rows(rows) == expected
    assert rows == read_results("run1")
    assert len(list(tmp_path.glob("run3/masks/both.mp4/*"))) == len(expected.replace("-", ""))

    (tmp_path / "run3" / rows[8]["mask"]).unlink()
    assert "second eye" in run_cli("segment", "both.mp4", "-o", "run3", "--jobs", 2).stdout
    assert read_results("run3") == rows


@pytest.mark.usefixtures("short_ranges")
@pytest.mark.parametrize("options", [["--eyes", 2], ["--roi", f"0,0,{WIDTH},{HEIGHT}", "--roi", f"{WIDTH},0,999,999"]])
def test_each_eye_of_video_has_rows_masks_and_blinks(run_cli, read_results, tmp_path, options):
    frames = render_frames("ooooooooo--ooo", "oooooooooooooo")
    frames[5] = frames[4]  # repeats the last frame of a range
    write_video(tmp_path / "both.mp4", frames)
    output = run_cli("segment", "both.mp4", "-o", "run", "--overlays", *options).stdout
    rows = read_results()
    assert "second eye" not in output
    assert [row["eye"] for row in rows] == ["1", "2"] * 14
    assert (format_rows(rows[::2]), format_rows(rows[1::2])) == ("LLLLLLLLL--LLL", "R" * 14)
    assert len(list(tmp_path.glob("run/masks/both.mp4/*"))) == 26
    assert [(tmp_path / "run" / row["overlay"]).name for row in rows[:2]] == ["both.mp4.eye1.mp4", "both.mp4.eye2.mp4"]
    assert len(list(tmp_path.glob("run/overlays/*"))) == 2
    assert [(row["eye"], row["start_frame"]) for row in read_csv(tmp_path / "run" / "blinks.csv")] == [("1", "9")]


def test_summary_counts_only_images_with_second_eye(run_cli, read_results, tmp_path):
    save_image(tmp_path / "in" / "both.png", render_frames("o", "o")[0])
    save_image(tmp_path / "in" / "one.png", np.pad(render_side(0).image, ((0, 0), (0, WIDTH)), "edge"))
    assert "both.png shows a second eye" in run_cli("segment", "in", "-o", "run").stdout
    assert [row["second_eye"] for row in read_results()] == ["1", ""]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("roi", [(WIDTH, 0, WIDTH, HEIGHT), (200.4, -50, 999, 999), (WIDTH + 80, 50, 80, 80)])
def test_roi_selects_eye_and_keeps_coordinates(target, roi):
    result, expected = irisure.segment(render_frames("o", "o")[0], roi=roi, target=target), render_side(1)
    assert result.verdict == "accept"
    assert result.segmentation.pupil.center == pytest.approx(expected.pupil.center + WIDTH, abs=1)
    assert result.segmentation.mask.shape == (HEIGHT, 2 * WIDTH)
    if target != "pupil":  # the last box is smaller than the iris
        assert result.segmentation.region.sum() == pytest.approx(expected.region.sum(), rel=0.1)


def test_roi_applies_to_classical_method():
    result = irisure.segment(render_frames("o", "o")[0], roi=(WIDTH, 0, WIDTH, HEIGHT), method="mahadeo")
    assert result.segmentation.pupil.center == pytest.approx(render_side(1).pupil.center + WIDTH, abs=2)
    assert not result.segmentation.mask[:, :WIDTH].any()


@pytest.mark.parametrize("target", TARGETS)
def test_roi_beside_eye_finds_no_eye(target):
    assert irisure.segment(render_frames("o", "o")[0], roi=(190, 0, 100, HEIGHT), target=target).segmentation is None


def test_track_ends_when_eye_leaves_roi():
    frames = [np.roll(render_side(0).image, shift, 1) for shift in range(0, 30, 5)]
    roi = (0, 0, render_side(0).iris.x + 13, HEIGHT)
    assert format_results(irisure.segment_video(frames, roi=roi)) == "LLL---"


@pytest.mark.parametrize("roi", [(0, 0, 0, 10), (1, 2, 3), "0,0,9,9", (0, 0, np.nan, 5), 7, (999, 0, 10, 10)])
def test_invalid_roi_raises(roi):
    with pytest.raises(irisure.IrisureError, match="roi"):
        irisure.segment(render_side(0).image, roi=roi)


def test_roi_outside_one_image_fails_only_that_image(run_cli, read_results, tmp_path):
    save_image(tmp_path / "in" / "both.png", render_frames("o", "o")[0])
    save_image(tmp_path / "in" / "one.png", render_side(0).image)
    run_cli("segment", "in", "-o", "run", "--roi", f"{WIDTH},0,{WIDTH},{HEIGHT}", expected_status=1)
    inside, outside = read_results()
    assert (get_side(inside["pupil_x"]), inside["eye"], outside["reason"]) == ("R", "", "roi_outside")
    assert "one.png" in outside["message"]


def test_tracker_returns_each_frame_from_reused_buffer():
    tracker, buffer, results = irisure.Tracker(target="pupil"), np.empty((HEIGHT, 2 * WIDTH), np.uint8), []
    for index, frame in enumerate(render_frames("oo-o", "oooo")):
        buffer[:] = frame
        results.append(tracker.update(buffer, time=1000.5 + index))
    assert format_results(results) == "LL-L"
    assert [(result.frame, result.time) for result in results] == [(index, 1000.5 + index) for index in range(4)]


def test_tracker_returns_both_eyes():
    assert format_results(irisure.Tracker(eyes=2).update(render_frames("o", "o")[0])) == "LR"


@pytest.mark.parametrize("container", [list, iter])
def test_segment_video_takes_time_and_frame_pairs(container):
    times = [10, 10.004, np.float64(10.02)]
    results = irisure.segment_video(container([(time, render_side(0).image) for time in times]))
    assert [(result.time, result.verdict) for result in results] == [(time, "accept") for time in times]


def test_swapped_pair_raises():
    with pytest.raises(irisure.IrisureError, match=r"\(time, frame\)"):
        list(irisure.segment_video([(render_side(0).image, 0.0)]))
