"""A rerun never replaces good results by errors, and a run finds its images after they have moved."""

import shutil

import numpy as np
import pytest
from helpers import PROJECT_ROOT, read_files, save_image
from hypothesis import given
from hypothesis import strategies as st

from irisure.datasets.naming import generate_mask_names
from irisure.runs import task_records
from irisure.runs.reruns import ResultKey, keep_earlier_results

V1_DIRECTORY = PROJECT_ROOT / "tests" / "data" / "v1"
NAMES = ("eyes/ann/1.png", "eyes/ann/2.png", "eyes/bo/1.png")


@pytest.fixture
def images(tmp_path, small_eye):
    return [save_image(tmp_path / name, small_eye.image[index:]) for index, name in enumerate(NAMES)]


@pytest.fixture
def finished_run(images, run_cli, tmp_path):
    run_cli("segment", "eyes", "-o", "run", "--jobs", 1)
    return tmp_path / "run"


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"")])
@pytest.mark.parametrize(("list_name", "has_checkpoints"), [("list.txt", True), ("lists/list.txt", False)])
def test_failing_input_keeps_its_row_and_mask(images, run_cli, tmp_path, damage, list_name, has_checkpoints):
    (tmp_path / "lists").mkdir()
    (tmp_path / list_name).write_text("\n".join(NAMES))
    command = ("segment", list_name, "-o", "run", "--overlays", "--jobs", 1)
    run_cli(*command)
    before, original = read_files(tmp_path / "run"), images[0].read_bytes()
    if not has_checkpoints:
        (tmp_path / "run" / ".journal.sqlite").unlink()
    damage(images[0])
    for _ in range(2):
        assert "earlier results are kept" in run_cli(*command, expected_status=1).stderr
        assert read_files(tmp_path / "run") == before
    images[0].write_bytes(original)
    run_cli(*command)
    assert read_files(tmp_path / "run") == before


def test_overwrite_replaces_kept_row(finished_run, images, run_cli, read_results):
    images[0].write_bytes(b"")
    run_cli("segment", "eyes", "-o", "run", "--overwrite", expected_status=1)
    assert read_results()[0]["verdict"] == "error"
    assert not (finished_run / "masks/ann/1.png").exists()


def test_check_keeps_row_whose_external_mask_is_missing(finished_run, run_cli, tmp_path):
    command = ("check", "eyes", "--masks", "run", "-o", "checked", "--jobs", 1)
    run_cli(*command)
    before = read_files(tmp_path / "checked")
    (finished_run / "masks/ann/2.png").unlink()
    run_cli(*command, expected_status=1)
    assert read_files(tmp_path / "checked") == before


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:999])])
def test_failing_video_keeps_all_its_outputs(images, run_cli, tmp_path, damage):
    video = shutil.copyfile(V1_DIRECTORY / "video.mp4", tmp_path / "video.mp4")
    command = ("segment", NAMES[0], "video.mp4", "-o", "run", "--best", 1, "--overlays", "--jobs", 1)
    run_cli(*command)
    before = read_files(tmp_path / "run")
    damage(video)
    run_cli(*command, expected_status=1)
    assert read_files(tmp_path / "run") == before


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_offline_subdirectory_is_refused(finished_run, run_cli, tmp_path, leaves_mount_point):
    before = read_files(finished_run)
    (tmp_path / "eyes/bo").rename(tmp_path / "offline")
    if leaves_mount_point:
        (tmp_path / "eyes/bo").mkdir()
    assert "missing or empty" in run_cli("segment", "eyes", "-o", "run", expected_status=2).stderr
    assert read_files(finished_run) == before


def test_interrupted_rerun_leaves_earlier_results(finished_run, images, run_cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = read_files(finished_run)
    images[0].touch()
    monkeypatch.setattr(task_records, "map_chunks", interrupt)
    run_cli("segment", "eyes", "-o", "run", expected_status=130)
    assert read_files(finished_run) == before


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=8))
def test_every_frame_that_ever_succeeded_has_one_good_result(failures):
    earlier, new = ([ResultKey("video", frame, "", pair[run]) for frame, pair in enumerate(failures)] for run in (0, 1))
    merged = keep_earlier_results(new, lambda: earlier, lambda key: key, lambda key: None)
    assert [(key.frame, key.is_error) for key in merged] == list(enumerate(map(all, failures)))


def test_repeated_path_is_named_in_linear_time():
    assert len(set(generate_mask_names(["a.png"] * 30_000))) == 30_000  # quadratic naming takes minutes


def test_run_of_other_weights_is_left_unchanged(run_cli, tmp_path):
    shutil.copytree(V1_DIRECTORY, tmp_path, dirs_exist_ok=True)
    before = read_files(tmp_path / "run")
    message = run_cli("segment", "eyes", "video.mp4", "-o", "run", expected_status=2).stderr
    assert all(text in message for text in ("3a32d10fc0870e0a", "another directory", "--overwrite"))
    message = run_cli("calibrate", "run", "--labels", "labels.csv", "-o", "calibrated", expected_status=2).stderr
    assert all(text in message for text in ("3a32d10fc0870e0a", "--model", "new directory"))
    assert read_files(tmp_path / "run") == before


@pytest.mark.parametrize("is_absolute", [False, True])
def test_run_moved_with_its_images_finds_them(images, run_cli, small_eye, tmp_path, is_absolute):
    run_cli("segment", tmp_path / "eyes" if is_absolute else "eyes", "-o", "results/run", "--jobs", 1)
    (tmp_path / "moved").mkdir()
    for name in ("eyes", "results"):
        (tmp_path / name).rename(tmp_path / "moved" / name)
    save_image(images[0], np.flipud(small_eye.image))  # another image at the original path
    run_cli("export", "moved/results/run", "--to", "iso", "-o", "iso")
    assert sorted(read_files(tmp_path / "iso")) == ["ann/1.iso2011", "ann/2.iso2011", "bo/1.iso2011"]


READING_COMMANDS = {
    "run/report.html": ("report", "run", "--jobs", 1),
    "scores.csv": ("match", "run", "-o", "scores.csv", "--jobs", 1),
    "evaluation/report.md": ("evaluate", "run", "--truth", "run/masks", "-o", "evaluation"),
    "coco.json": ("export", "run", "--to", "coco", "-o", "coco.json"),
    "templates/codes.npy": ("encode", "run", "-o", "templates", "--jobs", 1),
}


@pytest.mark.parametrize("output", READING_COMMANDS)
def test_error_names_image_root_which_finds_images(finished_run, run_cli, tmp_path, output):
    (tmp_path / "eyes").rename(tmp_path / "archive")
    command = READING_COMMANDS[output]
    status = 1 if command[0] in ("match", "encode", "export") else 2  # these report each input
    assert "--image-root" in run_cli(*command, expected_status=status).stderr
    run_cli(*command, "--image-root", "archive")
    assert (tmp_path / output).exists()


@pytest.mark.parametrize("output", ["run/report.html", "scores.csv", "evaluation/report.md"])
def test_output_is_not_replaced_while_an_image_is_missing(finished_run, images, run_cli, tmp_path, output):
    command = READING_COMMANDS[output]
    run_cli(*command)
    before = (tmp_path / output).read_bytes()
    images[0].unlink()
    assert "--overwrite" in run_cli(*command, expected_status=2).stderr
    assert (tmp_path / output).read_bytes() == before
    for options in (["--overwrite"], []):  # the second loses nothing more
        run_cli(*command, *options, expected_status=int(command[0] == "match"))
    assert (tmp_path / output).read_bytes() != before
