"""The segmenters, assessor and studies of Mahadeo et al. and Hu et al."""

import csv
import math
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import irisure
from irisure import EyeScene, render_eye
from irisure.geometry.masks import compute_iou
from irisure.segmentation.hu.coarse import compute_coarse_map, normalize_contrast
from irisure.studies.mahadeo.frames import render_frames
from irisure.studies.mahadeo.nbtree import NBTree


@pytest.mark.parametrize(("method", "light"), [("mahadeo", "nir"), ("hu", "colour")])
@pytest.mark.parametrize(("center", "radius"), [((200, 150), 70), ((120, 110), 45), ((290, 190), 55)])
def test_classical_method_finds_iris_at_any_position_and_size(method, light, center, radius):
    eye = render_eye(EyeScene(3, light=light, size=(400, 300), centre=center, iris_radius=radius))
    assert compute_iou(irisure.segment(eye.image, method=method).segmentation.region, eye.region) > 0.8


@pytest.mark.parametrize("method", ["mahadeo", "hu"])
@pytest.mark.parametrize("shape", [(1, 1), (3, 400), (120, 160)])
def test_classical_method_returns_no_eye_for_noise(method, shape):
    noise = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    assert irisure.segment(noise, method=method).verdict == "no_eye"


def test_coarse_map_matches_analytic_entropies():
    # Histograms (1, 0), (1, 0), (1/2, 1/2) and (0, 1). Their normalized off-diagonal dot products are the rows
    # (2/3, 1/3), (2/3, 1/3), (1/3, 1/3, 1/3) and (1).
    levels = np.array([[0, 0], [0, 0], [0, 1], [1, 1]], float)
    entropies = np.array([math.log2(3) - 2 / 3] * 2 + [math.log2(3), 0])
    assert compute_coarse_map(levels, np.arange(4).repeat(2).reshape(4, 2))[:, 0] == pytest.approx(np.exp(-entropies))


def test_contrast_normalization_matches_expected_values():
    assert normalize_contrast(np.array([0.1, 0.4, 0.5, 0.6, 0.9])) == pytest.approx([0, 0.25, 0.5, 0.75, 1])


def test_nbtree_learns_xor_pattern():
    points = np.random.default_rng(0).uniform(-1, 1, (1600, 2))
    labels = np.where(points[:, 0] > 0.3, points[:, 1] > 0, points[:, 1] < 0)
    assert (NBTree().fit(points[:1200], labels[:1200]).predict(points[1200:]) == labels[1200:]).mean() > 0.93


def test_mahadeo_assessor_separates_true_and_shifted_real_masks(shared_directory):
    mask_paths = sorted((shared_directory / "eyes" / "casia" / "test" / "truth").iterdir())[::25]
    images = [next(path.parents[1].glob(f"images/{path.stem}.*")) for path in mask_paths]
    assert mask_paths
    masks = [np.asarray(Image.open(path).convert("L")) for path in mask_paths]
    for shift, verdict in ((0, "accept"), (35, "reject")):
        results = [
            irisure.check(image, np.roll(mask, shift, 1), assessor="mahadeo")
            for image, mask in zip(images, masks, strict=True)
        ]
        assert np.mean([result.verdict == verdict for result in results]) >= 0.9


def write_corpus(directory, light, subject_count):
    """Write two images per subject, and an external run in which every third mask is shifted."""
    (directory / "tools" / "other" / "masks").mkdir(parents=True)
    manifest = [("image", "subject", "identity", "split", "truth_kind", "truth")]
    result_rows = [("image", "verdict", "mask")]
    for index in range(2 * subject_count):
        scene = EyeScene(index // 2, index, light, size=(200, 150), iris_radius=44, blur=0.5)
        eye, name = render_eye(replace(scene, dilation=0.35 + index % 4 * 0.03)), f"{index}.png"
        Image.fromarray(eye.image).save(directory / name)
        Image.fromarray(eye.region).save(directory / f"truth{name}")
        Image.fromarray(np.roll(eye.region, 20 * (index % 3 == 0), 1)).save(directory / "tools/other/masks" / name)
        manifest.append((name, index // 2, index // 2, "test", "ring", f"truth{name}"))
        result_rows.append((name, "accept", f"masks/{name}"))
    for path, rows in (("manifest.csv", manifest), ("tools/other/results.csv", result_rows)):
        with (directory / path).open("w", newline="") as file:
            csv.writer(file).writerows(rows)


def run_study(run_cli, tmp_path, name, figure_count):
    run_cli("study", name, "manifest.csv", "--runs", "tools", "--split", "test", "-o", "study", "--debug")

    lines = (tmp_path / "study" / "report.md").read_text(encoding="utf-8").splitlines()
    figures = [line.split("(")[-1][:-1] for line in lines if line.startswith("![")]
    assert len(figures) == figure_count
    assert all((tmp_path / "study" / figure).is_file() for figure in figures)
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("|")]


def test_mahadeo_study_classifies_shifted_masks(run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr("irisure.studies.mahadeo.frames._FRAMES_PER_VIDEO", 40)
    monkeypatch.setattr("irisure.studies.mahadeo.frames._MAX_VIDEOS", 4)
    monkeypatch.setattr("irisure.studies.mahadeo.render_frames", lambda _, target: render_frames(2, target))
    write_corpus(tmp_path, "nir", 8)
    rows = run_study(run_cli, tmp_path, "mahadeo", figure_count=3)
    assert float(next(row for row in rows if row[0] == "irisure, smoothed")[1].split()[0]) > 0.8
    important = next(row for row in rows if row[0] == "Important" and len(row) > 4)
    assert float(important[4].split()[0]) > 0.9


def test_recognition_study_separates_correct_from_failed_masks(run_cli, tmp_path):
    write_corpus(tmp_path, "nir", 9)
    rows = {
        tuple(row[:3]): row[4] for row in run_study(run_cli, tmp_path, "recognition", figure_count=2) if len(row) == 6
    }
    for assessor in ("ground truth", "irisure"):
        correct, failed = (
            float(rows["other segmenters", assessor, subset].split("%")[0]) for subset in ("correct", "failed")
        )
        assert correct < 5 < failed


def test_hu_study_selection_is_bounded_by_oracle(run_cli, tmp_path):
    write_corpus(tmp_path, "colour", 2)
    rows = run_study(run_cli, tmp_path, "hu", figure_count=2)
    means = {row[1]: row[2] for row in rows if len(row) == 5 and row[0] != "rendered off-axis"}
    assert 0.75 < float(means["selection"]) <= float(means["oracle"])
    assert float(means["other"]) < float(means["irisure"])
