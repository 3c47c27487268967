"""Tells the user about inputs that show an eye which the run does not report."""

from collections.abc import Iterator
from dataclasses import dataclass

import typer

from irisure.runs.result_record import ResultRecord


@dataclass
class SecondEyeHint:
    """Counts inputs, whose records arrive together."""

    _count: int = 0
    _last_name: str = ""

    def add_record(self, record: ResultRecord) -> None:
        if record.has_second_eye and record.name != self._last_name:
            self._count, self._last_name = self._count + 1, record.name

    def format_lines(self) -> Iterator[str]:
        if self._count:
            name = typer.format_filename(self._last_name)
            subject = f"{name} shows" if self._count == 1 else f"{self._count:,} inputs, such as {name}, show"
            yield f"{subject} a second eye. Use --eyes 2 for both eyes, or --roi to choose one."
