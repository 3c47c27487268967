"""Failures of a Dask cluster, which each test starts on the loopback interface."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from helpers import start_process, wait_for_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals")
LOOPBACK_OPTIONS = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
TIMEOUT = 8


@pytest.fixture
def cluster(tmp_path, faulty_decoder, save_eye):
    """A scheduler and one worker that nothing restarts, and three images, of which the second hangs the decoder."""
    for name in ("1", "2hang", "3"):
        save_eye(f"eyes/{name}.png")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:
        scheduler, worker = (
            stack.enter_context(start_process(tmp_path, "dask", *arguments, *LOOPBACK_OPTIONS))
            for arguments in (("scheduler", "--port", port), ("worker", address, "--nthreads", 1, "--no-nanny"))
        )
        wait = f"import distributed; distributed.Client({address!r}, timeout=90).wait_for_workers(1, 90)"
        subprocess.run([sys.executable, "-c", wait], check=True)
        command = ("segment", "eyes", "-o", "run", "--scheduler", address, "--timeout", TIMEOUT)
        yield SimpleNamespace(scheduler=scheduler, worker=worker, command=command)


def test_timed_out_input_fails_alone_and_kills_no_worker(cluster, run_cli_process, read_results):
    run_cli_process(*cluster.command, expected_status=1)
    assert [row["reason"] for row in read_results()] == ["", "worker_lost", ""]
    assert cluster.worker.poll() is None


@pytest.mark.parametrize(
    ("victim", "signal_name", "cause"),
    [
        ("worker", "SIGKILL", "no workers left"),
        ("worker", "SIGSTOP", "no workers left"),
        ("scheduler", "SIGKILL", "scheduler was lost"),
        ("scheduler", "SIGSTOP", "scheduler was lost"),
    ],
)
def test_lost_cluster_ends_command_and_run_resumes(
    cluster, run_cli, read_results, tmp_path, victim, signal_name, cause
):
    mask = tmp_path / "run" / "masks" / "1.png"
    with start_process(tmp_path, "irisure", *cluster.command, stderr=subprocess.PIPE) as process:
        wait_for_file(mask, process)
        time.sleep(1)  # for the first result to reach the command
        os.killpg(getattr(cluster, victim).pid, signal.Signals[signal_name])
        message = process.communicate(timeout=TIMEOUT + 8)[1].decode()
    assert (process.returncode, cause in message, message.count("\n")) == (2, True, 1), message
    mask_time = mask.stat().st_mtime_ns
    run_cli("segment", "eyes", "-o", "run")
    assert ([row["verdict"] for row in read_results()], mask.stat().st_mtime_ns) == (["accept"] * 3, mask_time)
