"""The search, eyelid fitting and model selection of Hu et al., on rendered eyes."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from irisure import Ellipse, EyeScene, render_eye
from irisure.geometry.masks import compute_iou, fill_convex_hull
from irisure.geometry.pyramid import ImagePyramid
from irisure.models.svm import load_svm
from irisure.segmentation.hu import localize_iris, segment_hu
from irisure.segmentation.hu.limbus import LIMBUS_MODELS, fit_limbus
from irisure.studies.hu.selector import compute_ellipse_iou
from irisure.studies.svm_fitting import fit_svr

SCENE = EyeScene(light="colour", size=(240, 180), iris_radius=40, openness=1)


def render_eyes(**parameters):
    return [render_eye(replace(SCENE, identity=seed, seed=seed, **parameters)) for seed in range(6)]


@pytest.mark.parametrize("gaze", [(0, 0), (40, 0), (30, -22)])
def test_selected_limbus_matches_frontal_and_off_axis_eyes(gaze):
    ious = [compute_ellipse_iou(segment_hu(eye.image).iris, eye.iris) for eye in render_eyes(gaze=gaze)]
    assert np.median(ious) > 0.88


def test_iris_is_found_in_dark_image_with_timestamp():
    ious = []
    for eye in render_eyes():
        image = cv2.putText(eye.image // 5, "2020-01-10 14:46:38", (5, 172), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255,) * 3)
        ious.append(compute_ellipse_iou(segment_hu(image).iris, eye.iris))
    assert min(ious) > 0.8


def test_eyelids_do_not_cut_black_iris():
    ious = []
    for eye in render_eyes(openness=0.8):
        visible = eye.iris.mask(eye.opening.shape) & eye.opening
        image = np.where((visible & ~eye.cover)[..., None], np.uint8(15), eye.image)
        ious.append(compute_iou(fill_convex_hull(segment_hu(image).region), visible))
    assert np.mean(ious) > 0.85


def test_regression_svm_predicts_new_samples_after_loading(tmp_path):
    features = np.random.default_rng(0).uniform(-2, 2, (400, 2))
    targets = np.sin(features[:, 0])
    svm = fit_svr(features[:300], targets[:300], cost=3, gamma=0.5, epsilon=0.02, feature_scales=np.array([1, 0.1]))
    svm.save(tmp_path / "svm.npz")

    assert load_svm(tmp_path / "svm.npz").compute_decision(features[300:]) == pytest.approx(targets[300:], abs=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_search_finds_dark_disc_at_any_position_and_size(seed):
    x, y, radius = np.random.default_rng(seed).uniform((20, 10, 10), (140, 110, 40))
    disc = Ellipse(x, y, radius, radius)
    image = np.where(disc.mask((120, 160)), np.uint8(40), np.uint8(180))
    assert max(compute_ellipse_iou(circle, disc) for circle in localize_iris(image).candidates) > 0.9


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("circle", Ellipse(83, 58, 37, 37)),
        ("upright ellipse", Ellipse(80, 60, 38, 33, 90)),
        ("free ellipse", Ellipse(82, 61, 40, 30, 50)),
    ],
)
def test_limbus_model_converges_to_its_own_shape(model, expected):
    pyramid = ImagePyramid(np.where(expected.mask((120, 160)), np.uint8(40), np.uint8(180)))
    assert compute_ellipse_iou(fit_limbus(pyramid, Ellipse(80, 60, 35, 35), LIMBUS_MODELS[model]), expected) > 0.95


def test_dilated_pupil_is_not_selected_as_limbus():
    assert min(compute_ellipse_iou(segment_hu(eye.image).iris, eye.iris) for eye in render_eyes(dilation=0.6)) > 0.8
