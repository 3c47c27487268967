"""The `export` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from irisure.cli.applicability import reject_options
from irisure.cli.command import EXIT_PARTIAL_FAILURE
from irisure.cli.options import Identities, IdentityScopeOption, ImageRoot, format_help
from irisure.errors import ChoiceError
from irisure.runs.export_format import ExportFormat
from irisure.verdict import Verdict

_FORMAT_HELP = format_help(
    "Output format.",
    {
        "coco, cvat, label-studio": "an annotation file",
        "osiris, usit": "masks and boundaries for these recognition tools",
        "iso": "ISO/IEC 19794-6 records",
        "parquet": "results.csv with typed columns",
        "bids": "pupil traces as eye-tracking BIDS",
        "pyeer, bob": "genuine and impostor scores for these libraries",
    },
)


def export(
    source: Annotated[Path, typer.Argument(metavar="RUN|SCORES", help="A run, or a score file for pyeer and bob.")],
    output_format: Annotated[
        ExportFormat, typer.Option("--to", case_sensitive=False, metavar="FORMAT", help=_FORMAT_HELP)
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PATH", help="New file or directory.")],
    verdicts: Annotated[
        list[Verdict] | None,
        typer.Option(
            "--only",
            case_sensitive=False,
            metavar="VERDICT",
            help="Export only accept, reject, no_eye or error rows. Repeatable.",
        ),
    ] = None,
    identities: Identities = None,
    identity_scope: IdentityScopeOption = None,
    image_root: ImageRoot = None,
    side: Annotated[
        Literal["left", "right"] | None,
        typer.Option(help="For bids: whether a video of one eye shows the left or right eye."),
    ] = None,
) -> None:
    """Export a run or a score file in another tool's format.

    Examples:
      irisure export run --to coco --only reject -o rejected.json
      irisure export scores.csv --to pyeer -o scores
    """
    errors: list[str] = []
    is_score_format = output_format in (ExportFormat.PYEER, ExportFormat.BOB)
    if is_score_format:
        reject_options({"--only": verdicts, "--image-root": image_root}, "runs, not to score files")
    else:
        reject_options({"--identities": identities, "--identity-scope": identity_scope}, "--to pyeer and --to bob")
    if output_format != ExportFormat.BIDS:
        reject_options({"--side": side}, "--to bids")
    if is_score_format:
        from irisure.evaluation.score_export import export_scores

        description = export_scores(source, output_format, output, identities, identity_scope)
    elif output_format == ExportFormat.BIDS:
        from irisure.runs.bids import UNKNOWN_SIDE, export_bids

        if verdicts:
            raise ChoiceError("--only does not apply to --to bids, whose recordings have every frame")
        sides = export_bids(source, output, side)
        description = f"{len(sides):,} recordings are"
        if UNKNOWN_SIDE in sides:
            typer.echo(f"The eye's side is unknown, so RecordedEye is {UNKNOWN_SIDE!r}; set it with --side", err=True)
    else:
        from irisure.runs.export import NothingExportedError, export_run

        try:
            summary = export_run(source, output_format, output, verdicts or (), image_root)
        except NothingExportedError as failure:
            typer.echo(str(failure), err=True)
            typer.echo("Nothing was exported")
            raise typer.Exit(EXIT_PARTIAL_FAILURE) from None
        description, errors = summary.describe(), summary.errors
        for warning in summary.warnings:
            typer.echo(warning, err=True)
    for error in errors:
        typer.echo(error, err=True)
    typer.echo(f"{description} in {typer.format_filename(output)}")
    raise typer.Exit(EXIT_PARTIAL_FAILURE if errors else 0)
