"""`--target`: the verdict on one part, and every command on results without a limbus."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import invoke_cli, read_csv, save_image
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import irisure
from irisure import EyeScene, IrisureError, Label, render_eye
from irisure.assessment.smoothing import smooth_assessments
from irisure.cli.target_hint import TargetHint
from irisure.geometry.masks import compute_iou
from irisure.segmentation.mask_fitting import fit_segmentation
from irisure.verdict import PARTS_BY_TARGET, Assessment, Reason, Verdict

SCENE = EyeScene(identity=1, size=(240, 180), iris_radius=42, blur=0.5)


def get_pupil_mask(eye):
    return eye.pupil.mask(eye.region.shape) & eye.opening


def save_mask(path, mask):
    return save_image(path, mask * np.uint8(255))


@pytest.fixture(scope="module")
def directory(tmp_path_factory, small_eye):
    """Holds `images`, with an open and a closed eye, and one run of them for each target."""
    directory = tmp_path_factory.mktemp("targets")
    save_image(directory / "images" / "a.png", small_eye.image)
    save_image(directory / "images" / "closed.png", render_eye(replace(SCENE, openness=0)).image)
    for target in PARTS_BY_TARGET:
        invoke_cli(directory, "segment", "images", "-o", target, "--target", target, "--overlays", "--jobs", 1)
    return directory


@pytest.mark.parametrize("target", PARTS_BY_TARGET)
def test_run_stores_target_and_part_probabilities(directory, small_eye, target):
    row, closed = read_csv(directory / target / "results.csv")
    assert json.loads((directory / target / "run.json").read_text())["settings"].get("target", "all") == target
    assert (row["verdict"], closed["verdict"] == "accept") == ("accept", False)
    assert all(float(row["p_correct"]) <= float(row[name]) for name in PARTS_BY_TARGET[target])
    assert float(row["pupil_diameter"]) == pytest.approx(2 * small_eye.pupil.a, rel=0.05)
    assert bool(row["iris_a"]) == bool(row["p_iris"]) == bool(row["p_eyelids"]) == (target != "pupil")
    result = irisure.segment(directory / "images" / "a.png", target=target)
    assert result.p_correct == pytest.approx(float(row["p_correct"]), abs=1e-4)


def test_run_does_not_resume_with_another_target(directory):
    output = invoke_cli(directory, "segment", "images", "-o", "pupil", "--overlays", expected_status=2)
    assert "--overwrite" in output.stderr


@pytest.mark.parametrize(("kind", "value"), [("usable", 255), ("region", 255), ("labels", Label.PUPIL)])
def test_pupil_mask_is_written_and_reloaded(run_cli, save_eye, small_eye, tmp_path, kind, value):
    run_cli("segment", save_eye("a.png"), "-o", "run", "--target", "pupil", "--mask", kind)
    pixels = np.asarray(Image.open(tmp_path / "run" / "masks" / "a.png"))
    assert set(np.unique(pixels)) == {0, value}
    assert compute_iou(pixels > 0, get_pupil_mask(small_eye)) > 0.88
    segmentation = irisure.read_run(tmp_path / "run").load_result(0).segmentation
    assert segmentation.iris is None
    assert np.array_equal(segmentation.mask, pixels > 0)


def test_report_shows_pupil_run(directory):
    invoke_cli(directory, "report", "pupil", "--jobs", 1)
    page = (directory / "pupil" / "report.html").read_text(encoding="utf-8")
    assert '"pupil_boundary": {' in page
    assert '"iris_boundary": {' not in page


@pytest.mark.parametrize("option", [["--quality"], ["--features"], ["--iris-mm", 12], ["--assessor", "mahadeo"]])
def test_options_that_need_limbus_are_refused(run_cli, save_eye, tmp_path, option):
    output = run_cli("segment", save_eye("a.png"), "-o", "run", "--target", "pupil", *option, expected_status=2)
    assert "pupil" in output.stderr
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("target", ["pupil", "iris"])
def test_recognition_refuses_partial_verdicts(directory, small_eye, tmp_path, target):
    exports = (["export", target, "--to", to] for to in ("iso", "osiris", "usit"))
    for command in (["encode", target], ["match", target], *exports):
        output = invoke_cli(directory, *command, "-o", tmp_path / "output", expected_status=2)
        assert f"has target '{target}'" in output.stderr
    with pytest.raises(IrisureError, match=f"has target '{target}'"):
        irisure.encode(irisure.segment(small_eye.image, target=target))


@pytest.mark.parametrize("truth_kind", ["pupil", "iris"])
def test_pupil_run_is_evaluated_against_either_mask(directory, small_eye, tmp_path, truth_kind):
    save_mask(tmp_path / "truth" / "a.png", get_pupil_mask(small_eye) if truth_kind == "pupil" else small_eye.region)
    assert irisure.evaluate_masks(directory / "pupil", tmp_path / "truth").iou > 0.85


@pytest.mark.parametrize(("to", "name"), [("coco", "a.json"), ("cvat", "a.xml"), ("label-studio", "b.json")])
def test_pupil_annotation_round_trip(directory, tmp_path, to, name):
    invoke_cli(directory, "export", "pupil", "--to", to, "-o", tmp_path / name)
    invoke_cli(
        directory, "check", "images/a.png", "--masks", tmp_path / name, "--target", "pupil", "-o", tmp_path / "run"
    )
    before, after = (read_csv(run / "results.csv")[0] for run in (directory / "pupil", tmp_path / "run"))
    assert after["verdict"] == "accept"
    assert float(after["pupil_diameter"]) == pytest.approx(float(before["pupil_diameter"]), abs=0.1)


def test_pupil_video_ranks_sharp_frames_higher():
    frames = [render_eye(replace(SCENE, seed=seed, blur=blur)).image for seed, blur in enumerate((0.5, 1.8))]
    sharp, blurred = irisure.segment_video(frames, target="pupil")
    assert sharp.visible == pytest.approx(1, abs=0.05)
    assert sharp.merit > 1.3 * blurred.merit > 0
    assert sharp.p_pupil == sharp.p_correct


def test_check_reads_pupil_from_solid_mask_iris_mask_or_mask_without_reflection(small_eye):
    eye = render_eye(replace(SCENE, glints=0, dilation=0.5))
    solid, image = get_pupil_mask(eye), eye.image.copy()
    reflection = replace(eye.pupil.scale(0.25), x=eye.pupil.x + 3).mask(solid.shape)
    image[reflection] = 255
    for mask in (solid, eye.region, solid & ~reflection):
        result = irisure.check(image, mask, target="pupil")
        assert result.verdict == "accept"
        assert result.segmentation.iris is None
        assert result.segmentation.pupil.distance_to(eye.pupil) < 1


def test_check_rejects_incorrect_pupil_masks(small_eye):
    pupil, shape = small_eye.pupil, small_eye.region.shape
    incorrect = [
        pupil.scale(1.6).mask(shape),
        replace(pupil, x=pupil.x + 0.7 * pupil.a).mask(shape),
        small_eye.iris.mask(shape),
        pupil.mask(shape) & ~pupil.scale(0.4).mask(shape),  # an iris mask whose limbus is the pupil
        np.zeros(shape, bool),
    ]
    assert [irisure.check(small_eye.image, mask, target="pupil").verdict for mask in incorrect] == ["reject"] * 5
    assert irisure.select(small_eye.image, [*incorrect, pupil.mask(shape)], target="pupil").source == 5


@given(st.integers(0, 50), st.floats(0.55, 0.9), st.booleans(), st.floats(0.6, 0.9))
def test_limbus_fit_to_mask_cut_by_side_border(identity, visible_width, is_left, openness):
    eye = render_eye(replace(SCENE, identity=identity, openness=openness))
    left = round(eye.iris.x - visible_width * eye.iris.a) if is_left else 0
    right = None if is_left else round(eye.iris.x + visible_width * eye.iris.a)
    fitted = fit_segmentation(eye.region[:, left:right]).iris
    assert replace(fitted, x=fitted.x + left).distance_to(eye.iris) < 0.2 * eye.iris.a


def test_check_accepts_real_iris_cut_by_border(shared_directory):
    directory = shared_directory / "eyes" / "iitd" / "test"
    result = irisure.check(directory / "images" / "036_04_L.jpg", directory / "truth" / "036_04_L.png")
    assert result.verdict == "accept"
    assert result.segmentation.iris.a < 1.15 * result.segmentation.iris.b


@given(st.sampled_from(list(PARTS_BY_TARGET)), st.lists(st.floats(0, 1), min_size=15, max_size=15))
def test_smoothing_keeps_p_correct_below_covered_parts(target, probabilities):
    frames = []
    for values in np.reshape(probabilities, (5, 3)).tolist():
        parts = dict(zip(PARTS_BY_TARGET["all"], values, strict=True))
        p_correct = min(parts[name] for name in PARTS_BY_TARGET[target])
        frames.append(Assessment(Verdict.ACCEPT, p_correct, **parts, target=target))
    for frame, smoothed in smooth_assessments(([frame] for frame in frames), lambda frame: frame, 0.85):
        assert all(smoothed.p_correct <= getattr(smoothed, name) for name in PARTS_BY_TARGET[target])
        assert target != "iris" or smoothed.p_pupil == frame.p_pupil


@pytest.mark.parametrize(
    ("p_pupil", "p_iris", "count", "expected"),
    [(0.95, 0.3, 5, ["pupil"]), (0.3, 0.95, 5, ["iris"]), (0.3, 0.3, 5, []), (0.95, 0.3, 1, [])],
)
def test_hint_names_target_for_frequent_single_part_failures(p_pupil, p_iris, count, expected):
    hint = TargetHint(accept_threshold=0.85)
    rejected = Assessment(Verdict.REJECT, 0.3, 0.9, Reason.UPPER_LID, p_pupil, p_iris, p_eyelids=0.95)
    for assessment in [rejected] * count + [Assessment(Verdict.ACCEPT, 0.99, 0.9, None, 0.99, 0.99, 0.99)] * 20:
        hint.add_result(assessment)
    assert [line.removesuffix(".").split("--target ")[1] for line in hint.format_lines()] == expected


def test_summary_suggests_pupil_target_for_masks_with_incorrect_limbus(run_cli, save_eye, small_eye, tmp_path):
    shape = small_eye.region.shape
    save_mask(tmp_path / "masks" / "a.png", small_eye.region & small_eye.iris.scale(0.7).mask(shape))
    arguments = ("check", save_eye("a.png"), "--masks", "masks")
    assert "use --target pupil" in run_cli(*arguments, "-o", "all").stdout
    assert "--target" not in run_cli(*arguments, "-o", "pupil", "--target", "pupil").stdout
    assert read_csv(tmp_path / "pupil" / "results.csv")[0]["verdict"] == "accept"
