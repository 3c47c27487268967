"""Runs a batch of tasks into a resumable run directory."""

import os
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryFile

from irisure.datasets.naming import generate_mask_names
from irisure.io.run_metadata import RESULTS_FILE
from irisure.io.tables import has_column
from irisure.pipeline.columns import list_columns
from irisure.pipeline.tracking import smooth_frames
from irisure.runs.checkpoints import Checkpoint, CheckpointStore
from irisure.runs.earlier_results import EarlierResults
from irisure.runs.executor import ExecutorConfig
from irisure.runs.frame_lists import FrameFiles
from irisure.runs.record_spool import RecordGroup, RecordSpool
from irisure.runs.result_record import ResultRecord
from irisure.runs.result_writer import RunSettings, get_container_name
from irisure.runs.run_directory import write_records
from irisure.runs.run_lock import compute_task_key, lock_run, remove_stale_outputs
from irisure.runs.task_records import run_tasks
from irisure.runs.tasks import NamedTask, Task
from irisure.runs.tracks import add_image_sizes, add_torsion, add_track_columns

_MIN_SKIP_RATE = 200  # frames per second at which a worker decodes its way to the start of a frame range


def count_rows(tasks: Sequence[Task]) -> int:
    return sum(task.image_count * len(task.eyes) for task in tasks)


def run_batch(
    settings: RunSettings,
    command: Mapping[str, object],
    inputs: Sequence[str],
    tasks: Sequence[Task],
    executor_config: ExecutorConfig,
    overwrite: bool = False,
    report_kept: Callable[[str], None] = lambda message: None,
    frame_files: FrameFiles | None = None,
) -> Iterator[ResultRecord]:
    """Yield each record and write the run. Tasks that an earlier run of `command` finished are not repeated.

    An input that now fails keeps its earlier records, and `report_kept` receives its error message.
    """
    named_tasks = list(_name_tasks(tasks))
    starts = [task.frame_range.start for task in tasks if task.frame_range]
    has_video = any(task.frame_range and task.frame_range.is_video for task in tasks)
    timeout = executor_config.timeout + max(starts, default=0) / _MIN_SKIP_RATE
    metadata = {**command, **settings.to_metadata()}
    directory = settings.output_directory
    with lock_run(directory, metadata, inputs, named_tasks, overwrite, frame_files or {}) as store:
        # Computed before any task runs, so that a file that changes during the run is processed again next time.
        keys = [compute_task_key(*named_task) for named_task in named_tasks]
        named_records = run_tasks(settings, named_tasks, keys, replace(executor_config, timeout=timeout), store)
        earlier, current_keys = EarlierResults(directory, tasks, report_kept), set(keys)
        records = earlier.substitute_errors(_smooth_videos(settings, named_records))
        has_video = has_video or _has_video_columns(directory)
        columns = list_columns(has_video, bool(settings.quality), settings.features, bool(settings.scale))
        if has_video:
            # Some columns depend on all frames of a video, so its records are buffered.
            with TemporaryFile(dir=directory) as spool_file:
                spool = RecordSpool(spool_file)
                yield from spool.store(add_torsion(records) if settings.torsion else records)
                # Written before results.csv appears, which marks the run as complete.
                current_keys.update(
                    _write_video_outputs(settings, named_tasks, spool.groups, earlier.kept_names, store)
                )
                records = (
                    record
                    for group in spool.groups
                    for record in add_track_columns(group, group.load_tracks(), settings.scale)
                )
                deque(write_records(directory, records, columns), maxlen=0)
        else:
            yield from write_records(
                directory, (add_image_sizes(record, settings.scale) for record in records), columns
            )
        kept_names = earlier.kept_names | {task.image for task in tasks if not os.path.exists(task.image)}
        remove_stale_outputs(directory, store, current_keys, set(map(os.path.abspath, kept_names)))


def _has_video_columns(directory: Path) -> bool:
    """Return whether the earlier results have them. A missing input is not recognized as a video."""
    path = directory / RESULTS_FILE
    return path.exists() and has_column(path, "merit")


def _name_tasks(tasks: Sequence[Task]) -> Iterator[NamedTask]:
    def is_first_of_input(task: Task) -> bool:
        return not task.frame_range or task.frame_range.is_first

    names, name = generate_mask_names([task.image for task in tasks if is_first_of_input(task)]), ""
    for task in tasks:
        name = next(names) if is_first_of_input(task) else name
        yield NamedTask(task, name)


def _smooth_videos(settings: RunSettings, named_records: Iterable[tuple[str, ResultRecord]]) -> Iterator[ResultRecord]:
    """Smooth the frames of each video, and pass all other records through."""
    for video_name, group in groupby(named_records, key=lambda item: item[0] if item[1].is_video_frame else None):
        records = (record for _, record in group)
        yield from _smooth_video(settings, records) if video_name else records


def _smooth_video(settings: RunSettings, records: Iterable[ResultRecord]) -> Iterator[ResultRecord]:
    pipeline = settings.load_pipeline()
    frames = (list(frame) for _, frame in groupby(records, attrgetter("frame")))
    for record, assessment in smooth_frames(pipeline, frames, attrgetter("assessment")):
        yield replace(record, assessment=assessment)


def _write_video_outputs(
    settings: RunSettings,
    named_tasks: Sequence[NamedTask],
    groups: Sequence[RecordGroup],
    kept_names: Container[str],
    store: CheckpointStore,
) -> Iterator[bytes]:
    """Yield the key under which each output is stored. No task has it, so a rerun that omits the output deletes it."""
    from irisure.runs.video_outputs import Video, write_video_outputs

    names = {task.image: name for task, name in named_tasks}
    videos = [
        Video(group.name, get_container_name(group.name, names[group.name]), group, group.name not in kept_names)
        for group in groups
        if any(record.is_video_frame for record in group)
    ]
    for video, file in write_video_outputs(settings, videos):
        store.put(os.fsencode(file), Checkpoint(os.path.abspath(video.path) if video else "", [], [file]))
        yield os.fsencode(file)
