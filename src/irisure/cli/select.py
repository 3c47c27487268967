"""The `select` command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from irisure.cli.batch import run_batch_command
from irisure.cli.options import ExecutorOptions, Inputs, MaskOptions, RunOptions, RunOutput, VideoOptions


def select(
    inputs: Inputs,
    masks: Annotated[list[Path], typer.Option(metavar="DIR", help="One tool's masks. Repeat for each tool.")],
    output: RunOutput,
    *,
    include_own: Annotated[bool, typer.Option("--own", help="Add irisure's own segmentation as a candidate.")] = False,
    mask_options: MaskOptions,
    options: RunOptions,
    executor: ExecutorOptions,
) -> None:
    """Select the best of several tools' masks for each image.

    Examples:
      irisure select images --masks tool1 --masks tool2 --own -o run
    """
    from irisure.runs.select_mask_task import create_select_mask_tasks

    style = replace(mask_options.create_style(), target=options.target)
    run_batch_command(
        {"command": "select", "masks": [str(path.absolute()) for path in masks], "own": include_own} | style.to_dict(),
        inputs,
        output,
        lambda paths, _: create_select_mask_tasks(paths, masks, mask_options.mask_suffix, style, include_own),
        options,
        VideoOptions(),
        executor,
    )
