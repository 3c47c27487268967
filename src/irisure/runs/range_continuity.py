"""Checks that each frame range continues the ranges before it.

Ranges run in parallel, so a worker has to assume two things: the index of the keyframe that it seeks to, and which eye
each track follows. A range whose assumption was wrong runs again, with what is known by then. The records are therefore
the same for any number of workers, and after a resume.
"""

from collections.abc import Sequence
from dataclasses import replace

from irisure.pipeline.second_eye import EyeLocation, get_eye_location
from irisure.runs.result_record import ResultRecord
from irisure.runs.result_writer import DAMAGE_MESSAGE
from irisure.runs.segment_task import SegmentTask, TrackAnchor
from irisure.runs.tasks import Task
from irisure.verdict import Reason, is_located


class RangeContinuity:
    """What the records of one video have shown so far."""

    def __init__(self, name: str) -> None:
        self.name = name  # of the input's outputs
        self.last_frame: list[ResultRecord] = []  # one record per eye
        self._can_seek = True
        self._has_two_eyes = False
        self._anchors: dict[str, TrackAnchor] = {}  # by `eye`

    def prepare_task(self, task: Task) -> Task:
        """Return `task` without its seek point if the video has turned out to be damaged or irregular."""
        if self._can_seek or not task.frame_range:
            return task
        return replace(task, frame_range=replace(task.frame_range, seek_point=None))

    def correct_task(self, task: Task, records: Sequence[ResultRecord]) -> Task | None:
        """Return the task to run in place of `task`, or None if its `records` stand."""
        seek_point = task.frame_range and task.frame_range.seek_point
        if seek_point and self.last_frame and self.last_frame[0].frame is not None:
            self._can_seek &= seek_point.matches(self.last_frame[0].frame, self.last_frame[0].time)
        if seek_point and not self._can_seek:
            return self.prepare_task(task)
        if isinstance(task, SegmentTask) and not task.anchors and self._anchors and self._has_changed_eye(records):
            return replace(task, anchors=sorted(self._anchors.values(), key=lambda anchor: anchor.frame_range.start))
        return None

    def add_records(self, task: Task, records: Sequence[ResultRecord]) -> None:
        frame_range = self.prepare_task(task).frame_range
        if not (frame_range and records):
            return
        self.last_frame = [record for record in records if record.frame == records[-1].frame]
        self._has_two_eyes |= any(record.eye or record.has_second_eye for record in records)
        # Only a reader that has passed all damage numbers the later frames, and reports it, like a single pass.
        self._can_seek &= not any(DAMAGE_MESSAGE in r.message or r.reason == Reason.CLIP_DAMAGED for r in records)
        located = {record.eye: record for record in records if is_located(record.assessment)}
        for eye, record in located.items() if frame_range.is_video else ():
            if record.frame is not None and (location := _get_location(record)):
                one_frame = replace(frame_range, start=record.frame, stop=record.frame + 1, is_last=False)
                self._anchors[eye] = TrackAnchor(task.eyes.index(eye), location, one_frame)

    def _has_changed_eye(self, records: Sequence[ResultRecord]) -> bool:
        """Whether a track starts away from where it was, or, if it is new, where another one was."""
        confirmed: set[str] = set()
        for record in records:
            is_reliable = is_located(record.assessment)
            if record.eye in confirmed or not (is_reliable or self._has_two_eyes):
                continue
            if location := _get_location(record):
                nearby = {eye for eye, anchor in self._anchors.items() if location.is_near(anchor.location)}
                if record.eye not in nearby and (nearby or record.eye in self._anchors):
                    return True
                if is_reliable:
                    confirmed.add(record.eye)
        return False


def _get_location(record: ResultRecord) -> EyeLocation | None:
    return get_eye_location(record.pupil, record.iris)
