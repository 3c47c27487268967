"""The few columns of every row that the front end filters, sorts and plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from irisure.arrays import FloatArray, Mask
from irisure.runs.result_record import ResultRecord
from irisure.verdict import Reason, Verdict

CATEGORIES: dict[str, Sequence[str]] = {"verdict": list(Verdict), "reason": list(Reason)}  # stored as indices
COLUMN_NAMES = ("verdict", "reason", "frame", "eye", "p_correct", "time", "pupil_a")


@dataclass(frozen=True, eq=False)
class Catalog:
    names: list[str]
    columns: dict[str, FloatArray]  # by `COLUMN_NAMES`; NaN for an empty cell

    @classmethod
    def from_records(cls, records: Sequence[ResultRecord]) -> Self:
        rows = np.fromiter(map(_get_values, records), np.dtype((float, len(COLUMN_NAMES))))
        return cls([record.name for record in records], dict(zip(COLUMN_NAMES, rows.T, strict=True)))

    def has_verdict(self, *verdicts: Verdict) -> Mask:
        return np.isin(self.columns["verdict"], [CATEGORIES["verdict"].index(verdict) for verdict in verdicts])

    def list_filled_columns(self) -> list[str]:
        return [name for name, values in self.columns.items() if not np.isnan(values).all()]

    def to_bytes(self) -> bytes:
        """Encode for catalog.js: each filled column as little-endian float32, then the names separated by NUL."""
        columns = (np.ascontiguousarray(self.columns[name], "<f4").data for name in self.list_filled_columns())
        return b"".join([*columns, "\0".join(self.names).encode()])


def _get_values(record: ResultRecord) -> tuple[float | None, ...]:
    return (
        CATEGORIES["verdict"].index(record.verdict),
        CATEGORIES["reason"].index(record.reason) if record.reason else None,
        record.frame,
        int(record.eye) if record.eye.isdecimal() else None,
        record.assessment.p_correct,
        record.time,
        record.pupil.a if record.pupil else None,
    )
