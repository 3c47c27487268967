"""The `train-encoder` command."""

from pathlib import Path
from typing import Annotated

import typer

from irisure.cli.extras import enable_progress_logging, require_extra
from irisure.cli.options import Effort, Manifest, Model, Seed


def train_encoder(
    manifest: Manifest,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="ENCODER", help="Directory for the new encoder.")],
    seed: Seed = 0,
    effort: Effort = 1.0,
    model: Model = None,
) -> None:
    """Train an iris code encoder on images with identity labels.

    Examples:
      irisure train-encoder manifest.csv -o encoder
    """
    require_extra("train")
    enable_progress_logging()
    from irisure.training import encoder_recipe

    encoder_recipe.train_encoder(manifest, output, seed, effort, model)
    typer.echo(f"The encoder is in {output}")
