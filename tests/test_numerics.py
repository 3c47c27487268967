"""The routines that replace scikit-image and SciPy agree with them."""

import numpy as np
import pytest
from scipy.special import betaincinv
from skimage.segmentation import slic

from irisure.evaluation.confidence_bounds import compute_upper_limit
from irisure.segmentation.hu.superpixels import COMPACTNESS, ITERATION_COUNT, SUPERPIXEL_COUNT, compute_superpixels


@pytest.mark.parametrize("step", [2, 3, 5])
def test_superpixels_equal_scikit_image(small_eye, step):
    intensity = small_eye.image[::step, ::step] / 255
    expected = slic(intensity, SUPERPIXEL_COUNT, COMPACTNESS, ITERATION_COUNT, start_label=0, channel_axis=None)
    assert np.array_equal(compute_superpixels(intensity), expected)


@pytest.mark.parametrize(("failure_count", "trial_count"), [(0, 1), (0, 1000), (3, 30), (500, 1000), (999, 1000)])
def test_clopper_pearson_limit_equals_scipy(failure_count, trial_count):
    expected = betaincinv(failure_count + 1, trial_count - failure_count, 0.99)
    assert compute_upper_limit(failure_count, trial_count, 0.01) == pytest.approx(expected, abs=1e-8)
