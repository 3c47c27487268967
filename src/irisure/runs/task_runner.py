"""The work of one worker: decode a chunk of tasks, run the pipeline on it, and write the results."""

import errno
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from irisure.datasets.samples import FrameRange, Sample, SampleReader
from irisure.errors import ImageError
from irisure.pipeline.batching import batch_by_pixels
from irisure.pipeline.eye_tracker import Anchor
from irisure.pipeline.result import Result
from irisure.pipeline.tracking import VideoTracker, is_repeated_frame
from irisure.runs.executor import restart_timeout
from irisure.runs.result_record import ResultRecord
from irisure.runs.result_writer import RunSettings, write_outcome
from irisure.runs.segment_task import SegmentTask, create_outcomes
from irisure.runs.tasks import NamedTask, Outcome, Task
from irisure.structures.image import DecodedImage
from irisure.verdict import Reason


class RepeatedFrame(NamedTuple):
    """A frame identical to the last one of the previous frame range, whose record only the parent process has."""

    frame: int
    time: float | None
    file: str
    checksum: str


class _TrackedFrame(NamedTuple):
    sample: Sample
    results: list[Result] | ImageError
    has_second_eye: bool


class _BatchItem(NamedTuple):
    position: int  # of the task in its chunk
    named_task: NamedTask
    sample: Sample

    @property
    def pixel_count(self) -> int:
        return self.sample.content.gray.size if isinstance(self.sample.content, DecodedImage) else 0


type TaskOutput = list[ResultRecord | RepeatedFrame]
type _BatchFunction = Callable[[Sequence[tuple[Task, Sample]]], list[list[Outcome]]]


@dataclass(frozen=True)
class TaskRunner:
    """A bad input gives an error record. A write error, such as a full disk, raises and stops the run."""

    settings: RunSettings  # with absolute paths
    reader: SampleReader = field(default_factory=SampleReader)

    def __call__(self, chunk: Sequence[NamedTask]) -> list[TaskOutput]:
        pipeline = self.settings.load_pipeline()
        outputs: list[TaskOutput] = [[] for _ in chunk]
        untracked = []
        for position, (task, _) in enumerate(chunk):
            if isinstance(task, SegmentTask) and task.frame_range and task.frame_range.is_video:
                tracker = VideoTracker(replace(pipeline, method=task.method), task.selection, is_offline=True)
                tracker.resume(self._load_anchors(task))
                outputs[position].extend(self._write_frames(tracker, chunk[position], task.frame_range))
            else:
                samples = self._read_samples(task, task.frame_range)
                untracked.append(map(partial(_BatchItem, position, chunk[position]), samples))
        # Unlike a loop variable, `map` keeps no reference to a large image while the next one is decoded.
        process = partial(self._process_batch, partial(chunk[0].task.process_batch, pipeline))
        batches = batch_by_pixels(chain.from_iterable(untracked), attrgetter("pixel_count"))
        for position, record in chain.from_iterable(map(process, batches)):
            outputs[position].append(record)
        return outputs

    def _load_anchors(self, task: SegmentTask) -> dict[int, Anchor]:
        return {
            track: Anchor(location, sample.content)
            for track, location, frame_range in task.anchors
            for sample in self._read_samples(task, frame_range)
            if isinstance(sample.content, DecodedImage)
        }

    def _write_frames(
        self, tracker: VideoTracker, named_task: NamedTask, frame_range: FrameRange
    ) -> Iterator[ResultRecord | RepeatedFrame]:
        for frame in tracker.delay(self._track_frames(tracker, named_task.task, frame_range)):
            if isinstance(frame, RepeatedFrame):
                yield frame
                continue
            sample, results, has_second_eye = frame
            if isinstance(results, ImageError):
                outcomes = _list_failures(named_task.task, sample, results)
            else:
                outcomes = create_outcomes(results, has_second_eye)
            yield from (self._write_outcome(named_task, sample, outcome) for outcome in outcomes)

    def _track_frames(
        self, tracker: VideoTracker, task: Task, frame_range: FrameRange
    ) -> Iterator[_TrackedFrame | RepeatedFrame]:
        preceding_image = None
        for sample in self._read_samples(
            task, replace(frame_range, start=frame_range.start - (not frame_range.is_first))
        ):
            image = sample.content if isinstance(sample.content, DecodedImage) and not sample.is_damaged else None
            if sample.frame == frame_range.start - 1:
                preceding_image = image
            elif sample.frame and image and preceding_image and is_repeated_frame(image, preceding_image):
                file = task.working_directory.restore_paths(sample.file)
                yield RepeatedFrame(sample.frame, sample.time, file, sample.checksum)
            else:
                preceding_image = None
                yield _TrackedFrame(sample, _track_sample(tracker, task, sample), tracker.has_second_eye)

    def _read_samples(self, task: Task, frame_range: FrameRange | None) -> Iterator[Sample]:
        if frame_range:
            restart_timeout()
        try:
            yield from self.reader.read_samples(task.path, frame_range)
        except Exception as error:
            yield Sample(_convert_error(task, error))

    def _process_batch(self, process: _BatchFunction, batch: Sequence[_BatchItem]) -> list[tuple[int, ResultRecord]]:
        decoded = [(item.named_task.task, item.sample) for item in batch if item.pixel_count]
        outcomes, records = iter(_process_isolating_errors(process, decoded) if decoded else ()), []
        for position, named_task, sample in batch:
            for outcome in (
                next(outcomes)
                if isinstance(sample.content, DecodedImage)
                else _list_failures(named_task.task, sample, sample.content)
            ):
                records.append((position, self._write_outcome(named_task, sample, outcome)))
        return records

    def _write_outcome(self, named_task: NamedTask, sample: Sample, outcome: Outcome) -> ResultRecord:
        try:
            return write_outcome(self.settings, named_task, sample, outcome)
        except Exception as error:
            failure = Outcome(_convert_error(named_task.task, error), outcome.eye)
            return write_outcome(self.settings, named_task, sample, failure)


def _track_sample(tracker: VideoTracker, task: Task, sample: Sample) -> list[Result] | ImageError:
    if isinstance(sample.content, ImageError):
        return sample.content
    try:
        return tracker.update(sample.content, sample.frame or 0)
    except Exception as error:
        return _convert_error(task, error)


def _process_isolating_errors(process: _BatchFunction, batch: Sequence[tuple[Task, Sample]]) -> list[list[Outcome]]:
    """If the batch raises, process its samples one by one, so that only the failing ones become errors."""
    try:
        return process(batch)
    except Exception as error:
        if len(batch) == 1:
            return [_list_failures(*batch[0], _convert_error(batch[0][0], error))]
    return [_process_isolating_errors(process, [item])[0] for item in batch]


def _list_failures(task: Task, sample: Sample, error: ImageError) -> list[Outcome]:
    """Every track has a record for every frame of a video."""
    return [Outcome(error, eye) for eye in task.eyes] if sample.is_video_frame else [Outcome(error)]


def _convert_error(task: Task, error: Exception) -> ImageError:
    """Return the error for the task's record, or raise an `OSError` that would affect all other tasks too."""
    if isinstance(error, ImageError):
        return ImageError(f"{task.image}: {error}", error.reason) if error.reason == Reason.ROI_OUTSIDE else error
    if isinstance(error, OSError) and error.errno != errno.ENAMETOOLONG:
        raise error
    return ImageError(f"{task.image}: irisure failed on this input: {error!r}", Reason.INTERNAL_ERROR)
