"""Gather and scatter: runs a stage once on the items of a batch that need it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, islice
from typing import Any

MAX_BATCH_SIZE = 16
MAX_BATCH_PIXELS = 5_000_000  # a larger image is a batch of its own


def apply_where[T, U](
    selected: Iterable[object], defaults: Sequence[T], stage: Callable[..., list[U]], *columns: Sequence[Any]
) -> list[T | U]:
    """Return `defaults`, with the outputs of `stage(*columns)` for the items where `selected` is true."""
    results: list[T | U] = list(defaults)
    if indices := list(compress(range(len(results)), selected)):
        outputs = stage(*([column[index] for index in indices] for column in columns))
        for index, output in zip(indices, outputs, strict=True):
            results[index] = output
    return results


def apply_to_groups[U](
    stage: Callable[..., list[U]], groups: Sequence[Sequence[Any]], *columns: Sequence[Any]
) -> list[list[U]]:
    """Run `stage(*columns, items)` on the items of all `groups`. Each column has one value per group."""
    repeated = ([value for value, group in zip(column, groups, strict=True) for _ in group] for column in columns)
    outputs = iter(stage(*repeated, [item for group in groups for item in group]))
    return [list(islice(outputs, len(group))) for group in groups]


def batch_by_pixels[T](items: Iterable[T], count_pixels: Callable[[T], int]) -> Iterator[list[T]]:
    """Group `items` into batches of at most MAX_BATCH_SIZE items and MAX_BATCH_PIXELS pixels."""
    batch, pixel_count = list[T](), 0
    for item in items:
        if batch and pixel_count + count_pixels(item) > MAX_BATCH_PIXELS:
            yield batch
            batch, pixel_count = [], 0
        batch.append(item)
        pixel_count += count_pixels(item)
        del item  # so that a large image is freed with its batch
        if pixel_count >= MAX_BATCH_PIXELS or len(batch) == MAX_BATCH_SIZE:
            yield batch
            batch, pixel_count = [], 0
    if batch:
        yield batch
