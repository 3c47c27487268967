"""Files stored by irisure 0.1.0 (tests/data/v1) still open. Expected values are that version's own outputs."""

import json
import shutil
import zlib
from collections import Counter

import numpy as np
import pytest
from helpers import PROJECT_ROOT, read_csv, read_files
from PIL import Image
from pyarrow import parquet

import irisure
from irisure.geometry.masks import compute_iou

DATA_DIRECTORY = PROJECT_ROOT / "tests" / "data" / "v1"
TEMPLATE_CHECKSUMS = {
    "templates": [2829384680, 1781919352, 3198136569, 4021661486],
    "templates-log-gabor": [106449195, 1745533442, 1844234411, 4021661486],
}


@pytest.fixture(autouse=True)
def copy_stored_files(tmp_path):
    """Copy the files to `tmp_path`, and assert afterwards that the test did not modify any of them."""
    shutil.copytree(DATA_DIRECTORY, tmp_path, dirs_exist_ok=True)
    yield
    originals, copies = read_files(DATA_DIRECTORY), read_files(tmp_path)
    assert [path for path in originals if copies.get(path) != originals[path]] == []


def test_v1_run_exports_stored_values(run_cli, tmp_path):
    run_cli("export", "run", "--to", "parquet", "-o", "run.parquet")
    rows = parquet.read_table(tmp_path / "run.parquet").to_pylist()
    assert Counter(row["verdict"] for row in rows) == {"accept": 23, "reject": 4, "no_eye": 3}
    image = {"image": "eyes/ann/1.png", "frame": None, "p_correct": 0.9997, "pupil_x": 98.437, "iris_a": 50.323}
    frame = {"image": "video.mp4", "frame": 22, "time": 0.88, "reason": "iris_boundary", "merit": 2.037}
    assert {column: rows[0][column] for column in image} == image
    assert {column: rows[26][column] for column in frame} == frame


def test_v1_run_exports_stored_masks_and_ellipses(run_cli, tmp_path):
    run_cli("export", "run", "--to", "coco", "-o", "coco.json")
    coco = json.loads((tmp_path / "coco.json").read_text())
    assert [(image["width"], image["height"]) for image in coco["images"]] == [(200, 150)] * 4 + [(160, 120)] * 26
    # Iris mask, pupil ellipse and limbus ellipse of the first two images.
    assert [annotation["area"] for annotation in coco["annotations"][:6]] == [5259, 1238.5, 7893, 5298, 1284, 7937.3]


def test_v1_run_checksums_match_unchanged_inputs_only(run_cli, tmp_path):
    run_cli("export", "run", "--to", "iso", "-o", "iso")
    assert len(list(tmp_path.glob("iso/**/*.iso2011"))) == 23
    shutil.copyfile(tmp_path / "eyes/bo/1.png", tmp_path / "eyes/ann/1.png")
    run_cli("export", "run", "--to", "iso", "-o", "changed", expected_status=1)
    assert len(list(tmp_path.glob("changed/**/*.iso2011"))) == 22
    shutil.copyfile(DATA_DIRECTORY / "eyes/ann/1.png", tmp_path / "eyes/ann/1.png")


def test_v1_run_is_valid_input_to_report_and_match(run_cli, tmp_path):
    run_cli("report", "run")
    assert "eyes/ann/1.png" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    run_cli("match", "eyes/ann/1.png", "run", "--top", 2, "-o", "scores.csv")
    matches = [(row["reference"], row["match"]) for row in read_csv(tmp_path / "scores.csv")]
    assert matches == [("eyes/ann/1.png", "1"), ("eyes/ann/2.png", "1")]


def test_v1_labels_recalibrate_v1_bundle(run_cli, tmp_path):
    output = run_cli("calibrate", "run", "--labels", "labels.csv", "--model", "bundle", "-o", "recalibrated")
    assert output.stdout.startswith("27 labels, 4 ")
    released, update = json.loads((tmp_path / "recalibrated" / "bundle.json").read_text())["calibrations"]
    assert released["weights"] == pytest.approx([1.06905, 7.74421, -0.42285], abs=1e-5)
    # The same labels were used before, so the update is close to the identity.
    assert update["weights"][0] == pytest.approx(1, abs=0.3)
    assert update["accept"] == 0.5


def test_v1_bundle_reproduces_v1_run(run_cli, read_results, tmp_path):
    run_cli("segment", "eyes", "video.mp4", "--model", "bundle", "-o", "new")
    stored_rows, new_rows = read_results("run"), read_results("new")
    assert [row["verdict"] for row in new_rows] == [row["verdict"] for row in stored_rows]
    accepted = [(stored, new) for stored, new in zip(stored_rows, new_rows, strict=True) if new["verdict"] == "accept"]
    assert len(accepted) == 23
    # The tolerances allow for 8-bit inference, whose rounding depends on the CPU.
    for stored, new in accepted:
        for column, tolerance in (("p_correct", 0.005), ("pupil_x", 0.3), ("pupil_a", 0.3), ("iris_a", 0.5)):
            assert float(new[column]) == pytest.approx(float(stored[column]), abs=tolerance)
        masks = [np.asarray(Image.open(tmp_path / name / stored["mask"])) > 0 for name in ("run", "new")]
        assert compute_iou(*masks) > 0.97
    stored_blinks = [blink | {"eye": ""} for blink in read_csv(tmp_path / "run" / "blinks.csv")]
    assert read_csv(tmp_path / "new" / "blinks.csv") == stored_blinks


def test_v1_bundle_applies_its_calibration(tmp_path):
    shutil.copytree(tmp_path / "bundle", tmp_path / "uncalibrated")
    index = json.loads((tmp_path / "bundle" / "bundle.json").read_text())
    del index["calibration"]
    (tmp_path / "uncalibrated" / "bundle.json").write_text(json.dumps(index))
    raw, calibrated = (
        irisure.segment(tmp_path / "eyes/bo/1.png", model=tmp_path / name) for name in ("uncalibrated", "bundle")
    )
    logit = 1.06905 * np.log(raw.p_correct / (1 - raw.p_correct)) + 7.74421 * (raw.expected_iou - 0.85) - 0.42285
    assert calibrated.p_correct == pytest.approx(1 / (1 + np.exp(-logit)), abs=1e-5)


@pytest.mark.parametrize("name", TEMPLATE_CHECKSUMS)
def test_v1_templates_load_codes_and_metadata(tmp_path, name):
    gallery = irisure.load_templates(tmp_path / name)
    assert [zlib.crc32(template.code.tobytes()) for template in gallery] == TEMPLATE_CHECKSUMS[name]
    assert [(template.image, template.identity, template.verdict) for template in gallery] == [
        ("eyes/ann/1.png", "ann", "accept"),
        ("eyes/ann/2.png", "ann", "accept"),
        ("eyes/bo/1.png", "bo", "accept"),
        ("eyes/bo/2.png", "bo", "no_eye"),
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("templates", [("0.01100", "2090", "1"), ("0.45382", "1494", "0"), ("", "0", "0")]),
        ("templates-log-gabor", [("0.09153", "2928", "1"), ("0.47699", "2608", "0"), ("", "0", "0")]),
    ],
)
def test_v1_templates_give_stored_distances(run_cli, tmp_path, name, expected):
    run_cli("match", name, "-o", "scores.csv")
    assert [(row["distance"], row["bits"], row["match"]) for row in read_csv(tmp_path / "scores.csv")[:3]] == expected


@pytest.mark.parametrize("name", TEMPLATE_CHECKSUMS)
def test_v1_templates_match_newly_encoded_probe(tmp_path, name):
    gallery = irisure.load_templates(tmp_path / name)
    probe = irisure.encode(tmp_path / "eyes/bo/1.png", encoder="log-gabor" if "gabor" in name else "learned")
    (candidate,) = irisure.search(probe, gallery)
    assert (candidate.reference.identity, candidate.match) == ("bo", True)
    assert candidate.distance < 0.05
