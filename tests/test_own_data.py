"""Calibration and evaluation, following docs/tutorial.md."""

import csv
import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import PROJECT_ROOT, invoke_cli, read_csv, save_image
from PIL import Image

from irisure import EyeScene, IrisureError, render_eye
from irisure.evaluation.calibration import calibrate
from irisure.geometry.masks import compute_iou
from irisure.models.bundle import load_bundle
from irisure.review.session import ReviewSession
from irisure.synthesis.degradations import degrade_randomly
from irisure.verdict import Assessment, Verdict

TUTORIAL = (PROJECT_ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
TUTORIAL_COMMANDS = [shlex.split(line)[1:] for line in re.findall(r"(?m)^ +(irisure .*)", TUTORIAL)]
HTML_INJECTION_NAME = "<img src=x onerror=alert(1)>\"&'" if sys.platform != "win32" else "&'"


def label_run(run, labels_path):
    session = ReviewSession(run)
    labels = {row["image"]: row["correct"] == "1" for row in read_csv(labels_path)}
    session.save_labels([(row, labels.get(name)) for row, name in enumerate(session.catalog.names)])


@pytest.fixture(scope="module")
def tutorial_directory(tmp_path_factory):
    """The directory after the tutorial's commands, with masks below IoU 0.9 labelled incorrect."""
    directory = tmp_path_factory.mktemp("study")
    rng = np.random.default_rng(0)
    names = [HTML_INJECTION_NAME, *map(str, range(119))]
    for name in ("images", "truth"):
        (directory / name).mkdir()
    for index, name in enumerate(names):
        eye = render_eye(EyeScene(index, size=(200, 150), iris_radius=36, blur=0.5))
        Image.fromarray(degrade_randomly(eye.image, eye.iris, index % 4, rng, 1.4)).save(
            directory / f"images/{name}.png"
        )
        Image.fromarray(eye.region).save(directory / f"truth/{name}.png")
    invoke_cli(directory, "segment", "images", "-o", "regions", "--mask", "region")
    with (directory / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(("image", "frame", "correct"))
        for row in (row for row in read_csv(directory / "regions" / "results.csv") if row["mask"]):
            paths = (directory / "regions" / row["mask"], directory / "truth" / Path(row["image"]).name)
            writer.writerow(
                (row["image"], "", int(compute_iou(*(np.asarray(Image.open(path)) > 0 for path in paths)) >= 0.9))
            )
    assert TUTORIAL_COMMANDS, "no commands found in docs/tutorial.md"
    for command in TUTORIAL_COMMANDS:
        if command[0] == "review":
            label_run(directory / command[1], directory / "labels.csv")
        elif command[0] != "train":  # needs PyTorch
            invoke_cli(directory, *command)
    shutil.rmtree(directory / "run" / "review")  # the tests pass their own labels
    return directory


def test_calibration_improves_brier_score_and_keeps_geometry(tutorial_directory):
    labels = {row["image"]: int(row["correct"]) for row in read_csv(tutorial_directory / "labels.csv")}
    before, after = (
        [row for row in read_csv(tutorial_directory / name / "results.csv") if row["mask"]]
        for name in ("run", "calibrated")
    )
    assert [row["iris_a"] for row in before] == [row["iris_a"] for row in after]
    brier_scores = [
        np.mean([(float(row["p_correct"]) - labels[row["image"]]) ** 2 for row in rows]) for rows in (before, after)
    ]
    assert brier_scores[1] < 0.75 * brier_scores[0]
    assert sum(row["verdict"] == "accept" and not labels[row["image"]] for row in after) <= 1
    rejected = [row for row in after if row["verdict"] == "reject"]
    assert rejected
    assert all(row["reason"] for row in rejected)
    assert (tutorial_directory / "rejected.xml").read_text().count("<image ") == len(rejected)


def test_failure_rate_interval_covers_true_rate_when_only_lowest_scores_are_labelled(tutorial_directory, tmp_path):
    probabilities = {row["image"]: row["p_correct"] for row in read_csv(tutorial_directory / "run" / "results.csv")}
    labels = sorted(read_csv(tutorial_directory / "labels.csv"), key=lambda row: probabilities[row["image"]])
    with (tmp_path / "worst.csv").open("w", newline="", encoding="utf-8-sig") as file:
        label_rows = [(Path(row["image"]).name, "yes" if row["correct"] == "1" else "no") for row in labels[:45]]
        csv.writer(file, delimiter=";").writerows([("Image", "Correct"), *label_rows])
    options = ("--labels", tmp_path / "worst.csv", "--silent-failures", 0.05, "-o", tmp_path / "fit")
    stdout = invoke_cli(tutorial_directory, "calibrate", "run", *options).stdout
    low, high = map(float, re.search(r"between ([\d.]+)% and ([\d.]+)%", stdout).groups())
    invoke_cli(tutorial_directory, "segment", "images", "--model", tmp_path / "fit", "-o", tmp_path / "run")
    accepted = {row["image"] for row in read_csv(tmp_path / "run" / "results.csv") if row["verdict"] == "accept"}
    assert low <= 100 * np.mean([row["image"] in accepted and row["correct"] == "0" for row in labels]) <= high < 80


def test_calibration_refuses_single_class_labels(run_cli, tutorial_directory, tmp_path):
    (tmp_path / "labels.csv").write_text("image,correct\n" + "".join(f"images/{index}.png,1\n" for index in range(40)))
    output = run_cli(
        "calibrate", tutorial_directory / "run", "--labels", "labels.csv", "-o", "bundle", expected_status=2
    )
    assert "0 incorrect labels, and calibration needs" in output.stderr


def write_labelled_run(directory, probabilities, labels):
    """Write a labelled run with these `p_correct` values; return the run, labels and output paths for `calibrate`."""
    metadata = {"format": "irisure run", "format_version": 1}
    metadata["settings"] = {"assessor": "auto", "bundle": load_bundle(None).fingerprint}
    (directory / "run.json").write_text(json.dumps(metadata))
    rows = (f"{index}.png,accept,{probabilities[index]:.4f},0.9,{int(label)}\n" for index, label in enumerate(labels))
    (directory / "results.csv").write_text("image,verdict,p_correct,expected_iou,correct\n" + "".join(rows))
    return directory, directory / "results.csv", directory / "bundle"


@pytest.mark.parametrize(("correct_indices", "message"), [(range(20), "1 for correct"), ((25, 30, 35), "no result of")])
def test_calibration_refuses_inverted_or_mostly_incorrect_labels(tmp_path, correct_indices, message):
    with pytest.raises(IrisureError, match=message):
        calibrate(
            *write_labelled_run(
                tmp_path, np.linspace(0.9, 0.99, 40), [index in correct_indices for index in range(40)]
            ),
            0.005,
        )
    assert not (tmp_path / "bundle").exists()


def test_threshold_excludes_failure_with_rounded_down_probability(tmp_path):
    probabilities = [*np.linspace(0.1, 0.9, 10), 0.99904, *[0.9998] * 20]
    calibrate(
        *write_labelled_run(tmp_path, probabilities, [index > 10 or index in (8, 9) for index in range(31)]), 0.005
    )
    [calibration] = load_bundle(tmp_path / "bundle").calibrations
    logits = [calibration.compute_logit(Assessment(Verdict.ACCEPT, p_correct, 0.9)) for p_correct in (0.99904, 0.9998)]
    failure_probability, max_probability = 1 / (1 + np.exp(-np.array(logits)))
    assert 0.5 < failure_probability < calibration.accept <= max_probability


def test_exact_label_path_takes_precedence_over_same_file_name(run_cli, save_eye, tmp_path):
    save_eye("images/a.png")
    save_eye("images/b.png")
    run_cli("segment", "images", "-o", "run")
    (tmp_path / "labels.csv").write_text("image,correct\nimages/a.png,1\nother/a.png,0\nb.png,1\n")
    output = run_cli("calibrate", "run", "--labels", "labels.csv", "-o", "bundle", expected_status=2)
    assert "has 2 correct and 0 incorrect" in output.stderr


def test_evaluate_matches_analytic_metrics(run_cli, tmp_path):
    squares = np.zeros((2, 100, 100), bool)
    squares[0, 20:60, 20:60] = squares[1, 20:60, 30:70] = True
    for name, pixels in (("a.png", squares[0]), ("truth/a.png", squares[0]), ("run/masks/a.png", squares[1])):
        save_image(tmp_path / name, pixels)
    (tmp_path / "run" / "results.csv").write_text("image,verdict,mask\na.png,accept,masks/a.png\n")
    assert "| silent failures | 100.00% |" in run_cli("evaluate", "run", "--truth", "truth").stdout
    (row,) = read_csv(tmp_path / "run-evaluation" / "pictures.csv")
    metrics = [float(row[name]) for name in ("iou", "dice", "e1", "e2", "boundary_distance")]
    # Distances of each 156-pixel contour: 40 × 10 on the far side, 2 × 45 outside the overlap, 290 on the near side.
    assert metrics == pytest.approx([0.6, 0.75, 0.08, (1 / 4 + 1 / 21) / 2, (400 + 90 + 290) / 156], rel=1e-3)


def test_evaluate_reproduces_known_iou_of_real_tool(run_cli, shared_directory, tmp_path):
    iitd, masks = shared_directory / "eyes" / "iitd" / "test", shared_directory / "peers" / "caht" / "iitd-test"
    run_cli("check", iitd / "images", "--masks", masks / "masks", "-o", "run", expected_status=1)
    run_cli("evaluate", "run", "--truth", iitd / "truth")
    rows = read_csv(tmp_path / "run-evaluation" / "pictures.csv")
    assert sum(float(row["iou"]) for row in rows) / 436 == pytest.approx(0.836, abs=2e-4)
    assert (436 - sum(row["failed"] == "0" for row in rows)) / 436 == pytest.approx(0.071, abs=0.01)


def test_label_storage_key_depends_on_run_settings(run_cli, save_eye, tmp_path):
    def get_storage_key(*settings):
        run_cli("segment", save_eye("a.png"), "-o", "run", "--overwrite", *settings)
        run_cli("report", "run")
        return re.search(r'"storageKey": "(\w+)"', (tmp_path / "run" / "report.html").read_text(encoding="utf-8"))[1]

    assert get_storage_key() == get_storage_key() != get_storage_key("--mask", "region")
