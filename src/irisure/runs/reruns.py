"""Keeps a rerun from replacing good results by errors, as it would while the images are offline."""

import math
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from irisure.errors import IrisureError


class ResultKey(NamedTuple):
    """What identifies a row or template across reruns, and whether it is an error."""

    image: str
    frame: int | None
    eye: str
    is_error: bool

    @property
    def position(self) -> tuple[int | None, str]:
        return self.frame, self.eye


def keep_earlier_results[Result](
    results: Iterable[Result],
    load_earlier: Callable[[], Iterable[Result]],
    get_key: Callable[[Result], ResultKey],
    report_kept: Callable[[Result], None],
) -> Iterator[Result]:
    """Yield `results`, with the earlier good results of an input instead of its errors.

    `report_kept` receives the first error of each such input. `load_earlier` is called at the first error, if at all.
    """

    def group_by_input(items: Iterable[Result]) -> Iterator[tuple[tuple[str, int], Iterator[Result]]]:
        occurrences = Counter[str]()  # an input may be listed more than once
        for image, group in groupby(items, lambda item: get_key(item).image):
            occurrences[image] += 1
            yield (image, occurrences[image]), group

    @cache
    def index_earlier() -> dict[tuple[str, int], list[Result]]:
        return {input_key: list(group) for input_key, group in group_by_input(load_earlier())}

    for input_key, group in group_by_input(results):
        finished: set[tuple[int | None, str]] = set()
        for result in group:
            key = get_key(result)
            if key.is_error and (earlier := index_earlier().get(input_key)):
                remaining = [result, *group]
                if merged := _merge_results(remaining, earlier, finished, get_key):
                    report_kept(result)
                yield from merged or remaining
                break
            finished.add(key.position)
            yield result


def _merge_results[Result](
    results: Sequence[Result],
    earlier: Sequence[Result],
    finished: set[tuple[int | None, str]],
    get_key: Callable[[Result], ResultKey],
) -> list[Result]:
    """Merge the results of one input, in their earlier order. Return nothing if no good result would be kept."""
    keys = [get_key(result) for result in results]
    finished = finished | {key.position for key in keys if not key.is_error}
    failed_frames = {key.frame for key in keys if key.is_error}  # None stands for any number of frames
    kept = [
        result
        for result in earlier
        if (key := get_key(result)).position not in finished and not failed_frames.isdisjoint((None, key.frame))
    ]
    if all(get_key(result).is_error for result in kept):
        return []
    replaced_frames = {None, *(get_key(result).frame for result in kept)}
    new = [
        result
        for result, key in zip(results, keys, strict=True)
        if not key.is_error or key.frame not in replaced_frames
    ]
    ranks = {get_key(result).position: rank for rank, result in enumerate(earlier)}
    return sorted([*kept, *new], key=lambda result: ranks.get(get_key(result).position, math.inf))


def require_no_lost_images(
    output: Path, earlier_images: Iterable[str], good_images: Iterable[str], failed_images: Collection[str]
) -> None:
    """Raise if one of `earlier_images`, which have results in `output`, has now failed.

    A failed image is recognized by its file name, since its directory may have moved. `earlier_images` is not consumed
    unless an image has failed.
    """
    if not failed_images:
        return
    failed_names, good_names = set(map(os.path.basename, failed_images)), set(good_images)
    good_paths = set(map(os.path.abspath, good_names))
    for image in earlier_images:
        if image not in good_names and os.path.basename(image) in failed_names:
            if os.path.abspath(image) not in good_paths:
                raise create_lost_results_error(output, f"{image} has results there, but has now failed")
            good_names.add(image)


def create_lost_results_error(output: Path, cause: str) -> IrisureError:
    advice = "Restore the inputs, locate a run's images with --image-root, or pass --overwrite"
    return IrisureError(f"{output}: was left unchanged, since {cause}. {advice}")
