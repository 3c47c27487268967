"""The robust features and the SVM of `--assessor mahadeo`, on rendered eyes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from test_paper_features import create_segmentation, ellipses

import irisure
from irisure.assessment.paper_features import FEATURE_NAMES, extract_paper_features
from irisure.assessment.robust_features import ROBUST_FEATURE_NAMES, extract_robust_features
from irisure.geometry.pyramid import ImagePyramid
from irisure.segmentation.mask_fitting import fit_segmentation


def compute_features(eye, mask):
    segmentation = fit_segmentation(mask, eye.pupil, eye.iris)
    values = extract_robust_features(ImagePyramid(eye.image), segmentation)
    return dict(zip(ROBUST_FEATURE_NAMES, values.tolist(), strict=True))


def make_ragged(mask):
    """Cut vertical strands out of the upper half, and single pixels everywhere."""
    ragged = mask & (np.random.default_rng(0).random(mask.shape) > 0.03)
    rows = np.flatnonzero(mask.any(axis=1))
    ragged[: rows[len(rows) // 4], np.arange(mask.shape[1]) % 12 < 3] = False
    return ragged


def test_ragged_edges_do_not_change_features(eye):
    smooth, ragged = compute_features(eye, eye.region), compute_features(eye, make_ragged(eye.region))
    for name in ("mu_i", "mu_ui", "mu_uj", "mu_lk", "mu_ll", "mu_br", "mu_bl", "u_i", "upper_edge", "lower_edge"):
        assert ragged[name] == pytest.approx(smooth[name], rel=0.05), name


def test_geometry_equals_papers_features(eye):
    pyramid, segmentation = ImagePyramid(eye.image), create_segmentation(eye)
    expected, actual = extract_paper_features(pyramid, segmentation), extract_robust_features(pyramid, segmentation)
    count = FEATURE_NAMES.index("u_p") + 1
    assert actual[:count] == pytest.approx(expected[:count], abs=0.02)


@pytest.mark.parametrize(("eyelid", "sign"), [("upper", -1), ("lower", 1)])
def test_mask_of_half_iris_is_rejected(eye, eyelid, sign):
    is_kept = sign * (np.arange(len(eye.region))[:, None] - eye.iris.y) < 0
    whole, cut = compute_features(eye, eye.region), compute_features(eye, eye.region & is_kept)
    assert cut[f"{eyelid}_edge"] < whole[f"{eyelid}_edge"]
    assert cut[f"{eyelid}_u"] < 0.5 < whole[f"{eyelid}_u"]
    assert irisure.check(eye.image, eye.region & is_kept, assessor="mahadeo").verdict == "reject"


def test_svm_accepts_ragged_mask(eye):
    assert irisure.check(eye.image, make_ragged(eye.region), assessor="mahadeo").verdict == "accept"


@given(ellipses, ellipses)
def test_features_are_finite_for_any_geometry(small_eye, pupil, iris):
    segmentation = create_segmentation(small_eye, pupil=pupil, iris=iris)
    for variant in (segmentation, replace(segmentation, pupil=None)):
        features = extract_robust_features(ImagePyramid(small_eye.image), variant)
        assert features.shape == (len(ROBUST_FEATURE_NAMES),) and np.isfinite(features).all()
