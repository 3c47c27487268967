"""`irisure.segment` on rendered eyes with exact ground truth."""

import io
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

import irisure
from irisure import EyeScene, Label, render_eye
from irisure.geometry.masks import compute_iou
from irisure.synthesis.degradations import DEGRADATIONS, degrade_randomly

SCENES = {
    "frontal": {},
    "off axis": {"gaze": (40, 5)},
    "half closed": {"openness": 0.55},
    "rotated 90 degrees": {"tilt": 90},
    "rotated 180 degrees": {"tilt": 180},
    "rotated -40 degrees": {"tilt": -40},
    "cropped by the border": {"centre": (65, 240)},
    "small, in a corner": {"iris_radius": 25, "centre": (540, 90), "blur": 0.5},
    "large": {"iris_radius": 220},
    "constricted pupil": {"dilation": 0.2},
    "dilated pupil": {"dilation": 0.68},
}


def assert_accepted_and_accurate(result, pupil, iris):
    assert result.verdict == "accept"
    assert result.reason is None
    assert result.segmentation.pupil.distance_to(pupil) < 0.1 * iris.a
    assert result.segmentation.iris.distance_to(iris) < 0.1 * iris.a


@pytest.mark.parametrize("light", ["nir", "colour"])
@pytest.mark.parametrize("name", SCENES)
def test_open_eye_is_segmented_and_accepted(name, light):
    eye = render_eye(EyeScene(identity=4, light=light, **SCENES[name]))
    result = irisure.segment(eye.image)
    assert_accepted_and_accurate(result, eye.pupil, eye.iris)
    true_iou = compute_iou(result.segmentation.region, eye.region)
    assert true_iou > 0.87
    assert result.expected_iou == pytest.approx(true_iou, abs=0.1)


@pytest.mark.parametrize("scale", [0.25, 4])
def test_segmentation_is_invariant_to_image_scale(eye, scale):
    image = cv2.resize(eye.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    matrix = np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2]])
    result = irisure.segment(image)
    assert_accepted_and_accurate(result, eye.pupil.transform(matrix), eye.iris.transform(matrix))
    assert result.segmentation.mask.shape == image.shape


@pytest.mark.parametrize("identity", range(4))
def test_sharp_pupil_error_is_below_one_pixel(identity):
    eye = render_eye(EyeScene(identity, identity, iris_radius=150, openness=1, glints=0, lashes=0))
    assert irisure.segment(eye.image).segmentation.pupil.distance_to(eye.pupil) < 1


@pytest.mark.parametrize("tilt", [0, 90, 180])
def test_eyelid_contours_follow_their_margins(tilt):
    eye = render_eye(EyeScene(tilt=tilt, openness=0.7, lashes=0.2))
    segmentation = irisure.segment(eye.image).segmentation
    for eyelid, expected in ((segmentation.upper_lid, eye.upper_lid), (segmentation.lower_lid, eye.lower_lid)):
        assert np.linalg.norm(eyelid[0] - eyelid[-1]) > 1.5 * eye.iris.a
        assert np.linalg.norm(eyelid[:, None] - expected, axis=2).min(axis=1).mean() < 0.07 * eye.iris.a


@pytest.mark.parametrize("occlusion", [{"lashes": 1}, {"glints": 6}, {"shadow": 0.85}])
def test_usable_mask_excludes_occlusions(occlusion):
    eye = render_eye(replace(EyeScene(lashes=0, glints=0, shadow=0, openness=0.8), **occlusion))
    segmentation = irisure.segment(eye.image).segmentation
    occluded = eye.region & eye.cover
    assert segmentation.region[occluded].mean() > 0.7
    assert segmentation.usable[occluded].mean() < 0.2
    assert segmentation.usable[eye.usable].mean() > 0.85


def test_mask_region_and_labels_are_consistent(eye):
    segmentation = irisure.segment(eye.image).segmentation
    assert set(np.unique(segmentation.labels)) == set(Label)
    assert np.array_equal(segmentation.mask, segmentation.labels == Label.USABLE_IRIS)
    assert np.array_equal(segmentation.region, np.isin(segmentation.labels, (Label.USABLE_IRIS, Label.COVERED_IRIS)))
    assert compute_iou(segmentation.labels == Label.PUPIL, eye.pupil.mask(eye.image.shape) & eye.opening) > 0.95


@pytest.mark.parametrize("kind", DEGRADATIONS)
def test_mildly_degraded_image_is_accepted(eye, kind):
    result = irisure.segment(DEGRADATIONS[kind](eye.image, eye.iris, 0.3, np.random.default_rng(0)))
    assert result.verdict == "accept"
    assert compute_iou(result.segmentation.region, eye.region) > 0.87


def test_failures_on_heavily_degraded_images_are_rejected(small_eye):
    rng, failed = np.random.default_rng(0), []
    for _ in range(150):
        result = irisure.segment(degrade_randomly(small_eye.image, small_eye.iris, 4, rng, max_strength=2.5))
        assert result.overlay(120).size == (120, 120)
        if result.segmentation and compute_iou(result.segmentation.region, small_eye.region) < 0.75:
            failed.append(result)
    rejected = [result for result in failed if result.verdict == "reject"]
    assert len(failed) >= 10
    assert len(rejected) >= 0.95 * len(failed)
    assert {result.reason for result in rejected} >= {"pupil_boundary", "iris_boundary"}


@pytest.mark.parametrize("identity", range(6))
def test_closed_eye_returns_eye_closed(identity):
    eye = render_eye(EyeScene(identity, identity, ("nir", "colour")[identity % 2], openness=0))
    result = irisure.segment(eye.image)
    assert (result.verdict, result.reason, result.p_correct, result.segmentation) == (
        "no_eye",
        "eye_closed",
        None,
        None,
    )


def draw_cup():
    image = np.full((480, 640), 150, np.uint8)
    for radius, gray in ((200, 225), (125, 190), (115, 240), (95, 45)):
        cv2.circle(image, (320, 240), radius, gray, -1, cv2.LINE_AA)
    cv2.rectangle(image, (435, 225), (500, 255), 245, -1)
    cv2.circle(image, (290, 205), 7, 255, -1)
    return cv2.GaussianBlur(image, (0, 0), 1.5)


NEGATIVE_IMAGES = {
    "cup": draw_cup(),
    "noise": np.random.default_rng(0).integers(0, 256, (480, 640), dtype=np.uint8),
    "black": np.zeros((480, 640), np.uint8),
    "white": np.full((480, 640, 3), 255, np.uint8),
    "one pixel": np.ones((1, 1), np.uint8),
}


@pytest.mark.parametrize("name", NEGATIVE_IMAGES)
def test_image_without_eye_returns_no_eye(name):
    assert irisure.segment(NEGATIVE_IMAGES[name]).verdict == "no_eye"


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=200)), st.sampled_from([1, 7]))
def test_arbitrary_pixels_are_never_accepted(pixels, repeat_count):
    assert irisure.segment(np.repeat(pixels, repeat_count, axis=1)).verdict in ("reject", "no_eye")


@pytest.mark.parametrize("openness", [0, 0.85])
def test_notebook_overlay_does_not_modify_input(openness):
    image = render_eye(EyeScene(light="colour", openness=openness)).image
    before = image.copy()
    overlay = np.asarray(Image.open(io.BytesIO(irisure.segment(image)._repr_png_())))
    assert np.array_equal(image, before)
    assert (overlay[:480] != image).any() == bool(openness)


def test_nearly_closed_eye_is_rejected_with_its_mask():
    results = [irisure.segment(render_eye(EyeScene(1, openness=step / 100)).image) for step in range(10, 36, 5)]
    assert results[0].verdict == "no_eye"
    assert not any(result.verdict == "accept" for result in results)
    assert any(result.reason == "eye_closed" and result.segmentation for result in results)
