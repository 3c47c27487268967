"""Biometric records, annotation formats, other tools' output and exports."""

import json
import struct
from contextlib import suppress

import nistitl
import numpy as np
import pillow_heif
import pytest
from helpers import invoke_cli, save_image
from PIL import Image
from pyarrow import parquet
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

import irisure
from irisure import EyeScene, render_eye
from irisure.geometry.masks import compute_iou
from irisure.io.annotations import read_annotations
from irisure.io.classic_tools import read_sidecar_geometry
from irisure.io.records import read_biometric_record

ELLIPSE_COLUMNS = [f"{part}_{key}" for part in ("pupil", "iris") for key in "xyab"]


def get_ellipse_parameters(row):
    return [float(row[column]) for column in ELLIPSE_COLUMNS]


@pytest.fixture(scope="module")
def export_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("exported")
    for index, name in enumerate(("1/a b.png", "2/a b.png", "2/目.png")):
        scene = EyeScene(index, size=(320, 240), iris_radius=64, gaze=(14 * index, 5), openness=0.7)
        save_image(directory / "eyes" / name, render_eye(scene).image)
    invoke_cli(directory, "segment", "eyes", "-o", "run")
    for export_format in ("coco", "cvat", "label-studio", "osiris", "usit", "iso"):
        invoke_cli(directory, "export", "run", "--to", export_format, "-o", export_format)
    return directory


@pytest.mark.parametrize(
    ("export_format", "tolerance"), [("coco", 0.02), ("cvat", 0.002), ("label-studio", 0.002), ("osiris", 0.3)]
)
def test_export_round_trip_preserves_mask_and_ellipses(
    run_cli, read_results, export_directory, tmp_path, export_format, tolerance
):
    run_cli("check", export_directory / "eyes", "--masks", export_directory / export_format, "-o", "run")
    assert len(read_results()) == 3
    for before, after in zip(read_results(export_directory / "run"), read_results(), strict=True):
        assert (export_directory / "run" / before["mask"]).read_bytes() == (
            tmp_path / "run" / after["mask"]
        ).read_bytes()
        assert get_ellipse_parameters(after) == pytest.approx(get_ellipse_parameters(before), abs=tolerance)


def test_coco_rle_interoperates_with_pycocotools(export_directory, tmp_path):
    coco = COCO(export_directory / "coco")
    expected_mask = np.asarray(Image.open(export_directory / "run" / "masks" / "1" / "a b.png")) > 0
    assert (coco.annToMask(coco.anns[1]) == expected_mask).all()
    coco.anns[1]["segmentation"]["counts"] = coco_mask.encode(np.asfortranarray(expected_mask))["counts"].decode()
    (tmp_path / "packed.json").write_text(json.dumps(coco.dataset))
    assert (read_annotations(tmp_path / "packed.json")["1/a b.png"].render("")[0] == expected_mask).all()


def test_cvat_ellipses_and_eyelid_polygon_render_to_mask(eye, tmp_path):
    eyelid_points = ";".join(f"{x + 0.5},{y + 0.5}" for x, y in [(200, 0), *eye.upper_lid, (440, 0)])
    ellipses = "".join(
        f'<ellipse label="{label}" cx="{ellipse.x + 0.5}" cy="{ellipse.y + 0.5}" rx="{ellipse.a}" ry="{ellipse.b}"/>'
        for label, ellipse in (("Iris", eye.iris), ("Pupil", eye.pupil))
    )
    eyelid = f'<polygon label="eyelid" points="{eyelid_points}"/>'
    image = f'<image name="e.png" width="640" height="480">{ellipses}{eyelid}</image>'
    (tmp_path / "annotations.xml").write_text(f"<annotations>{image}</annotations>")
    mask, pupil, _ = read_annotations(tmp_path / "annotations.xml")["e.png"].render("")
    assert compute_iou(mask[:260], eye.region[:260]) > 0.95  # excludes the lower eyelid, which is not annotated
    assert pupil.distance_to(eye.pupil) < 0.01


def test_annotation_labels_are_classified_by_keyword(run_cli, read_results, save_eye, small_eye, tmp_path):
    iris_labels = ("valid_iris", "SolidIris", "unoccluded iris", "non-occluded iris", "iris without pupil and lids")
    occlusion_labels = (
        "upper_lid",
        "Eyelids",
        "lowerlid",
        "uplid",
        "UpperLID2",
        "eyelashes",
        "invalid_iris",
        "occluded iris",
    )
    pairs = [
        *((iris_label, "eyelid") for iris_label in iris_labels),
        *(("iris", occlusion_label) for occlusion_label in occlusion_labels),
    ]
    ellipse, images = small_eye.iris, ""
    for index, (iris_label, occlusion_label) in enumerate(pairs):
        save_eye(f"eyes/{index:02}.png")
        images += (
            f'<image name="{index:02}.png" width="240" height="180">'
            f'<ellipse label="{iris_label}" cx="{ellipse.x}" cy="{ellipse.y}" rx="{ellipse.a}" ry="{ellipse.b}"/>'
            f'<polygon label="{occlusion_label}" points="0,0;240,0;240,70;0,70"/></image>'
        )
    (tmp_path / "annotations.xml").write_text(f"<annotations>{images}</annotations>")
    run_cli("check", "eyes", "--masks", "annotations.xml", "-o", "run")
    for labels, row in zip(pairs, read_results(), strict=True):
        mask = np.asarray(Image.open(tmp_path / "run" / row["mask"]))
        assert (mask[:69].any(), mask[70:].any()) == (False, True), labels


def test_usit_points_lie_on_boundaries(read_results, export_directory):
    row = read_results(export_directory / "run")[0]
    points = np.loadtxt(export_directory / "usit" / "1" / "a b.inner.txt", int)
    assert points.mean(axis=0) == pytest.approx(get_ellipse_parameters(row)[:2], abs=0.2)
    upper, lower = (np.loadtxt(export_directory / "usit" / "1" / f"a b.{lid}.txt")[:, 1] for lid in ("upper", "lower"))
    assert upper.max() < float(row["iris_y"]) < lower.min()


def test_iso_export_is_valid_segmentation_input(run_cli, read_results, export_directory, tmp_path):
    run_cli("segment", export_directory / "iso", "-o", "run")
    assert len(read_results()) == 3
    for before, after in zip(read_results(export_directory / "run"), read_results(), strict=True):
        assert after["verdict"] == "accept"
        # The semi-minor axes: these eyes look sideways, so the major axis of the limbus ends behind the eyelids.
        assert get_ellipse_parameters(after)[3::4] == pytest.approx(get_ellipse_parameters(before)[3::4], rel=0.03)
    data = (export_directory / "iso" / "1" / "a b.iso2011").read_bytes()
    assert (struct.unpack_from(">I", data, 8)[0], data[38], data[68:72]) == (len(data), 7, b"\x89PNG")


def create_type_17_record(image):
    message = nistitl.Message()
    message.TOT = "TEST"
    for side in (2, 1):
        record = nistitl.AsciiRecord(17)
        record.IDC = side
        for field_number, value in {3: side, 6: image.shape[1], 7: image.shape[0], 11: "NONE", 12: 8}.items():
            record += nistitl.Field(17, field_number, type="F")
            record[field_number].value = str(value)
        record += nistitl.BinaryField(17, 999)
        record[999].value = image.tobytes()
        message += record
    return message.NIST


def test_record_yields_one_row_per_image(run_cli, read_results, small_eye, tmp_path):
    (tmp_path / "both.an2").write_bytes(create_type_17_record(small_eye.image))
    (tmp_path / "truncated.an2").write_bytes(create_type_17_record(small_eye.image)[:-500])
    run_cli("segment", "both.an2", "truncated.an2", "-o", "run", expected_status=1)
    rows = [(row["frame"], row["side"], row["verdict"]) for row in read_results()]
    assert rows == [
        ("0", "left", "accept"),
        ("1", "right", "accept"),
        ("0", "left", "accept"),
        ("1", "right", "error"),
    ]


def test_real_records_and_osiris_and_usit_outputs_are_parsed(run_cli, read_results, shared_directory):
    sizes = {"iris01.iso2011": [(47, 76)], "Sample_IRIS.iso": [(480, 640)], "Sample-2Eyes.raw": [(480, 640)] * 2}
    for name, expected in (sizes | {"type-17-iris.an2": [(312, 449)]}).items():
        records = read_biometric_record(str(shared_directory / "samples" / name))
        assert ([record.read().gray.shape for record in records], records[0].side) == (expected, "left")
    osiris, usit = (
        read_sidecar_geometry(str(shared_directory / "samples" / tool / "S1005L01_mask.png"))
        for tool in ("osiris", "usit")
    )
    assert (usit[0].x, usit[0].a) == pytest.approx((167.237, 90.1813 / 2))
    assert all(first.distance_to(second) < 0.16 * first.a for first, second in zip(osiris, usit, strict=True))


@pytest.mark.parametrize(
    "name", ["coco", "cvat", "label-studio", "iso/1/a b.iso2011", "an2", "2005", "osiris/1/a b_para.txt"]
)
def test_fuzzed_files_raise_only_irisure_error(export_directory, tmp_path, name):
    header = b"IIR\x00010\x00" + bytes(6) + struct.pack(">BH4xHHHBB16x", 1, 45, 2, 8, 8, 8, 0)
    generated = {
        "an2": create_type_17_record(np.zeros((8, 8), np.uint8)),
        "2005": header + struct.pack(">BH7xI64x", 1, 1, 64),
    }
    original = generated.get(name) or (export_directory / name).read_bytes()
    rng, path = np.random.default_rng(0), tmp_path / "x_para.txt"

    def parse_file():
        if name.startswith("osiris"):
            return read_sidecar_geometry(str(tmp_path / "x_mask.bmp"))
        if name in ("coco", "cvat", "label-studio"):
            return [item.render("") for item in read_annotations(path).values()]
        return [item.read() for item in read_biometric_record(str(path))]

    path.write_bytes(original)
    assert parse_file()
    for _ in range(250):
        data = bytearray(original[: rng.integers(len(original))] if rng.random() < 0.1 else original)
        for offset in rng.integers(min(len(data), rng.choice((90, 10**6))) or 1, size=rng.integers(1, 4)):
            data[offset : offset + 1] = rng.choice([b"9", b"-", b"0", b"999999", b"\xff", b"\x00", b"e", b"", b"."])
        path.write_bytes(data)
        with suppress(irisure.IrisureError):
            parse_file()


def test_oversized_annotation_is_refused_before_rendering(tmp_path):
    image = '<image name="e.png" width="900000" height="900000"><polygon label="iris" points="0,0;9,9;9,0"/></image>'
    (tmp_path / "oversized.xml").write_text(f"<annotations>{image}</annotations>")
    with pytest.raises(irisure.IrisureError, match="the limit is"):
        read_annotations(tmp_path / "oversized.xml")["e.png"].render("oversized.xml")


def test_heic_image_is_segmented(small_eye, tmp_path):
    pillow_heif.from_pillow(Image.fromarray(small_eye.image).convert("RGB")).save(tmp_path / "eye.HEIC", quality=95)
    assert compute_iou(irisure.segment(tmp_path / "eye.HEIC").segmentation.region, small_eye.region) > 0.9


def test_parquet_export_has_typed_columns(run_cli, read_results, export_directory, tmp_path):
    run_cli("export", export_directory / "run", "--to", "parquet", "-o", "run.parquet")
    (row, *_) = parquet.read_table(tmp_path / "run.parquet").to_pylist()
    csv_row = read_results(export_directory / "run")[0]
    assert (row["image"], row["iris_x"], row["frame"]) == (csv_row["image"], float(csv_row["iris_x"]), None)
    output = run_cli("export", export_directory / "run", "--to", "coco", "-o", "run.parquet", expected_status=2)
    assert "exists already" in output.stderr


def test_scores_export_to_pyeer_and_bob(run_cli, tmp_path):
    lines = ["probe,reference,distance", "1/a,1/b,0.1", "1/a,2/a,0.45", "1/b,2/a,"]
    (tmp_path / "scores.csv").write_text("\n".join(lines))
    for export_format in ("pyeer", "bob"):
        run_cli("export", "scores.csv", "--to", export_format, "--identities", "folders", "-o", export_format)
    assert [(tmp_path / "pyeer" / f"{name}.txt").read_text() for name in ("genuine", "impostor")] == [
        "0.10000\n",
        "0.45000\n",
    ]
    assert (tmp_path / "bob").read_text() == "1 -0.10000\n-1 -0.45000\n"


def test_csv_table_is_accepted_as_input_list(run_cli, read_results, save_eye, tmp_path):
    save_eye("eyes/a.png")
    (tmp_path / "list.csv").write_text("My eyes\nNote;IMAGE\n\nfirst;eyes\\a.png\n;\n", encoding="utf-8-sig")
    run_cli("segment", "list.csv", "-o", "run")
    assert [row["verdict"] for row in read_results()] == ["accept"]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_non_utf8_table_error_names_required_encoding(save_eye, tmp_path, encoding):
    (tmp_path / "t.csv").write_text("image,identity\na.png,Zoë\n", encoding=encoding)
    for inputs in (tmp_path / "t.csv", save_eye("a.png")):
        with pytest.raises(irisure.IrisureError, match="CSV UTF-8"):
            irisure.encode_all(inputs, identities=tmp_path / "t.csv")
