"""`map_in_order` and `map_chunks`: order, look-ahead, and workers that die or hang."""

import multiprocessing
import os
import re
import threading
import time
from contextlib import closing
from functools import partial

import pytest

from irisure.runs.executor import ExecutorConfig, map_chunks, map_in_order, restart_timeout

# Unlike the real command, an xdist worker holds an idle native thread when it forks.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
TWO_WORKERS = ExecutorConfig(cores=2)


def square_first_slowly(number):
    time.sleep(0.1 if number == 0 else 0)
    return number**2


def exit_on(fatal_numbers, number):
    if number in fatal_numbers:
        os._exit(1)
    return number


def exit_once(marker, number):
    if number == 1 and not marker.exists():
        marker.touch()
        os._exit(1)
    return number


def hang_on_one(number):
    if number == 1:
        re.match(r"(a+)+b", "a" * 100)  # backtracks forever, holding the GIL like a stuck decoder
    return number


def get_chunk_sizes(chunk):
    return [len(chunk)] * len(chunk)


def sleep_per_item(chunk):
    for _ in chunk:
        restart_timeout()
        time.sleep(0.3)
    return get_chunk_sizes(chunk)


def get_process_type(_):
    return type(multiprocessing.current_process()).__name__


def get_process_id(_):
    return os.getpid()


@pytest.mark.parametrize("cores", [0, 1, 2])
def test_outputs_keep_input_order(cores):
    outputs = map_in_order(square_first_slowly, range(100), ExecutorConfig(cores), 100)
    assert list(outputs) == [number**2 for number in range(100)]


def test_empty_input_gives_no_outputs():
    assert list(map_in_order(abs, [], TWO_WORKERS, 0)) == []


def test_default_config_runs_in_calling_process():
    assert list(map_in_order(get_process_id, [0], ExecutorConfig(), 1)) == [os.getpid()]


@pytest.mark.parametrize(("item_count", "expected_size"), [(4, 1), (32, 2), (200, 5)])
def test_chunk_size_grows_with_item_count_up_to_limit(item_count, expected_size):
    assert set(map_chunks(get_chunk_sizes, range(item_count), TWO_WORKERS, item_count, 5)) == {expected_size}


def test_prefetch_is_bounded():
    items = iter(range(10**6))
    with closing(map_in_order(square_first_slowly, items, TWO_WORKERS, 10**6)) as outputs:
        assert [next(outputs) for _ in range(100)] == [number**2 for number in range(100)]
    assert next(items) <= 100 + 2 * 4 * 16  # four chunks of 16 per worker


def test_closing_early_stops_workers():
    with closing(map_in_order(get_process_id, range(1000), TWO_WORKERS, 1000)) as outputs:
        worker_id = next(outputs)
        assert worker_id in {child.pid for child in multiprocessing.active_children()}
    deadline = time.monotonic() + 10
    while multiprocessing.active_children() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not multiprocessing.active_children()


def test_dying_worker_fails_only_its_item():
    outputs = map_in_order(partial(exit_on, {1, 23}), range(24), ExecutorConfig(cores=1), 24)  # chunks of three
    assert list(outputs) == [0, None, *range(2, 23), None]


def test_item_is_retried_after_transient_worker_death(tmp_path):
    marker = tmp_path / "exited"
    assert list(map_in_order(partial(exit_once, marker), range(6), TWO_WORKERS, 6)) == list(range(6))
    assert marker.exists()


def test_hanging_worker_times_out_and_fails_only_its_item():
    assert list(map_in_order(hang_on_one, range(4), ExecutorConfig(cores=2, timeout=0.5), 4)) == [0, None, 2, 3]


def test_exception_in_worker_propagates():
    with pytest.raises(ValueError, match="invalid literal"):
        list(map_in_order(int, ["1", "x"], TWO_WORKERS, 2))


def test_workers_are_spawned_while_another_thread_runs():
    thread = threading.Timer(60, lambda: None)
    thread.start()
    try:
        assert list(map_in_order(get_process_type, [0], TWO_WORKERS, 1)) == ["SpawnProcess"]
    finally:
        thread.cancel()
        thread.join()


def test_chunk_ends_where_it_can_be_split_or_at_even_share():
    sizes = map_chunks(get_chunk_sizes, range(8), TWO_WORKERS, 8, 16, lambda chunk, item: item == 2)
    assert list(sizes) == [2, 2, 4, 4, 4, 4, 2, 2]


def test_restarted_timeout_applies_to_each_item_of_chunk():
    config = ExecutorConfig(cores=2, timeout=1)
    assert list(map_chunks(sleep_per_item, range(8), config, 8, 16, lambda chunk, item: False)) == [4] * 8
