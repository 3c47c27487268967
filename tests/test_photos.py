"""Visible-light images from phone cameras."""

import numpy as np
import pytest
import skimage.data
from helpers import EXIF_ORIENTATION
from PIL import Image

import irisure
from irisure import EyeScene, render_eye
from irisure.geometry.masks import compute_iou


def test_color_gray_and_mirrored_images_give_same_region():
    image = render_eye(EyeScene(4, light="colour", size=(400, 300), iris_radius=50, gaze=(12, 5))).image
    color, gray, mirrored = (
        irisure.segment(variant).segmentation.region
        for variant in (image, Image.fromarray(image).convert("L"), image[:, ::-1])
    )
    assert min(compute_iou(color, gray), compute_iou(color, mirrored[:, ::-1])) > 0.93


def test_small_iris_is_segmented_in_large_exif_rotated_image(tmp_path):
    eye = render_eye(EyeScene(6, light="colour", size=(400, 300), iris_radius=40))
    large_image = Image.fromarray(np.pad(eye.image, ((900, 2800), (2000, 600), (0, 0)), "edge"))
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = 6
    large_image.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "rotated.jpg", exif=exif, quality=90)
    result = irisure.segment(tmp_path / "rotated.jpg")
    assert result.verdict == "accept"
    assert compute_iou(result.segmentation.region[900:1200, 2000:2400], eye.region) > 0.88


def test_two_eyes_are_ordered_left_to_right(run_cli, read_results, tmp_path):
    eye = render_eye(EyeScene(2, light="colour", size=(300, 240), iris_radius=30)).image
    Image.fromarray(np.hstack([eye, eye[:, ::-1]])).save(tmp_path / "face.png")
    Image.fromarray(eye).save(tmp_path / "half.png")
    run_cli("segment", "face.png", "half.png", "--eyes", 2, "-o", "run")
    rows = read_results()
    assert [row["eye"] + row["verdict"] for row in rows] == ["1accept", "2accept", "1accept", "2no_eye"]
    assert [float(row["iris_x"]) for row in rows[:2]] == pytest.approx([149.5, 449.5], abs=3)
    assert rows[0]["mask"] != rows[1]["mask"]


def test_pupil_without_contrast_is_flagged_as_estimated(eye):
    dark_iris = eye.image.copy()
    dark_iris[eye.iris.mask(dark_iris.shape) & eye.opening] = 25
    assert [irisure.segment(image).pupil_estimated for image in (eye.image, dark_iris)] == [False, True]


def test_both_eyes_are_detected_in_upscaled_portrait():
    portrait = Image.fromarray(skimage.data.astronaut()).resize((2048, 2048), Image.Resampling.BICUBIC)
    irises = [result.segmentation.iris for result in irisure.segment_both(portrait)]
    assert [value / 4 for iris in irises for value in (iris.x, iris.y)] == pytest.approx([203, 101, 247, 103], abs=4)
