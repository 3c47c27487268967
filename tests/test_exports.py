"""Exports, as the programs that consume them read them."""

import json
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from helpers import PROJECT_ROOT, invoke_cli, read_csv, save_image
from label_studio_sdk.converter.brush import decode_rle
from label_studio_sdk.label_interface import LabelInterface
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from pyeer.eer_stats import calculate_roc, get_eer_values

from irisure import Ellipse, EyeScene, render_eye
from irisure.geometry.masks import compute_iou
from irisure.io.iso_crop import crop_and_mask
from irisure.io.manuseg import format_manuseg_files
from irisure.segmentation.mask_fitting import fit_segmentation

LABELING_CONFIG = """<View><Image name="image" value="$image"/>
<BrushLabels name="brush" toName="image"><Label value="iris"/></BrushLabels>
<EllipseLabels name="ellipse" toName="image"><Label value="pupil"/><Label value="limbus"/></EllipseLabels></View>"""


@pytest.fixture(scope="module")
def run(tmp_path_factory, small_eye):
    """A run of the images c, a and b, in this order. b shows no eye."""
    directory = tmp_path_factory.mktemp("exports")
    for name, image in (("c", small_eye.image), ("a", small_eye.image), ("b", np.zeros_like(small_eye.image))):
        save_image(directory / f"{name}.png", image)
    invoke_cli(directory, "segment", "c.png", "a.png", "b.png", "-o", "run", "--jobs", 1)
    return directory / "run"


def export_cvat_ids(run_cli, directory, run, *options):
    run_cli("export", run, "--to", "cvat", "-o", "cvat.xml", *options)
    root = ElementTree.parse(directory / "cvat.xml").getroot()
    assert [name.text for name in root.findall("meta/task/labels/label/name")] == ["iris", "pupil", "limbus"]
    return {image.get("name"): int(image.get("id")) for image in root.iter("image")}


def test_cvat_id_is_index_among_all_sorted_images(run_cli, run, tmp_path):
    assert export_cvat_ids(run_cli, tmp_path, run, "--only", "accept") == {"c.png": 2, "a.png": 0}


def test_cvat_id_is_frame_number_of_video(run_cli, tmp_path):
    run_cli("segment", PROJECT_ROOT / "tests/data/v1/video.mp4", "-o", "run", "--jobs", 1)
    frames = [int(row["frame"]) for row in read_csv(tmp_path / "run/results.csv") if row["verdict"] == "accept"]
    assert frames[-1] >= len(frames)  # the blink leaves a gap
    assert list(export_cvat_ids(run_cli, tmp_path, "run", "--only", "accept").values()) == frames


def test_cvat_id_is_no_frame_if_task_is_unknown(run_cli, save_eye, tmp_path):
    (save_eye("eyes/b.png").parent / "a.png").touch()
    run_cli("segment", "eyes", "-o", "run", "--jobs", 1, expected_status=1)
    assert export_cvat_ids(run_cli, tmp_path, "run") == {"b.png": 10**9}


def test_coco_evaluation_counts_every_iris(run_cli, run, tmp_path):
    run_cli("export", run, "--to", "coco", "-o", "coco.json")
    truth = COCO(tmp_path / "coco.json")
    detections = [
        {key: instance[key] for key in ("image_id", "category_id")}
        | {"segmentation": truth.annToRLE(instance), "score": 1}
        for instance in truth.anns.values()
    ]
    evaluation = COCOeval(truth, truth.loadRes(detections))
    evaluation.params.catIds = truth.getCatIds(catNms=["iris"])
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)  # the average precision


def test_label_studio_validates_and_decodes_predictions(run_cli, run, tmp_path):
    run_cli("export", run, "--to", "label-studio", "-o", "tasks.json")
    predictions = [task["predictions"][0] for task in json.loads((tmp_path / "tasks.json").read_text())]
    interface = LabelInterface(LABELING_CONFIG)
    assert [interface.validate_prediction(prediction, return_errors=True) for prediction in predictions] == [[]] * 3
    expected = np.asarray(Image.open(run / "masks" / "c.png"))
    assert (
        np.reshape(decode_rle(predictions[0]["result"][0]["value"]["rle"]), (180, 240, 4))[..., 3] == expected
    ).all()


def test_pyeer_computes_same_eer(run_cli, tmp_path):
    rng = np.random.default_rng(0)
    lines = [f"a{index},b{index},{rng.normal(0.3, 0.05):.5f},{index},{index}" for index in range(200)]
    lines += [f"a{index},c{index},{rng.normal(0.42, 0.03):.5f},{index},{index + 1}" for index in range(200)]
    (tmp_path / "s.csv").write_text("\n".join(["probe,reference,distance,probe_identity,reference_identity", *lines]))
    run_cli("export", "s.csv", "--to", "pyeer", "-o", "pyeer")
    genuine, impostor = (np.loadtxt(tmp_path / "pyeer" / f"{name}.txt").tolist() for name in ("genuine", "impostor"))
    *_, eer = get_eer_values(*calculate_roc(genuine, impostor, ds_scores=True)[1:])
    assert f"| EER | {eer:.2%} " in run_cli("evaluate", "s.csv").stdout


def fit_manuseg_parabola(text, width):
    """Solve the normal equations in float32, as manuseg does, and return y at each column."""
    x, y = np.loadtxt(text.splitlines(), np.float32).T
    design = np.vander(x, 3).astype(np.float32)
    coefficients = cv2.invert(design.T @ design)[1] @ design.T @ y
    return np.polyval(coefficients, np.arange(width))


@pytest.mark.parametrize(("center_x", "radius"), [(320, 100), (560, 40), (1800, 60)])
@pytest.mark.parametrize("depth", [0, 0.06, 0.15, 0.7])
@pytest.mark.parametrize("slope", [0, 0.3])
def test_manuseg_eyelids_keep_the_visible_iris(center_x, radius, depth, slope):
    shape, iris = (300, 1920), Ellipse(center_x, 150, radius, radius)
    y, x = np.ogrid[: shape[0], : shape[1]]
    eyelid_y = 150 - radius * (1 - depth) + slope * (x - center_x) + 0.15 * (x - center_x) ** 2 / radius
    annulus = iris.mask(shape) & ~iris.scale(0.3).mask(shape)
    mask = annulus & (y > eyelid_y)
    files = format_manuseg_files(fit_segmentation(mask, iris.scale(0.3), iris))
    upper_y, lower_y = (fit_manuseg_parabola(files[name], shape[1]) for name in ("upper", "lower"))
    assert compute_iou(annulus & (y > upper_y) & (y < lower_y), mask) > 0.97


def test_inverted_eye_keeps_its_eyelids_after_reload(run_cli, read_results, tmp_path):
    eye = render_eye(EyeScene(size=(320, 240), iris_radius=64, tilt=180, openness=0.6))
    run_cli("segment", save_image(tmp_path / "eye.png", eye.image), "-o", "run")
    assert abs(float(read_results()[0]["roll"])) > 160
    assert (
        "rolled by"
        in run_cli("export", "run", "--to", "usit", "-o", "usit", "--only", read_results()[0]["verdict"]).stderr
    )
    upper, lower = (np.loadtxt(tmp_path / "usit" / f"eye.{name}.txt")[:, 1].mean() for name in ("upper", "lower"))
    assert lower < eye.iris.y < upper


@pytest.mark.parametrize("roll", [0, 40, -90, 180])
def test_fitted_eyelids_and_iso_mask_follow_the_roll(roll):
    eye = render_eye(EyeScene(size=(320, 240), iris_radius=64, tilt=roll, openness=0.5))
    segmentation = fit_segmentation(eye.region, eye.pupil, eye.iris, roll)
    for fitted, expected in ((segmentation.upper_lid, eye.upper_lid), (segmentation.lower_lid, eye.lower_lid)):
        assert np.hypot(*(expected - fitted[len(fitted) // 2]).T).min() < 5
    crop = crop_and_mask(eye.image, segmentation)
    up = -1j * np.exp(1j * np.radians(roll)) * 1.1 * eye.iris.a
    assert crop[len(crop) // 2 + round(up.imag), crop.shape[1] // 2 + round(up.real)] == 128  # the eyelid's intensity
