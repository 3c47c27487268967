"""The video flow: tracking from frame to frame, repair of failed frames, then temporal smoothing."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from irisure.assessment.smoothing import smooth_assessments
from irisure.errors import ImageError
from irisure.io.sequences import Frame
from irisure.pipeline.eye_selection import ONE_EYE, EyeSelection
from irisure.pipeline.eye_tracker import Anchor, EyeTracker
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.repair import MAX_REPAIR_DISTANCE, FrameRepairer
from irisure.pipeline.result import Result
from irisure.structures.image import DecodedImage
from irisure.structures.options import Assessor, Method
from irisure.verdict import Assessment

# Frames between restarts of tracking. Ranges of this length can run in parallel with the results of a single pass.
RESTART_INTERVAL = 120


class VideoTracker:
    """Segments the frames of one video in order, each starting from the eyes in the previous frame.

    If `is_offline`, an update may replace items in the lists that earlier updates returned: read them through `delay`.
    """

    def __init__(self, pipeline: IrisPipeline, selection: EyeSelection = ONE_EYE, is_offline: bool = False) -> None:
        selection.validate_method(pipeline.method)
        self._pipeline, self._selection, self._is_offline = pipeline, selection, is_offline
        self._repairer = FrameRepairer(pipeline, is_offline)
        self._trackers = [EyeTracker(pipeline, selection.eye_count) for _ in selection.rois or [None]]
        self._results: list[Result] = []
        self._range_index = 0

    @property
    def has_second_eye(self) -> bool:
        """Whether the video has shown an eye that is not reported."""
        return self._selection.is_default and self._trackers[0].has_pair

    def resume(self, anchors: Mapping[int, Anchor]) -> None:
        """Continue the tracks of earlier frames. `anchors` is keyed by the index in the results of `update`."""
        if not self._selection.rois:
            self._trackers[0].resume(anchors)
            return
        for index, anchor in anchors.items():
            self._trackers[index].resume({0: anchor._replace(image=anchor.image.restrict(self._selection.rois[index]))})

    def update(self, image: DecodedImage, frame_index: int) -> list[Result]:
        """Return the unsmoothed result of each eye. A repeated frame gets the previous frame's."""
        if self._results and is_repeated_frame(image, self._results[0].decoded_image):
            return self._results
        range_index, results = frame_index // RESTART_INTERVAL, []
        for tracker, restricted in zip(self._trackers, self._selection.restrict_image(image), strict=True):
            if range_index != self._range_index:
                tracker.restart()
            results += tracker.update(restricted)
        if range_index != self._range_index:
            self._repairer = FrameRepairer(self._pipeline, self._is_offline)
        results = self._selection.number_results(results)
        if self._pipeline.method == Method.AUTO:
            self._repairer.update(results, frame_index)
        self._results, self._range_index = results, range_index
        return results

    def delay[Item](self, frames: Iterable[Item]) -> Iterator[Item]:
        """Yield each item once its results are final. Iterating `frames` calls `update` at most once per item."""
        buffer: deque[Item] = deque()
        try:
            for frame in frames:
                buffer.append(frame)
                while len(buffer) > MAX_REPAIR_DISTANCE * self._repairer.has_pending_frames:
                    yield buffer.popleft()
        except ImageError:
            yield from buffer
            raise
        yield from buffer


def is_repeated_frame(image: DecodedImage, previous: DecodedImage) -> bool:
    # Every 64th row is compared first, which rules out nearly all frames.
    return all(np.array_equal(image.gray[::step], previous.gray[::step]) for step in (64, 1))


def smooth_frames[Item](
    pipeline: IrisPipeline, frames: Iterable[Sequence[Item]], get_assessment: Callable[[Item], Assessment]
) -> Iterator[tuple[Item, Assessment]]:
    """Apply `smooth_assessments` with the threshold and assessor of `pipeline`."""
    use_paper_model = pipeline.assessor == Assessor.MAHADEO
    return smooth_assessments(frames, get_assessment, pipeline.accept_threshold, use_paper_model)


def track_frames(
    pipeline: IrisPipeline, frames: Iterable[Frame], selection: EyeSelection = ONE_EYE, is_offline: bool = True
) -> Iterator[Result]:
    """Yield each frame's smoothed results. An unreadable file in a directory has the verdict `error`.

    Any other `ImageError` is raised after the results of the frames before it. A live source is not `is_offline`.
    """
    tracker = VideoTracker(pipeline, selection, is_offline)

    def track(frame: Frame) -> list[Result]:
        try:
            image = frame.image
        except ImageError as error:
            if not frame.file:
                raise
            return selection.number_results([Result.from_error(error)] * len(selection.eye_numbers))
        return tracker.update(image, frame.index)

    tracked = tracker.delay((frame, track(frame)) for frame in frames)
    results = ([(frame, result) for result in frame_results] for frame, frame_results in tracked)
    for (frame, result), smoothed in smooth_frames(pipeline, results, lambda item: item[1].to_frame_assessment()):
        yield replace(result, **vars(smoothed), frame=frame.index, time=frame.time).with_origin(pipeline.bundle)
