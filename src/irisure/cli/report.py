"""The `report` command."""

from typing import Annotated

import typer

from irisure.cli.options import ExecutorOptions, ImageRoot, Jobs, OverwriteWorse, RunInput


def report(
    run: RunInput,
    max_thumbnails: Annotated[
        int, typer.Option("--pictures", min=1, metavar="N", help="Maximum number of thumbnails.")
    ] = 600,
    jobs: Jobs = None,
    image_root: ImageRoot = None,
    overwrite: OverwriteWorse = False,
) -> None:
    """Write a run's review page as one HTML file, with a sample of its images, to send to a colleague.

    Examples:
      irisure report run --pictures 200
    """
    from irisure.review.report import write_report

    page = write_report(run, max_thumbnails, ExecutorOptions(jobs).create_config(), image_root, overwrite)
    typer.echo(f"Open {typer.format_filename(page)} in a browser")
