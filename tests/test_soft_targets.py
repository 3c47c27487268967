"""The grades that the assessors learn, on rendered eyes with one part changed."""

from dataclasses import replace

import numpy as np
import pytest

from irisure import EyeScene, render_eye
from irisure.geometry.pyramid import ImagePyramid
from irisure.segmentation.mask_fitting import fit_segmentation
from irisure.training.assessor_samples import INJECTED, create_table
from irisure.training.edge_snapping import snap_to_edge
from irisure.training.examples import RENDERED, Example, mask_to_pyramid
from irisure.training.sample_errors import ERROR_NAMES, measure_errors
from irisure.training.soft_targets import compute_soft_targets


def grade_parts(eye, pupil=None, iris=None, aperture=None):
    """Return the grades of pupil, limbus, eyelids and the whole."""
    pupil, iris, shape = pupil or eye.pupil, iris or eye.iris, eye.opening.shape
    mask = iris.mask(shape) & ~pupil.mask(shape) & (eye.opening if aperture is None else aperture)
    example = Example(ImagePyramid(eye.image), RENDERED, "0", truth_kind="ring", pupil=eye.pupil, iris=eye.iris)
    errors = measure_errors(
        fit_segmentation(mask, pupil, iris), replace(example, aperture=mask_to_pyramid(eye.opening))
    )
    row = {"errors": [errors[name] for name in ERROR_NAMES], "dataset": RENDERED, "truth_kind": "ring"}
    row |= {"origin": INJECTED, "is_open_eye": True, "is_degraded": False, "is_unseen_dataset": False}
    targets = compute_soft_targets(create_table([row]))
    return [float(grades[0]) for grades in (targets.pupil, targets.limbus, targets.eyelids, targets.correct)]


def test_each_error_fails_only_its_own_part():
    eye = render_eye(EyeScene(size=(320, 240), iris_radius=70, openness=0.7))
    assert grade_parts(eye) == [1, 1, 1, 1]
    assert grade_parts(eye, pupil=eye.pupil.scale(1.25)) == [0, 1, 1, 0]
    assert grade_parts(eye, iris=eye.iris.scale(1.2)) == [1, 0, 1, 0]
    assert grade_parts(eye, aperture=np.ones_like(eye.opening)) == [1, 1, 0, 0]


@pytest.mark.parametrize(("radius", "expected"), [(7, 1), (70, 0)])
def test_tolerance_has_a_floor_of_about_one_pixel(radius, expected):
    eye = render_eye(EyeScene(size=(5 * radius, 4 * radius), iris_radius=radius, openness=1.1))
    assert grade_parts(eye, pupil=eye.pupil.scale(1.25), iris=eye.iris.scale(1.09))[-1] == expected


@pytest.mark.parametrize("offset", [-3, -1, 0, 1.5])
def test_snapping_recovers_the_pupil_size(offset):
    eye = render_eye(EyeScene(size=(240, 180), iris_radius=45, glints=1))
    label = replace(eye.pupil, a=eye.pupil.a + offset, b=eye.pupil.b + offset)
    assert snap_to_edge(ImagePyramid(eye.image), label).a == pytest.approx(eye.pupil.a, abs=0.25)
