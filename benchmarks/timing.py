"""Measures the time and memory of a command or of Python calls, in this process or a separate one. Unix only."""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from irisure.runs.executor import configure_process
from irisure.threads import SINGLE_THREAD_ENVIRONMENT

_MAXRSS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e3


class Cost(NamedTuple):
    cpu: float  # seconds, workers included
    wall: float
    megabytes: float  # peak RSS of the largest process


def configure_environment() -> None:
    """Use one thread, here and in child processes, since idle threads would add to the measured CPU time."""
    configure_process()
    os.environ.update(SINGLE_THREAD_ENVIRONMENT)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # installed packages have cached bytecode


def time_call[T](function: Callable[..., T], *arguments: object) -> tuple[float, T]:
    """Return the CPU seconds of a call in this process, with those of the workers that it waits for, and its result."""
    start, start_of_children = time.process_time(), _get_child_seconds()
    result = function(*arguments)
    return time.process_time() - start + _get_child_seconds() - start_of_children, result


def _get_child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_command(*arguments: object) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "irisure", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"irisure {arguments[0]} failed")
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / _MAXRSS_PER_MEGABYTE)


def run_in_subprocess(function: Callable, *arguments: object):
    """Call `function` in a new process. Children inherit the parent's peak RSS, so the parent must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure_calls(function: Callable, items: Sequence) -> Cost:
    """Return the mean cost of `function(item)`, after one warm-up call."""
    return run_in_subprocess(_measure_loop, function, items)


def _measure_loop(function: Callable, items: Sequence) -> Cost:
    configure_process()
    function(items[0])
    cpu, wall = time.process_time(), time.perf_counter()
    for item in items:
        function(item)
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    return Cost(
        cpu / len(items), wall / len(items), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _MAXRSS_PER_MEGABYTE
    )
