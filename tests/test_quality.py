"""The quality metrics, on synthetic eyes with analytic values."""

import numpy as np
import pytest

import irisure
from irisure import Ellipse, EyeScene, render_eye

SHAPE, PUPIL, IRIS = (300, 400), Ellipse(139.5, 149.5, 30, 30), Ellipse(134.5, 149.5, 100, 100)


def compute_quality(image, mask, pupil=PUPIL, iris=IRIS):
    return irisure.check(image, mask, pupil=pupil, iris=iris).quality


def create_uniform_eye(pupil=None):
    pupil = PUPIL.mask(SHAPE) if pupil is None else pupil
    return np.select([pupil, IRIS.mask(SHAPE)], [20, 100], 180).astype(np.uint8), IRIS.mask(SHAPE) & ~pupil


def test_metrics_of_uniform_eye_match_analytic_values():
    image, iris_mask = create_uniform_eye()
    iris_mask[:150] = False
    fractions = np.array([np.pi * 900, np.pi * 9100, 120_000 - np.pi * 10_000]) / 120_000
    expected = {
        "usable_area": 50,
        "sclera_contrast": 100 * 80 / (280 - 40),
        "pupil_contrast": 100 * 2 / 2.75,
        "circularity": 100,
        "grey_scale": -fractions @ np.log2(fractions),
        "iris_radius": 100,
        "dilation": 30,
        "concentricity": 95,
        "margin": 100 * 35 / 60,
    }
    quality = compute_quality(image, iris_mask)
    assert {name: quality[name] for name in expected} == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("radius", [30, 60])
def test_circularity_penalizes_five_lobed_pupil_at_any_scale(radius):
    y, x = np.mgrid[:300, :400] - np.array([PUPIL.y, PUPIL.x])[:, None, None]
    lobed = np.hypot(x, y) < radius * (1 + 0.05 * np.cos(5 * np.arctan2(y, x)))
    quality = compute_quality(*create_uniform_eye(lobed), pupil=PUPIL.scale(radius / PUPIL.a))
    # A sinusoid of relative amplitude 0.05 over 256 radii has a Fourier coefficient of 6.4.
    assert 100 - quality["circularity"] == pytest.approx(6.4**2 / 256, rel=0.2)


def test_relative_sharpness_depends_on_blur_but_not_on_exposure_or_noise():
    def compute_sharpness(blur, gain, noise=0):
        eye = render_eye(EyeScene(size=(320, 240), iris_radius=80, blur=blur))
        image = eye.image * gain + np.random.default_rng(0).normal(0, noise, eye.image.shape)
        image = np.rint(image).clip(0, 255).astype(np.uint8)
        return compute_quality(image, eye.region, eye.pupil, eye.iris)["relative_sharpness"]

    sharp, blurred = compute_sharpness(0.6, 1), compute_sharpness(2.5, 1)
    assert sharp > 1.5 * blurred
    assert compute_sharpness(0.6, 0.2) == pytest.approx(sharp, rel=0.02)
    assert compute_sharpness(2.5, 0.2, noise=2) == pytest.approx(blurred, rel=0.15)


def test_sharpness_matches_impulse_response_and_decreases_with_blur():
    image, iris_mask = create_uniform_eye()
    impulses = np.zeros_like(image)
    impulses[::8, ::8] = 60
    # The kernel response is -40 on an impulse, 2 + 2 between two impulses and 0 between four.
    power = 60**2 * (40**2 + 2 * 4**2) / 4
    assert compute_quality(impulses, iris_mask)["sharpness"] == pytest.approx(
        100 * power**2 / (power**2 + 1.8e6**2), rel=0.04
    )
    sharp, blurred = (
        irisure.segment(render_eye(EyeScene(blur=sigma)).image).quality["sharpness"] for sigma in (0.6, 4)
    )
    assert sharp > 5 * blurred


def test_quality_limits_determine_failed_metrics(run_cli, read_results, save_eye):
    run_cli("segment", save_eye("eye.png"), "-o", "default", "--quality")
    run_cli(
        "segment", "eye.png", "-o", "custom", "--quality-limit", "iris_radius=30", "--quality-limit", "dilation=:35"
    )
    default, custom = (set(read_results(name)[0]["quality_failed"].split()) for name in ("default", "custom"))
    assert (default - custom, custom - default) == ({"iris_radius"}, {"dilation"})
    output = run_cli("segment", "eye.png", "-o", "run", "--quality-limit", "area=3", expected_status=2)
    assert "usable_area" in output.stderr
    output = run_cli("segment", "eye.png", "-o", "run", "--quality-limit", "dilation=60:25", expected_status=2)
    assert "MIN must not exceed MAX" in output.stderr


def test_quality_adds_columns_to_video_without_changing_others(run_cli, read_results, save_eye, tmp_path):
    save_eye("frames/0.png")
    run_cli("segment", "frames", "--as-clip", 30, "-o", "plain", "--jobs", 1)
    run_cli("segment", "frames", "--as-clip", 30, "-o", "run", "--jobs", 1, "--quality", "--features")
    header = (tmp_path / "run" / "results.csv").read_text(encoding="utf-8").partition("\n")[0].split(",")
    assert len(header) == len(set(header))
    assert read_results("plain")[0].items() <= read_results()[0].items()
