"""Writes the cleaned pupil traces of a run as CSV."""

import csv
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from irisure.arrays import FloatArray
from irisure.errors import IrisureError
from irisure.io.tables import escape_formula
from irisure.io.writing import open_atomic, require_replaceable
from irisure.pupillometry.trace import TraceSettings, clean_series
from irisure.runs.tracks import read_timed_tracks

_FORMAT_BY_COLUMN = {
    "frame": "d",
    "time": ".4f",
    "raw_diameter": ".3f",
    "diameter": ".3f",
    "diameter_mm": ".4f",
    "valid": "d",
    "blink": "d",
    "interpolated": "d",
}
_HEADER = ("image", "eye", *_FORMAT_BY_COLUMN)


def write_trace_file(run: Path, output: Path, settings: TraceSettings) -> Counter[str]:
    """Write every track of `run`, and return the counts of `total`, `valid` and `interpolated` samples."""
    _require_trace_path(output)
    counts = Counter[str]()
    with open_atomic(output) as file:
        writer = csv.writer(file)
        writer.writerow(_HEADER)
        for video, eye, series in read_timed_tracks(run):
            if settings.scale.iris_mm and (series.pupil_a > 0).any() and not (series.iris_a > 0).any():
                raise IrisureError(f"{run}: --iris-mm needs the limbus, which this run lacks; use --mm-per-pixel")
            trace, name = clean_series(series, settings), escape_formula(video)
            columns = [format_cells(getattr(trace, column), spec) for column, spec in _FORMAT_BY_COLUMN.items()]
            writer.writerows((name, eye, *cells) for cells in zip(*columns, strict=True))
            counts.update(total=len(trace), valid=int(trace.valid.sum()), interpolated=int(trace.interpolated.sum()))
    return counts


def format_cells(values: FloatArray, spec: str, missing: str = "") -> Iterator[str]:
    """Format each value with `spec`, and NaN as `missing`."""
    return (missing if math.isnan(value) else format(value, spec) for value in map(np.generic.item, values))


def _require_trace_path(path: Path) -> None:
    """Raise unless `path` is writable and is new, empty or an earlier trace."""
    if path.is_dir():
        raise IrisureError(f"{path}: is a directory; --output must be a file path")
    require_replaceable(path)
    if path.is_file():
        with path.open("rb") as file:
            if file.readline(200).rstrip() not in (b"", ",".join(_HEADER).encode()):
                raise IrisureError(f"{path}: exists and is not a trace; choose another --output")
