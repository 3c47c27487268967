"""The flow that `segment`, `check` and `select` share: options and inputs in, a run directory and a summary out."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import typer

from irisure.cli.applicability import reject_options, validate_video_options
from irisure.cli.options import ExecutorOptions, RunOptions, VideoOptions
from irisure.cli.progress import show_progress
from irisure.cli.second_eye_hint import SecondEyeHint
from irisure.cli.summary import Summary
from irisure.cli.target_hint import TargetHint
from irisure.datasets.discovery import find_inputs
from irisure.datasets.video_inputs import VideoInputs, require_rate_applies
from irisure.io.run_metadata import RESULTS_FILE
from irisure.pupillometry.scale import Scale
from irisure.quality.metrics import parse_quality_limits
from irisure.runs.batch import count_rows, run_batch
from irisure.runs.result_writer import RunSettings
from irisure.runs.tasks import Task
from irisure.structures.segmentation import MaskKind


def run_batch_command(
    command: Mapping[str, object],
    inputs: Sequence[str],
    output: Path,
    create_tasks: Callable[[list[str], VideoInputs], Sequence[Task]],
    options: RunOptions,
    video: VideoOptions,
    executor: ExecutorOptions,
    mask_kind: MaskKind = MaskKind.USABLE,
    extra_inputs: Sequence[str] = (),
) -> None:
    """Run the tasks that `create_tasks` makes from the discovered paths, print the summary and exit.

    `command` holds the command's own settings. They are stored with the run, and must match for it to resume.
    `extra_inputs` are files that identify the run along with `inputs`, but are not searched for images.
    """
    has_quality = options.quality or options.quality_limits
    settings = RunSettings(
        output,
        mask_kind,
        options.model,
        options.overlays,
        options.assessor,
        options.features,
        parse_quality_limits(options.quality_limits or ()) if has_quality else None,
        Scale(video.iris_mm, video.mm_per_pixel),
        video.best,
        video.plots,
        target=options.target,
        torsion=video.torsion,
    )
    discovered = find_inputs(inputs, bool(video.directory_fps))
    if video.fps:
        require_rate_applies(discovered.paths, video.fps)
        command = {**command, "fps": video.fps}
    if all(map(os.path.isfile, discovered.paths)):
        reject_options({"--as-clip": video.directory_fps}, "images and directories of them; for a video, see --fps")
    videos = VideoInputs(video.directory_fps, video.fps or video.directory_fps, discovered.frame_files)
    tasks = create_tasks(discovered.paths, videos)
    validate_video_options(video, command, tasks)
    summary, hint = Summary(), TargetHint(settings.load_pipeline().bundle.thresholds.accept)
    second_eye_hint = SecondEyeHint()
    records = run_batch(
        settings,
        command,
        [*inputs, *extra_inputs],
        tasks,
        executor.create_config(),
        options.overwrite,
        summary.add_kept,
        discovered.frame_files,
    )
    for record in show_progress(records, count_rows(tasks)):
        summary.add_result(record.verdict, record.reason, record.message)
        hint.add_result(record.assessment)
        second_eye_hint.add_record(record)
    summary.print_counts(discovered.skipped)
    for line in (*hint.format_lines(), *second_eye_hint.format_lines()):
        typer.echo(line)
    typer.echo(f"Results are in {typer.format_filename(output / RESULTS_FILE)}")
    raise typer.Exit(summary.exit_status)
