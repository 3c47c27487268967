"""The 54 features of Mahadeo et al., against values computed from the renderer's ground truth."""

import math
import statistics
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

from irisure import EyeScene, render_eye
from irisure.assessment.paper_features import (
    BASIC_FEATURES,
    COMPOSITE_FEATURES,
    FEATURE_NAMES,
    IMPORTANT_FEATURES,
    extract_paper_features,
)
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.structures.segmentation import Segmentation, compute_bounding_box, compute_labels

EMPTY_EYELID = np.empty((0, 2))


def create_segmentation(eye, **changes):
    """Return the ground-truth segmentation of a rendered eye, optionally with `pupil` or `iris` replaced."""
    pupil, iris, shape = changes.get("pupil", eye.pupil), changes.get("iris", eye.iris), eye.opening.shape
    box = compute_bounding_box(iris, shape)
    labels = compute_labels(pupil, iris, box, eye.opening[box], eye.cover[box])
    return Segmentation(pupil, iris, (EMPTY_EYELID, EMPTY_EYELID), shape, box, labels)


def compute_features(image, segmentation):
    return dict(zip(FEATURE_NAMES, extract_paper_features(ImagePyramid(image), segmentation).tolist(), strict=True))


@pytest.fixture(scope="module")
def asymmetric_eye():
    """An off-center, half-closed eye with an illumination gradient, so that all regional means differ."""
    eye = render_eye(EyeScene(centre=(280, 260), openness=0.6, dilation=0.5, lashes=0.1, shadow=0.1, glints=0))
    y, x = np.indices(eye.image.shape)
    light = 0.25 * (x - 180) + 0.4 * (y - 200) + 0.0012 * (x - 180) ** 2
    return replace(eye, image=np.clip(0.6 * eye.image + light, 0, 255).astype(np.uint8))


@pytest.fixture(scope="module")
def actual_features(asymmetric_eye):
    return compute_features(asymmetric_eye.image, create_segmentation(asymmetric_eye))


@pytest.fixture(scope="module")
def expected_features(asymmetric_eye):
    """Map each basic feature to (value over all ground-truth pixels, tolerance for subsampling)."""
    eye, image = asymmetric_eye, asymmetric_eye.image.astype(float)
    y, x = np.indices(image.shape)
    pupil_disk, iris_disk = (np.hypot(x - ellipse.x, y - ellipse.y) <= ellipse.a for ellipse in (eye.pupil, eye.iris))
    pupil, iris = pupil_disk & eye.opening, eye.usable
    values = {
        "u_p": (pupil.sum() / pupil_disk.sum(), 0.01),
        "u_i": (iris.sum() / (iris_disk & ~pupil_disk).sum(), 0.01),
    }
    for part, region, circle in (("p", pupil, eye.pupil), ("i", iris, eye.iris)):
        values |= {f"{key}_{part}": (value, 1e-6) for key, value in (("r", circle.a), ("x", circle.x), ("y", circle.y))}
        values |= {f"mu_{part}": (image[region].mean(), 1), f"sigma_{part}": (image[region].std(), 0.6)}
        left, up = x < circle.x, y < circle.y
        for index, quadrant in enumerate((up & left, up & ~left, ~up & left, ~up & ~left), 1):
            values[f"mu_{part}{index}"] = (image[region & quadrant].mean(), 1.5)
    for name, half in (("H_iu", y < eye.iris.y), ("H_il", y > eye.iris.y)):
        values[name] = (stats.entropy(np.unique(image[iris & half], return_counts=True)[1], base=2), 0.08)

    x_offset, half_chord = x - eye.iris.x, np.sqrt(np.maximum(100**2 - (x - eye.iris.x) ** 2, 0))
    top = np.maximum(np.interp(x, *eye.upper_lid.T), eye.iris.y - half_chord)
    bottom = np.minimum(np.interp(x, *eye.lower_lid.T), eye.iris.y + half_chord)
    for names, strip in ((("mu_ui", "mu_uj"), y < top + 15), (("mu_lk", "mu_ll"), y > bottom - 15)):
        for name, side in zip(names, (-x_offset, x_offset), strict=True):
            values[name] = (image[iris & strip & (side > 0) & (side < 75)].mean(), 2)

    for name, center_angle in (("mu_br", 0), ("mu_bl", math.pi)):
        angles = center_angle + np.radians(np.arange(-45, 45.1, 0.25))
        inner, outer = (
            [eye.iris.y + radius * np.sin(angles), eye.iris.x + radius * np.cos(angles)] for radius in (95, 105)
        )
        gradients = ndimage.map_coordinates(image, outer, order=1) - ndimage.map_coordinates(image, inner, order=1)
        values[name] = (gradients[ndimage.map_coordinates(iris, inner, order=0)].mean(), 1.5)
    return values


def test_feature_set_sizes_match_paper():
    assert (len(BASIC_FEATURES), len(COMPOSITE_FEATURES), len(set(FEATURE_NAMES))) == (28, 26, 54)
    assert (
        len(set(IMPORTANT_FEATURES) & set(BASIC_FEATURES)),
        len(set(IMPORTANT_FEATURES) & set(COMPOSITE_FEATURES)),
    ) == (8, 12)


@pytest.mark.parametrize("name", BASIC_FEATURES)
def test_basic_feature_matches_ground_truth(name, actual_features, expected_features):
    value, tolerance = expected_features[name]
    assert actual_features[name] == pytest.approx(value, abs=tolerance)


@pytest.mark.parametrize(
    "siblings",
    ["mu_p1 mu_p2 mu_p3 mu_p4", "mu_i1 mu_i2 mu_i3 mu_i4", "mu_ui mu_uj mu_lk mu_ll", "mu_br mu_bl", "H_iu H_il"],
)
def test_fixture_distinguishes_swapped_features(siblings, expected_features):
    values, tolerances = zip(*(expected_features[name] for name in siblings.split()), strict=True)
    assert np.diff(sorted(values)).min() > 2 * max(tolerances)


def test_composite_features_match_table_1(actual_features):
    f = actual_features
    pupil, iris = ([f[f"mu_{part}{index}"] for index in range(1, 5)] for part in "pi")
    table = [
        *(f["r_i"] / f["r_p"], f["r_p"] / f["r_i"]),
        *(((f["x_p"] - f["x_i"]) ** 2 + (f["y_p"] - f["y_i"]) ** 2) ** 0.5, f["mu_i"] / f["mu_p"]),
        *(sum(pupil), sum(pupil) / 4, statistics.pstdev(pupil), sum(iris), sum(iris) / 4, statistics.pstdev(iris)),
        *(f["mu_br"] + f["mu_bl"], (f["mu_br"] + f["mu_bl"]) / 2),
        *((f["mu_br"] - f["mu_bl"]) / 2, abs(f["mu_br"] - f["mu_bl"]) / 2),
        *(f["H_il"] + f["H_iu"], (f["H_il"] + f["H_iu"]) / 2, f["H_il"] - f["H_iu"], abs(f["H_il"] - f["H_iu"])),
        *(
            f["mu_ui"] + f["mu_uj"],
            (f["mu_ui"] + f["mu_uj"]) / 2,
            f["mu_ui"] - f["mu_uj"],
            abs(f["mu_ui"] - f["mu_uj"]),
        ),
        *(
            f["mu_lk"] + f["mu_ll"],
            (f["mu_lk"] + f["mu_ll"]) / 2,
            f["mu_lk"] - f["mu_ll"],
            abs(f["mu_lk"] - f["mu_ll"]),
        ),
    ]
    assert [f[name] for name in COMPOSITE_FEATURES] == pytest.approx(table)


def test_features_are_invariant_to_resolution(asymmetric_eye, actual_features):
    def upsample_array(values):
        return np.kron(values, np.ones((2, 2), values.dtype))

    scale_matrix = np.array([[2, 0, 0.5], [0, 2, 0.5]])
    shapes = {name: getattr(asymmetric_eye, name).transform(scale_matrix) for name in ("pupil", "iris")}
    large = replace(
        asymmetric_eye,
        **shapes,
        **{name: upsample_array(getattr(asymmetric_eye, name)) for name in ("image", "opening", "cover")},
    )
    assert compute_features(large.image, create_segmentation(large)) == pytest.approx(
        actual_features, rel=0.02, abs=0.6
    )


def test_empty_region_gives_zero_intensity_features(small_eye):
    ground_truth = create_segmentation(small_eye)
    actual = compute_features(
        small_eye.image, replace(ground_truth, label_source=np.zeros_like(ground_truth.box_labels))
    )
    assert {name for name, value in actual.items() if value} == {*BASIC_FEATURES[:6], "c1", "c2", "c3"}


def test_missing_pupil_is_concentric_with_zero_radius(small_eye):
    ground_truth = create_segmentation(small_eye)
    actual = compute_features(
        small_eye.image, replace(ground_truth, pupil=None, label_source=np.minimum(ground_truth.box_labels, 1))
    )
    assert [actual[name] for name in ("r_p", "u_p", "mu_p", "sigma_p", "c2", "c3")] == [0] * 6
    assert (actual["c1"], actual["c4"]) == (actual["r_i"], actual["mu_i"])


def test_pixels_outside_image_count_as_occluded():
    eye = render_eye(EyeScene(size=(120, 120), centre=(-0.5, 60), iris_radius=40, openness=1.4, lashes=0, glints=0))
    actual = compute_features(eye.image, create_segmentation(eye))
    assert actual["u_i"] == pytest.approx(eye.usable.sum() / (math.pi * (eye.iris.a**2 - eye.pupil.a**2)), abs=0.02)
    assert (actual["mu_bl"], actual["mu_i1"]) == (0, actual["mu_i"])


coordinates, lengths = st.floats(-400, 600), st.floats(0.01, 900)
ellipses = st.builds(Ellipse, coordinates, coordinates, lengths, lengths, st.floats(-90, 90))


@given(ellipses, ellipses, st.sampled_from([(1, 1), (2, 200), (180, 240)]))
def test_features_are_finite_for_any_geometry(small_eye, pupil, iris, shape):
    cropped = {name: getattr(small_eye, name)[: shape[0], : shape[1]] for name in ("image", "opening", "cover")}
    eye = replace(small_eye, **cropped)
    actual = compute_features(eye.image, create_segmentation(eye, pupil=pupil, iris=iris))
    assert np.isfinite(list(actual.values())).all()
    assert 0 <= actual["u_p"] <= 1 and 0 <= actual["u_i"] <= 1
