"""The built-in bundle that was trained on rendered images alone, and the defaults that follow from it."""

import json
import shutil

import numpy as np
import pytest
from helpers import save_image

import irisure
from irisure import EyeScene, render_eye
from irisure.geometry.masks import compute_iou
from irisure.models import bundle
from irisure.models.bundle import DEFAULT_BUNDLE, SYNTHETIC_BUNDLE, load_bundle
from irisure.recognition import encoders
from irisure.review.session import ReviewSession
from irisure.structures.candidate import EyeState


@pytest.fixture
def without_real_weights(monkeypatch, tmp_path):
    monkeypatch.setattr(bundle, "DEFAULT_BUNDLE", tmp_path / "removed")
    monkeypatch.setattr(encoders, "DEFAULT_ENCODER", tmp_path / "removed")


@pytest.fixture
def images(tmp_path):
    scenes = [EyeScene(1, seed, size=(240, 180), iris_radius=50, openness=1, lashes=0.2, blur=0.5) for seed in (1, 2)]
    return [save_image(tmp_path / "eyes" / f"{scene.seed}.png", render_eye(scene).image) for scene in scenes]


def test_bundle_is_small_and_has_the_default_networks():
    assert sum(path.stat().st_size for path in SYNTHETIC_BUNDLE.iterdir()) < 3_000_000
    assert load_bundle("synthetic").specs == load_bundle().specs
    assert "initial_weights" not in json.loads((SYNTHETIC_BUNDLE / "bundle.json").read_text())["training"]


def test_segments_eye_and_refuses_noise(small_eye):
    result = irisure.segment(small_eye.image, model="synthetic")
    assert result.verdict == "accept"
    assert compute_iou(result.segmentation.region, small_eye.region) > 0.9
    noise = np.random.default_rng(0).integers(0, 256, (180, 240), np.uint8)
    assert irisure.segment(noise, model="synthetic").verdict == "no_eye"


@pytest.mark.usefixtures("without_real_weights", "images")
def test_commands_use_no_real_weights(run_cli, tmp_path):
    run_cli("segment", "eyes", "--model", "synthetic", "--jobs", 1, "-o", "run")
    run_cli("report", "run", "--jobs", 1)
    run_cli("encode", "run", "--jobs", 1, "-o", "from_run")
    run_cli("encode", "eyes", "--model", "synthetic", "--jobs", 1, "-o", "from_images")
    run_cli("match", "eyes", "from_run", "--model", "synthetic", "--jobs", 1, "-o", "scores.csv")
    for name in ("from_run", "from_images"):
        assert irisure.load_templates(tmp_path / name).encoder_info.name == "log-gabor"
    assert ReviewSession(tmp_path / "run").description["isSameBundle"]
    assert irisure.encode(irisure.read_run(tmp_path / "run").load_result(0)).encoder_info.name == "log-gabor"


@pytest.mark.usefixtures("without_real_weights")
def test_functions_use_no_real_weights(images, small_eye):
    options = {"model": "synthetic"}
    results = [
        irisure.segment(images[0], **options),
        irisure.check(small_eye.image, small_eye.region, **options),
        irisure.Tracker(**options).update(small_eye.image),
        *irisure.segment_batch([images[1], "missing.png"], **options),
        *irisure.segment_video([small_eye.image], **options),
    ]
    gallery = irisure.encode_all(results)
    assert gallery.encoder_info.name == "log-gabor"
    assert irisure.compare(*images, **options).match
    assert irisure.search(images[0], gallery, **options)[0].distance == 0
    assert irisure.compute_distances(images, **options)[0, 1] < 0.3


def test_learned_encoder_is_an_explicit_choice(run_cli, images):
    run_cli("encode", "eyes", "--model", "synthetic", "--encoder", "learned", "--jobs", 1, "-o", "templates")
    output = run_cli("match", "eyes", "templates", "--model", "synthetic", "-o", "scores.csv", expected_status=2)
    assert "--encoder" in output.stderr


def test_own_bundle_of_the_same_name_takes_precedence(tmp_path, monkeypatch):
    shutil.copytree(DEFAULT_BUNDLE, tmp_path / "synthetic")
    monkeypatch.chdir(tmp_path)
    assert load_bundle("synthetic").fingerprint == load_bundle().fingerprint


@pytest.mark.parametrize("arguments", [["manifest.csv"], ["--init", "default"], ["--from", "default"]])
def test_synthetic_training_refuses_data_and_weights(run_cli, arguments):
    pytest.importorskip("torch")
    assert "without --synthetic" in run_cli("train", "--synthetic", *arguments, "-o", "b", expected_status=2).stderr


def test_rendered_examples_alone_feed_every_network():
    pytest.importorskip("torch")
    from irisure.training.network_recipe import TASKS
    from irisure.training.synthetic_examples import render_shifted_example

    examples, rng = list(map(render_shifted_example, range(16))), np.random.default_rng(0)
    for name, task in TASKS.items():
        sampler = task.create_sampler(examples)
        samples = [sampler(rng) for _ in range(40)]
        assert all(np.isfinite(array).all() for sample in samples for array in sample)
        if name in ("segmenter", "pupil"):
            assert {EyeState.OPEN_EYE, EyeState.NO_EYE} <= {int(sample[-1]) for sample in samples}
