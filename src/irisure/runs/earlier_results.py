"""The finished results that a run directory holds while its command is repeated."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from irisure.errors import IrisureError
from irisure.io.tables import resolve_path
from irisure.runs.reruns import ResultKey, keep_earlier_results
from irisure.runs.result_record import ResultRecord
from irisure.runs.run_directory import read_records
from irisure.runs.tasks import Task
from irisure.verdict import Verdict


def read_earlier_records(directory: Path) -> Iterator[tuple[str, ResultRecord]]:
    """Yield each record with the absolute path that its input had. An unfinished or damaged run has none."""
    with suppress(IrisureError):
        for record in read_records(directory):
            yield os.path.abspath(resolve_path(record.name, record.context.working_directory or Path())), record


class EarlierResults:
    """Substitutes a run's earlier records for the errors of a rerun."""

    def __init__(self, directory: Path, tasks: Sequence[Task], report_kept: Callable[[str], None]) -> None:
        self._directory, self._tasks, self._report_kept = directory, tasks, report_kept
        self.kept_names: set[str] = set()  # of the inputs with a substitute so far

    def substitute_errors(self, records: Iterable[ResultRecord]) -> Iterator[ResultRecord]:
        def report_kept(error: ResultRecord) -> None:
            self.kept_names.add(error.name)
            self._report_kept(error.message)

        return keep_earlier_results(records, self._read_records, _get_key, report_kept)

    def _read_records(self) -> Iterator[ResultRecord]:
        """Inputs are named as in this command, whose working directory may be another."""
        names = {os.path.abspath(task.image): task.image for task in self._tasks}
        for image, record in read_earlier_records(self._directory):
            if image in names:
                yield replace(record, name=names[image])


def _get_key(record: ResultRecord) -> ResultKey:
    return ResultKey(record.name, record.frame, record.eye, record.verdict == Verdict.ERROR)
