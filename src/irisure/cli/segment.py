"""The `segment` command."""

from typing import Annotated

import typer

from irisure.cli.batch import run_batch_command
from irisure.cli.options import ExecutorOptions, Inputs, RunOptions, RunOutput, VideoOptions, format_help
from irisure.geometry.roi import Roi
from irisure.pipeline.eye_selection import EyeSelection
from irisure.runs.segment_task import create_segment_tasks
from irisure.structures.options import Method
from irisure.structures.segmentation import MaskKind
from irisure.structures.time_interval import TimeInterval

_METHOD_HELP = format_help(
    "Segmentation method.",
    {
        "auto": "the bundle's networks",
        "mahadeo": "Mahadeo et al.'s classical method, for near infrared",
        "hu": "Hu et al.'s classical method, for color",
    },
)
_MASK_HELP = format_help(
    "Content of the mask files.",
    {
        "usable": "iris texture without eyelashes, shadow and reflections",
        "region": "all between pupil, limbus and eyelids",
        "labels": "0 background, 1 usable iris, 2 pupil, 3 occluded iris",
        "none": "write no masks",
    },
)


def segment(
    inputs: Inputs,
    output: RunOutput,
    *,
    method: Annotated[Method, typer.Option(case_sensitive=False, help=_METHOD_HELP)] = Method.AUTO,
    mask: Annotated[MaskKind, typer.Option(case_sensitive=False, help=_MASK_HELP)] = MaskKind.USABLE,
    eyes: Annotated[int, typer.Option(min=1, max=2, metavar="N", help="Number of eyes in each image or video.")] = 1,
    roi: Annotated[
        list[str] | None, typer.Option(metavar="X,Y,WIDTH,HEIGHT", help="Look for one eye in this box. Repeatable.")
    ] = None,
    start: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="SECONDS", help="Skip each video's frames before this time.", rich_help_panel="Video"
        ),
    ] = None,
    end: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="SECONDS", help="Skip each video's frames from this time on.", rich_help_panel="Video"
        ),
    ] = None,
    options: RunOptions,
    video: VideoOptions,
    executor: ExecutorOptions,
) -> None:
    """Segment the iris and pupil in each image or video frame, and assess the result.

    Repeat the command to resume a run, or to add new images to it.

    Examples:
      irisure segment images -o run --overlays
      irisure segment face.jpg -o run --eyes 2 --target iris
      irisure segment eye.mp4 -o run --target pupil --mask none
    """
    selection = EyeSelection(eyes, tuple(Roi.parse(box.split(",")) for box in roi or ()))
    interval = TimeInterval(start, end)
    bounds = {"roi": selection.rois or None, "start": start, "end": end}
    run_batch_command(
        {"command": "segment", "method": method, "eyes": eyes, "as_clip": video.directory_fps}
        | {name: value for name, value in bounds.items() if value is not None},
        inputs,
        output,
        lambda paths, videos: create_segment_tasks(paths, method, selection, videos, interval),
        options,
        video,
        executor,
        mask_kind=mask,
    )
