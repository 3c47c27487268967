"""The report directory, Markdown tables and bootstrap intervals that evaluations and studies share."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from irisure.arrays import FloatArray
from irisure.errors import ChoiceError
from irisure.io.tables import escape_formula
from irisure.io.writing import open_atomic, require_output_directory, stage_directory

REPORT_FILE = "report.md"
_MARKER_FILE = ".irisure-report"
_RESAMPLE_COUNT = 1000


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def format_interval(self, spec: str) -> str:
        return "" if np.isnan(self.low) else f"{self.low:{spec}} to {self.high:{spec}}"

    def format(self, spec: str) -> str:
        interval = self.format_interval(spec)
        return f"{self.value:{spec}} ({interval})" if interval else format(self.value, spec)


class Report:
    """A result whose `str` is Markdown, which notebooks display."""

    def _repr_markdown_(self) -> str:
        return str(self)


@contextmanager
def open_report_directory(directory: Path, kind: str, optional_names: Sequence[str] = ()) -> Iterator[Path]:
    """Yield the `stage_directory` of `directory`, which must be new or hold an earlier report of this `kind`.

    The earlier report's files of `optional_names` are removed, unless they are written again.
    """
    marker = directory / _MARKER_FILE
    reusable = marker.is_file() and marker.read_text(encoding="utf-8") == kind
    require_output_directory(directory, reusable=reusable, expected=f"a report directory of kind {kind!r}")
    with stage_directory(directory) as staged:
        yield staged
        (staged / _MARKER_FILE).write_text(kind, encoding="utf-8")
        stale_names = [name for name in optional_names if not (staged / name).exists()]
    for name in stale_names:
        (directory / name).unlink(missing_ok=True)


def format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = ((str(cell).replace("|", r"\|") for cell in row) for row in (header, ["---"] * len(header), *rows))
    return "\n".join("| " + " | ".join(row) + " |" for row in cells)


def bootstrap_interval(values: FloatArray, subjects: Sequence[str] | FloatArray) -> tuple[float, float]:
    """Return the 95% interval of the mean. Subjects are resampled, because errors within a subject are correlated."""
    _, subject_indices = np.unique(subjects, return_inverse=True)
    sums, counts = np.bincount(subject_indices, values), np.bincount(subject_indices)
    rng = np.random.default_rng(0)
    resamples = (rng.integers(len(sums), size=len(sums)) for _ in range(_RESAMPLE_COUNT))
    low, high = np.quantile([sums[rows].sum() / counts[rows].sum() for rows in resamples], (0.025, 0.975)).tolist()
    return low, high


def estimate_mean(values: FloatArray, subjects: Sequence[str]) -> Estimate:
    """Return the mean of the finite `values`. Its interval is NaN with fewer than two subjects."""
    is_finite = np.isfinite(values)
    values, labels = values[is_finite], np.array(subjects)[is_finite]
    interval = bootstrap_interval(values, labels) if len(np.unique(labels)) > 1 else (np.nan, np.nan)
    return Estimate(float(values.mean()) if len(values) else np.nan, *interval)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    def format_cell(value: object) -> object:
        if isinstance(value, str):
            return escape_formula(value)
        return f"{value:.6g}" if isinstance(value, float | bool) else value

    with open_atomic(path) as file:
        csv.writer(file).writerows(map(format_cell, row) for row in chain([header], rows))


def require_evaluations(evaluations: object, kind: type) -> None:
    if not (
        isinstance(evaluations, Mapping) and evaluations and all(isinstance(e, kind) for e in evaluations.values())
    ):
        raise ChoiceError(f"evaluations must be a nonempty dict from a name to a {kind.__name__}")
