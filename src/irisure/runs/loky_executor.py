"""An `Executor` for library calls, which run inside somebody else's program."""

from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool

import loky

from irisure.runs.process_executor import limit_worker_count, submit_to_pool
from irisure.threads import SINGLE_THREAD_ENVIRONMENT


class LokyExecutor:
    """Unlike `ProcessExecutor`, it installs no signal handler, never forks, and does not import the main module.

    So it works from any thread, from a notebook, and from a script without a main guard.
    """

    worker_lost_error: type[Exception] = BrokenProcessPool

    def __init__(self, worker_count: int, timeout: float) -> None:
        self.worker_count, self._timeout = limit_worker_count(worker_count), timeout
        self._pool = self._create_pool()

    def submit[Input, Output](self, function: Callable[[Input], Output], argument: Input) -> Future[Output]:
        return submit_to_pool(self._pool, function, argument, self._timeout)

    def recover(self) -> bool:
        self.close()
        self._pool = self._create_pool()
        return True

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)

    def _create_pool(self) -> loky.ProcessPoolExecutor:
        return loky.ProcessPoolExecutor(self.worker_count, env=SINGLE_THREAD_ENVIRONMENT)
