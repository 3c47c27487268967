"""An `Executor` on a Dask cluster."""

import logging
import os
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from irisure.errors import IrisureError, create_missing_extra_error
from irisure.models.bundle import load_bundle
from irisure.runs.executor import PendingCall
from irisure.runs.isolated_call import ChildExitedError, call_in_child
from irisure.version import __version__

_CONNECT_TIMEOUT = 20  # seconds
_POLL_INTERVAL = 0.5  # seconds; Dask's shortest heartbeat interval
_MIN_HEARTBEAT_TIMEOUT = 3  # seconds
_CLOSE_TIMEOUT = 1  # seconds


class _DaskCall(NamedTuple):
    result: Callable[[], Any]


class DaskExecutor:
    worker_lost_error: type[Exception] = ChildExitedError

    def __init__(self, address: str, timeout: float) -> None:
        try:
            from distributed import Client
            from distributed.comm.addressing import get_address_host
        except ImportError as error:
            raise create_missing_extra_error("dask", "--scheduler") from error
        for name in ("distributed", "distributed.client"):  # they log a lost connection with a traceback
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        self._address, self._timeout, directory = address, timeout, os.getcwd()
        self._heartbeat_timeout = max(timeout, _MIN_HEARTBEAT_TIMEOUT)
        connect_timeout = min(self._heartbeat_timeout, _CONNECT_TIMEOUT)
        try:
            get_address_host(address)  # a client with a malformed address hangs on close
            self._client: Any = Client(address, timeout=connect_timeout, set_as_default=False)  # type: ignore[no-untyped-call]
            self._client.wait_for_workers(1, timeout=connect_timeout)
            run = partial(self._client.run, _describe_environment, directory)
            environments = self._client.sync(run, callback_timeout=max(timeout, _CONNECT_TIMEOUT))  # type: ignore[no-untyped-call]
        except (OSError, ValueError, ImportError) as error:
            raise IrisureError(f"{address}: no Dask scheduler with workers that have irisure ({error})") from error
        expected = _describe_environment(directory)
        for worker, environment in environments.items():
            if environment != expected:
                self.close()
                raise IrisureError(f"worker {worker}: needs irisure {__version__} and the same files in {directory}")
        self.worker_count = len(environments)

    def submit[Input, Output](self, function: Callable[[Input], Output], argument: Input) -> PendingCall[Output]:
        with self._convert_connection_errors():
            future = self._client.submit(call_in_child, pickle.dumps((function, argument, self._timeout)), pure=False)
        return _DaskCall(partial(self._wait_for_result, future))

    def recover(self) -> bool:
        return False  # the scheduler reassigns a dead worker's other tasks

    def close(self) -> None:
        with suppress(OSError):  # the scheduler may be gone
            self._client.close(timeout=_CLOSE_TIMEOUT)

    def _wait_for_result(self, future: Any) -> Any:
        """Dask would wait forever for a new worker, so the workers' heartbeats are checked meanwhile."""
        from distributed import KilledWorker

        last_heartbeat, deadline = 0.0, time.monotonic() + self._heartbeat_timeout
        while True:
            with self._convert_connection_errors(), suppress(TimeoutError):
                error = future.exception(_POLL_INTERVAL)
                if not error:
                    return future.result(self._heartbeat_timeout)
                break
            if (heartbeat := self._get_last_heartbeat()) > last_heartbeat:
                last_heartbeat, deadline = heartbeat, time.monotonic() + self._heartbeat_timeout - 2 * _POLL_INTERVAL
            elif time.monotonic() > deadline:
                raise self._create_error("the Dask cluster has no workers left that respond")
        raise ChildExitedError if isinstance(error, KilledWorker) else error

    def _get_last_heartbeat(self) -> float:
        """Return when the scheduler last heard from any worker, by its own clock."""
        with self._convert_connection_errors():
            if self._client.status != "running":
                raise ConnectionError
            identify = partial(self._client.scheduler.identity, n_workers=-1)
            workers = self._client.sync(identify, callback_timeout=self._heartbeat_timeout - _POLL_INTERVAL)["workers"]
        return max((worker["last_seen"] for worker in workers.values()), default=0)

    @contextmanager
    def _convert_connection_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise self._create_error("the connection to the Dask scheduler was lost") from error
            raise

    def _create_error(self, cause: str) -> IrisureError:
        return IrisureError(f"{self._address}: {cause}; when it is back, repeat the command")


def _describe_environment(directory: str) -> tuple[str, str, bool]:
    return __version__, load_bundle().fingerprint, os.path.isdir(directory)
