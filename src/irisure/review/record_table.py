"""Random access to the records of a run. Each is parsed on demand, since a run may have millions."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars

from irisure.arrays import FloatArray
from irisure.io.run_metadata import RESULTS_FILE
from irisure.io.tables import CsvRow
from irisure.review.catalog import CATEGORIES, COLUMN_NAMES, Catalog
from irisure.runs.result_record import ResultRecord
from irisure.runs.run_directory import create_record_parser, read_records

_HEADER_START = b"image,frame,time,verdict,"
_BLOCK_SIZE = 1 << 20  # bytes; fits in the CPU cache


class RecordTable(NamedTuple):
    """A snapshot of `results.csv`, which a resumed batch may replace meanwhile."""

    catalog: Catalog
    get_record: Callable[[int], ResultRecord]


def open_record_table(run: Path, image_root: Path | None) -> RecordTable:
    if table := _index_rows(run / RESULTS_FILE, create_record_parser(run, image_root)):
        return table
    records = list(read_records(run, image_root))
    return RecordTable(Catalog.from_records(records), records.__getitem__)


def _index_rows(path: Path, parse_record: Callable[[CsvRow], ResultRecord]) -> RecordTable | None:
    """Return None unless the file is as irisure writes it; a spreadsheet or another tool may have saved it."""
    data = path.read_bytes()
    if not data.startswith(_HEADER_START):
        return None
    types = {name: polars.String if name in CATEGORIES else polars.Float32 for name in COLUMN_NAMES}
    try:
        table = polars.read_csv(data, columns=["image", *types], schema_overrides=types, infer_schema=False)
    except polars.exceptions.PolarsError:
        return None
    columns = {name: _convert_column(table[name]) for name in COLUMN_NAMES}
    row_ends = _find_bytes(data, "\n")
    if b'"' in data:  # a line break after an odd number of quotes is inside a field
        row_ends = row_ends[np.searchsorted(_find_bytes(data, '"'), row_ends) % 2 == 0]
    if len(row_ends) != len(table) + 1 or np.isnan(columns["verdict"]).any():
        return None
    header = data[: row_ends[0]].decode().strip().split(",")

    def get_record(row: int) -> ResultRecord:
        (cells,) = csv.reader([data[row_ends[row] + 1 : row_ends[row + 1] + 1].decode()])
        return parse_record(CsvRow(path, row + 2, header, dict(zip(header, map(str.strip, cells), strict=True))))

    names = table["image"].fill_null("").str.strip_chars().to_list()
    return RecordTable(Catalog(names, columns), get_record)


def _convert_column(column: polars.Series) -> FloatArray:
    if values := CATEGORIES.get(column.name):
        column = column.cast(polars.Enum(list(map(str, values))), strict=False).to_physical()
    return column.cast(polars.Float32).to_numpy()


def _find_bytes(data: bytes, character: str) -> np.typing.NDArray[np.intp]:
    values = np.frombuffer(data, np.uint8)
    starts = range(0, len(values), _BLOCK_SIZE)
    return np.concatenate([np.flatnonzero(values[i : i + _BLOCK_SIZE] == ord(character)) + i for i in starts])
