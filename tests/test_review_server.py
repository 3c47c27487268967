"""The review server, its stored labels and corrections, and the commands that use them."""

import csv
import io
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import asdict, replace
from urllib.error import HTTPError
from urllib.parse import urlsplit

import numpy as np
import pytest
from helpers import PROJECT_ROOT, read_csv, read_files, save_image
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pyarrow import parquet
from review_helpers import SCENE, create_run, segment_inputs, send_request, serve_run

from irisure import Ellipse, IrisureError, render_eye
from irisure.datasets.manifest import read_manifest
from irisure.geometry.masks import compute_iou
from irisure.io.images import read_gray
from irisure.review.catalog import Catalog
from irisure.review.record_table import open_record_table
from irisure.review.session import ReviewSession
from irisure.runs.reviews import read_reviewed_records, read_reviews
from irisure.runs.run_directory import read_records
from irisure.training.directory_manifest import write_run_manifest

FIRST, SECOND, BLANK, FIRST_FRAME = range(4)  # rows


@pytest.fixture(scope="module")
def source_directory(tmp_path_factory):
    return create_run(tmp_path_factory.mktemp("review"), ["a.png", "b.png"])


@pytest.fixture
def run(source_directory, tmp_path):
    shutil.copytree(source_directory, tmp_path, dirs_exist_ok=True)
    return tmp_path / "run"


def resize_pupil(session, row, radius):
    shapes = session.describe_details(row)["shapes"]
    shapes["pupil_boundary"] |= {"a": radius, "b": radius}
    return session.correct_shapes(row, shapes)


def get_status(url, body=None, **headers):
    try:
        send_request(url, body, **headers)
    except HTTPError as error:
        with error:
            return error.code
    return 200


def test_server_requires_token_host_and_origin(run):
    with serve_run(run) as server:
        address, body = urlsplit(server.url), {"labels": [[FIRST, True]]}
        origin = f"http://{address.netloc}"
        assert address.hostname == "127.0.0.1"
        for path in ("/", "/run", "/wrong/run", f"{address.path[:-2]}/run", "/%C3%A9/run"):
            assert get_status(origin + path) == 403
        for host in ("other.invalid", f"127.0.0.1.invalid:{address.port}"):
            assert get_status(server.url, Host=host) == 403
        for other_origin in ("http://other.invalid", "null", "http://127.0.0.1"):
            assert get_status(f"{server.url}labels", body, Origin=other_origin) == 403
        assert not (run / "review").exists()
        assert get_status(f"{server.url}labels", body, Origin=origin) == 200
        assert [get_status(server.launch_url) for _ in range(2)] == [200, 403]
        with pytest.raises(IrisureError, match="choose another --port"):
            type(server)(ReviewSession(run), address.port)


def test_server_serves_only_the_images_of_the_run(run):
    with serve_run(run) as server:
        image = Image.open(io.BytesIO(send_request(f"{server.url}rows/{SECOND}/image")))
        assert np.array_equal(image.convert("L"), read_gray(run.parent / "images" / "b.png"))
        for path in ("results.csv", "../images/a.png", "rows/-1/image", "rows/..%2Frun.json/image"):
            assert get_status(server.url + path) == 404
        assert get_status(f"{server.url}rows/999/image") == 400
        for labels in ([[-1, True]], [[0, "yes"]], [[0.5, True]], "text"):
            assert get_status(f"{server.url}labels", {"labels": labels}) == 400
        shapes = send_request(f"{server.url}rows/0/details")["shapes"]
        for change in (
            {"upper_lid": [[0, 0]]},
            {"iris_boundary": asdict(Ellipse(-900, 0, 5, 5))},
            {"pupil_boundary": {}},
        ):
            assert get_status(f"{server.url}rows/0/shapes", {"values": shapes | change}) == 400
        assert send_request(f"{server.url}annotations") == {}


def test_labels_survive_kill_move_and_resumed_batch(tmp_path):
    run = create_run(tmp_path, ["a.png", "b.png"]) / "run"
    before = read_files(run)
    command = [sys.executable, "-m", "irisure", "review", run, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            send_request(f"{url}labels", {"labels": [[FIRST, True], [BLANK, False]]})
            send_request(f"{url}rows/{SECOND}/click", {"x": 120, "y": 90})
        finally:
            process.kill()
    assert {name: data for name, data in read_files(run).items() if not name.startswith("review/")} == before
    save_image(tmp_path / "images" / "0-new.png", render_eye(SCENE).image)  # shifts every row
    segment_inputs(tmp_path)
    moved = shutil.move(run, tmp_path / "moved")
    annotations = ReviewSession(moved).list_annotations()
    assert {row: (a["label"], bool(a["correction"])) for row, a in annotations.items()} == {
        FIRST + 1: (True, False),
        SECOND + 1: (False, True),
        BLANK + 1: (False, False),
    }


def test_label_of_changed_segmentation_is_ignored_but_correction_is_kept(run, run_cli, tmp_path):
    session = ReviewSession(run)
    session.save_labels([(FIRST, True)])
    resize_pupil(session, SECOND, 25)
    results = run / "results.csv"
    rows = [row | {"pupil_a": "30"} if row["pupil_a"] else row for row in read_csv(results)]
    with results.open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    first, second, *_ = read_reviews(run)
    assert (first.label, second.label, second.record.pupil.a) == (None, None, pytest.approx(25))
    stdout = run_cli("export", "run", "--to", "parquet", "-o", "run.parquet").stdout
    assert "using 0 labels and 1 correction; 1 more ignored" in stdout


def test_two_sessions_keep_each_others_changes(run):
    first, second = ReviewSession(run), ReviewSession(run)
    first.save_labels([(FIRST, True)])
    second.save_labels([(SECOND, False)])
    resize_pupil(second, FIRST, 25)
    assert first.select_correction(FIRST, None)[FIRST]["label"] is True
    assert [review.label for review in read_reviews(run)][:3] == [True, False, None]


def test_commands_use_labels_and_corrections(run, run_cli, tmp_path):
    session = ReviewSession(run)
    session.save_labels([(SECOND, False), (FIRST_FRAME + 3, False), (FIRST_FRAME + 4, True)])
    resize_pupil(session, FIRST, 30)
    resize_pupil(session, FIRST_FRAME, 20.5)
    outputs = [
        run_cli("export", "run", "--to", "osiris", "-o", "osiris"),
        run_cli("export", "run", "--to", "parquet", "-o", "run.parquet"),
        run_cli("encode", "run", "-o", "templates", "--jobs", 1),
        run_cli("trace", "run", "-o", "trace.csv"),
        run_cli("calibrate", "run", "-o", "bundle", expected_status=2),
    ]
    assert [output.stdout.count("run: using 3 labels and 2 corrections\n") for output in outputs] == [1] * 5
    (mask,) = (tmp_path / "osiris").rglob("[ab]_mask.bmp")
    assert not read_gray(mask)[render_eye(SCENE).iris.scale(0.55).mask((180, 240))].any()
    first, second, *_ = parquet.read_table(tmp_path / "run.parquet").to_pylist()
    assert (first["pupil_diameter"], first["verdict"], second["verdict"]) == (pytest.approx(60), "accept", "reject")
    assert "looks_wrong" in outputs[2].stdout
    trace = read_csv(tmp_path / "trace.csv")
    assert (trace[0]["raw_diameter"], trace[3]["valid"], trace[4]["valid"]) == ("41.000", "0", "1")
    assert "has 1 correct and 4 incorrect labels" in outputs[4].stderr

    entries = read_manifest(write_run_manifest(run, None, tmp_path / "training"))
    assert len(entries) == 3
    assert compute_iou(read_gray(entries[2].truth) > 0, render_eye(SCENE).region) > 0.85
    assert np.array_equal(read_gray(entries[0].image), read_gray(tmp_path / "images" / "a.png"))


@pytest.mark.parametrize("tilt", [0, 25])
def test_unchanged_shapes_reproduce_the_mask_and_a_wrong_limbus_is_rejected(tmp_path, run_cli, tilt):
    eye = render_eye(replace(SCENE, tilt=tilt, openness=0.6))
    run_cli("segment", save_image(tmp_path / "a.png", eye.image), "-o", "run", "--mask", "region")
    session = ReviewSession(tmp_path / "run")
    shapes = session.describe_details(0)["shapes"]
    session.correct_shapes(0, shapes)
    (review,) = read_reviews(tmp_path / "run")
    assert compute_iou(read_gray(review.corrected.mask) > 0, read_gray(review.automatic.mask) > 0) > 0.96
    shapes["iris_boundary"]["x"] += 20
    session.correct_shapes(0, shapes)
    assert session.describe_details(0)["assessment"]["verdict"] == "reject"


@pytest.mark.parametrize(
    "options", [(), ("--target", "pupil"), ("--mask", "none"), ("--mask", "none", "--target", "pupil")]
)
def test_click_finds_the_other_eye(tmp_path, run_cli, options):
    eye = render_eye(SCENE)
    run_cli("segment", save_image(tmp_path / "a.png", np.hstack([eye.image] * 2)), "-o", "run", *options)
    session = ReviewSession(tmp_path / "run")
    x = eye.pupil.x + 240 * (session.describe_details(0)["shapes"]["pupil_boundary"]["x"] < 240)
    assert session.correct_from_click(0, x + 5, eye.pupil.y)
    (record,) = read_reviewed_records(tmp_path / "run")
    assert record.pupil.distance_to(replace(eye.pupil, x=x)) < 2
    assert (record.iris is None) == ("pupil" in options)
    session.select_correction(0, None)
    resize_pupil(session, 0, 25)
    (record,) = read_reviewed_records(tmp_path / "run")
    assert read_gray(record.mask)[round(record.pupil.y), round(record.pupil.x)] == (255 if "pupil" in options else 0)
    assert session.render_thumbnail(0)["shapes"]["pupil_boundary"]["a"] == pytest.approx(25)


def test_correction_is_ignored_after_the_roi_changes(tmp_path, run_cli):
    image = save_image(tmp_path / "a.png", np.hstack([render_eye(SCENE).image] * 2))
    run_cli("segment", image, "-o", "run", "--roi", "0,0,240,180")
    resize_pupil(ReviewSession(tmp_path / "run"), 0, 25)
    for roi, is_corrected in (("240,0,240,180", False), ("0,0,240,180", True)):
        run_cli("segment", image, "-o", "run", "--roi", roi, "--overwrite")
        assert [bool(review.corrected) for review in read_reviews(tmp_path / "run")] == [is_corrected]


def test_run_of_first_release_is_reviewed(tmp_path, monkeypatch):
    shutil.copytree(PROJECT_ROOT / "tests" / "data" / "v1", tmp_path / "v1", ignore=shutil.ignore_patterns("bundle"))
    monkeypatch.chdir(tmp_path / "v1")
    session = ReviewSession(tmp_path / "v1" / "run")
    assert session.description["videos"][0]["blinks"] == [{"eye": "", "frames": [10, 11]}]
    assert resize_pupil(session, 10, 15)[10]["pupilRadius"] == pytest.approx(15)


def test_newer_or_damaged_store_is_refused(run, run_cli):
    ReviewSession(run).save_labels([(FIRST, True)])
    store = run / "review" / "reviews.sqlite"
    with closing(sqlite3.connect(store)) as connection:
        connection.execute("PRAGMA user_version = 2")
    assert "needs a newer irisure" in run_cli("trace", "run", "-o", "trace.csv", expected_status=2).stderr
    store.write_bytes(b"damaged" * 100)
    assert "reviews.sqlite: cannot be used" in run_cli("review", "run", "--no-browser", expected_status=2).stderr


@given(st.lists(st.text('ab é,;"\n\r', min_size=1), max_size=5), st.sampled_from(",;"), st.sampled_from([[], [[]]]))
def test_indexed_table_equals_parsed_records(tmp_path_factory, names, delimiter, empty_rows):
    run = tmp_path_factory.mktemp("table")
    header = ["image", "frame", "time", "verdict", "p_correct", "reason", "eye"]
    header += [f"pupil_{key}" for key in ("x", "y", "a", "b", "angle")]
    rows = [[f"{name}.png", i, "", "reject", i / 8, "upper_lid", 2, 1, 1, 4, 4, 0] for i, name in enumerate(names)]
    with (run / "results.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([header, *empty_rows, *rows])
    records, table = list(read_records(run)), open_record_table(run, None)
    assert [table.get_record(row).to_values() for row in range(len(names))] == [r.to_values() for r in records]
    expected = Catalog.from_records(records)
    np.testing.assert_equal((table.catalog.names, table.catalog.columns), (expected.names, expected.columns))
