"""Video: tracking, temporal smoothing, blinks, best frames and pupillometry."""

import csv
from dataclasses import replace
from itertools import count, islice

import av
import numpy as np
import pytest
from helpers import write_video
from PIL import Image

import irisure
from irisure import EyeScene, Reason, Verdict, render_eye
from irisure.assessment.smoothing import smooth_assessments
from irisure.synthesis.degradations import apply_blur
from irisure.verdict import Assessment

SCENE = EyeScene(1, size=(240, 180), iris_radius=44, blur=0.5)


@pytest.fixture(scope="module")
def blink_sequence():
    """A saccade at frame 10, a full blink at 20 and a partial one at 40."""
    openness_by_frame = dict(enumerate((0.4, 0, 0, 0.4), 20)) | dict(enumerate((0.4, 0.35, 0.4), 40))
    return [
        render_eye(
            replace(SCENE, seed=index % 3, gaze=(20 * (index >= 10), 0), openness=openness_by_frame.get(index, 0.9))
        )
        for index in range(60)
    ]


@pytest.fixture(scope="module")
def tracked_results(blink_sequence):
    return list(irisure.segment_video(eye.image for eye in blink_sequence))


def test_tracking_follows_saccade_and_drops_closed_eye(blink_sequence, tracked_results):
    assert [result.frame for result in tracked_results] == list(range(60))
    assert [result.frame for result in tracked_results if result.segmentation is None] == [21, 22]
    for index in (9, 10, 24, 59):
        assert tracked_results[index].verdict == "accept"
        assert tracked_results[index].segmentation.pupil.distance_to(blink_sequence[index].pupil) < 1.5


def test_find_blinks_reports_full_and_partial_blinks(tracked_results):
    blinks = [(blink.start_frame, blink.end_frame, blink.kind) for blink in irisure.find_blinks(tracked_results)]
    assert blinks == [(20, 23, "full"), (40, 42, "partial")]


@pytest.mark.parametrize("length", [0, 1, 2, 3, 6])
def test_short_video_yields_every_frame_once(small_eye, length):
    assert [result.frame for result in irisure.segment_video([small_eye.image] * length)] == list(range(length))


def test_live_source_latency_is_two_frames(small_eye):
    frame_counter = count()
    camera = (small_eye.image for _ in frame_counter)
    assert len(list(islice(irisure.segment_video(camera), 5))) == 5
    assert next(frame_counter) == 7


def test_smoothing_does_not_accept_corrupted_frame(small_eye):
    corrupted = small_eye.image.copy()
    corrupted[:, 112:] = np.random.default_rng(0).integers(256, size=corrupted[:, 112:].shape)
    frames = [small_eye.image] * 4 + [corrupted] + [small_eye.image] * 4
    assert [result.verdict == "accept" for result in irisure.segment_video(frames)] == [True] * 4 + [False] + [True] * 4


def smooth_center_frame(center, neighbor_probability, accept_threshold):
    neighbor = Assessment(
        Verdict.ACCEPT if neighbor_probability > accept_threshold else Verdict.REJECT, neighbor_probability
    )
    return list(
        smooth_assessments(
            [[neighbor]] * 2 + [[center]] + [[neighbor]] * 2, lambda assessment: assessment, accept_threshold
        )
    )[2][1]


def test_smoothing_accepts_borderline_frame():
    assert (
        smooth_center_frame(Assessment(Verdict.REJECT, 0.8, reason=Reason.UPPER_LID), 0.999, 0.85).verdict == "accept"
    )


@pytest.mark.parametrize("probability", [0.0, 0.3, 0.82, 0.84999, 0.85, 0.9999, 1.0])
def test_smoothing_does_not_change_repeated_frames(probability):
    smoothed = smooth_center_frame(Assessment(Verdict.REJECT, probability), probability, 0.85)
    assert (smoothed.p_correct, smoothed.verdict == "accept") == (probability, probability >= 0.85)


def test_smoothing_stays_within_range_of_window():
    for center, neighbor in np.random.default_rng(0).random((200, 2)).tolist():
        smoothed = smooth_center_frame(Assessment(Verdict.REJECT, center), neighbor, 0.85)
        assert min(center, neighbor) <= smoothed.p_correct <= max(center, neighbor)


def test_smoothing_rejects_isolated_accept():
    assert smooth_center_frame(Assessment(Verdict.ACCEPT, 0.87), 0.01, 0.85).reason == "neighbours_wrong"


@pytest.mark.parametrize("reason", [Reason.EYE_CLOSED, Reason.EYE_NOT_FOUND])
def test_smoothing_never_accepts_possibly_closed_eye(reason):
    smoothed = smooth_center_frame(Assessment(Verdict.REJECT, 0.7, reason=reason), 0.999, accept_threshold=0.4)
    assert (smoothed.verdict, smoothed.reason) == ("reject", reason)


def smooth_last_frame(previous, current):
    """Return the smoothed assessment of a frame with a `p_correct` of 0.6, after ten confident frames."""

    def assess(result, probability):
        verdict = Verdict.ACCEPT if probability > 0.85 else Verdict.REJECT
        return Assessment(verdict, probability, signature=result.to_frame_assessment().signature, target=result.target)

    frames = [[assess(previous, 0.999)]] * 10 + [[assess(current, 0.6)]]
    return list(smooth_assessments(frames, lambda assessment: assessment, 0.85))[-1][1]


@pytest.mark.parametrize(
    ("pupil_scale", "iris_scale", "expected"), [(1, 1, "accept"), (1.3, 1, "reject"), (1, 1.2, "reject")]
)
def test_smoothing_accepts_only_frame_that_agrees_with_its_neighbors(small_eye, pupil_scale, iris_scale, expected):
    pupil, iris, shape = small_eye.pupil.scale(pupil_scale), small_eye.iris.scale(iris_scale), small_eye.image.shape
    current = irisure.check(small_eye.image, iris.mask(shape) & small_eye.opening & ~pupil.mask(shape))
    assert smooth_last_frame(irisure.check(small_eye.image, small_eye.region), current).verdict == expected


@pytest.mark.parametrize("target", ["all", "pupil"])
def test_saccade_and_fast_constriction_stay_accepted(target):
    scene = EyeScene(3, size=(240, 180), iris_radius=50, openness=1, lashes=0.2, blur=0.5)
    states = [(0, 0.6)] * 6 + [(8, 0.55), (16, 0.5), (20, 0.45), (20, 0.4)] + [(20, 0.35)] * 3
    eyes = [render_eye(replace(scene, seed=n, gaze=(yaw, 0), dilation=size)) for n, (yaw, size) in enumerate(states)]
    results = list(irisure.segment_video((eye.image for eye in eyes), target=target))
    assert {result.verdict for result in results} == {"accept"}
    assert [result.pupil_diameter for result in results] == pytest.approx([2 * eye.pupil.a for eye in eyes], rel=0.03)


def test_smoothing_never_accepts_invisible_pupil():
    center = Assessment(Verdict.REJECT, 0.49, reason=Reason.PUPIL_BOUNDARY, is_pupil_invisible=True)
    assert smooth_center_frame(center, 0.999, 0.85).p_correct <= 0.49


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuvj420p", "yuv444p", "yuv420p10le"])
def test_pixel_formats_decode_to_same_intensities(small_eye, tmp_path, pixel_format):
    image = small_eye.image[:, :234]  # a width at which the decoder pads each row
    video_path = write_video(tmp_path / "clip.mp4", [image], pixel_format=pixel_format)
    (result,) = irisure.segment_video(video_path)
    assert np.abs(result.decoded_image.gray.astype(int) - image).max() <= 2


@pytest.mark.parametrize("gaze", [0, 30])
def test_constant_pupil_has_stable_diameter(gaze):
    eyes = [render_eye(EyeScene(2, seed, size=(400, 300), gaze=(gaze, 0), noise=4, lashes=0.2)) for seed in range(25)]
    diameters = [result.pupil_diameter for result in irisure.segment_video(eye.image for eye in eyes)]
    assert np.std(diameters) < 0.1
    assert np.mean(diameters) == pytest.approx(2 * eyes[0].pupil.a, rel=0.02)


def test_pupil_is_measured_when_limbus_is_cropped(eye):
    (result,) = irisure.segment_video([eye.image[165:315, 240:400]])
    assert result.p_pupil > 0.85
    assert result.pupil_diameter == pytest.approx(2 * eye.pupil.a, rel=0.03)


def test_best_frames_are_sharp_and_non_adjacent(eye):
    rng, sharp = np.random.default_rng(0), (3, 4, 17, 26)
    frames = [
        np.roll(eye.image if index in sharp else apply_blur(eye.image, eye.iris, 0.35, rng), index, 1)
        for index in range(30)
    ]
    first, *remaining = (result.frame for result in irisure.best_frames(irisure.segment_video(frames), 3))
    assert first in (3, 4)
    assert remaining == [17, 26]


def test_cli_matches_python_api_for_any_worker_count(run_cli, read_results, blink_sequence, tmp_path):
    frames = (
        [blink_sequence[index % 60].image for index in range(118)]
        + [blink_sequence[5].image] * 5
        + [blink_sequence[6].image] * 130
    )
    video_path = write_video(tmp_path / "clip.mp4", frames)
    for jobs in (1, 2):
        run_cli("segment", "clip.mp4", "-o", f"run{jobs}", "--jobs", jobs)
    rows = read_results("run2")
    assert rows == read_results("run1")
    assert len({row["pupil_x"] + row["iris_a"] for row in rows[118:123]}) == 1
    assert all((tmp_path / "run2" / row["mask"]).is_file() for row in rows if row["verdict"] != "no_eye")
    expected = [
        (result.verdict, result.p_correct and f"{result.p_correct:.4f}") for result in irisure.segment_video(video_path)
    ]
    assert [(row["verdict"], row["p_correct"] or None) for row in rows] == expected


def test_variable_frame_rate_video_writes_all_outputs(run_cli, read_results, blink_sequence, tmp_path):
    times = [40 * index + 15 * (index % 2) for index in range(60)]
    write_video(tmp_path / "clip.mov", [np.rot90(eye.image, -1) for eye in blink_sequence], times, rotation=90)
    run_cli("segment", "clip.mov", "-o", "run", "--overlays", "--plots", "--best", 2, "--iris-mm", 12)

    rows, run_directory = read_results(), tmp_path / "run"
    assert [round(1000 * float(row["time"])) for row in rows] == times
    assert float(rows[0]["iris_x"]) == pytest.approx(blink_sequence[0].iris.x, abs=1.5)
    assert float(rows[0]["pupil_mm"]) == pytest.approx(0.4 * 12, abs=0.2)
    with (run_directory / "blinks.csv").open() as file:
        assert [(row["start_time"], row["kind"]) for row in csv.DictReader(file)] == [
            ("0.8", "full"),
            ("1.6", "partial"),
        ]
    assert len(list(run_directory.glob("best/clip.mov/*.png"))) == 2
    assert Image.open(run_directory / "plots" / "clip.mov.png").width > 500
    with av.open(run_directory / rows[0]["overlay"]) as container:
        assert [round(1000 * frame.time) for frame in container.decode(video=0)] == times
    run_cli("match", "run", "clip.mov", "--best", 2, "-o", "scores.csv")
    assert [line.split(",")[3] for line in (tmp_path / "scores.csv").read_text().splitlines()[1:]] == ["1"] * 4


@pytest.mark.parametrize("name", ["truncated.avi", "truncated.mkv"])
def test_truncated_video_keeps_decoded_frames_and_reports_position(
    run_cli, read_results, blink_sequence, tmp_path, name
):
    video_path = write_video(tmp_path / name, [eye.image for eye in blink_sequence] * 2, codec="mpeg4", qmax="3", g="1")
    video_path.write_bytes(video_path.read_bytes()[: video_path.stat().st_size // 2])
    run_cli("segment", name, "-o", "run", expected_status=1)
    *frames, last = read_results()
    assert 50 < len(frames) < 70
    assert last["reason"] == "clip_damaged"
    assert f"is truncated at frame {len(frames)}" in last["message"]
    decoded = []
    with pytest.raises(irisure.IrisureError, match="is truncated"):
        decoded.extend(irisure.segment_video(video_path))
    assert len(decoded) == len(frames)


def test_playlist_with_video_extension_is_refused(run_cli, read_results, blink_sequence, tmp_path):
    write_video(tmp_path / "other.avi", [blink_sequence[0].image], codec="mpeg4", g="1")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.avi\n")
    run_cli("segment", "list.mp4", "-o", "run", expected_status=1)
    assert [row["reason"] for row in read_results()] == ["clip_damaged"]


@pytest.mark.parametrize("first_mask_number", [0, 1])
def test_check_matches_masks_to_image_sequence_frames(
    run_cli, read_results, blink_sequence, tmp_path, first_mask_number
):
    for directory in ("frames", "masks"):
        (tmp_path / directory).mkdir()
    for index, eye in enumerate(blink_sequence[:12]):
        Image.fromarray(eye.image).save(tmp_path / "frames" / f"f{index}.png")
        Image.fromarray(np.roll(eye.region, 14 * (index == 5), 1)).save(
            tmp_path / "masks" / f"m_{index + first_mask_number}.png"
        )
    run_cli("check", "frames", "--as-clip", 10, "--masks", "masks", "-o", "run")
    assert [row["time"] for row in read_results() if row["verdict"] != "accept"] == ["0.5000"]


def test_real_video_accepts_open_eyes_and_detects_blink(shared_directory):
    verdicts = [
        result.verdict for result in irisure.segment_video(shared_directory / "eyes" / "videos" / "itu_eye07.avi")
    ]
    assert verdicts[201] == "no_eye"
    assert verdicts.count("accept") >= 0.97 * len(verdicts)
