"""Parallel map for preparing training data, built on PyTorch's `DataLoader`."""

import sys
from collections.abc import Callable, Iterator, Sequence

from torch.utils.data import DataLoader, Dataset

from irisure.errors import IrisureError
from irisure.runs.executor import get_core_count


class _MappedDataset[Input, Output](Dataset[Output | IrisureError]):
    def __init__(self, function: Callable[[Input], Output], items: Sequence[Input]) -> None:
        self._function, self._items = function, items

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Output | IrisureError:
        try:
            return self._function(self._items[index])
        except IrisureError as error:  # returned, since `DataLoader` would wrap the message in a traceback
            return error


def map_parallel[Input, Output](
    function: Callable[[Input], Output], items: Sequence[Input], reserved_cores: int = 0
) -> Iterator[Output]:
    """Like `map`, on all but `reserved_cores` cores. Workers are forked to share memory: serial except on Linux."""
    worker_count = get_core_count() - reserved_cores if sys.platform == "linux" else 0
    loader = DataLoader(
        _MappedDataset(function, items),
        batch_size=None,
        collate_fn=lambda output: output,  # the default converts arrays to tensors
        num_workers=worker_count,
        multiprocessing_context="fork" if worker_count else None,
    )
    for output in loader:
        if isinstance(output, IrisureError):
            raise output
        yield output
