"""`check` and `select` on external masks, in the encodings and directory layouts that other tools produce."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import save_image
from PIL import Image, ImageFilter

import irisure
from irisure import EyeScene, render_eye
from irisure.synthesis.error_injection import EyeParts, remove_eyelid


@pytest.fixture(scope="module")
def occluded_eye():
    return render_eye(EyeScene(identity=2, size=(320, 240), iris_radius=70, openness=0.62))


def get_eye_parts(eye):
    return EyeParts(eye.pupil, eye.iris, eye.opening)


def create_oversized_pupil_mask(eye):
    return replace(get_eye_parts(eye), pupil=eye.pupil.scale(1.3)).region


@pytest.mark.parametrize("kind", ["region", "usable"])
@pytest.mark.parametrize("with_geometry", [False, True])
def test_ground_truth_mask_is_accepted_with_or_without_occlusions(occluded_eye, kind, with_geometry):
    ellipses = {"pupil": occluded_eye.pupil, "iris": occluded_eye.iris} if with_geometry else {}
    result = irisure.check(occluded_eye.image, getattr(occluded_eye, kind), **ellipses)
    assert result.verdict == "accept"
    assert result.expected_iou == pytest.approx(getattr(occluded_eye, kind).sum() / occluded_eye.region.sum(), abs=0.07)
    assert result.segmentation.iris.distance_to(occluded_eye.iris) < 5


INJECTED_ERRORS = {
    "large pupil": (lambda parts: replace(parts, pupil=parts.pupil.scale(1.25)), "pupil_boundary"),
    "small pupil": (lambda parts: replace(parts, pupil=parts.pupil.scale(0.75)), "pupil_boundary"),
    "shifted pupil": (
        lambda parts: replace(parts, pupil=replace(parts.pupil, x=parts.pupil.x + parts.pupil.a / 5)),
        "pupil_boundary",
    ),
    "shifted limbus": (
        lambda parts: replace(parts, iris=replace(parts.iris, x=parts.iris.x + parts.iris.a / 5)),
        "iris_boundary",
    ),
    "upper eyelid ignored": (lambda parts: remove_eyelid(parts, -1), "upper_lid"),
}


@pytest.mark.parametrize("name", INJECTED_ERRORS)
def test_injected_error_is_rejected_with_its_reason(occluded_eye, name):
    inject_error, reason = INJECTED_ERRORS[name]
    result = irisure.check(occluded_eye.image, inject_error(get_eye_parts(occluded_eye)).region)
    assert (result.verdict, result.reason) == ("reject", reason)


def test_correct_mask_of_either_eye_is_accepted(small_eye):
    second_eye = render_eye(EyeScene(identity=5, size=(240, 180), iris_radius=40, blur=0.5))
    image, blank = np.hstack([small_eye.image, second_eye.image]), np.zeros_like(second_eye.region)
    for mask in (np.hstack([small_eye.region, blank]), np.hstack([blank, second_eye.region])):
        assert irisure.check(image, mask).verdict == "accept"


@pytest.mark.parametrize(("value", "reason"), [(0, "mask_empty"), (255, "mask_full")])
def test_empty_or_full_mask_is_rejected(occluded_eye, value, reason):
    result = irisure.check(occluded_eye.image, np.full_like(occluded_eye.image, value))
    assert (result.verdict, result.reason) == ("reject", reason)


def create_class_map(eye):
    return (eye.opening * (1 + eye.iris.mask(eye.region.shape) + eye.pupil.mask(eye.region.shape))).astype(np.uint8)


def create_palette_mask(eye):
    image = Image.fromarray(create_class_map(eye)).convert("P")
    image.putpalette([0, 0, 0, 255, 255, 255, 0, 200, 0, 200, 0, 0])
    return image


MASK_ENCODINGS = {
    "ones.png": lambda eye: Image.fromarray(eye.region.astype(np.uint8)),
    "inverted.png": lambda eye: Image.fromarray(~eye.region),
    "soft.png": lambda eye: Image.fromarray(eye.region).convert("L").filter(ImageFilter.GaussianBlur(1)),
    "lossy.jpg": lambda eye: Image.fromarray(eye.region).convert("L"),
    "red.png": lambda eye: Image.fromarray(eye.region[..., None] * np.array([255, 0, 0], np.uint8)),
    "classes.png": lambda eye: Image.fromarray(create_class_map(eye)),
    "palette.png": create_palette_mask,
    "probabilities.npy": lambda eye: eye.region * 0.8 + 0.1,
}


@pytest.mark.parametrize("name", MASK_ENCODINGS)
def test_mask_encodings_decode_to_same_region(occluded_eye, tmp_path, name):
    mask = MASK_ENCODINGS[name](occluded_eye)
    if name.endswith(".npy"):
        np.save(tmp_path / name, mask)
    else:
        mask.save(tmp_path / name)
    result = irisure.check(occluded_eye.image, tmp_path / name)
    assert result.verdict == "accept"
    assert (result.segmentation.mask != occluded_eye.region).sum() < 0.02 * occluded_eye.region.sum()


def test_ambiguous_mask_error_names_mask_value_option(occluded_eye):
    mask = occluded_eye.region.astype(np.uint8) * 2
    mask[:20, :30] = 1
    with pytest.raises(irisure.IrisureError, match="--mask-value"):
        irisure.check(occluded_eye.image, mask)
    assert irisure.check(occluded_eye.image, mask, values=2).verdict == "accept"


def create_rgba_mask(eye, color):
    return Image.fromarray(eye.region[..., None] * np.array([*color, 255], np.uint8))


def create_binary_palette_mask(eye):
    image = Image.fromarray(eye.region.astype(np.uint8)).convert("P")
    image.putpalette([0, 0, 0, 255, 255, 255])
    return image


MASK_VALUES = {  # mask factory, and the `values` that select its iris
    "one bit": (lambda eye: Image.fromarray(eye.region), (1, 255, "white")),
    "one bit with a palette": (create_binary_palette_mask, (1, 255, "white")),
    "sixteen bits": (lambda eye: Image.fromarray(eye.region * np.uint16(65535)), (65535, "white")),
    "red layer": (lambda eye: create_rgba_mask(eye, (255, 0, 0)), (1, "red")),
    "black layer": (lambda eye: create_rgba_mask(eye, (0, 0, 0)), (1, "black")),
    "white layer": (lambda eye: create_rgba_mask(eye, (255, 255, 255)), (1, 255, "white")),
}


@pytest.mark.parametrize("name", MASK_VALUES)
def test_mask_values_match_displayed_color(occluded_eye, tmp_path, name):
    create_mask, values = MASK_VALUES[name]
    create_mask(occluded_eye).save(path := tmp_path / "mask.png")
    assert [irisure.check(occluded_eye.image, path, values=value).verdict for value in values] == ["accept"] * len(
        values
    )
    assert irisure.check(occluded_eye.image, path, values="blue").reason == "mask_empty"


def test_mask_size_mismatch_error_names_resize_option(occluded_eye):
    with pytest.raises(irisure.IrisureError, match=r"160x120.*320x240.*--resize-masks"):
        irisure.check(occluded_eye.image, occluded_eye.region[::2, ::2])
    assert irisure.check(occluded_eye.image, occluded_eye.region[::2, ::2], resize=True).verdict == "accept"


def test_select_returns_best_mask_and_rejects_if_all_are_incorrect(occluded_eye):
    incorrect, shifted = create_oversized_pupil_mask(occluded_eye), np.roll(occluded_eye.region, 40, axis=1)
    outcomes = [
        irisure.select(occluded_eye.image, masks, own=include_own)
        for masks, include_own in (
            ([shifted, occluded_eye.region, incorrect], False),
            ([shifted, incorrect], False),
            ([shifted, incorrect], True),
        )
    ]
    assert [(result.source, result.verdict) for result in outcomes] == [(1, "accept"), (1, "reject"), (2, "accept")]


@pytest.fixture
def mask_directories(occluded_eye, tmp_path):
    files = {f"images/{name}.png": occluded_eye.image for name in ("1/a", "2/a", "2/lone")}
    files |= {
        "first/1/a_mask.png": occluded_eye.region,
        "first/2/a_mask.png": create_oversized_pupil_mask(occluded_eye),
    }
    files |= {"second/1/a.png": create_oversized_pupil_mask(occluded_eye), "second/2/a.png": occluded_eye.region}
    for name, pixels in files.items():
        save_image(tmp_path / name, pixels)


def test_check_matches_by_directory_and_reports_missing_mask(run_cli, read_results, mask_directories):
    run_cli("check", "images", "--masks", "first", "-o", "run", "--features", expected_status=1)
    assert [row["reason"] for row in read_results()] == ["", "pupil_boundary", "mask_missing"]
    assert float(read_results()[0]["c2"]) == pytest.approx(0.4, abs=0.02)


def test_select_records_source_of_selected_mask(run_cli, read_results, mask_directories):
    run_cli("select", "images", "--masks", "first", "--masks", "second", "-o", "run", expected_status=1)
    assert [row["source"] for row in read_results()] == ["first/1/a_mask.png", "second/2/a.png", ""]


def test_geometry_table_accepts_semicolons_and_decimal_commas(
    run_cli, read_results, mask_directories, occluded_eye, tmp_path
):
    fields = ";".join(
        f"{value:.2f}".replace(".", ",") for value in (occluded_eye.iris.x, occluded_eye.iris.y, 70.25, 70.25, 0)
    )
    text = f"Messung\n\nImage;Iris X;Iris Y;Iris A;Iris B;Iris Angle\n1\\a.png;{fields}\n"
    (tmp_path / "shapes.csv").write_text(text, encoding="utf-8-sig")
    run_cli("check", "images", "--masks", "first", "--geometry", "shapes.csv", "-o", "run", expected_status=1)
    assert (read_results()[0]["iris_a"], read_results()[0]["verdict"]) == ("70.250", "accept")


LAYOUTS = {  # ({image: its mask, or ""}, *masks that match no image)
    "same stem in another directory": ({"a/1": "", "b/2": "b/2"}, "b/1"),
    "same stem under another ancestor": ({"a/left/1": "", "b/left/2": "b/left/2"}, "b/left/1"),
    "missing from the matching directory": ({"a/1": ""}, "b/1", "a/2"),
    "suffix in the matching directory": ({"a/1": "a/1_mask"}, "b/1"),
    "at two depths": ({"1": "1", "a/2": "a/2"},),
    "flat masks": ({"a/1": "1", "b/2": "2"},),
    "sibling directories": ({"a/photos/1": "a/drawn/1", "b/photos/2": "b/drawn/2"},),
}


def test_masks_match_inside_numbered_directories(run_cli, read_results, save_eye, small_eye):
    for directory in ("1/1", "1/2", "2/1", "2/2"):
        name = f"e{directory.replace('/', '')}.png"
        save_image(save_eye(f"eyes/{directory}/{name}").parent / "masks" / name, small_eye.region)
    run_cli("check", "eyes", "--masks", "eyes", "-o", "run")
    assert [row["verdict"] for row in read_results()] == ["accept"] * 4


@pytest.mark.parametrize("layout", LAYOUTS)
def test_mask_never_matches_across_conflicting_directories(
    run_cli, read_results, save_eye, small_eye, tmp_path, layout
):
    mask_by_image, *unmatched_masks = LAYOUTS[layout]
    for image in mask_by_image:
        save_eye(f"images/{image}.png")
    for name in filter(None, (*mask_by_image.values(), *unmatched_masks)):
        save_image(tmp_path / f"masks/{name}.png", small_eye.region)
    run_cli(
        "select", "images", "--masks", "masks", "-o", "run", expected_status=0 if all(mask_by_image.values()) else 1
    )
    assert [row["source"] or row["reason"] for row in read_results()] == [
        f"masks/{name}.png" if name else "mask_missing" for name in mask_by_image.values()
    ]
