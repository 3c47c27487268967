"""Ellipses, ellipse fitting and affine crops."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irisure import Ellipse
from irisure.geometry.crop import AffineCrop
from irisure.geometry.ellipse import fit_ellipse
from irisure.geometry.pyramid import ImagePyramid

ellipses = st.builds(
    lambda x, y, a, ratio, angle: Ellipse(x, y, a, a * ratio, angle),
    st.floats(80, 120),
    st.floats(80, 120),
    st.floats(15, 70),
    st.floats(0.4, 1),
    st.floats(-90, 90),
)


def test_ellipse_angle_rotates_from_x_towards_y():
    mask = Ellipse(50, 50, 40, 5, 45).mask((100, 100))
    assert mask[75, 75]
    assert not mask[25, 75]


def test_mask_contains_pixels_with_centers_inside():
    assert np.argwhere(Ellipse(2, 1, 1.2, 1.2).mask((4, 4))).tolist() == [[0, 2], [1, 1], [1, 2], [1, 3], [2, 2]]


@pytest.mark.parametrize("width", [7, 255, 256, 70_000])
def test_integer_ellipse_mask_is_symmetric_at_any_width(width):
    mask = Ellipse(width - 4, 3, 2, 2).mask((7, width))
    assert mask.sum(axis=1).tolist() == mask.sum(axis=0)[-7:].tolist() == [0, 1, 3, 5, 3, 1, 0]


def test_ellipse_distance_is_maximum_boundary_distance():
    assert Ellipse(0, 0, 10, 10).distance_to(Ellipse(3, 0, 12, 12)) == pytest.approx(5)


@given(ellipses)
def test_mask_has_area_and_centroid_of_ellipse(ellipse):
    rows, columns = np.nonzero(ellipse.mask((200, 200)))
    assert len(rows) == pytest.approx(math.pi * ellipse.a * ellipse.b, rel=0.04)
    assert (columns.mean(), rows.mean()) == pytest.approx((ellipse.x, ellipse.y), abs=0.3)


@given(ellipses)
def test_fit_recovers_ellipse_from_half_contour(ellipse):
    assert fit_ellipse(ellipse.outline(64)[5:37]).distance_to(ellipse) < 1e-4


def test_fit_returns_none_for_collinear_points():
    assert fit_ellipse(np.array([[step, 2.0 * step] for step in range(9)])) is None


@given(ellipses, st.floats(-1, 1), st.sampled_from([-2, 0.5, 1]))
def test_transformed_ellipse_contains_transformed_points(ellipse, shear, scale):
    matrix = np.array([[scale, shear, 7], [0, 1.5, -3]])
    points = ellipse.outline() @ matrix[:, :2].T + matrix[:, 2]
    assert ellipse.transform(matrix).compute_normalized_radius(*points.T) == pytest.approx(1)


@given(st.floats(30, 300), st.floats(0, 360), st.booleans())
def test_crop_matrix_maps_centroid_to_image_coordinates(half_width, roll_degrees, mirror):
    disk = Ellipse(305, 296, 18, 18)
    crop = AffineCrop.from_center(300, 300, half_width, 96, roll_degrees, mirror)
    patch = ImagePyramid(disk.mask((601, 601)).astype(np.uint8) * 255).sample(crop)
    rows, columns = np.indices(patch.shape)
    center = np.array([np.average(columns, weights=patch), np.average(rows, weights=patch)])
    assert crop.to_image(center) == pytest.approx((disk.x, disk.y), abs=0.4)
