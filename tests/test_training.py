"""Short runs of `irisure train` and `train-encoder` on rendered eyes."""

import json
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers import save_image
from PIL import Image

import irisure
from irisure import EyeScene, render_eye
from irisure.geometry.masks import compute_iou
from irisure.models.bundle import load_bundle

pytest.importorskip("torch", reason="training needs the `train` extra")

TRAIN_ARGUMENTS = ("train", "manifest.csv", "--init", "default", "--effort", "0.004", "-o")


def create_scene(index):
    return EyeScene(index, index, size=(160, 120), iris_radius=24 + index % 9, gaze=(index % 5 * 8 - 16, 0), blur=0.5)


@pytest.fixture
def manifest(tmp_path):
    lines = ["set,image,subject,truth_kind,truth"]
    for index in range(40):
        eye = render_eye(create_scene(index))
        Image.fromarray(eye.image).save(tmp_path / f"{index}.png")
        Image.fromarray(eye.region).save(tmp_path / f"{index}_truth.png")
        lines.append(
            f"studio,{index}.png,{index},ring,{index}_truth.png" if index % 4 else f"field,{index}.png,{index},,"
        )
    path = tmp_path / "manifest.csv"
    path.write_text("\n".join(lines))
    return path


def measure_median_iou(model):
    eyes = [render_eye(create_scene(index)) for index in range(100, 110)]
    segmentations = [irisure.segment(eye.image, model=model).segmentation for eye in eyes]
    return np.median(
        [
            compute_iou(segmentation.region, eye.region) if segmentation else 0
            for segmentation, eye in zip(segmentations, eyes, strict=True)
        ]
    )


def test_resumed_training_gives_identical_accurate_bundle(run_cli_process, manifest, tmp_path):
    with subprocess.Popen([sys.executable, "-m", "irisure", *TRAIN_ARGUMENTS, "resumed"], cwd=tmp_path) as interrupted:
        while interrupted.poll() is None and not (tmp_path / "resumed" / "checkpoints" / "pupil-2.pt").exists():
            time.sleep(0.1)
        interrupted.kill()
    assert not (tmp_path / "resumed" / "bundle.json").exists()
    resumed = run_cli_process(*TRAIN_ARGUMENTS, "resumed")
    uninterrupted = run_cli_process(*TRAIN_ARGUMENTS, "uninterrupted")
    assert "pupil-2" in uninterrupted.stderr
    assert "pupil-2" not in resumed.stderr
    first, second = (json.loads((tmp_path / name / "bundle.json").read_text()) for name in ("resumed", "uninterrupted"))
    assert first == second
    assert "| studio | 26 | 4 |" in (tmp_path / "uninterrupted" / "card.md").read_text()
    assert measure_median_iou(tmp_path / "uninterrupted") > 0.9


def test_training_from_scratch_learns_to_segment(run_cli_process, manifest, tmp_path):
    run_cli_process("train", manifest, "--effort", 0.002, "-o", "bundle")
    assert measure_median_iou(tmp_path / "bundle") > 0.75


def test_ground_truth_size_mismatch_is_refused(run_cli_process, manifest, tmp_path):
    Image.new("L", (10, 10)).save(tmp_path / "1_truth.png")
    output = run_cli_process(*TRAIN_ARGUMENTS, "bundle", expected_status=2)
    assert "1_truth.png: has shape (10, 10), but image" in output.stderr


def test_training_refuses_non_empty_output_directory(run_cli_process, manifest):
    assert "is not an unfinished training" in run_cli_process(*TRAIN_ARGUMENTS, ".", expected_status=2).stderr


def test_fine_tuning_learns_annotation_style(run_cli_process, tmp_path):
    def create_inset_mask(eye):  # an annotation style with a margin inside the limbus
        return eye.region & eye.iris.scale(0.85).mask(eye.region.shape)

    for name in ("images", "masks"):
        (tmp_path / name).mkdir()
    for index in range(14):
        eye = render_eye(create_scene(index))
        Image.fromarray(eye.image).save(tmp_path / "images" / f"{index}.png")
        Image.fromarray(create_inset_mask(eye)).save(tmp_path / "masks" / f"{index}_mask.png")
    output = run_cli_process(
        "train", "images", "--masks", "masks", "--from", "default", "--effort", 0.08, "-o", "bundle"
    )
    assert "no worse than the old" in output.stdout, output.stderr
    assert "2 held-out images" in (tmp_path / "bundle" / "card.md").read_text()
    eye = render_eye(create_scene(100))
    original_iou, fine_tuned_iou = (
        compute_iou(irisure.segment(eye.image, model=model).segmentation.region, create_inset_mask(eye))
        for model in (None, tmp_path / "bundle")
    )
    assert fine_tuned_iou > original_iou + 0.05


def test_fine_tuning_on_pupil_masks_changes_pupil_stage_and_verdict(run_cli_process, tmp_path):
    for index in range(14):
        eye = render_eye(create_scene(index))
        save_image(tmp_path / "images" / f"{index}.png", eye.image)
        save_image(tmp_path / "masks" / f"{index}.png", eye.pupil.mask(eye.image.shape) & eye.opening)
    options = ("--target", "pupil", "--from", "default", "--effort", 0.04)
    run_cli_process("train", "images", "--masks", "masks", *options, "-o", "bundle")
    old, new = (
        json.loads((directory / "bundle.json").read_text())["sha256"]
        for directory in (load_bundle().directory, tmp_path / "bundle")
    )
    assert {name for name in old if old[name] == new[name]} == {"outliner.onnx", "cover.onnx"}
    eye = render_eye(create_scene(100))
    result = irisure.segment(eye.image, model=tmp_path / "bundle", target="pupil")
    assert result.verdict == "accept"
    assert result.pupil_diameter == pytest.approx(2 * eye.pupil.a, rel=0.05)


def test_trained_encoder_separates_genuine_from_impostor(run_cli_process, tmp_path):
    for index in range(28):
        eye = render_eye(EyeScene(index // 2, index, size=(240, 180), iris_radius=60))
        Image.fromarray(eye.image).save(tmp_path / f"{index}.png")
    (tmp_path / "eyes.csv").write_text(
        "image,identity\n" + "".join(f"{index}.png,{index // 2}\n" for index in range(28))
    )
    run_cli_process("train-encoder", "eyes.csv", "--effort", 0.02, "-o", "encoder")
    reference, genuine, impostor = (
        irisure.encode(tmp_path / f"{index}.png", encoder=tmp_path / "encoder") for index in range(3)
    )
    assert irisure.compare(reference, genuine).distance + 0.1 < irisure.compare(reference, impostor).distance
