"""Image-to-mask matching and output mask naming."""

import random
from pathlib import Path, PurePosixPath

import pytest

from irisure import IrisureError
from irisure.datasets.external_masks import MaskSource
from irisure.datasets.geometry_table import read_geometry
from irisure.datasets.identities import find_identities
from irisure.datasets.matching import match_files, match_table_rows, separate_images_and_masks
from irisure.datasets.naming import generate_mask_names, normalize_name

SEEDS = range(25)


def generate_relative_paths(rng, stems=("01", "02", "eye", "a.b"), extensions=(".jpg",)):
    """Return a random directory tree of uniform depth in which stems repeat across directories."""
    depth = rng.randrange(4)
    paths = {
        "/".join([*rng.choices(("s1", "s2", "left", "right"), k=depth), rng.choice(stems) + rng.choice(extensions)])
        for _ in range(20)
    }
    return rng.sample(sorted(paths), len(paths))


def write_geometry_table(path, rows):
    lines = [f"{image},{frame},{x},50,10,10,0" for image, frame, x in rows]
    path.write_text("\n".join(["image,frame,pupil_x,pupil_y,pupil_a,pupil_b,pupil_angle", *lines]))
    return path


@pytest.mark.parametrize(
    "name", ["eye.png", "EYE.PNG", "eye.jpg.png", "eye_mask.png", "eyemask.bmp", "gt-eye.png", "eye.jpg_seg.npy"]
)
def test_mask_name_variants_match(name):
    assert match_files(["/images/eye.jpg"], [f"/masks/{name}", "/masks/other.png"]) == [[f"/masks/{name}"]]


@pytest.mark.parametrize("name", ["eye1.png", "ey.png", "eye_iris.png", "mask.png"])
def test_different_stem_does_not_match(name):
    assert match_files(["/images/eye.jpg"], [f"/masks/{name}"]) == [[]]


def test_unicode_normalization_forms_match():
    assert match_files(["/images/Zo\u00eb.jpg"], ["/masks/zoe\u0308.png"]) == [["/masks/zoe\u0308.png"]]


@pytest.mark.parametrize(
    ("suffix", "names", "expected"),
    [
        ("", ["eye_seg.png", "eye_mask.png", "eye.png", "eye.jpg.png"], "eye.jpg.png"),
        ("", ["eye_seg.png", "eye_mask.png", "eye.png"], "eye.png"),
        ("", ["eye_seg.png", "eye_mask.png"], "eye_mask.png"),
        ("_Iris", ["eye_mask.png", "eye_pupil.png", "eye_iris.png"], "eye_iris.png"),
    ],
)
def test_naming_rule_precedence(suffix, names, expected):
    assert match_files(["/images/eye.jpg"], [f"/masks/{name}" for name in names], suffix) == [[f"/masks/{expected}"]]


def test_mask_in_conflicting_directory_does_not_match():
    images, masks = ["/images/a/01.jpg", "/images/b/02.jpg"], ["/masks/b/01.png", "/masks/b/02.png"]
    assert match_files(images, masks) == [[], ["/masks/b/02.png"]]


def test_mask_in_subdirectory_of_image_directory_matches():
    images, masks = ["/data/a/01.jpg", "/data/b/01.jpg"], ["/data/b/masks/01.png"]
    assert match_files(images[1:], masks) == [masks]


def test_two_masks_for_one_image_are_ambiguous():
    masks = ["/masks/eye.bmp", "/masks/eye.png"]
    assert match_files(["/images/eye.jpg"], masks) == [masks]


def test_one_mask_for_two_images_is_ambiguous():
    assert match_files(["/images/a/01.jpg", "/images/b/01.jpg"], ["/masks/01.png"]) == [["/masks/01.png"] * 2] * 2


def test_exact_table_row_matches_no_other_image():
    assert match_table_rows(["/a/01.jpg", "/b/01.jpg"], ["/a/01.jpg"]) == [["/a/01.jpg"], []]


def test_images_and_masks_in_one_directory_are_separated():
    images = ["/data/a.jpg", "/data/b.png", "/data/c.png"]
    masks = ["/data/a.png", "/data/b_mask.png", "/data/labels/c.png"]
    assert separate_images_and_masks(images + masks, images + masks) == (images, masks)


def test_nested_mask_directory_is_excluded_from_images():
    images, masks = ["/data/a.png"], ["/data/tool/a.png"]
    assert separate_images_and_masks(images + masks, masks) == (images, masks)


@pytest.mark.parametrize("pattern", ["/masks/{video}_{number}.png", "/masks/{video}/frame{number:04}.png"])
@pytest.mark.parametrize("first_number", [0, 1])
def test_frame_masks_match_by_video_and_number(pattern, first_number):
    expected = {
        f"/videos/{video}.mp4": {index: pattern.format(video=video, number=index + first_number) for index in range(3)}
        for video in ("left", "right")
    }
    source = MaskSource(Path("/masks"), [name for names in expected.values() for name in names.values()])
    matches = source.match_frames(dict.fromkeys(expected, 3))
    for video, names in expected.items():
        assert {index: reference.source for index, reference in matches[video].items()} == names


def test_geometry_rows_match_by_image_and_frame(tmp_path):
    table = write_geometry_table(tmp_path / "shapes.csv", [("v.mp4", 1, 41), ("a.png", "", 30), ("v.mp4", 0, 40)])
    geometries = read_geometry(table, ["/data/a.png", "/data/v.mp4", "/data/unlisted.png"])
    centers = [{frame: pupil.x for frame, (pupil, _) in frames.items()} for frames in geometries]
    assert centers == [{None: 30}, {0: 40, 1: 41}, {}]


def test_duplicate_geometry_rows_are_reported_with_line_numbers(tmp_path):
    table = write_geometry_table(tmp_path / "shapes.csv", [("a.png", "", 30), ("b.png", "", 30), ("a.png", "", 31)])
    with pytest.raises(IrisureError, match=r"shapes.csv: 2 rows match image 'a.png' \(lines 2 and 4\)"):
        read_geometry(table, ["a.png", "b.png"])


def test_geometry_row_for_two_images_is_reported(tmp_path):
    table = write_geometry_table(tmp_path / "shapes.csv", [("a.png", "", 30)])
    with pytest.raises(IrisureError, match="line 2: the row matches several images"):
        read_geometry(table, ["/data/1/a.png", "/data/2/a.png"])


def test_conflicting_identity_rows_are_reported_with_line_numbers(tmp_path):
    (tmp_path / "labels.csv").write_text("image,identity\na.png,1\nb.png,2\nb.png,2\na.png,3\n")
    assert find_identities([str(tmp_path / "b.png")], tmp_path / "labels.csv") == [("2", "2", "")]
    with pytest.raises(IrisureError, match=r"2 rows match image .*a.png' \(lines 2 and 5\)"):
        find_identities([str(tmp_path / "a.png")], tmp_path / "labels.csv")


@pytest.mark.parametrize(
    ("images", "expected"),
    [
        (["/data/a/01.jpg"], ["01.png"]),
        (["/data/a/01.jpg", "/data/b/01.jpg"], ["a/01.png", "b/01.png"]),
        (["/data/01.jpg", "/data/01.bmp", "/data/01.BMP"], ["01.png", "01.bmp.png", "01.BMP.2.png"]),
        (["/data/01.jpg", "/data/01.png/02.jpg"], ["01.jpg.png", "01.png/02.png"]),
        (["/data/\udcff.jpg"], ["?.png"]),
    ],
)
def test_generated_mask_names(images, expected):
    assert list(generate_mask_names(images)) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_mask_names_are_unique_and_relative(seed):
    rng = random.Random(seed)
    paths = generate_relative_paths(rng, ("a", "A", "a.jpg", "\u00e9", "e\u0301"), (".jpg", ".JPG", ".png"))
    images = [f"/data/{path}" for path in (*paths, "a.png/b.jpg", "a.jpg")]
    names = [PurePosixPath(normalize_name(name)) for name in generate_mask_names(images)]
    assert len(set(names)) == len(images)
    assert not any(name.is_absolute() or ".." in name.parts for name in names)
    assert set(names).isdisjoint(parent for name in names for parent in name.parents)


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_mask_names_match_their_images(seed):
    rng = random.Random(seed)
    images = [f"/data/{path}" for path in generate_relative_paths(rng, extensions=(".jpg", ".bmp"))]
    masks = [f"/run/masks/{name}" for name in generate_mask_names(images)]
    assert match_files(images, rng.sample(masks, len(masks))) == [[mask] for mask in masks]


@pytest.mark.parametrize("seed", SEEDS)
def test_image_with_missing_mask_gets_no_other_mask(seed):
    rng = random.Random(seed)
    paths, ending = generate_relative_paths(rng), rng.choice([".png", "_mask.png", ".jpg.png", "-gt.bmp"])
    expected = [[f"/masks/{path.removesuffix('.jpg')}{ending}"] if rng.random() < 0.7 else [] for path in paths]
    masks = sorted(mask for matches in expected for mask in matches)
    assert match_files([f"/images/{path}" for path in paths], masks) == expected
