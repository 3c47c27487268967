"""Every shape of an annotation file is read, or named in an error."""

import json

import numpy as np
import pytest
from helpers import save_image
from label_studio_sdk.converter import Converter, brush
from PIL import Image

from irisure import Ellipse, EyeScene, render_eye
from irisure.datasets.external_masks import MaskSource, open_mask_source
from irisure.datasets.matching import match_files
from irisure.errors import ImageError
from irisure.geometry.masks import compute_iou
from irisure.io.masks import MaskStyle

HEIGHT, WIDTH = SHAPE = (180, 240)
IRIS, PUPIL = Ellipse(120, 90, 50, 50), Ellipse(120, 90, 20, 20)
ANNULUS = IRIS.mask(SHAPE) & ~PUPIL.mask(SHAPE)
HASH = "0123456789abcdef" * 2


def format_shape(tag, label, points):
    coordinates = ";".join(f"{x + 0.5},{y + 0.5}" for x, y in points)
    return f'<{tag} label="{label}" points="{coordinates}"/>'


def format_ellipse(label, ellipse):
    center = f'cx="{ellipse.x + 0.5}" cy="{ellipse.y + 0.5}"'
    return f'<ellipse label="{label}" {center} rx="{ellipse.a}" ry="{ellipse.b}" rotation="{ellipse.angle}"/>'


ELLIPSES = format_ellipse("iris", IRIS) + format_ellipse("pupil", PUPIL)


def read_annotation(path, *mask_labels):
    (reference,) = open_mask_source(path).match_images(["my eye.png"])
    return reference.read("my eye.png", SHAPE, MaskStyle.from_options((), False, mask_labels))


@pytest.fixture
def read_cvat(tmp_path):
    """`read_cvat(shapes, *mask_labels)` returns (mask, pupil, iris)."""

    def read_shapes(shapes, *mask_labels):
        image = f'<image name="my eye.png" width="{WIDTH}" height="{HEIGHT}">{shapes}</image>'
        (tmp_path / "annotations.xml").write_text(f"<annotations>{image}</annotations>")
        return read_annotation(tmp_path / "annotations.xml", *mask_labels)

    return read_shapes


def test_unknown_label_is_an_error_until_mapped(run_cli, read_results, save_eye, read_cvat, small_eye, tmp_path):
    save_eye("my eye.png")
    corner = format_shape("polygon", "Mask", [(0, 0), (40, 0), (40, 40), (0, 40)])
    shapes = corner + format_ellipse("limbus", small_eye.iris) + format_ellipse("pupil", small_eye.pupil)
    assert read_cvat(shapes, "mask=ignore")[0].sum() > 4000
    arguments = ("check", "my eye.png", "--masks", "annotations.xml", "-o")
    run_cli(*arguments, "run", expected_status=1)
    assert read_results()[0]["reason"] == "mask_ambiguous"
    assert "--mask-label Mask=PART" in read_results()[0]["message"]
    run_cli(*arguments, "mapped", "--mask-label", "Mask=iris")
    (row,) = read_results("mapped")
    assert row["verdict"] != "accept"
    assert not np.asarray(Image.open(tmp_path / "mapped" / row["mask"]))[42:].any()
    assert "LABEL=PART" in run_cli(*arguments, "bad", "--mask-label", "Mask=retina", expected_status=2).stderr


def test_only_label_of_a_file_is_the_iris(read_cvat, tmp_path):
    assert (read_cvat(format_ellipse("object", IRIS))[0] == IRIS.mask(SHAPE)).all()
    images = "".join(
        f'<image name="{name}.png" width="240" height="180">{format_ellipse(label, IRIS)}</image>'
        for name, label in (("my eye", "object"), ("other", "iris"))
    )
    (tmp_path / "two.xml").write_text(f"<annotations>{images}</annotations>")
    with pytest.raises(ImageError, match="'object' is of no known part"):
        read_annotation(tmp_path / "two.xml")


@pytest.mark.parametrize(
    ("outer", "inner"),
    [("iris_outer", "iris_inner"), ("OuterBoundary", "InnerBoundary"), ("outer", "inner"), ("iris", "iris")],
)
@pytest.mark.parametrize("tag", ["polygon", "polyline"])
def test_two_boundaries_form_an_annulus(read_cvat, tag, outer, inner):
    mask, pupil, _ = read_cvat(format_shape(tag, outer, IRIS.outline()) + format_shape(tag, inner, PUPIL.outline()))
    assert compute_iou(mask, ANNULUS) > 0.99
    assert pupil.distance_to(PUPIL) < 0.1


def test_arcs_and_points_are_fitted_by_ellipses(read_cvat):
    arcs = "".join(format_shape("polyline", "limbus", IRIS.outline()[start : start + 16]) for start in (0, 32))
    _, pupil, iris = read_cvat(arcs + format_shape("points", "pupil", PUPIL.outline(8)))
    assert max(pupil.distance_to(PUPIL), iris.distance_to(IRIS)) < 0.1


@pytest.mark.parametrize("labels", [("upper_lid", "lower_lid"), ("eyelid", "eyelid")])
@pytest.mark.parametrize(("roll", "openness"), [(0, 0.7), (0, 0.35), (180, 0.6), (80, 0.6)])
def test_eyelid_polylines_bound_the_iris(read_cvat, labels, roll, openness):
    eye = render_eye(EyeScene(size=(WIDTH, HEIGHT), iris_radius=42, tilt=roll, openness=openness))
    eyelids = format_shape("polyline", labels[0], eye.upper_lid) + format_shape("polyline", labels[1], eye.lower_lid)
    mask, _, _ = read_cvat(format_ellipse("iris", eye.iris) + format_ellipse("pupil", eye.pupil) + eyelids)
    assert compute_iou(mask, eye.region) > 0.96


@pytest.mark.parametrize(
    ("label", "y", "options", "visible_rows"),
    [
        ("eyelid", 60.5, (), np.s_[61:]),
        ("eyelid", 120.5, (), np.s_[:121]),
        ("upper lid", 60.5, (), np.s_[61:]),
        ("upper lid", 100.5, ("upper lid=upper_eyelid",), np.s_[101:]),
    ],
)
def test_single_eyelid_polyline_hides_its_side(read_cvat, label, y, options, visible_rows):
    expected = np.zeros(SHAPE, bool)
    expected[visible_rows] = ANNULUS[visible_rows]
    assert (read_cvat(ELLIPSES + format_shape("polyline", label, [(140, y), (100, y)]), *options)[0] == expected).all()


@pytest.mark.parametrize(("top", "bottom"), [(59.5, 120.5), (99.5, 125.5)])
def test_aperture_polygon_is_not_subtracted(read_cvat, top, bottom):
    points = [(20, top), (220, top), (220, bottom), (20, bottom)]
    expected = ANNULUS & (np.abs(np.arange(HEIGHT) - (top + bottom) / 2) < (bottom - top) / 2)[:, None]
    with pytest.raises(ImageError, match="--mask-label eyelid=PART, with PART one of aperture"):
        read_cvat(ELLIPSES + format_shape("polygon", "eyelid", points))
    assert (read_cvat(ELLIPSES + format_shape("polygon", "eyelid", points), "eyelid=aperture")[0] == expected).all()
    assert (read_cvat(ELLIPSES + format_shape("polygon", "eye opening", points))[0] == expected).all()


@pytest.mark.parametrize(
    ("shape", "key"),
    [
        ('<box label="iris" xtl="70" ytl="40" xbr="170" ybr="140"/>', "box:iris"),
        ('<skeleton label="eyelid"/>', "other:eyelid"),
        (format_shape("points", "pupil_center", [(120, 90)]), "pupil_center"),
        (format_shape("points", "pupil", [(120, 90)]), "points:pupil"),
        (format_shape("polyline", "eyelash", [(100, 40), (105, 70)]), "polyline:eyelash"),
        (format_shape("polyline", "upper_lid", [(20, 120), (220, 120)]), "upper_lid"),
        (format_shape("polygon", "sclera", [(20, 60), (220, 60), (220, 120), (20, 120)]), "sclera"),
        (format_ellipse("iris_2", Ellipse(120, 90, 30, 30)), "iris_2"),
    ],
)
def test_unusable_shape_is_named_with_its_option(read_cvat, shape, key):
    with pytest.raises(ImageError, match=f"--mask-label {key}=PART"):
        read_cvat(ELLIPSES + shape)
    assert (read_cvat(ELLIPSES + shape, f"{key}=ignore")[0] == ANNULUS).all()


def test_occlusion_box_is_subtracted(read_cvat):
    mask, _, _ = read_cvat(ELLIPSES + '<box label="glint" xtl="80" ytl="88" xbr="90" ybr="92" rotation="90"/>')
    assert np.argwhere(ANNULUS & ~mask)[[0, -1]].tolist() == [[85, 83], [94, 86]]


def create_label_studio_task(values, is_separate=False, size=(WIDTH, HEIGHT)):
    """`values` has (tool, label, geometry) tuples."""
    results = []
    for index, (tool, label, value) in enumerate(values):
        common = {"id": f"r{index}", "to_name": "image", "original_width": size[0], "original_height": size[1]}
        if is_separate:
            results.append(common | {"from_name": tool, "type": tool, "value": value})
        label_type = "labels" if is_separate else f"{tool}labels"
        results.append(common | {"from_name": "label", "type": label_type, "value": value | {label_type: [label]}})
    annotation = {"id": 1, "completed_by": 1, "result": results}
    return {"id": 1, "data": {"image": "/data/upload/3/1a2b3c4d-my_eye.png"}, "annotations": [annotation]}


def create_polygon_value(ellipse):
    return {"points": ((ellipse.outline() + 0.5) * 100 / (WIDTH, HEIGHT)).tolist()}


@pytest.mark.parametrize("size", [(WIDTH, HEIGHT), (None, None)])
@pytest.mark.parametrize("is_separate", [False, True])
@pytest.mark.parametrize("tool", ["polygon", "brush"])
def test_label_studio_results_are_read(tmp_path, tool, is_separate, size):
    rle = brush.mask2rle(IRIS.mask(SHAPE).astype(np.uint8) * 255)
    iris = {"format": "rle", "rle": rle} if tool == "brush" else create_polygon_value(IRIS)
    pupil = {"x": 12050 / WIDTH, "y": 9050 / HEIGHT, "radiusX": 2000 / WIDTH, "radiusY": 2000 / HEIGHT, "rotation": 0}
    task = create_label_studio_task([(tool, "Iris", iris), ("ellipse", "Pupil", pupil)], is_separate, size)
    (tmp_path / "tasks.json").write_text(json.dumps([task]))
    mask, pupil, _ = read_annotation(tmp_path / "tasks.json")
    assert compute_iou(mask, ANNULUS) > 0.99
    assert pupil.distance_to(PUPIL) < 1e-6


@pytest.mark.parametrize(("export_format", "is_separate"), [("COCO", False), ("JSON_MIN", False), ("JSON_MIN", True)])
def test_exports_of_label_studio_converter_are_read(tmp_path, export_format, is_separate):
    values = [("polygon", "iris", create_polygon_value(IRIS)), ("polygon", "pupil", create_polygon_value(PUPIL))]
    task = create_label_studio_task(values, is_separate)
    task["data"]["image"] = str(save_image(tmp_path / "media/upload/3/1a2b3c4d-my_eye.png", ANNULUS))
    (tmp_path / "tasks.json").write_text(json.dumps([task]))
    tag = "Labels" if is_separate else "PolygonLabels"
    tools = f'<{tag} name="label" toName="image"><Label value="iris"/><Label value="pupil"/></{tag}>'
    tools += '<Polygon name="polygon" toName="image"/>' * is_separate
    converter = Converter(f'<View><Image name="image" value="$image"/>{tools}</View>', None, download_resources=False)
    converter.convert(str(tmp_path / "tasks.json"), str(tmp_path / "export"), export_format, is_dir=False)
    assert compute_iou(read_annotation(tmp_path / "export" / "result.json")[0], ANNULUS) > 0.99


def test_coco_image_without_size_has_size_of_input(tmp_path):
    annotation = {"image_id": 1, "category_id": 1, "segmentation": [(IRIS.outline() + 0.5).ravel().tolist()]}
    images = [{"id": index, "file_name": name, "width": None} for index, name in enumerate(("b.png", "my eye.png"))]
    content = {"images": images, "annotations": [annotation], "categories": [{"id": 1, "name": "iris"}]}
    (tmp_path / "coco.json").write_text(json.dumps(content))
    assert compute_iou(read_annotation(tmp_path / "coco.json")[0], IRIS.mask(SHAPE)) > 0.99


@pytest.mark.parametrize(
    "pattern",
    [
        "images/1a2b3c4d-eye_{}.v2.png",
        "images/0f0f0f0f__1a2b3c4d-eye_{}.v2.png",
        f"train/eye-{{}}-v2_png.rf.{HASH}.jpg",
        f"train/eye-{{}}-v2_PNG.rf.{HASH}_mask.png",
    ],
)
def test_renamed_uploads_match_their_images(pattern):
    images = [f"eyes/eye ({number}).v2.png" for number in (1, 2, 3)]
    names = [pattern.format(number) for number in (2, 1)]
    assert match_files(images, names) == [[names[1]], [names[0]], []]
    assert match_files(names, images) == [[images[1]], [images[0]]]


def test_restored_names_do_not_match_other_images():
    assert match_files(["!!!.png"], ["eye.png"]) == [[]]
    assert match_files(["20240101-eye.png"], ["20240102-eye.png"]) == [[]]


@pytest.mark.parametrize("pattern", ["{0}a2b3c4d-00000{0}.png", f"00000{{0}}_png.rf.{HASH}.jpg"])
def test_renamed_frames_keep_their_numbers(tmp_path, pattern):
    names = {frame: pattern.format(frame) for frame in (2, 5, 7)}
    references = MaskSource(tmp_path, list(names.values())).match_frames({"eye.mp4": 10})["eye.mp4"]
    assert {frame: reference.names[0] for frame, reference in references.items()} == names
