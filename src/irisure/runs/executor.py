"""Parallel, order-preserving `map`. An item whose worker dies or times out fails alone."""

import faulthandler
import math
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Protocol

import cv2

DEFAULT_TIMEOUT = 300.0
WORKER_LOST_MESSAGE = "the worker process died or timed out; increase --timeout, or free some memory"
_MIN_CHUNKS_PER_WORKER = 8  # for load balancing
_PENDING_CHUNKS_PER_WORKER = 4
_watchdog_starter: ContextVar[Callable[[], None] | None] = ContextVar("watchdog_starter", default=None)


@dataclass(frozen=True)
class ExecutorConfig:
    """With neither `cores` nor `scheduler`, items run in this process, with no timeout and no crash isolation."""

    cores: int = 0
    scheduler: str | None = None  # address of a Dask scheduler
    timeout: float = DEFAULT_TIMEOUT  # seconds per item
    is_library_call: bool = False  # the calling process is a user's program


class PendingCall[Output](Protocol):
    @property
    def result(self) -> Callable[[], Output]: ...


class Executor(Protocol):
    """Worker processes that exit when a call exceeds the executor's timeout."""

    worker_count: int
    worker_lost_error: type[Exception]  # raised by a future when a worker has exited

    def submit[Input, Output](self, function: Callable[[Input], Output], argument: Input) -> PendingCall[Output]: ...

    def recover(self) -> bool:
        """Become usable after `worker_lost_error`. Return whether all pending calls must be submitted again."""

    def close(self) -> None: ...


def get_core_count() -> int:
    return os.process_cpu_count() or 1


def configure_process() -> None:
    """Limit OpenCV to one thread and silence Pillow's warnings. Only for processes that irisure owns."""
    cv2.setNumThreads(1)
    warnings.filterwarnings("ignore", module=r"PIL\.")


def call_with_timeout[Input, Output](function: Callable[[Input], Output], argument: Input, timeout: float) -> Output:
    """In a worker, call `function`, and exit the process after `timeout` seconds, even if C code holds the GIL."""
    configure_process()
    with open(os.devnull, "w") as devnull:
        start_watchdog = partial(faulthandler.dump_traceback_later, timeout, exit=True, file=devnull)
        with _watchdog_starter.set(start_watchdog):
            restart_timeout()
            try:
                return function(argument)
            finally:
                faulthandler.cancel_dump_traceback_later()


def restart_timeout() -> None:
    """In a worker, grant the full timeout again, for a long item of a chunk. Elsewhere, do nothing."""
    if start_watchdog := _watchdog_starter.get():
        start_watchdog()


def map_in_order[Item, Output](
    function: Callable[[Item], Output],
    items: Iterable[Item],
    config: ExecutorConfig,
    item_count: int,
    max_chunk_size: int = 16,
) -> Iterator[Output | None]:
    """Like `map_chunks`, for a `function` of one item."""
    return map_chunks(partial(_map_items, function), items, config, item_count, max_chunk_size)


def _map_items[Item, Output](function: Callable[[Item], Output], chunk: list[Item]) -> list[Output]:
    return [function(item) for item in chunk]


def map_chunks[Item, Output](
    function: Callable[[list[Item]], list[Output]],
    items: Iterable[Item],
    config: ExecutorConfig,
    item_count: int,
    max_chunk_size: int,
    can_split: Callable[[list[Item], Item], bool] | None = None,
) -> Iterator[Output | None]:
    """Apply `function` to chunks of `items`, and yield one output per item, in order.

    The output is None for an item whose worker dies or times out. Look-ahead is bounded, so memory use does not grow
    with `item_count`. Paths in `function` and `items` must be absolute: Dask workers have their own working directory.
    With `can_split(chunk, next_item)`, a chunk ends only where that is true, or at a worker's even share of the items.
    """
    if not item_count or not (config.cores or config.scheduler):
        yield from (function([item])[0] for item in items)
        return
    with closing(_create_executor(config, item_count)) as executor:
        if can_split:  # a single worker takes consecutive items anyway
            share = math.ceil(item_count / executor.worker_count) if executor.worker_count > 1 else 1
        else:
            share = max(1, item_count // (_MIN_CHUNKS_PER_WORKER * executor.worker_count))
        chunks = _split_chunks(items, min(max_chunk_size, share), can_split)
        pending: deque[tuple[list[Item], PendingCall[list[Output]]]] = deque()
        # A cluster runs every pending chunk at once, so their number is what limits its cores.
        max_pending = (
            config.cores if config.scheduler and config.cores else _PENDING_CHUNKS_PER_WORKER * executor.worker_count
        )
        while True:
            for chunk in islice(chunks, max_pending - len(pending)):
                pending.append((chunk, executor.submit(function, chunk)))
            if not pending:
                return
            chunk, future = pending.popleft()
            try:
                outputs = future.result()
            except executor.worker_lost_error:
                must_resubmit = executor.recover()
                for item in chunk:
                    yield _retry_item(executor, function, item)
                if must_resubmit:
                    pending = deque((chunk, executor.submit(function, chunk)) for chunk, _ in pending)
            else:
                yield from outputs


def _split_chunks[Item](
    items: Iterable[Item], max_size: int, can_split: Callable[[list[Item], Item], bool] | None
) -> Iterator[list[Item]]:
    chunk: list[Item] = []
    for item in items:
        if chunk and can_split and can_split(chunk, item):
            yield chunk
            chunk = []
        chunk.append(item)
        if len(chunk) == max_size:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def _retry_item[Item, Output](
    executor: Executor, function: Callable[[list[Item]], list[Output]], item: Item
) -> Output | None:
    """Run `item` in isolation, so that a lost worker can be attributed to it."""
    try:
        return executor.submit(function, [item]).result()[0]
    except executor.worker_lost_error:
        executor.recover()
        return None


def _create_executor(config: ExecutorConfig, item_count: int) -> Executor:
    if config.scheduler:
        from irisure.runs.dask_executor import DaskExecutor

        return DaskExecutor(config.scheduler, config.timeout)
    if config.is_library_call:
        from irisure.runs.loky_executor import LokyExecutor

        return LokyExecutor(min(config.cores, item_count), config.timeout)
    from irisure.runs.process_executor import ProcessExecutor

    return ProcessExecutor(min(config.cores, item_count), config.timeout)
