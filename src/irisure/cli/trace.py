"""The `trace` command."""

from pathlib import Path
from typing import Annotated

import typer

from irisure.cli.options import ImageRoot, IrisMm, MmPerPixel, RunInput
from irisure.pupillometry.scale import Scale
from irisure.pupillometry.trace import DEFAULT_MAX_GAP, TraceSettings
from irisure.runs.trace_file import write_trace_file


def trace(
    run: RunInput,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="CSV", help="File for the trace.")],
    resample: Annotated[float | None, typer.Option(metavar="HZ", help="Resample at this uniform rate.")] = None,
    max_gap: Annotated[float, typer.Option(metavar="SECONDS", help="Longest gap to interpolate.")] = DEFAULT_MAX_GAP,
    iris_mm: IrisMm = None,
    mm_per_pixel: MmPerPixel = None,
    image_root: ImageRoot = None,  # a trace needs no pixels, but scripts pass this to every command that reads a run
) -> None:
    """Write the cleaned pupil diameter over time, for each video and eye of a run.

    Examples:
      irisure trace run -o trace.csv --resample 100
    """
    counts = write_trace_file(run, output, TraceSettings(Scale(iris_mm, mm_per_pixel), resample, max_gap))
    valid, interpolated = (f"{counts[name] / counts['total']:.1%} {name}" for name in ("valid", "interpolated"))
    typer.echo(f"{counts['total']:,} samples ({valid}, {interpolated}) are in {typer.format_filename(output)}")
