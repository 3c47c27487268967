"""The command line: outputs, exit statuses and protection of existing files."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import irisure


def test_demo_writes_accept_reject_and_no_eye_rows(run_cli, read_results, tmp_path):
    run_cli("demo", "-o", "run")
    assert [row["verdict"] for row in read_results()] == ["accept"] * 5 + ["reject", "no_eye", "no_eye"]
    assert len(list((tmp_path / "run" / "overlays").glob("*.png"))) == 8


@pytest.mark.parametrize("kind", ["usable", "region", "labels"])
def test_row_and_mask_match_python_api(run_cli, read_results, save_eye, tmp_path, kind):
    expected = irisure.segment(save_eye("eye.png"))
    run_cli("segment", "eye.png", "-o", "run", *(() if kind == "usable" else ("--mask", kind)))
    (row,) = read_results()
    assert (row["image"], row["frame"], row["time"], row["verdict"], row["reason"]) == ("eye.png", "", "", "accept", "")
    assert float(row["p_correct"]) == pytest.approx(expected.p_correct, abs=1e-4)
    assert float(row["expected_iou"]) == pytest.approx(expected.expected_iou, abs=1e-4)
    for part in ("pupil", "iris"):
        written = irisure.Ellipse(*(float(row[f"{part}_{key}"]) for key in ("x", "y", "a", "b", "angle")))
        assert written.distance_to(getattr(expected.segmentation, part)) < 0.01
    mask, scale = Image.open(tmp_path / "run" / row["mask"]), 1 if kind == "labels" else 255
    assert mask.mode == ("P" if kind == "labels" else "L")
    assert np.array_equal(mask, getattr(expected.segmentation, kind) * scale)


def test_invalid_files_get_error_rows_without_stopping_batch(run_cli, read_results, save_eye, tmp_path):
    data = save_eye("good.jpg").read_bytes()
    for name, content in {"empty.jpg": b"", "truncated.jpg": data[: len(data) // 2], "text.jpg": b"hello"}.items():
        (tmp_path / name).write_bytes(content)
    output = run_cli(
        "segment", "missing.jpg", "empty.jpg", "truncated.jpg", "text.jpg", "good.jpg", "-o", "run", expected_status=1
    )
    *error_rows, valid_row = read_results()
    assert [row["reason"] for row in error_rows] == ["file_missing", "file_empty", "image_damaged", "not_an_image"]
    for row in error_rows:
        assert (row["verdict"], row["p_correct"], row["mask"]) == ("error", "", "")
        assert row["image"] in row["message"]
        assert row["message"] in output.stderr
    assert valid_row["verdict"] == "accept"
    assert ["error", "4"] in [line.split()[:2] for line in output.stdout.splitlines()]


def test_mask_paths_mirror_inputs_without_collisions(run_cli, read_results, save_eye, tmp_path):
    for name in ("001/01.bmp", "002/01.bmp", "002/01.png", "002/01.png.png", ".hidden/01.png"):
        save_eye(f"eyes/{name}")
    (tmp_path / "eyes" / "notes.txt").write_text("not an image")
    output = run_cli("segment", "eyes", "-o", "run")
    masks = [row["mask"] for row in read_results()]
    assert masks == ["masks/001/01.png", "masks/002/01.png", "masks/002/01.png.png", "masks/002/01.png.png.png"]
    assert all((tmp_path / "run" / mask).exists() for mask in masks)
    assert ["skipped", "2"] in [line.split()[:2] for line in output.stdout.splitlines()]


def test_input_list_accepts_bom_crlf_and_backslashes(run_cli, read_results, save_eye, tmp_path):
    for name in ("lists/a/1.png", "lists/a/2 b.png", "3.png"):
        save_eye(name)
    (tmp_path / "lists" / "LIST.TXT").write_bytes(b'\xef\xbb\xbf"a\\2 b.png"\r\n\r\n a/1.png \r\n3.png\r\n')
    run_cli("segment", "lists/LIST.TXT", "-o", "run")
    assert [Path(row["image"]).as_posix() for row in read_results()] == ["lists/a/2 b.png", "lists/a/1.png", "3.png"]


def test_results_are_independent_of_worker_count(run_cli, read_results, small_eye, tmp_path):
    (tmp_path / "eyes").mkdir()
    for index in range(210):
        Image.fromarray(small_eye.image[index % 14 :, index // 14 :]).save(tmp_path / "eyes" / f"{index:03}.bmp")
    (tmp_path / "eyes" / "100.bmp").write_bytes(b"")
    for jobs in (1, 2):
        run_cli("segment", "eyes", "-o", f"run{jobs}", "--jobs", jobs, expected_status=1)
    assert len(read_results("run1")) == 210
    assert read_results("run1") == read_results("run2")


def test_formula_like_file_name_is_escaped_and_still_resolves(run_cli, read_results, save_eye, tmp_path):
    save_eye("=1+1.png")
    run_cli("segment", "=1+1.png", "@missing.png", "-o", "run", expected_status=1)
    existing_row, missing_row = read_results()
    assert (tmp_path / existing_row["image"]).is_file()
    assert not any(field.startswith(("=", "@")) for field in (*existing_row.values(), *missing_row.values()))


def test_non_run_directory_is_never_overwritten(run_cli, save_eye, tmp_path):
    save_eye("mine/masks/eye.png")
    output = run_cli("segment", save_eye("eye.png"), "-o", "mine", "--overwrite", expected_status=2)
    assert "not a run directory" in output.stderr
    assert [path.name for path in (tmp_path / "mine").rglob("*.*")] == ["eye.png"]


def test_run_with_other_settings_requires_overwrite(run_cli, read_results, save_eye, tmp_path):
    run_cli("segment", save_eye("a.png").name, "-o", "run")
    for arguments in ([save_eye("b.png").name], ["a.png", "--mask", "region"]):
        assert "--overwrite" in run_cli("segment", *arguments, "-o", "run", expected_status=2).stderr
    assert read_results()[0]["image"] == "a.png"
    save_eye("run/masks/corrected.png")
    run_cli("segment", "b.png", "-o", "run", "--overwrite")
    assert sorted(path.name for path in (tmp_path / "run" / "masks").iterdir()) == ["b.png", "corrected.png"]


@pytest.mark.parametrize("typo", ["eey.png", ""])
def test_nonexistent_input_does_not_overwrite_run(run_cli, read_results, save_eye, typo):
    run_cli("segment", save_eye("eye.png").name, "-o", "run")
    run_cli("segment", typo, "-o", "run", "--overwrite", expected_status=2)
    assert [row["image"] for row in read_results()] == ["eye.png"]


def test_mask_path_does_not_collide_with_directory(run_cli, read_results, save_eye):
    run_cli("segment", save_eye("a.jpg"), save_eye("a.png/b.jpg"), "-o", "run")
    assert [row["mask"] for row in read_results()] == ["masks/a.jpg.png", "masks/a.png/b.png"]


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_repeated_sigint_stops_parallel_run(save_eye, tmp_path):
    (tmp_path / "many.txt").write_text(f"{save_eye('eye.png').name}\n" * 1500)
    command = [sys.executable, "-m", "irisure", "segment", "many.txt", "-o", "run", "--jobs", "2"]

    def restore_sigint_handler():  # a background pytest process inherits SIG_IGN
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, preexec_fn=restore_sigint_handler) as process:
        try:
            while process.poll() is None and not (tmp_path / "run" / "masks").exists():
                time.sleep(0.02)
            for _ in range(3):
                process.send_signal(signal.SIGINT)
                time.sleep(0.01)
            assert process.wait(timeout=60) in (130, -signal.SIGINT)
        finally:
            process.kill()


def test_run_masks_are_excluded_from_inputs(run_cli, read_results, save_eye, tmp_path):
    save_eye("eye.png")
    for _ in range(2):
        run_cli("segment", ".", "-o", "run")
    assert len(read_results()) == 1
    run_cli("segment", "run/masks", "-o", "run", "--overwrite", expected_status=2)
    assert (tmp_path / "run" / "masks" / "eye.png").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs symlinks, FIFOs and non-UTF-8 file names")
def test_special_files_and_unusual_names_do_not_stop_batch(run_cli_process, read_results, save_eye, tmp_path):
    save_eye(os.fsdecode(b"eyes/caf\xe9.png"))
    save_eye("eyes/back\\slash.png")
    save_eye(f"eyes/{'a' * 251}.png")
    (tmp_path / "eyes" / "loop").symlink_to(tmp_path / "eyes")
    os.mkfifo(tmp_path / "eyes" / "pipe.png")
    run_cli_process("segment", "eyes", "-o", "run", expected_status=1)
    assert [row["reason"] for row in read_results()] == ["", "", "", "file_unreadable"]
    output = run_cli_process("export", "run", "--to", "iso", "-o", "iso", expected_status=1)
    assert "too long" in output.stderr
    assert output.stdout.startswith("2 of 4")
    assert len(list((tmp_path / "iso").iterdir())) == 2


def test_empty_input_exits_with_status_2_without_traceback(run_cli_process, tmp_path):
    (tmp_path / "empty").mkdir()
    output = run_cli_process("segment", "empty", "-o", "run", expected_status=2)
    assert output.stderr == "irisure: no images in empty (0 other files skipped)\n"
    assert "Traceback" in run_cli_process("segment", "empty", "-o", "run", "--debug", expected_status=1).stderr
    assert not (tmp_path / "run").exists()


@pytest.fixture
def bundle(tmp_path):
    return Path(shutil.copytree(Path(irisure.__file__).parent / "models" / "default", tmp_path / "bundle"))


def update_bundle_json(bundle, **changes):
    path = bundle / "bundle.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_custom_bundle_threshold_rejects_and_keeps_mask(run_cli, read_results, save_eye, bundle, tmp_path):
    update_bundle_json(bundle, thresholds={"accept": 2, "settle": 2})
    run_cli("segment", save_eye("eye.png"), "-o", "run", "--model", bundle)
    (row,) = read_results()
    assert row["verdict"] == "reject"
    assert row["reason"]
    assert (tmp_path / "run" / row["mask"]).is_file()


@pytest.mark.parametrize(
    ("corrupt_bundle", "message"),
    [
        (lambda bundle: (bundle / "cover.onnx").write_bytes(b"x"), "cover.onnx: does not match its SHA-256"),
        (lambda bundle: (bundle / "locator.onnx").unlink(), "not a complete bundle"),
        (lambda bundle: (bundle / "bundle.json").write_text("{"), "bundle.json: damaged"),
        (lambda bundle: update_bundle_json(bundle, format_version=99), "bundle format 99"),
    ],
)
def test_corrupt_bundle_is_refused(run_cli, save_eye, bundle, corrupt_bundle, message):
    corrupt_bundle(bundle)
    output = run_cli("segment", save_eye("eye.png"), "-o", "run", "--model", bundle, expected_status=2)
    assert message in output.stderr
