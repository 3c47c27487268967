"""Exclusive access to a run directory, and invalidation of its stale checkpoints."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath

from irisure.errors import IrisureError
from irisure.io.run_metadata import (
    MASKS_DIRECTORY,
    OUTPUT_DIRECTORIES,
    RESULTS_FILE,
    read_run_metadata,
    write_run_metadata,
)
from irisure.io.writing import require_output_directory
from irisure.runs.checkpoints import Checkpoint, CheckpointStore, open_checkpoint_store
from irisure.runs.earlier_results import read_earlier_records
from irisure.runs.frame_lists import FrameFiles, list_dropped_frames, write_frame_lists
from irisure.runs.rerun_checks import require_intended_removal, require_same_settings
from irisure.runs.tasks import Task
from irisure.version import __version__


def compute_task_key(task: Task, name: str) -> bytes:
    """Hash everything that can change the task's rows. Keys are stored in checkpoints, so the layout is a format."""
    frames = task.frame_range
    sequence = frames.sequence if frames else None
    files = (*(sequence.files if sequence else [task.image]), *task.dependencies)
    span = frames and (frames.start, frames.stop, frames.is_last, frames.rate, sequence and sequence.white_level)
    signatures = [(os.path.abspath(file), get_file_signature(file)) for file in files]
    return hashlib.blake2b(
        ascii((task.image, name, span, task.parameters, signatures)).encode(), digest_size=16
    ).digest()


def get_file_signature(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError, ValueError:
        return None
    return status.st_size, status.st_mtime_ns


@contextmanager
def lock_run(
    directory: Path,
    settings: Mapping[str, object],
    inputs: Sequence[str],
    tasks: Sequence[tuple[Task, str]],
    overwrite: bool,
    frame_files: FrameFiles,
) -> Iterator[CheckpointStore]:
    """Lock `directory`, and invalidate its stale checkpoints. `inputs` are the command's arguments."""
    _reject_outputs_as_inputs(directory, inputs, tasks)
    require_output_directory(directory, reusable=read_run_metadata(directory) is not None, expected="a run directory")
    directory.mkdir(parents=True, exist_ok=True)
    settings = json.loads(json.dumps({**settings, "version": __version__}))
    inputs_hash = hashlib.sha256(b"\0".join(os.fsencode(os.path.abspath(path)) for path in inputs)).hexdigest()[:16]
    with open_checkpoint_store(directory) as store:
        if overwrite:
            (directory / RESULTS_FILE).unlink(missing_ok=True)
            remove_stale_outputs(directory, store, set(), set())
        elif previous := read_run_metadata(directory):
            require_same_settings(directory, previous["settings"], settings)
            stale = dict(store.list_others({compute_task_key(*task) for task in tasks}))
            removed = _list_earlier_images(directory, store, stale) - {os.path.abspath(task.image) for task, _ in tasks}
            if not (has_same_inputs := previous.get("inputs") == inputs_hash):
                removed |= list_dropped_frames(directory, frame_files)
            require_intended_removal(directory, removed, has_same_inputs)
            _invalidate_checkpoints(directory, store, stale, tasks)
        # Earlier results stay readable, with their own metadata, until the new ones replace them.
        if not (directory / RESULTS_FILE).exists():
            write_run_metadata(directory, dict(settings), inputs_hash)
        write_frame_lists(directory, frame_files)
        yield store
        write_run_metadata(directory, dict(settings), inputs_hash)


def _list_earlier_images(directory: Path, store: CheckpointStore, stale: Mapping[bytes, Checkpoint]) -> set[str]:
    if not store:  # the run was copied without its hidden files
        return {image for image, _ in read_earlier_records(directory)}
    return {checkpoint.image for checkpoint in stale.values() if checkpoint.image}


def _invalidate_checkpoints(
    directory: Path, store: CheckpointStore, stale: Mapping[bytes, Checkpoint], tasks: Sequence[tuple[Task, str]]
) -> None:
    """Retire the checkpoints whose files may be overwritten. That of a missing image is valid again when it returns."""
    owners = {f"{MASKS_DIRECTORY}/{name}": os.path.abspath(task.image) for task, name in tasks} if stale else {}
    for key, checkpoint in stale.items():
        is_reassigned = any(owners.get(file, checkpoint.image) != checkpoint.image for file in checkpoint.files)
        if is_reassigned:  # the earlier results would name another image's mask
            (directory / RESULTS_FILE).unlink(missing_ok=True)
        if is_reassigned or os.path.exists(checkpoint.image):
            retire_checkpoint(store, key, checkpoint)
    store.commit()


def retire_checkpoint(store: CheckpointStore, key: bytes, checkpoint: Checkpoint) -> None:
    """Delete `checkpoint`, and leave its files to `remove_stale_outputs`, since earlier results may need them."""
    store.delete([key])
    for file in checkpoint.files:
        store.put(os.fsencode(file), Checkpoint(checkpoint.image, [], [file]))


def remove_stale_outputs(directory: Path, store: CheckpointStore, keys: set[bytes], kept_images: set[str]) -> None:
    """Delete the checkpoints other than `keys` and those of `kept_images`, and the files that only they list."""
    stale = {key: checkpoint for key, checkpoint in store.list_others(keys) if checkpoint.image not in kept_images}
    files = {file for checkpoint in stale.values() for file in checkpoint.files}
    for _, checkpoint in store.list_others(set(stale)) if files else ():
        files.difference_update(checkpoint.files)
    for file in map(PurePath, files):
        if not file.anchor and ".." not in file.parts:  # a checkpoint must not lead out of the run
            (directory / file).unlink(missing_ok=True)
    store.delete(stale)
    store.commit()


def _reject_outputs_as_inputs(directory: Path, inputs: Sequence[str], tasks: Sequence[tuple[Task, str]]) -> None:
    resolved = os.path.realpath(directory)
    output_prefixes = tuple(os.path.join(resolved, name, "") for name in (*OUTPUT_DIRECTORIES, RESULTS_FILE))
    parents = {os.path.dirname(path) for task, _ in tasks for path in (task.image, *task.dependencies)}
    for path in parents.union(inputs):
        if os.path.join(os.path.realpath(path), "").startswith(output_prefixes):
            raise IrisureError(f"{path}: is this run's own output, and cannot be its input")
