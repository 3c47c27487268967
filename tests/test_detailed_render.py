"""The detailed renders that networks are trained on: their labels must describe their pixels."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import irisure
from irisure import EyeScene, render_eye
from irisure.geometry.masks import compute_iou
from irisure.synthesis.negatives import render_object_scene
from irisure.synthesis.scene import generate_detailed_scene

SCENE = EyeScene(size=(200, 160), iris_radius=45, blur=0.6, detailed=True)


@given(
    st.integers(0, 2**31), st.sampled_from(["nir", "colour"]), st.integers(8, 40), st.floats(1, 60), st.floats(-80, 80)
)
def test_any_detailed_scene_renders_reproducibly(identity, light, width, radius, yaw):
    scene = EyeScene(identity, light=light, size=(width, 8), iris_radius=radius, gaze=(yaw, yaw), detailed=True)
    first, second = render_eye(scene), render_eye(scene)
    assert first.image.dtype == np.uint8
    assert first.image.shape == ((8, width) if light == "nir" else (8, width, 3))
    assert np.array_equal(first.image, second.image)


def test_labels_agree_with_networks_trained_on_real_eyes():
    eyes = [render_eye(replace(SCENE, identity=identity)) for identity in range(12)]
    segmentations = [irisure.segment(eye.image).segmentation for eye in eyes]
    ious = [
        compute_iou(found.region, eye.region) if found else 0 for found, eye in zip(segmentations, eyes, strict=True)
    ]
    assert np.median(ious) > 0.85  # the limit of a correct mask


def test_refraction_makes_off_axis_pupil_rounder_than_iris():
    eyes = [render_eye(replace(SCENE, identity=identity, gaze=(50, 0))) for identity in range(5)]
    assert np.mean([eye.pupil.b / eye.pupil.a - eye.iris.b / eye.iris.a for eye in eyes]) == pytest.approx(
        0.06, abs=0.03
    )


def test_seed_changes_only_noise_and_glint_positions():
    first, second = (render_eye(replace(SCENE, seed=seed, glints=0)) for seed in (1, 2))
    assert 0 < np.abs(first.image.astype(float) - second.image).mean() < 8
    assert np.array_equal(first.usable, second.usable)


def test_random_scenes_cover_faces_and_close_ups():
    widths = [scene.size[0] / scene.iris_radius for scene in map(generate_detailed_scene, range(100))]
    assert min(widths) < 3
    assert max(widths) > 20


def test_object_scenes_are_not_accepted():
    images = [render_object_scene(np.random.default_rng(seed))[0] for seed in range(8)]
    assert "accept" not in [irisure.segment(image).verdict for image in images]
