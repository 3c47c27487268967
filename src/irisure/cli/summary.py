"""The counts by verdict and reason that end a command's output."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import typer

from irisure.cli.command import EXIT_PARTIAL_FAILURE
from irisure.verdict import Verdict

if TYPE_CHECKING:
    from irisure.recognition.template import Template

_MAX_PRINTED_ERRORS = 10


class Summary:
    """Counts results as they arrive. It is false until the first one."""

    def __init__(self) -> None:
        self._reason_counts: dict[str, Counter[str | None]] = {verdict: Counter() for verdict in Verdict}
        self._kept_count = 0

    def __bool__(self) -> bool:
        return any(self._reason_counts.values())

    @property
    def exit_status(self) -> int:
        return EXIT_PARTIAL_FAILURE if self._reason_counts[Verdict.ERROR] or self._kept_count else 0

    def add_result(self, verdict: str, reason: str | None, message: str) -> None:
        """Count one result, and print `message` for the first few errors."""
        self._reason_counts[verdict][reason] += 1
        if verdict == Verdict.ERROR and self._reason_counts[verdict].total() <= _MAX_PRINTED_ERRORS:
            print(message, file=sys.stderr)  # Rich replaces `sys.stderr` to print above the progress bar

    def add_kept(self, message: str) -> None:
        """Count an input that failed with `message`, and keeps its earlier results."""
        self._kept_count += 1
        if self._kept_count <= _MAX_PRINTED_ERRORS:
            print(f"{message} (its earlier results are kept)", file=sys.stderr)

    def count_templates(self, templates: Iterable[Template]) -> Iterator[Template]:
        """Yield `templates`, counting each one."""
        for template in templates:
            self.add_result(template.verdict, template.reason, template.message)
            yield template

    def print_counts(self, skipped_count: int = 0) -> None:
        for verdict, counts in self._reason_counts.items():
            reasons = ", ".join(f"{reason} {count}" for reason, count in counts.most_common() if reason)
            typer.echo(f"{verdict:<8}{counts.total():>7}  {reasons}".rstrip())
        if self._kept_count:
            typer.echo(f"{'kept':<8}{self._kept_count:>7}  inputs that now fail keep their earlier results")
        if skipped_count:
            typer.echo(f"{'skipped':<8}{skipped_count:>7}  hidden, without an image extension, or a run's output")
