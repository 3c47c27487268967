"""An `Executor` on local processes."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

from irisure.runs.executor import call_with_timeout, configure_process

_MAX_WINDOWS_WORKERS = 60  # loky refuses more, and `ProcessPoolExecutor` more than 61
_SHUTDOWN_TIMEOUT = 3  # seconds for running calls to finish before their workers are terminated


# Starting two workers, running eight empty calls and stopping takes 0.02 s with this pool, 0.14 s with Pebble 5.2
# (it polls) and 0.55 s with loky 3.7 (it cannot fork, and has no timeout per call). Every command would pay that.
class ProcessExecutor:
    worker_lost_error: type[Exception] = BrokenProcessPool

    def __init__(self, worker_count: int, timeout: float) -> None:
        self.worker_count = limit_worker_count(worker_count)
        self._pool, self._timeout = _create_pool(self.worker_count), timeout

    def submit[Input, Output](self, function: Callable[[Input], Output], argument: Input) -> Future[Output]:
        with _defer_interrupts():  # a worker may start here, and cannot ignore SIGINT until it is initialized
            return submit_to_pool(self._pool, function, argument, self._timeout)

    def recover(self) -> bool:
        self._pool.shutdown()
        self._pool = _create_pool(self.worker_count)
        return True  # a broken pool fails all of its pending futures

    def close(self) -> None:
        with _defer_interrupts():  # an interrupted shutdown would leave the workers blocked forever
            workers, deadline = multiprocessing.active_children(), time.monotonic() + _SHUTDOWN_TIMEOUT
            self._pool.shutdown(wait=False, cancel_futures=True)
            for worker in workers:
                worker.join(max(deadline - time.monotonic(), 0))
                worker.terminate()


def limit_worker_count(worker_count: int) -> int:
    return min(worker_count, _MAX_WINDOWS_WORKERS) if sys.platform == "win32" else worker_count


def submit_to_pool[Input, Output](
    pool: Executor, function: Callable[[Input], Output], argument: Input, timeout: float
) -> Future[Output]:
    """If `pool` is broken, the error is raised by the future, as for a call that was already pending."""
    try:
        return pool.submit(call_with_timeout, function, argument, timeout)
    except BrokenProcessPool as error:
        future: Future[Output] = Future()
        future.set_exception(error)
        return future


def _create_pool(worker_count: int) -> ProcessPoolExecutor:
    # Forked workers need no imports. Forking is safe only on Linux, and only in a single-threaded process.
    configure_process()  # stops OpenCV's idle threads, which a forked worker would wait for forever
    start_method = "fork" if sys.platform == "linux" and threading.active_count() == 1 else "spawn"
    return ProcessPoolExecutor(worker_count, multiprocessing.get_context(start_method), _initialize_worker)


@contextmanager
def _defer_interrupts() -> Iterator[None]:
    """Defer `KeyboardInterrupt` to the end of the block. Processes started inside it inherit a blocked SIGINT."""
    received: list[int] = []
    previous_handler = signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        if sys.platform != "win32":
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        signal.signal(signal.SIGINT, previous_handler)
    if received:
        raise KeyboardInterrupt


def _initialize_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
