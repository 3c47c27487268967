"""The repair of failed frames from the geometry of accepted ones."""

from itertools import product

import cv2
import numpy as np
import pytest
from helpers import read_csv, write_video

import irisure
from irisure import EyeScene, render_eye
from irisure.geometry.pyramid import ImagePyramid
from irisure.pipeline import tracking
from irisure.pipeline.cascade import Cascade
from irisure.pipeline.pupil_cascade import PupilCascade
from irisure.pipeline.repair import MAX_REPAIR_DISTANCE
from irisure.runs import segment_task

EYE = render_eye(EyeScene(1, size=(240, 180), iris_radius=44))
TARGETS = ["all", "pupil", "iris"]


def render_frames(schedule):
    """One character per frame: `o` for a clean eye, `x` for one among discs that mislead the detector, `-` for none."""
    cluttered, rng = EYE.image.copy(), np.random.default_rng(0)
    for center in product((30, 210), (30, 90, 150)):
        cv2.circle(cluttered, center, 26, 110, -1)
        cv2.circle(cluttered, center, 12, 10, -1)
    images = {"o": EYE.image, "x": cluttered, "-": np.full_like(cluttered, 150)}
    return [images[state] | rng.integers(2, size=cluttered.shape, dtype=np.uint8) for state in schedule]


@pytest.fixture(autouse=True)
def fail_search_among_discs(monkeypatch):
    """Whether the discs mislead a search depends on the weights, so it is shown a blank frame instead."""
    blank = ImagePyramid(np.full_like(EYE.image, 150))

    def hide_cluttered_frames(search):
        return lambda cascade, pyramids: search(cascade, [blank if p.image[30, 30] < 30 else p for p in pyramids])

    monkeypatch.setattr(Cascade, "find_eyes", hide_cluttered_frames(Cascade.find_eyes))
    monkeypatch.setattr(PupilCascade, "find_pupils", hide_cluttered_frames(PupilCascade.find_pupils))


def format_verdicts(verdicts):
    return "".join("A" if verdict == "accept" else "-" for verdict in verdicts)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("schedule", "live", "offline"), [("xxo", "--A", "AAA"), ("o-x", "A-A", "A-A"), ("x-", "--", "--")]
)
def test_frames_are_repaired_forward_and_offline_also_backward(target, schedule, live, offline):
    frames = render_frames(schedule)
    for source, expected in ((iter(frames), live), (frames, offline)):
        results = list(irisure.segment_video(source, target=target))
        assert format_verdicts(result.verdict for result in results) == expected
        assert all(r.segmentation.pupil.distance_to(EYE.pupil) < 1.5 for r in results if r.verdict == "accept")


def test_repair_is_limited_to_max_distance():
    results = irisure.segment_video(render_frames("xx" + "-" * (MAX_REPAIR_DISTANCE - 1) + "o"), target="pupil")
    is_found = [bool(r.segmentation) and r.segmentation.pupil.distance_to(EYE.pupil) < 1.5 for r in results]
    assert is_found == [False, True] + [False] * (MAX_REPAIR_DISTANCE - 1) + [True]


@pytest.mark.parametrize("jobs", [1, 2])
def test_run_repairs_same_frames_as_segment_video(run_cli, tmp_path, monkeypatch, jobs):
    monkeypatch.setattr(segment_task, "RESTART_INTERVAL", 4)
    monkeypatch.setattr(tracking, "RESTART_INTERVAL", 4)
    video = write_video(tmp_path / "eye.mkv", render_frames("xo-x" + "-xxo"))
    run_cli("segment", video, "-o", "run", "--jobs", jobs)
    rows, results = read_csv(tmp_path / "run" / "results.csv"), list(irisure.segment_video(video))
    assert format_verdicts(row["verdict"] for row in rows) == "AA-A" + "-AAA"
    assert [float(row["p_correct"] or 0) for row in rows] == [round(result.p_correct or 0, 4) for result in results]
    assert all((tmp_path / "run" / row["mask"]).exists() for row in rows if row["verdict"] == "accept")
