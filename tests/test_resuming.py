"""Batches resume after an interruption, and survive worker failures locally and on a Dask cluster."""

import os
import signal
import socket
import sys
import time
from contextlib import ExitStack

import pytest
from helpers import EXIF_ORIENTATION, start_process, wait_for_file
from PIL import Image

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals, limits and /dev/full")


@pytest.fixture
def large_batch(small_eye, tmp_path):
    (tmp_path / "eyes").mkdir()
    for index in range(400):
        Image.fromarray(small_eye.image[index % 20 :, index // 20 :]).save(tmp_path / "eyes" / f"{index:03}.bmp")


def get_mask_mtimes(run_directory):
    return {path.name: path.stat().st_mtime_ns for path in (run_directory / "masks").iterdir()}


def test_killed_batch_resumes_and_lock_excludes_second_writer(run_cli, read_results, large_batch, tmp_path):
    run_directory = tmp_path / "run"
    with start_process(tmp_path, "irisure", "segment", "eyes", "-o", "run", "--jobs", 1) as process:
        wait_for_file(run_directory / "masks" / "020.png", process)
        os.killpg(process.pid, signal.SIGSTOP)
        output = run_cli("segment", "eyes", "-o", "run", expected_status=2)
        assert "another command is writing this run" in output.stderr
        time.sleep(1)  # exceeds the checkpoint interval, so the next row is committed
        os.killpg(process.pid, signal.SIGCONT)
        wait_for_file(run_directory / "masks" / "150.png", process)
    assert "is unfinished" in run_cli("report", "run", expected_status=2).stderr
    before = get_mask_mtimes(run_directory)
    for name in ("run", "uninterrupted"):
        run_cli("segment", "eyes", "-o", name)
    assert len(read_results()) == len(get_mask_mtimes(run_directory)) == 400
    assert get_mask_mtimes(run_directory)["000.png"] == before["000.png"]
    assert read_results() == read_results("uninterrupted")
    assert all(
        (run_directory / "masks" / name).read_bytes() == (tmp_path / "uninterrupted/masks" / name).read_bytes()
        for name in get_mask_mtimes(run_directory)
    )


def test_batch_resumes_after_disk_full_error(run_cli, read_results, save_eye, tmp_path):
    run_cli("segment", save_eye("eyes/a.png").parent, "-o", "run")
    save_eye("eyes/b.png")
    (tmp_path / "run" / "masks" / "b.png").symlink_to("/dev/full")
    output = run_cli("segment", tmp_path / "eyes", "-o", "run", expected_status=2)
    assert "No space left" in output.stderr
    (tmp_path / "run" / "masks" / "b.png").unlink()
    run_cli("segment", tmp_path / "eyes", "-o", "run")
    assert [row["verdict"] for row in read_results()] == ["accept"] * 2


def test_resume_detects_added_changed_and_removed_inputs(run_cli, read_results, save_eye, tmp_path):
    _, changed, removed, corrupt = (save_eye(f"eyes/{name}.png") for name in "abcd")
    corrupt.write_bytes(b"")
    run_cli("segment", "eyes", "-o", "run", expected_status=1)
    before = get_mask_mtimes(tmp_path / "run")
    Image.new("L", (99, 99)).save(changed)
    removed.unlink()
    save_eye("eyes/d.png")
    save_eye("eyes/e.png")
    run_cli("segment", "eyes", "-o", "run")
    assert [row["mask"] for row in read_results()] == ["masks/a.png", "", "masks/d.png", "masks/e.png"]
    after = get_mask_mtimes(tmp_path / "run")
    assert (sorted(after), after["a.png"]) == (["a.png", "d.png", "e.png"], before["a.png"])


@pytest.mark.parametrize("jobs", [1, 2])
def test_worker_crash_or_timeout_fails_only_its_row(run_cli_process, read_results, save_eye, faulty_decoder, jobs):
    faults = {7: "crash", 21: "hang"}
    names = [f"{index:02}{faults.get(index, '')}.png" for index in range(40)]
    for name in names:
        save_eye(f"eyes/{name}")
    run_cli_process("segment", "eyes", "-o", "run", "--jobs", jobs, "--timeout", 2, expected_status=1)
    assert [row["reason"] for row in read_results()] == [
        "worker_lost" if index in faults else "" for index in range(40)
    ]


def test_cluster_results_equal_local_results_after_worker_is_killed(
    run_cli, run_cli_process, read_results, large_batch, tmp_path
):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address, loopback_options = f"tcp://127.0.0.1:{port}", ("--host", "127.0.0.1", "--no-dashboard")
    with ExitStack() as stack:
        scheduler = ("dask", "scheduler", "--port", port, "--dashboard-address", "127.0.0.1:0", *loopback_options)
        stack.enter_context(start_process(tmp_path, *scheduler))
        worker = ("dask", "worker", address, "--nthreads", 1, "--dashboard-address", "127.0.0.1:0", *loopback_options)
        workers = [stack.enter_context(start_process(tmp_path.parent, *worker)) for _ in range(2)]
        with start_process(tmp_path, "irisure", "segment", "eyes", "-o", "run", "--scheduler", address) as process:
            wait_for_file(tmp_path / "run" / "masks" / "100.png", process)
            os.killpg(workers[0].pid, signal.SIGKILL)
            assert process.wait(120) == 0
        for name, options in (("cluster", ["--scheduler", address]), ("single", [])):
            run_cli_process("check", "eyes/000.bmp", "eyes/001.bmp", "--masks", "run", "-o", f"{name}-check", *options)
            run_cli_process("encode", f"{name}-check", "-o", name, *options)
    run_cli("segment", "eyes", "-o", "local")
    assert (read_results(), read_results("cluster-check")) == (read_results("local"), read_results("single-check"))
    assert (tmp_path / "cluster" / "codes.npy").read_bytes() == (tmp_path / "single" / "codes.npy").read_bytes()


def test_changed_exif_orientation_invalidates_large_image(run_cli, eye, tmp_path):
    def save_with_orientation(orientation):
        tags = Image.Exif()
        tags[EXIF_ORIENTATION] = orientation
        Image.fromarray(eye.image).resize((1280, 960)).save(tmp_path / "eye.jpg", quality=100, exif=tags)

    save_with_orientation(1)
    run_cli("segment", "eye.jpg", "-o", "run")
    save_with_orientation(3)
    assert "has changed since the run" in run_cli("export", "run", "--to", "iso", "-o", "out", expected_status=1).stderr


@pytest.mark.parametrize("as_clip", [(), ("--as-clip", 10)])
def test_export_skips_image_replaced_after_run(run_cli, save_eye, small_eye, tmp_path, as_clip):
    image_path = save_eye("eyes/1.bmp")
    run_cli("segment", "eyes", "-o", "run", *as_clip)
    os.utime(image_path, (0, 0))  # a changed mtime alone, as after copying, does not invalidate the row
    run_cli("export", "run", "--to", "iso", "-o", "before")
    Image.fromarray(small_eye.image[::-1]).save(image_path)
    output = run_cli("export", "run", "--to", "iso", "-o", "after", expected_status=1)
    assert "1.bmp: has changed since the run" in output.stderr
    assert [len(list(tmp_path.glob(f"{name}/**/*.iso2011"))) for name in ("before", "after")] == [1, 0]
