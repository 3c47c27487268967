"""The tasks of `irisure segment`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from irisure.datasets.samples import FrameRange, Sample, split_frame_ranges
from irisure.datasets.video_inputs import DEFAULT_VIDEO_INPUTS, VideoInputs
from irisure.datasets.working_directory import WorkingDirectory
from irisure.pipeline.eye_selection import ONE_EYE, EyeSelection
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.result import Result
from irisure.pipeline.second_eye import EyeLocation, has_second_eye
from irisure.pipeline.tracking import RESTART_INTERVAL
from irisure.runs.tasks import Outcome, Task
from irisure.structures.options import Method
from irisure.structures.time_interval import WHOLE_VIDEO, TimeInterval


class TrackAnchor(NamedTuple):
    """Where an earlier frame range last located a track's eye."""

    track: int  # index in the results of one frame
    location: EyeLocation
    frame_range: FrameRange  # of that one frame


@dataclass(frozen=True, slots=True)
class SegmentTask(Task):
    """Segments each image of an input. With a `frame_range`, `TaskRunner` tracks the frames instead."""

    method: Method = Method.AUTO
    selection: EyeSelection = ONE_EYE
    anchors: Sequence[TrackAnchor] = ()  # in frame order

    @property
    def eyes(self) -> Sequence[str]:
        return [str(number or "") for number in self.selection.eye_numbers]

    @classmethod
    def process_batch(cls, pipeline: IrisPipeline, batch: Sequence[tuple[Self, Sample]]) -> list[list[Outcome]]:
        task, images = batch[0][0], [sample.get_image() for _, sample in batch]
        pipeline, selection = replace(pipeline, method=task.method), task.selection
        return [
            create_outcomes(results, selection.is_default and has_second_eye(pipeline, results[0]))
            for results in selection.segment(pipeline, images)
        ]


def create_outcomes(results: Sequence[Result], has_second_eye: bool) -> list[Outcome]:
    return [Outcome(result, str(result.eye or ""), has_second_eye=has_second_eye) for result in results]


def create_segment_tasks(
    images: Sequence[str],
    method: Method,
    selection: EyeSelection,
    videos: VideoInputs = DEFAULT_VIDEO_INPUTS,
    interval: TimeInterval = WHOLE_VIDEO,
) -> list[SegmentTask]:
    selection.validate_method(method)
    tasks, directory = [], WorkingDirectory()
    for image in images:
        frame_ranges = split_frame_ranges(image, RESTART_INTERVAL, videos, interval)
        task = SegmentTask(image, method, selection, working_directory=directory)
        tasks += [replace(task, frame_range=frame_range) for frame_range in frame_ranges] or [task]
    return tasks
