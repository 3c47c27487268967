"""Segments a stream of images in batches, and returns the results instead of writing them."""

import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from irisure.datasets.samples import Sample, SampleReader, try_decode
from irisure.errors import ImageError
from irisure.geometry.roi import Roi
from irisure.io.images import ImageSource, decode_image, get_source_path
from irisure.io.records import is_biometric_record
from irisure.io.stacks import open_stack
from irisure.io.video import is_video
from irisure.models.bundle import BundleSource
from irisure.pipeline.batching import MAX_BATCH_PIXELS, batch_by_pixels
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.result import Result
from irisure.runs.executor import ExecutorConfig, map_in_order
from irisure.structures.image import DecodedImage
from irisure.verdict import Reason


class _Input(NamedTuple):
    path: str | None
    sample: Sample | None = None  # None for a file of one image, which the worker decodes

    def decode(self, roi: Roi | None) -> DecodedImage:
        return (self.sample.get_image() if self.sample else decode_image(self.path or "")).restrict(roi)

    def annotate(self, result: Result) -> Result:
        position = (self.sample.frame, self.sample.side) if self.sample else (None, "")
        return replace(result, path=self.path, frame=position[0], side=position[1])


@dataclass(frozen=True)
class StreamSegmenter:
    """Picklable, unlike the pipeline that it loads."""

    model: BundleSource
    method: str
    assessor: str
    target: str
    roi: Roi | None

    def load_pipeline(self) -> IrisPipeline:
        return IrisPipeline.load(self.model, self.method, self.assessor, self.target)

    def segment_stream(self, sources: Iterable[ImageSource], config: ExecutorConfig) -> Iterator[Result]:
        """Yield one result per image in order; an unreadable one has the verdict `error`."""
        last_pixel_count = MAX_BATCH_PIXELS  # a file's size is unknown until it is decoded, so assume the last one's

        def count_pixels(item: _Input) -> int:
            content = item.sample.content if item.sample else None
            return content.gray.size if isinstance(content, DecodedImage) else last_pixel_count

        pending: deque[list[_Input]] = deque()

        def generate_batches() -> Iterator[list[_Input]]:
            for batch in batch_by_pixels(_generate_inputs(sources), count_pixels):
                pending.append(batch)
                yield batch

        for output in map_in_order(self._segment_batch, generate_batches(), config, sys.maxsize, 1):
            batch = pending.popleft()
            results = output or [Result.from_error(_create_worker_lost_error(item)) for item in batch]
            last_pixel_count = max(result.decoded_image.gray.size for result in results)
            yield from map(_Input.annotate, batch, results, strict=True)

    def _segment_batch(self, batch: list[_Input]) -> list[Result]:
        contents = [try_decode(partial(item.decode, self.roi)) for item in batch]
        images = [content for content in contents if isinstance(content, DecodedImage)]
        results = iter(self.load_pipeline().segment(images))
        return [
            Result.from_error(content) if isinstance(content, ImageError) else next(results) for content in contents
        ]


def _generate_inputs(sources: Iterable[ImageSource]) -> Iterator[_Input]:
    """Decode all but plain image files at once: a generator may reuse its buffer, or close its file."""
    for index, source in enumerate(sources):
        path = get_source_path(source)
        if not (path and isinstance(source, str | os.PathLike)):
            yield _Input(path, Sample(try_decode(partial(decode_image, source, name=path or f"images[{index}]"))))
        elif is_video(path):
            yield _Input(path, Sample(ImageError(f"{path}: is a video; pass it to `segment_video`")))
        elif is_biometric_record(path) or open_stack(path):
            yield from (_Input(path, sample) for sample in SampleReader().read_samples(path))
        else:
            yield _Input(path)


def _create_worker_lost_error(item: _Input) -> ImageError:
    return ImageError(f"{item.path or 'an image in memory'}: the worker process died or timed out", Reason.WORKER_LOST)
