"""Stores finished tasks, so that an interrupted run can resume. Opening the store locks the run."""

import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from irisure.runs.locked_store import LockedStore, open_locked_store, read_store
from irisure.runs.result_record import ResultRecord
from irisure.verdict import Assessment, Reason

CHECKPOINT_FILE = ".journal.sqlite"
_FORMAT_VERSION = 2  # format 1 has no version field, and stores formatted cells


class Checkpoint(NamedTuple):
    image: str  # absolute path
    records: Sequence[ResultRecord] | None  # None if stored in another format, so that the task runs again
    files: Sequence[str]  # outputs, relative to the run directory


type CheckpointStore = LockedStore[Checkpoint]


def _serialize_checkpoint(checkpoint: Checkpoint) -> str:
    rows = list(map(_serialize_record, checkpoint.records or ()))
    return json.dumps([checkpoint.image, rows, checkpoint.files, _FORMAT_VERSION])


def _serialize_record(record: ResultRecord) -> dict[str, Any]:
    assessment = record.assessment
    values = {name: getattr(assessment, name) for name in ("target", "embedding", "likely_error", "is_pupil_invisible")}
    binary = {"texture": record.iris_texture, "signature": assessment.signature}
    return record.to_values() | values | {name: b64encode(data).decode() for name, data in binary.items()}


def _deserialize_record(values: dict[str, Any]) -> ResultRecord:
    texture, signature = (b64decode(values.pop(name, "")) for name in ("texture", "signature"))
    likely_error, is_pupil_invisible = values.pop("likely_error", None), values.pop("is_pupil_invisible", False)
    record = ResultRecord.from_values(values)
    assessment = replace(
        record.assessment,
        likely_error=likely_error and Reason(likely_error),
        is_pupil_invisible=is_pupil_invisible,
        signature=signature,
    )
    return replace(record, assessment=assessment, iris_texture=texture)


def _deserialize_checkpoint(entry: str) -> Checkpoint:
    image, rows, files, *version = json.loads(entry)
    return Checkpoint(image, list(map(_deserialize_record, rows)) if version == [_FORMAT_VERSION] else None, files)


def read_exact_assessments(directory: Path, records: Sequence[ResultRecord]) -> list[Assessment]:
    """Return each record's assessment before rounding and smoothing, with the fields that are not columns.

    A record without a checkpoint, as in a run of an earlier version, keeps the assessment from its columns.
    """
    get_key = attrgetter("name", "frame", "eye", "checksum")
    checkpoints = read_store(directory / CHECKPOINT_FILE, _deserialize_checkpoint)
    stored = {get_key(record): record.assessment for checkpoint in checkpoints for record in checkpoint.records or ()}
    return [stored.get(get_key(record), record.assessment) for record in records]


def open_checkpoint_store(directory: Path) -> AbstractContextManager[CheckpointStore]:
    return open_locked_store(directory / CHECKPOINT_FILE, _serialize_checkpoint, _deserialize_checkpoint)
