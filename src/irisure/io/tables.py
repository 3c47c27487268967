"""Read CSV tables, allowing for title rows, other delimiters, decimal commas and header spellings."""

import csv
import math
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from irisure.errors import IrisureError
from irisure.geometry.ellipse import Ellipse, validate_ellipse

ELLIPSE_KEYS = ("x", "y", "a", "b", "angle")
NOT_UTF8 = 'is not UTF-8 text; save it as UTF-8, in a spreadsheet as "CSV UTF-8"'
# As R, pandas, spreadsheets and databases write them. "Na" and "Nan" are names.
_MISSING_VALUES = frozenset(
    ("NA", "na", "<NA>", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "NULL", "null", "None", "none", "NONE")
)
_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 20
_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")  # a non-UTF-8 byte of a path, written by `backslashreplace`
_BOOLEAN_VALUES = {"true": True, "yes": True, "": False, "false": False, "no": False}


@dataclass(frozen=True)
class CsvRow:
    """One row of a table. A missing column, or a missing value such as `NA`, reads as an empty string."""

    source: Path
    line: int
    names: list[str]  # normalized column names
    values: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.values.get(column, "")

    def create_error(self, cause: str) -> IrisureError:
        return IrisureError(f"{self.source}, line {self.line}: {cause}")

    def parse_number(self, column: str) -> float:
        """Parse a finite float. A comma is the decimal mark, since no column needs digit grouping."""
        try:
            if math.isfinite(value := float(self[column].replace(",", "."))):
                return value
        except ValueError:
            pass
        raise self.create_error(f"`{column}` is {self[column]!r}, not a number")

    def parse_frame(self) -> int | None:
        return round(self.parse_number("frame")) if self["frame"] else None

    def parse_flag(self, column: str) -> bool:
        if (text := self[column].lower()) in _BOOLEAN_VALUES:
            return _BOOLEAN_VALUES[text]
        with suppress(IrisureError):
            if (value := self.parse_number(column)) in (0, 1):
                return bool(value)
        raise self.create_error(f"`{column}` is {self[column]!r}, not 1 or 0")

    def parse_ellipse(self, boundary: str) -> Ellipse | None:
        """Parse the five `pupil_*` or `iris_*` columns. Return None if all are missing or a semi-axis is 0 or less."""
        columns = [f"{boundary}_{key}" for key in ELLIPSE_KEYS]
        if not any(self[column] for column in columns):
            return None
        ellipse = Ellipse(*map(self.parse_number, columns))
        try:
            return validate_ellipse(ellipse, boundary) if min(ellipse.a, ellipse.b) > 0 else None
        except IrisureError as error:
            raise self.create_error(str(error)) from error

    def parse_path(self, column: str) -> Path:
        """Resolve a path relative to the table's directory."""
        return resolve_path(self[column], self.source.parent)


def resolve_path(name: str, *directories: Path) -> Path:
    """Return the first existing path of `name` in `directories`, trying backslashes as literal, escape and slash."""
    unescaped, slashed = _ESCAPED_BYTE.sub(lambda match: chr(int(match[1], 16)), name), name.replace("\\", "/")
    paths = [directory / variant for variant in dict.fromkeys((name, unescaped, slashed)) for directory in directories]
    return next(filter(os.path.exists, paths), directories[0] / (slashed if unescaped == name else unescaped))


def read_table(path: Path, key: str) -> Iterator[CsvRow]:
    """Yield the nonempty rows below the header, which is the first row that contains the column name `key`."""
    if not (delimiter := _detect_delimiter(path, key)):
        raise IrisureError(f"{path}: has no header row with a column named `{key}`")
    rows = _read_raw_rows(path, delimiter)
    names = next(names for _, row in rows if key in (names := _normalize_header(row)))
    yield from (_create_row(path, line, names, row) for line, row in rows if "".join(row).strip())


def has_column(path: Path, key: str) -> bool:
    return bool(_detect_delimiter(path, key))


def _detect_delimiter(path: Path, key: str) -> str | None:
    def finds_header(delimiter: str) -> bool:
        return any(key in _normalize_header(row) for _, row in islice(_read_raw_rows(path, delimiter), _MAX_TITLE_ROWS))

    return next(filter(finds_header, _DELIMITERS), None)


def _read_raw_rows(path: Path, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as handle:
            reader = csv.reader(handle, delimiter=delimiter, skipinitialspace=True)
            yield from ((reader.line_num, row) for row in reader)
    except UnicodeDecodeError as error:
        raise IrisureError(f"{path}: {NOT_UTF8}") from error
    except (OSError, csv.Error) as error:
        raise IrisureError(f"{path}: cannot be read as a table: {error}") from error


def _normalize_header(row: list[str]) -> list[str]:
    return ["_".join(field.lower().replace("-", " ").split()) for field in row]


def _create_row(path: Path, line: int, names: list[str], row: list[str]) -> CsvRow:
    values = ("" if field in _MISSING_VALUES else field for field in map(str.strip, row))
    csv_row = CsvRow(path, line, names, dict(zip(names, values, strict=False)))
    if "".join(row[len(names) :]).strip():
        raise csv_row.create_error(f"has {len(row)} fields, but the header has {len(names)} columns")
    return csv_row


def create_ambiguous_rows_error(table: Path, image: str, lines: Iterable[int]) -> IrisureError:
    """Report that the rows at `lines` all match `image`, or that a single row matches other images too."""
    first, *others = sorted(set(lines))
    if not others:
        cause = f"the row matches several images, including {image!r}; add parent directories in column 'image'"
        return IrisureError(f"{table}, line {first}: {cause}")
    examples = f"{'including ' if others[1:] else ''}lines {first} and {others[0]}"
    cause = f"{len(others) + 1} rows match image {image!r} ({examples}); values in column 'image' must be unique"
    return IrisureError(f"{table}: {cause}")


def escape_formula(path: str) -> str:
    """Prefix `./` to a path that a spreadsheet would evaluate as a formula, or a reader as a missing value."""
    text = path.strip()
    return f"./{path}" if text.startswith(("=", "+", "-", "@")) or text in _MISSING_VALUES else path
