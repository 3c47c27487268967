"""The `study` command."""

from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from irisure.cli.extras import enable_progress_logging, require_extra
from irisure.cli.options import ExternalRuns, Manifest, format_help
from irisure.errors import IrisureError

_STUDY_HELP = format_help(
    "The study to reproduce.",
    {
        "mahadeo": "Mahadeo et al.'s prediction of segmentation errors",
        "hu": "Hu et al.'s model selection for color images",
        "recognition": "the effect of the verdict on recognition error rates",
    },
)


class Study(StrEnum):
    MAHADEO = "mahadeo"
    HU = "hu"
    RECOGNITION = "recognition"


class Split(StrEnum):
    TRAIN = "train"
    TEST = "test"


def study(
    name: Annotated[Study, typer.Argument(case_sensitive=False, metavar="STUDY", help=_STUDY_HELP)],
    manifest: Manifest,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Directory for the report and plots.")],
    runs: ExternalRuns = None,
    split: Annotated[
        Split | None,
        typer.Option(show_default="train for mahadeo, else test", help="Report on the manifest's train or test rows."),
    ] = None,
    clips: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="For mahadeo, a table of labeled frames; for recognition, videos."),
    ] = None,
) -> None:
    """Reproduce a paper's experiments on your images.

    Examples:
      irisure study mahadeo manifest.csv --runs other-tools -o study
    """
    require_extra("study")
    enable_progress_logging()
    if clips and name == Study.HU:
        raise IrisureError("the study of Hu et al. takes no --clips")
    from irisure.evaluation.reporting import REPORT_FILE, open_report_directory

    run_study = import_module(f"irisure.studies.{name}").run_study
    with open_report_directory(output, name) as staged:
        overrides = {key: value for key, value in (("split", split), ("clips", clips)) if value}
        report = run_study(manifest, staged, runs or (), **overrides)
        (staged / REPORT_FILE).write_text(report, encoding="utf-8")
    typer.echo(f"The report is {output / REPORT_FILE}")
