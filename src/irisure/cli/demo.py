"""The `demo` command."""

from pathlib import Path

import typer
from PIL import Image

from irisure.cli.options import RunOutput
from irisure.cli.summary import Summary
from irisure.io.run_metadata import OVERLAYS_DIRECTORY, RESULTS_FILE, read_run_metadata, write_run_metadata
from irisure.io.writing import require_output_directory
from irisure.pipeline.eye_selection import EyeSelection
from irisure.runs.batch import run_batch
from irisure.runs.executor import ExecutorConfig
from irisure.runs.result_writer import RunSettings
from irisure.runs.segment_task import create_segment_tasks
from irisure.structures.options import Method


def demo(output: RunOutput = Path("irisure-demo")) -> None:
    """Render eight eyes, clean and degraded, and segment them.

    Examples:
      irisure demo -o irisure-demo
    """
    from irisure.synthesis.demo import DEMO_NAMES, render_demo_images

    command = {"command": "demo"}
    is_demo_run = (read_run_metadata(output) or {}).get("settings", {}).get("command") == "demo"
    require_output_directory(output, reusable=is_demo_run)
    if not is_demo_run:  # marks the directory as a run before the images make it non-empty
        write_run_metadata(output, command, "")
    (output / "images").mkdir(exist_ok=True)
    paths = [str(output / "images" / f"{name}.png") for name in DEMO_NAMES]
    for path, image in zip(paths, render_demo_images(), strict=True):
        Image.fromarray(image).save(path, compress_level=1)

    tasks = create_segment_tasks(paths, Method.AUTO, EyeSelection())
    records = run_batch(RunSettings(output, overlays=True), command, [], tasks, ExecutorConfig(), overwrite=True)
    summary = Summary()
    for name, record in zip(DEMO_NAMES, records, strict=True):
        p_correct = "" if record.assessment.p_correct is None else f"{record.assessment.p_correct:.4f}"
        typer.echo(f"{name:<20}{record.verdict:<8}{p_correct:<8}{record.reason or ''}".rstrip())
        summary.add_result(record.verdict, record.reason, record.message)
    typer.echo()
    summary.print_counts()
    typer.echo(f"Results are in {output / RESULTS_FILE}, and overlays in {output / OVERLAYS_DIRECTORY}")
    raise typer.Exit(summary.exit_status)
