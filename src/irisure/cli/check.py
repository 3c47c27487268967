"""The `check` command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from irisure.cli.batch import run_batch_command
from irisure.cli.options import ExecutorOptions, Inputs, MaskOptions, RunOptions, RunOutput, VideoOptions


def check(
    inputs: Inputs,
    masks: Annotated[Path, typer.Option(metavar="DIR", help="Mask directory, or a COCO, CVAT or Label Studio file.")],
    output: RunOutput,
    *,
    geometry: Annotated[Path | None, typer.Option(metavar="FILE", help="Table of the tool's own ellipses.")] = None,
    mask_options: MaskOptions,
    options: RunOptions,
    video: VideoOptions,
    executor: ExecutorOptions,
) -> None:
    """Assess another tool's masks, and classify the error in each rejected one.

    Examples:
      irisure check images --masks theirs -o run
      irisure check images --masks coco.json --mask-label eye=iris -o run
    """
    from irisure.runs.select_mask_task import create_select_mask_tasks

    style, suffix, fps = (
        replace(mask_options.create_style(), target=options.target),
        mask_options.mask_suffix,
        video.directory_fps,
    )
    run_batch_command(
        {"command": "check", "masks": str(masks.absolute()), "geometry": bool(geometry), "as_clip": fps}
        | style.to_dict(),
        inputs,
        output,
        lambda paths, videos: create_select_mask_tasks(paths, [masks], suffix, style, False, geometry, videos),
        options,
        video,
        executor,
        extra_inputs=[str(geometry)] if geometry else [],
    )
