"""Pupillometry: blinks, the millimeter scale, the cleaned trace, torsion and BIDS."""

import gzip
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import invoke_cli, read_csv, save_image
from hypothesis import given
from hypothesis import strategies as st

import irisure
from irisure import Ellipse, EyeScene, IrisureError, Reason, Verdict, render_eye

SCENE = EyeScene(1, size=(240, 180), iris_radius=48, blur=0.5, openness=1.0, lashes=0.2)
RATE = 50
TILTS = [0.0] * 8 + [1.0] * 4 + [-2.6] * 12
BLINK_OPENNESS = {12: 0.45, 13: 0, 14: 0, 15: 0, 16: 0.45}


@pytest.fixture(scope="module")
def open_result():
    return irisure.segment(render_eye(SCENE).image)


def create_results(result, diameters, rate=RATE):
    """Copy `result` with each pupil diameter, in a drawn image. A `Reason` in `diameters` is a frame without an eye."""
    segmentation = result.segmentation
    for index, diameter in enumerate(diameters):
        frame = replace(result, frame=index, time=index / rate)
        if isinstance(diameter, Reason):
            yield replace(
                frame, verdict=Verdict.NO_EYE, reason=diameter, p_correct=None, p_pupil=None, segmentation=None
            )
        else:
            pupil = Ellipse(segmentation.pupil.x, segmentation.pupil.y, diameter / 2, diameter / 2, 0)
            yield replace(frame, segmentation=replace(segmentation, pupil=pupil))


@pytest.fixture(scope="module")
def video_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("trace")
    for index, tilt in enumerate(TILTS):
        scene = replace(SCENE, seed=index % 2, tilt=tilt, openness=BLINK_OPENNESS.get(index, 1.0))
        save_image(directory / "sub-07_task-plr_left" / f"{index}.png", render_eye(scene).image)
    options = ("--as-clip", 25, "--iris-mm", 12, "--torsion", "--plots", "--jobs", 1)
    invoke_cli(directory, "segment", "sub-07_task-plr_left", "-o", "run", *options)
    stored = (directory / "run" / "results.csv").read_bytes()
    invoke_cli(directory, "segment", "sub-07_task-plr_left", "-o", "run", *options)
    assert (directory / "run" / "results.csv").read_bytes() == stored  # from the checkpoints
    return directory / "run"


def test_run_has_blink_scale_and_torsion_columns(video_run):
    rows = read_csv(video_run / "results.csv")
    assert [index for index, row in enumerate(rows) if row["blink"] == "1"] == list(BLINK_OPENNESS)
    assert len({row["mm_per_pixel"] for row in rows}) == 1
    assert rows[14]["torsion"] == rows[14]["pupil_mm"] == ""
    for index in (0, 1, 9, 23):
        assert float(rows[index]["torsion"]) == pytest.approx(TILTS[index], abs=0.25)
        assert float(rows[index]["pupil_mm"]) == pytest.approx(0.4 * 12, abs=0.15)


def test_trace_command_matches_python(video_run, run_cli, tmp_path):
    run_cli("trace", video_run, "-o", "trace.csv")
    rows = read_csv(tmp_path / "trace.csv")
    trace = irisure.compute_pupil_trace(irisure.segment_video(video_run.parent / rows[0]["image"], rate=25), iris_mm=12)
    assert list(rows[0]) == ["image", *trace.to_dict()]
    assert np.flatnonzero(trace.interpolated).tolist() == list(range(11, 18))  # the blink and 50 ms on each side
    for name, values in trace.to_dict().items():
        expected = [float(row[name] or ("0" if name == "eye" else "nan")) for row in rows]
        assert values.astype(float) == pytest.approx(expected, abs=0.002, nan_ok=True)


def test_trace_command_resamples_and_leaves_long_gap_empty(video_run, run_cli, tmp_path):
    run_cli("trace", video_run, "-o", "trace.csv", "--resample", 100, "--max-gap", 0.1, "--mm-per-pixel", 0.1)
    rows = read_csv(tmp_path / "trace.csv")
    assert [row["time"] for row in rows] == [f"{index / 100:.4f}" for index in range(93)]
    assert all((row["diameter"] == "") == (row["valid"] == "0") for row in rows)
    assert (rows[56]["diameter"], rows[56]["blink"]) == ("", "1")
    assert float(rows[0]["diameter_mm"]) == pytest.approx(float(rows[0]["diameter"]) / 10, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--resample", 0], "resample must be above 0"),
        (["--resample", "nan"], "finite number"),
        (["--max-gap", -1], "at least 0 seconds"),
        (["--mm-per-pixel", 0], "finite number above 0"),
        (["--mm-per-pixel", 1, "--iris-mm", 12], "give only one"),
    ],
)
def test_trace_refuses_invalid_option(video_run, run_cli, options, message):
    assert message in run_cli("trace", video_run, "-o", "trace.csv", *options, expected_status=2).stderr


def test_trace_does_not_replace_another_file(video_run, run_cli):
    assert "is not a trace" in run_cli("trace", video_run, "-o", video_run / "results.csv", expected_status=2).stderr


def test_image_run_has_millimeters_but_no_trace(run_cli, read_results, save_eye, tmp_path):
    run_cli("segment", save_eye("eye.png"), "-o", "run", "--mm-per-pixel", 0.1)
    (row,) = read_results()
    assert float(row["pupil_mm"]) == pytest.approx(float(row["pupil_diameter"]) / 10, abs=1e-3)
    for command in (["trace"], ["export", "--to", "bids"]):
        assert "has no video frames" in run_cli(*command, "run", "-o", "output", expected_status=2).stderr
    assert not (tmp_path / "output").exists()


def test_trace_reads_run_of_first_release(run_cli, tmp_path):
    run_cli("trace", Path(__file__).parent / "data" / "v1" / "run", "-o", "trace.csv")
    rows = read_csv(tmp_path / "trace.csv")
    assert [row["frame"] for row in rows if row["blink"] == "1"] == ["10", "11"]
    assert rows[0]["valid"] == "1"


def test_bids_export_is_valid(video_run, run_cli, tmp_path, monkeypatch):
    run_cli("export", video_run, "--to", "bids", "-o", "bids")
    stem = tmp_path / "bids" / "sub-07" / "beh" / "sub-07_task-plr_recording-eye2"
    metadata = json.loads(Path(f"{stem}_physio.json").read_text())
    assert (metadata["SamplingFrequency"], metadata["RecordedEye"], metadata["pupil_size"]["Units"]) == (
        25,
        "left",
        "mm",
    )
    samples, events = (
        [
            line.split("\t")
            for line in gzip.decompress(Path(f"{stem}_{suffix}.tsv.gz").read_bytes()).decode().splitlines()
        ]
        for suffix in ("physio", "physioevents")
    )
    assert len(samples) == len(TILTS)
    assert float(samples[0][3]) == pytest.approx(0.4 * 12, abs=0.15)
    assert samples[14][:4] == ["0.5600", "n/a", "n/a", "n/a"]
    assert events == [["0.4800", "0.2000", "blink", "full"]]
    monkeypatch.setenv("DENO_NO_UPDATE_CHECK", "1")
    command = [Path(sys.executable).with_name("bids-validator-deno"), tmp_path / "bids"]
    validation = subprocess.run(command, capture_output=True, text=True, check=False)
    assert validation.returncode == 0, validation.stdout + validation.stderr


@pytest.mark.parametrize(
    ("reason", "frame_count", "expected_count"),
    [(Reason.EYE_CLOSED, 6, 1), (Reason.EYE_CLOSED, 200, 1), (Reason.EYE_CLOSED, 1, 0), (Reason.EYE_NOT_FOUND, 6, 0)],
)
def test_blink_needs_closed_eye_for_plausible_time(open_result, reason, frame_count, expected_count):
    results = create_results(open_result, [38] * 10 + [reason] * frame_count + [38] * 10)
    assert len(irisure.find_blinks(results)) == expected_count


def test_blink_ends_where_eye_is_lost(open_result):
    results = create_results(open_result, [38] * 10 + [Reason.EYE_CLOSED] * 6 + [Reason.EYE_NOT_FOUND] * 200)
    assert [(blink.start_frame, blink.end_frame) for blink in irisure.find_blinks(results)] == [(10, 15)]


@pytest.mark.parametrize("target", ["all", "pupil"])
def test_eye_that_leaves_image_does_not_blink(target):
    image = render_eye(SCENE).image
    offsets = [0] * 10 + [40, 80, 105, 115, 130, 200, 130, 115, 105, 80, 40] + [0] * 10
    frames = (
        cv2.warpAffine(image, np.float32([[1, 0, offset], [0, 1, 0]]), SCENE.size, borderMode=cv2.BORDER_REPLICATE)
        for offset in offsets
    )
    assert irisure.find_blinks(irisure.segment_video(frames, target=target)) == []


def test_pupil_target_finds_blink():
    images = {openness: render_eye(replace(SCENE, openness=openness)).image for openness in (1.0, 0.45, 0)}
    results = irisure.segment_video((images[BLINK_OPENNESS.get(index, 1.0)] for index in range(24)), target="pupil")
    assert [(blink.start_frame, blink.end_frame, blink.kind) for blink in irisure.find_blinks(results)] == [
        (12, 16, "full")
    ]


def test_two_eyes_have_separate_blinks_and_traces(open_result):
    first = create_results(open_result, [38] * 10 + [Reason.EYE_CLOSED] * 6 + [38] * 10)
    pairs = zip(first, create_results(open_result, [36] * 26), strict=True)
    results = [
        replace(result, eye=eye, frame=result.frame + 100) for pair in pairs for eye, result in enumerate(pair, 1)
    ]
    assert [(blink.eye, blink.start_frame) for blink in irisure.find_blinks(results)] == [(1, 110)]
    trace = irisure.compute_pupil_trace(results)
    assert trace.eye.tolist() == [1] * 26 + [2] * 26
    assert trace.diameter == pytest.approx([38] * 26 + [36] * 26)
    assert [result.eye for result in irisure.best_frames(results, 1)] == [1, 2]


def test_trace_removes_spike_and_keeps_constriction(open_result):
    expected = np.interp(np.arange(60), [30, 40], [40, 33])
    diameters = np.where(np.arange(60) == 10, 36, expected)
    trace = irisure.compute_pupil_trace(create_results(open_result, diameters))
    assert np.flatnonzero(~trace.valid).tolist() == [9, 10, 11]
    assert trace.raw_diameter == pytest.approx(diameters)
    assert trace.diameter == pytest.approx(expected)


@given(
    st.lists(st.floats(34, 40) | st.just(38) | st.sampled_from([Reason.EYE_CLOSED, Reason.EYE_NOT_FOUND]), min_size=1),
    st.sampled_from([None, 3, 10, 120]),
    st.floats(0, 1),
)
def test_trace_has_diameter_exactly_where_valid_or_interpolated(open_result, diameters, resample, max_gap):
    results = create_results(open_result, diameters, rate=10)
    trace = irisure.compute_pupil_trace(results, resample=resample, max_gap=max_gap)
    assert np.array_equal(np.isfinite(trace.diameter), trace.valid | trace.interpolated)
    assert not (trace.valid & (trace.blink | trace.interpolated)).any()
    assert not (abs(trace.diameter - 37) > 3.001).any()


def test_resampling_does_not_validate_dropped_frames(open_result):
    results = [result for result in create_results(open_result, [38] * 100) if not 20 <= result.frame < 80]
    trace = irisure.compute_pupil_trace(results, resample=RATE)
    assert np.isnan(trace.diameter[22:78]).all()
    assert trace.valid[80:].all()


def test_trace_refuses_results_without_times(open_result):
    with pytest.raises(IrisureError, match="no times"):
        irisure.compute_pupil_trace([open_result])


@pytest.mark.parametrize("final_zoom", [1.0, 1.12])
def test_scale_follows_distance_but_not_limbus_errors(final_zoom):
    radii = 48 * np.linspace(1, final_zoom, 24)
    results = list(irisure.segment_video((render_eye(replace(SCENE, iris_radius=r)).image for r in radii), rate=10))
    for index in (6, 17):
        segmentation = replace(results[index].segmentation, iris=results[index].segmentation.iris.scale(0.9))
        results[index] = replace(results[index], segmentation=segmentation)
    diameters = irisure.compute_pupil_trace(results, iris_mm=12).diameter_mm
    assert diameters == pytest.approx(diameters.mean(), rel=0.025)


def test_torsion_is_empty_for_another_or_a_blank_iris(open_result):
    eye = render_eye(SCENE)
    blank = np.where(
        eye.region, np.random.default_rng(0).normal(eye.image[eye.region].mean(), 2, eye.image.shape), eye.image
    )
    others = map(irisure.segment, (render_eye(replace(SCENE, identity=2)).image, blank.astype(np.uint8)))
    assert irisure.measure_torsion([open_result, *others]) == pytest.approx([0, np.nan, np.nan], nan_ok=True, abs=1e-3)
