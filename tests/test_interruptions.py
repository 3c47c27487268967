"""An interrupted command leaves no partial output, and a closed pipe does not interrupt one."""

import os
import shutil
import subprocess
import sys

import pytest
from helpers import PROJECT_ROOT, read_files

from irisure.io.writing import stage_directory, stage_file
from irisure.runs import process_executor

V1_DIRECTORY = PROJECT_ROOT / "tests" / "data" / "v1"


@pytest.mark.parametrize("output_format", ["coco", "cvat", "iso", "osiris", "usit", "parquet", "pyeer", "bob"])
def test_interrupted_export_leaves_nothing_and_can_be_repeated(run_cli, monkeypatch, tmp_path, output_format):
    def interrupt(*_):
        raise KeyboardInterrupt

    shutil.copytree(V1_DIRECTORY, tmp_path, dirs_exist_ok=True)
    (tmp_path / "scores.csv").write_text(
        "probe,reference,distance,probe_identity,reference_identity\na,b,0.1,1,1\na,c,0.5,1,2\n"
    )
    source = "scores.csv" if output_format in ("pyeer", "bob") else "run"
    command = ("export", source, "--to", output_format, "-o", "exports/output")
    with monkeypatch.context() as patch:  # at the last moment, when everything is written
        patch.setattr(os, "replace", interrupt)
        patch.setattr(os, "rename", interrupt)
        run_cli(*command, expected_status=130)
    assert not os.listdir(tmp_path / "exports")
    run_cli(*command)
    assert read_files(tmp_path / "exports")


def test_export_without_readable_image_writes_nothing(run_cli, save_eye, tmp_path):
    run_cli("segment", path := save_eye("eye.png"), "-o", "run")
    path.unlink()
    assert "Nothing was exported" in run_cli("export", "run", "--to", "iso", "-o", "iso", expected_status=1).stdout
    assert not (tmp_path / "iso").exists()


def test_staged_directory_merges_into_existing_one(tmp_path):
    (tmp_path / "frames").mkdir()
    for name in ("old", "both"):
        (tmp_path / "frames" / name).write_text("old")
    with stage_directory(tmp_path) as staged:
        (staged / "frames").mkdir()
        (staged / "frames" / "both").write_text("new")
    assert read_files(tmp_path) == {"frames/old": b"old", "frames/both": b"new"}
    assert os.listdir(tmp_path) == ["frames"]


def test_leftover_of_killed_command_is_removed_by_the_next(tmp_path):
    script = (
        "import os, pathlib; from irisure.io.writing import stage_directory\n"
        "with stage_directory(pathlib.Path('output')) as staged: (staged / 'partial').touch(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert not (tmp_path / "output").exists()
    with stage_directory(tmp_path / "output") as staged:
        (staged / "whole").touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["output", "whole"]


@pytest.mark.skipif(sys.platform == "win32", reason="symbolic links need a privilege")
def test_file_behind_symbolic_link_is_replaced_atomically(tmp_path):
    (tmp_path / "target").write_text("old")
    (tmp_path / "link").symlink_to("target")
    with stage_file(tmp_path / "link") as staged:
        staged.write_text("new")
        assert (tmp_path / "target").read_text() == "old"
    assert ((tmp_path / "link").is_symlink(), (tmp_path / "target").read_text()) == (True, "new")


@pytest.mark.parametrize("closes_stderr", [False, True])
def test_closed_pipe_changes_neither_results_nor_exit_status(save_eye, read_results, tmp_path, closes_stderr):
    save_eye("eyes/b.png").with_name("a.png").touch()  # its error is printed before the run ends
    reader, writer = os.pipe()
    os.close(reader)
    command, stderr = ("segment", "eyes", "-o", "run"), writer if closes_stderr else subprocess.PIPE
    process = subprocess.run([sys.executable, "-m", "irisure", *command], cwd=tmp_path, stdout=writer, stderr=stderr)
    os.close(writer)
    assert (process.returncode, [row["verdict"] for row in read_results()]) == (1, ["error", "accept"])
    assert closes_stderr or len(process.stderr.splitlines()) == 1


def test_worker_count_is_limited_on_windows(monkeypatch):
    monkeypatch.setattr(process_executor, "_create_pool", lambda worker_count: None)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        executor = process_executor.ProcessExecutor(128, 1)
    assert executor.worker_count == 60
