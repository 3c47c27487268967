"""The `calibrate` command."""

from pathlib import Path
from typing import Annotated

import typer

from irisure.cli.options import BundleOutput, ImageRoot, Model, RunInput
from irisure.structures.options import Target


def calibrate(
    run: RunInput,
    output: BundleOutput,
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Labels besides those from `review`, in the columns image, frame and correct."
        ),
    ] = None,
    silent_failure_rate: Annotated[
        float,
        typer.Option(
            "--silent-failures", metavar="RATE", help="Maximum fraction of all results that are accepted but incorrect."
        ),
    ] = 0.005,
    target: Annotated[
        Target | None,
        typer.Option(
            case_sensitive=False,
            show_default="the run's",
            help="Parts that the labels are about: all, pupil or iris, as in the run.",
        ),
    ] = None,
    model: Model = None,
    image_root: ImageRoot = None,
) -> None:
    """Calibrate the verdict to your camera, from results labeled correct or incorrect.

    Label at least 20 results with `irisure review` first, or pass --labels.

    Examples:
      irisure calibrate run --silent-failures 0.01 -o my-camera
    """
    from irisure.evaluation import calibration

    typer.echo(calibration.calibrate(run, labels, output, silent_failure_rate, model, image_root, target))
    typer.echo(f"Use it with --model {typer.format_filename(output)}")
