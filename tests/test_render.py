"""The synthetic eye renderer and its ground truth."""

from dataclasses import replace

import numpy as np
import pytest

from irisure import Ellipse, EyeScene, IrisureError, render_eye

UNOCCLUDED_SCENE = EyeScene(
    size=(320, 240), iris_radius=60, lashes=0, glints=0, shadow=0, noise=0, blur=0, openness=1.3
)


def test_rendering_is_deterministic():
    scene = EyeScene(size=(160, 120), iris_radius=25, light="colour")
    assert render_eye(scene).image.shape == (120, 160, 3)
    assert np.array_equal(render_eye(scene).image, render_eye(scene).image)


def test_rendered_pupil_matches_ground_truth():
    eye = render_eye(replace(UNOCCLUDED_SCENE, gaze=(25, 5), tilt=20, dilation=0.35))
    inner = replace(eye.iris, a=eye.iris.a * 0.7, b=eye.iris.b * 0.7).mask(eye.image.shape)
    black = inner & (eye.image <= eye.image[round(eye.pupil.y), round(eye.pupil.x)] + 1)
    rows, columns = np.nonzero(black)
    assert (columns.mean(), rows.mean()) == pytest.approx((eye.pupil.x, eye.pupil.y), abs=0.2)
    # The boundary is antialiased over one pixel, so pure black ends half a pixel inside it.
    assert len(rows) == pytest.approx(np.pi * (eye.pupil.a - 0.5) * (eye.pupil.b - 0.5), rel=0.02)


def test_gaze_shifts_and_foreshortens_iris():
    iris = render_eye(replace(UNOCCLUDED_SCENE, gaze=(60, 0))).iris
    assert (iris.a, iris.b, abs(iris.angle)) == pytest.approx((60, 30, 90))
    assert iris.x > 200


def sample_iris_texture(scene):
    """Return 360 intensities on the circle halfway between pupil and limbus."""
    eye = render_eye(replace(scene, size=(480, 480), iris_radius=200))
    rays = Ellipse(0, 0, 1, 1).outline(360)
    center = np.array([eye.pupil.x, eye.pupil.y])
    limbus_distances = eye.iris.a + rays @ ((eye.iris.x, eye.iris.y) - center)
    x, y = np.rint(center + rays * (eye.pupil.a + limbus_distances)[:, None] / 2).astype(int).T
    return eye.image[y, x]


def test_texture_depends_on_identity_and_not_on_dilation_or_seed():
    first = sample_iris_texture(UNOCCLUDED_SCENE)
    assert np.corrcoef(first, sample_iris_texture(replace(UNOCCLUDED_SCENE, seed=9, dilation=0.25)))[0, 1] > 0.8
    assert np.corrcoef(first, sample_iris_texture(replace(UNOCCLUDED_SCENE, identity=1)))[0, 1] < 0.4


@pytest.mark.parametrize("change", [{"lashes": 1}, {"glints": 4}, {"shadow": 0.8}])
def test_occlusion_mask_covers_changed_pixels(change):
    scene = replace(UNOCCLUDED_SCENE, openness=0.8)
    unoccluded, occluded = render_eye(scene), render_eye(replace(scene, **change))
    difference = np.abs(occluded.image.astype(int) - unoccluded.image)
    assert np.array_equal(unoccluded.usable, unoccluded.region)
    assert difference[occluded.region & occluded.cover].mean() > 4 * difference[occluded.usable].mean() > 0


def test_closed_eye_has_empty_region():
    assert not render_eye(replace(UNOCCLUDED_SCENE, openness=0)).region.any()


@pytest.mark.parametrize("change", [{"light": "NIR"}, {"dilation": 1.5}, {"iris_radius": 0}, {"size": (0, 0)}])
def test_invalid_scene_parameter_is_refused(change):
    with pytest.raises(IrisureError, match=next(iter(change))):
        EyeScene(**change)
