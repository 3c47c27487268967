"""The Typer application. The command `a-b` is the function `a_b` of the module `irisure.cli.a_b`."""

import logging
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from irisure.cli.command import create_command
from irisure.runs.executor import configure_process
from irisure.version import __version__

COMMANDS = [
    "demo",
    "segment",
    "check",
    "select",
    "trace",
    "encode",
    "match",
    "evaluate",
    "audit",
    "report",
    "review",
    "calibrate",
    "export",
    "train",
    "train-encoder",
    "study",
]


def create_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """Create the application. If `arguments` start with a command, only that one is imported, for faster start-up."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_initialize_process)
    for command in arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS:
        name = command.replace("-", "_")
        app.command(command)(create_command(getattr(import_module(f"irisure.cli.{name}"), name)))
    return app


class _EchoHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        typer.echo(record.getMessage())


def _print_version(requested: bool) -> None:
    if requested:
        typer.echo(f"irisure {__version__}")
        raise typer.Exit


def _initialize_process(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Iris and pupil segmentation with a calibrated verdict on each result.

    Examples:
      irisure demo
      irisure segment images -o run
      irisure segment --help
    """
    configure_process()
    log = logging.getLogger("irisure.runs.reviews")  # every command says how many labels and corrections it uses
    log.handlers, log.propagate = [_EchoHandler()], False
    log.setLevel(logging.INFO)
