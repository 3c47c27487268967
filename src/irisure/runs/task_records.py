"""Produces the records of a run's tasks in order, from checkpoints or from workers."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle

from irisure.io.run_metadata import MASKS_DIRECTORY
from irisure.io.writing import write_with_parents
from irisure.pipeline.batching import MAX_BATCH_SIZE
from irisure.runs.checkpoints import Checkpoint, CheckpointStore
from irisure.runs.executor import WORKER_LOST_MESSAGE, ExecutorConfig, map_chunks
from irisure.runs.range_continuity import RangeContinuity
from irisure.runs.result_record import ResultRecord
from irisure.runs.result_writer import RunSettings, get_output_name
from irisure.runs.run_lock import retire_checkpoint
from irisure.runs.task_runner import RepeatedFrame, TaskOutput, TaskRunner
from irisure.runs.tasks import NamedTask, Task
from irisure.verdict import Assessment, Reason, Verdict

_MAX_RANGES_PER_CHUNK = 24
_MAX_SEEK_OVERHEAD = 0.1  # frames decoded to reach a chunk's start, as a fraction of the previous chunk's frames
_OPEN_COST = 20  # of opening a video and filling its reorder window, in decoded frames


def run_tasks(
    settings: RunSettings,
    named_tasks: Sequence[NamedTask],
    keys: Sequence[bytes],
    executor_config: ExecutorConfig,
    store: CheckpointStore,
) -> Iterator[tuple[str, ResultRecord]]:
    """Yield each task's name and unsmoothed records."""
    is_finished = [_validate_checkpoint(settings, store, key) for key in keys] if store else [False] * len(keys)
    pending = [named_task for named_task, finished in zip(named_tasks, is_finished, strict=True) if not finished]
    runner, continuity = TaskRunner(settings.resolve_paths()), RangeContinuity("")
    submitted: deque[Task] = deque()

    def submit_tasks() -> Iterator[NamedTask]:
        """Lazy, so that each task benefits from the records that have arrived by then."""
        for task, name in pending:
            submitted.append(continuity.prepare_task(task) if name == continuity.name else task)
            yield NamedTask(submitted[-1], name)

    if any(task.frame_range for task, _ in named_tasks):
        outputs = map_chunks(runner, submit_tasks(), executor_config, len(pending), _MAX_RANGES_PER_CHUNK, _can_split)
    else:
        outputs = map_chunks(runner, submit_tasks(), executor_config, len(pending), MAX_BATCH_SIZE)
    for (task, name), key, finished in zip(named_tasks, keys, is_finished, strict=True):
        continuity = continuity if name == continuity.name else RangeContinuity(name)
        if finished:
            records = load_records(store, key)
        else:
            output = next(outputs)
            records = _finish_task(runner, continuity, submitted.popleft(), output)
            store.put(key, Checkpoint(os.path.abspath(task.image), records, _list_files(records)))
        # Every frame range after the end of a damaged video reports the same error.
        reported = [record.message for record in continuity.last_frame]
        yield from ((name, r) for r in records if r.frame is not None or r.message not in reported)
        continuity.add_records(task, records)
    next(outputs, None)  # shuts the workers down


def load_records(store: CheckpointStore, key: bytes) -> Sequence[ResultRecord]:
    checkpoint = store.get(key)
    assert checkpoint and checkpoint.records is not None
    return checkpoint.records


def _can_split(chunk: Sequence[NamedTask], following: NamedTask) -> bool:
    """Whether another worker can start at `following` without decoding much of `chunk` again."""
    frame_range = following.task.frame_range
    if not (frame_range and frame_range.seek_point and following.name == chunk[-1].name):
        return True
    overhead = frame_range.start - frame_range.seek_point.keyframe.frame + _OPEN_COST
    return overhead <= _MAX_SEEK_OVERHEAD * sum(task.image_count for task, _ in chunk)


def _finish_task(
    runner: TaskRunner, continuity: RangeContinuity, task: Task, output: TaskOutput | None
) -> list[ResultRecord]:
    """Return the records of `output`, or those of a corrected task, which runs in this process."""
    if output is None:
        return [_create_worker_lost_record(task)]
    records = []
    for item in output:
        if isinstance(item, RepeatedFrame):
            # A lost worker's range has one record for all eyes.
            originals = (replace(r, eye=eye) for eye, r in zip(task.eyes, cycle(continuity.last_frame), strict=False))
            records += [_copy_record(runner.settings, continuity.name, original, item) for original in originals]
        else:
            records.append(item)
    if not (corrected := continuity.correct_task(task, records)):
        return records
    for file in _list_files(records):
        (runner.settings.output_directory / file).unlink(missing_ok=True)
    return _finish_task(runner, continuity, corrected, runner([NamedTask(corrected, continuity.name)])[0])


def _list_files(records: Sequence[ResultRecord]) -> list[str]:
    return [file for record in records for file in (record.mask_file, record.overlay_file) if file.endswith(".png")]


def _validate_checkpoint(settings: RunSettings, store: CheckpointStore, key: bytes) -> bool:
    """Return whether the checkpoint of `key` can be reused, and retire it if not. Errors are always retried."""
    if not (checkpoint := store.get(key)):
        return False
    is_valid = (
        checkpoint.records is not None
        and all(record.verdict != Verdict.ERROR for record in checkpoint.records)
        and all(os.path.exists(settings.output_directory / file) for file in checkpoint.files)
    )
    if not is_valid:
        retire_checkpoint(store, key, checkpoint)
    return is_valid


def _create_worker_lost_record(task: Task) -> ResultRecord:
    frames = f", frames {task.frame_range.start} to {task.frame_range.stop - 1}" if task.frame_range else ""
    assessment = Assessment(Verdict.ERROR, reason=Reason.WORKER_LOST)
    return ResultRecord(name=task.image, assessment=assessment, message=f"{task.image}{frames}: {WORKER_LOST_MESSAGE}")


def _copy_record(settings: RunSettings, name: str, original: ResultRecord, repeat: RepeatedFrame) -> ResultRecord:
    record = replace(original, frame=repeat.frame, time=repeat.time, source=repeat.file, checksum=repeat.checksum)
    if original.mask_file:
        output_name = get_output_name(record.name, name, repeat.frame, record.eye)
        record = replace(record, mask_file=f"{MASKS_DIRECTORY}/{output_name}")
        data = (settings.output_directory / original.mask_file).read_bytes()
        write_with_parents(settings.output_directory / record.mask_file, data)
    return record
