"""`segment_batch`, `to_dict`, `read_run`, `normalize_iris` and `compute_distances`."""

import io
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import save_image
from PIL import Image

import irisure
from irisure import EyeScene, IrisureError, render_eye
from irisure.io.records import encode_iso_record


@pytest.fixture(scope="module")
def images():
    scenes = (EyeScene(identity=index // 2, seed=index, size=(240, 180), iris_radius=60) for index in range(4))
    return np.array([render_eye(scene).image for scene in scenes])


@pytest.fixture(scope="module")
def results(images):
    return [irisure.segment(image) for image in images]


def assert_same_results(actual, expected):
    for first, second in zip(actual, expected, strict=True):
        assert first.verdict == second.verdict
        assert first.p_correct == pytest.approx(second.p_correct, abs=1e-4)
        assert np.count_nonzero(first.segmentation.labels != second.segmentation.labels) < 5


def test_batch_of_array_equals_single_calls(images, results):
    assert_same_results(irisure.segment_batch(images), results)


def test_batch_in_workers_keeps_order_and_survives_bad_inputs(images, results, tmp_path):
    path = save_image(tmp_path / "a.png", images[0])
    inputs = [path, tmp_path / "missing.png", images[1], b"no image", Image.fromarray(images[2]), tmp_path / "a.mp4"]
    with ThreadPoolExecutor(1) as executor:  # a notebook's cells do not always run in the main thread
        batch = executor.submit(list, irisure.segment_batch(iter(inputs), jobs=2)).result()
    assert_same_results(batch[::2], results[:3])
    assert [result.verdict for result in batch[1::2]] == ["error"] * 3
    assert (batch[0].path, batch[1].reason, batch[2].path) == (str(path), "file_missing", None)
    assert "images[3]" in batch[3].message
    assert "segment_video" in batch[5].message


def test_batch_consumes_endless_generator_lazily_and_copies_its_buffer(images, results):
    counter, buffer = itertools.count(), np.empty_like(images[0])

    def generate_frames():
        for index in counter:
            buffer[:] = images[index % 4]
            yield buffer

    assert_same_results(itertools.islice(irisure.segment_batch(generate_frames()), 4), results)
    assert next(counter) <= 17


def test_batch_expands_directory_stack_and_record(images, tmp_path):
    Image.fromarray(images[0]).save(tmp_path / "a.tif", save_all=True, append_images=[Image.fromarray(images[1])])
    (tmp_path / "b.iir").write_bytes(encode_iso_record(images[2], "left"))
    positions = [(result.path[-5:], result.frame, result.side) for result in irisure.segment_batch(tmp_path)]
    assert positions == [("a.tif", 0, ""), ("a.tif", 1, ""), ("b.iir", 0, "left")]


@pytest.mark.parametrize(
    ("source", "options", "parameter"),
    [
        (np.zeros((9, 9)), {}, "images"),
        (np.zeros((9, 9, 3)), {}, "images"),
        (b"bytes", {}, "images"),
        (3, {}, "images"),
        ([], {"jobs": 0}, "jobs"),
        ([], {"target": "eye"}, "target"),
    ],
)
def test_batch_refuses_invalid_argument_at_once(source, options, parameter):
    with pytest.raises(IrisureError, match=parameter):
        irisure.segment_batch(source, **options)


def test_segment_takes_bytes_files_and_records(images, results, tmp_path):
    path, record = save_image(tmp_path / "a.png", images[0]), tmp_path / "a.iso2011"
    record.write_bytes(encode_iso_record(images[0], "right"))
    with path.open("rb") as file:
        actual = [
            irisure.segment(source) for source in (path.read_bytes(), io.BytesIO(path.read_bytes()), file, record)
        ]
    assert_same_results(actual, results[:1] * 4)
    assert [result.path for result in actual] == [None, None, str(path), str(record)]
    assert actual[3].side == "right"


def test_threads_give_same_results_as_serial_calls(images, results):
    def process(image):
        result = irisure.segment(image)
        return result, irisure.check(image, result.segmentation.mask).p_correct, irisure.encode(result).code

    expected = list(map(process, images))
    with ThreadPoolExecutor(4) as executor:
        for actual, serial in zip(executor.map(process, [*images] * 4), itertools.cycle(expected)):
            assert (actual[0].to_dict(), actual[1]) == (serial[0].to_dict(), serial[1])
            assert np.array_equal(actual[2], serial[2])


def test_data_frames_of_results_and_records_equal_results_csv(images, run_cli, tmp_path):
    save_image(tmp_path / "eyes" / "a.png", images[0])
    save_image(tmp_path / "eyes" / "b.png", np.zeros_like(images[0]))
    (tmp_path / "eyes" / "c.png").touch()
    run_cli("segment", tmp_path / "eyes", "-o", "run", "--quality", "--jobs", 1, expected_status=1)
    expected, run = (
        pd.read_csv(tmp_path / "run" / "results.csv", dtype={"checksum": str}),
        irisure.read_run(tmp_path / "run"),
    )
    from_results = pd.DataFrame(result.to_dict(quality=True) for result in irisure.segment_batch(tmp_path / "eyes"))
    from_records = pd.DataFrame(record.to_dict() for record in run)
    assert list(from_results) == list(from_records) == list(expected)
    for name, column in expected.items():
        values = [None if pd.isna(value) else pytest.approx(value, abs=0.06) for value in column]
        for table in [from_records] if name in ("mask", "checksum") else [from_records, from_results]:
            assert [None if pd.isna(value) else value for value in table[name]] == values, name


def test_run_loads_results_on_demand(images, results, run_cli, tmp_path):
    path = save_image(tmp_path / "eyes" / "a.png", images[0])
    (tmp_path / "eyes" / "b.png").touch()
    run_cli("segment", "eyes", "-o", "run", "--jobs", 1, expected_status=1)
    run = pickle.loads(pickle.dumps(irisure.read_run(tmp_path / "run")))
    first, second = run.load_results()
    assert np.array_equal(first.segmentation.mask, results[0].segmentation.mask)
    assert path.samefile(first.path)
    assert (second.verdict, second.reason, second.message) == ("error", "file_empty", run[1].message)
    path.unlink()
    assert run[0].p_correct == pytest.approx(results[0].p_correct, abs=1e-4)
    with pytest.raises(IrisureError, match=r"a\.png"):
        run.load_result(0)


@pytest.mark.parametrize("size", [(512, 64), (360, 7), (1, 1), (2048, 256)])
def test_normalized_iris_follows_documented_axes(results, size):
    """The image is replaced by the direction from the pupil's center, which each column must then show."""
    segmentation = results[0].segmentation
    ys, xs = np.indices(segmentation.shape)
    angles = np.arctan2(ys - segmentation.pupil.y, xs - segmentation.pupil.x)
    image = np.rint(128 + 100 * np.sin(angles + 1)).astype(np.uint8)
    result = irisure.check(image, segmentation.mask, pupil=segmentation.pupil, iris=segmentation.iris)
    pixels, mask = irisure.normalize_iris(result, size=size)
    assert (pixels.shape, pixels.dtype, mask.shape, mask.dtype) == (size[::-1], np.uint8, size[::-1], bool)
    if size[0] > 1:
        assert np.abs(pixels - (128 + 100 * np.sin(np.arange(size[0]) * 2 * np.pi / size[0] + 1))).mean() < 4
        assert mask[:, 0].mean() > mask[:, size[0] * 3 // 4].mean()  # the upper eyelid is at 270 degrees


def test_normalized_iris_is_encoder_input_and_keeps_color(results):
    assert np.array_equal(irisure.normalize_iris(results[0])[0], irisure.encode(results[0]).normalized_iris.pixels)
    eye = render_eye(EyeScene(light="colour", size=(240, 180), iris_radius=50))
    pixels, mask = irisure.normalize_iris(irisure.check(eye.image, eye.usable), color=True)
    assert pixels[mask].mean(axis=0) == pytest.approx(eye.image[eye.usable].mean(axis=0), abs=8)


def test_normalize_iris_names_what_is_missing(images, results):
    with pytest.raises(IrisureError, match="no_eye"):
        irisure.normalize_iris(irisure.segment(np.zeros((99, 99), np.uint8)))
    with pytest.raises(IrisureError, match="no limbus"):
        irisure.normalize_iris(irisure.segment(images[0], target="pupil"))
    for size in (512, (0, 64), (512.5, 64)):
        with pytest.raises(IrisureError, match="size"):
            irisure.normalize_iris(results[0], size)


def test_distance_matrix_equals_compare(results):
    gallery = irisure.encode_all([*results, np.zeros((99, 99), np.uint8)], identities=list("aabbc"))
    assert [template.identity for template in gallery] == list("aabbc")
    expected = np.array(
        [[irisure.compare(probe, reference).distance for reference in gallery] for probe in gallery], float
    )
    assert np.isfinite(expected[:4, :4]).all()
    np.testing.assert_array_equal(irisure.compute_distances(gallery, gallery, threads=2), expected)
    np.testing.assert_array_equal(irisure.compute_distances(gallery, results[:2]), expected[:, :2])
    np.fill_diagonal(expected, np.nan)
    np.testing.assert_array_equal(irisure.compute_distances(gallery), expected)
    assert irisure.compute_distances(gallery, []).shape == (5, 0)
    assert irisure.compute_distances([], gallery).shape == (0, 5)


def test_encode_all_labels_results_by_their_paths(images, results, tmp_path):
    for index, image in enumerate(images):
        save_image(tmp_path / "eyes" / f"s{index // 2}" / f"{index}.png", image)
    gallery = irisure.encode_all(irisure.segment_batch(tmp_path / "eyes"), identities="folders")
    assert [template.identity for template in gallery] == ["s0", "s0", "s1", "s1"]
    assert gallery[0].p_correct == pytest.approx(results[0].p_correct, abs=2e-4)
    with pytest.raises(IrisureError, match="has no path"):
        irisure.encode_all(results, identities="folders")
