"""Grading of segmentations against each kind of ground truth."""

import numpy as np
import pytest
from helpers import save_image

import irisure
from irisure.datasets.manifest import read_manifest
from irisure.evaluation.grading import grade_by_iou, grade_segmentation


def write_entry(directory, truth_kind, truth):
    save_image(directory / "truth.png", truth.astype(np.uint8))
    (directory / "manifest.csv").write_text(f"image,truth_kind,truth\neye.png,{truth_kind},truth.png\n")
    return read_manifest(directory / "manifest.csv")[0]


@pytest.fixture(scope="module")
def segmentation(small_eye):
    return irisure.segment(small_eye.image).segmentation


@pytest.mark.parametrize("truth_kind", ["ring", "pupil", "classes"])
def test_exact_truth_is_correct_and_shifted_truth_is_failed(tmp_path, small_eye, segmentation, truth_kind):
    pupil = small_eye.pupil.mask(small_eye.region.shape) & small_eye.opening
    classes = np.select([pupil, small_eye.region, small_eye.opening], [3, 2, 1])
    truth = {"ring": 255 * small_eye.region, "pupil": 255 * pupil, "classes": classes}[truth_kind]
    grade = grade_segmentation(write_entry(tmp_path, truth_kind, truth), segmentation)
    assert (grade.correct, grade.failed) == (True, False)
    shifted = np.roll(truth, round(small_eye.iris.a), axis=1)
    grade = grade_segmentation(write_entry(tmp_path, truth_kind, shifted), segmentation)
    assert (grade.correct, grade.failed) == (False, True)


def test_invalid_truth_image_is_named_in_error(tmp_path, small_eye, segmentation):
    with pytest.raises(irisure.IrisureError, match=r"truth\.png: has shape \(40, 50\)"):
        grade_segmentation(write_entry(tmp_path, "ring", 255 * np.eye(40, 50)), segmentation)
    with pytest.raises(irisure.IrisureError, match=r"truth\.png: has values up to 255"):
        grade_segmentation(write_entry(tmp_path, "classes", 255 * small_eye.region), segmentation)


@pytest.mark.parametrize(
    ("iou", "correct", "failed"),
    [(0.8, True, False), (0.799, False, False), (0.65, False, False), (0.649, False, True)],
)
def test_coarse_limits_are_inclusive(iou, correct, failed):
    grade = grade_by_iou(iou)
    assert (grade.correct, grade.failed) == (correct, failed)
