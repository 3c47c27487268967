"""Reads a finished run."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import overload

from irisure.arguments import validate_arguments
from irisure.datasets.samples import SampleReader
from irisure.errors import ImageError
from irisure.pipeline.result import Result
from irisure.runs.encode_task import StrPath
from irisure.runs.result_loader import load_result, locate_result
from irisure.runs.result_record import ResultRecord
from irisure.runs.run_directory import read_records
from irisure.verdict import Reason, Verdict


class Run(Sequence[ResultRecord]):
    """The rows of a run, as `read_run` returns them: a sequence of `ResultRecord`.

    Attributes
    ----------
    directory : Path
    records : list of ResultRecord
    """

    def __init__(self, directory: Path, records: list[ResultRecord]) -> None:
        self.directory, self.records, self._reader = directory, records, SampleReader()

    def __len__(self) -> int:
        return len(self.records)

    @overload
    def __getitem__(self, index: int) -> ResultRecord: ...
    @overload
    def __getitem__(self, index: slice) -> Run: ...
    def __getitem__(self, index: int | slice) -> ResultRecord | Run:
        return Run(self.directory, self.records[index]) if isinstance(index, slice) else self.records[index]

    def __repr__(self) -> str:
        return f"<Run of {len(self):,} records in {self.directory}>"

    def load_result(self, record: ResultRecord | int) -> Result:
        """Read the image and the mask of a record, or of the one at an index.

        A video's frames load fastest in order. Raises `IrisureError` if a file is missing or the image has changed.
        """
        record = record if isinstance(record, ResultRecord) else self.records[record]
        if record.verdict == Verdict.ERROR:
            return locate_result(
                Result.from_error(ImageError(record.message, record.reason or Reason.INTERNAL_ERROR)), record
            )
        return load_result(record, self._reader)

    def load_results(self) -> Iterator[Result]:
        """Yield `load_result` of each record."""
        return map(self.load_result, self.records)


@validate_arguments
def read_run(directory: StrPath, *, image_root: StrPath | None = None) -> Run:
    """Read the ``results.csv`` of a run. Images and masks are read only on demand.

    Parameters
    ----------
    directory : path
        The output of ``irisure segment``, ``check`` or ``select``.
    image_root : path, optional
        The directory that now holds the run's images, if they have moved.

    Returns
    -------
    Run

    Examples
    --------
    >>> run = irisure.read_run("run")
    >>> table = pandas.DataFrame(record.to_dict() for record in run)
    >>> run.load_result(0).overlay()
    """
    return Run(Path(directory), list(read_records(Path(directory), Path(image_root) if image_root else None)))
