"""Adapts a function to Typer: expands its option groups, adds `--debug`, and maps exceptions to exit statuses."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from irisure.errors import IrisureError

EXIT_PARTIAL_FAILURE, EXIT_FAILURE, EXIT_INTERRUPTED = 1, 2, 130
_EXIT_BROKEN_PIPE = 141  # as a shell reports SIGPIPE
_DEBUG = Parameter(
    "debug",
    Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[bool, typer.Option("--debug", help="Show tracebacks.")],
)


def create_command(function: Callable[..., None]) -> Callable[..., None]:
    """Wrap `function` for Typer. A parameter annotated with a dataclass becomes one option per field."""
    groups: dict[str, Any] = {}
    parameters: list[Parameter] = []
    for name, parameter in signature(function).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += (
                Parameter(field.name, Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type)
                for field in fields(parameter.annotation)
            )
        else:
            parameters.append(parameter)
    parameters += (_DEBUG, Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context))

    @wraps(function)
    def run_command(context: typer.Context, debug: bool, **arguments: Any) -> None:
        for parameter in context.command.params:
            if isinstance(value := arguments.get(parameter.name or ""), float) and not math.isfinite(value):
                raise typer.BadParameter(f"{value} is not a finite number", param_hint=parameter.opts[0])
        options = {
            name: group(*(arguments.pop(field.name) for field in fields(group))) for name, group in groups.items()
        }
        with _handle_errors(debug):
            function(**arguments, **options)

    run_command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {}  # Typer prefers these to the signature's
    return run_command


@contextmanager
def _handle_errors(debug: bool) -> Iterator[None]:
    """Exit with a one-line message instead of a traceback, unless `debug` is set."""
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("irisure: interrupted; repeat the command to resume a run", err=True)
        raise typer.Exit(EXIT_INTERRUPTED) from None
    except BrokenPipeError:  # the reader of an output such as `-o /dev/stdout` has exited
        raise typer.Exit(_EXIT_BROKEN_PIPE) from None
    except typer.Exit:
        raise
    except Exception as error:
        if debug:
            raise
        is_expected = isinstance(error, IrisureError | OSError)
        message = str(error) if is_expected else f"unexpected {error!r}; pass --debug for the traceback"
        typer.echo(f"irisure: {message}", err=True)
        raise typer.Exit(EXIT_FAILURE) from None
