"""The `audit` command."""

import os
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from irisure.cli.options import TARGET_CHOICES, ExecutorOptions, Jobs, MaskOptions, Model, OverwriteWorse, format_help
from irisure.cli.progress import show_progress
from irisure.cli.summary import Summary
from irisure.structures.options import Target
from irisure.verdict import Verdict

_TABLE_FILE, _SHEET_FILE = "audit.csv", "worst.png"
_TARGET_HELP = format_help("Parts that the masks label.", TARGET_CHOICES)


def audit(
    inputs: Annotated[list[str], typer.Argument(metavar="IMAGES...", help="Images, directories or file lists.")],
    masks: Annotated[Path, typer.Option(metavar="DIR", help="The ground truth: a directory or an annotation file.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Directory for the ranking.")],
    *,
    top: Annotated[int, typer.Option(min=1, max=200, metavar="N", help="Number of masks to print and draw.")] = 20,
    target: Annotated[Target, typer.Option(case_sensitive=False, help=_TARGET_HELP)] = Target.ALL,
    mask_options: MaskOptions,
    model: Model = None,
    jobs: Jobs = None,
    overwrite: OverwriteWorse = False,
) -> None:
    """List the ground-truth masks of a dataset that are most probably mislabeled, worst first.

    Examples:
      irisure audit images --masks truth -o audit
    """
    from irisure.evaluation.audit import AuditedMask, MaskAuditor
    from irisure.evaluation.reporting import open_report_directory, write_csv
    from irisure.io.tables import read_table
    from irisure.runs.reruns import require_no_lost_images
    from irisure.visualization.mask_pair import create_contact_sheet

    auditor = MaskAuditor(masks, mask_options.create_style(), mask_options.mask_suffix, target, model)
    references, summary = auditor.match_masks(inputs), Summary()
    with open_report_directory(output, "audit") as staged:
        track_progress = partial(show_progress, total=len(references))
        rows = auditor.rank_masks(references, ExecutorOptions(jobs).create_config(), track_progress)
        ranked = [row for row in rows if row.verdict != Verdict.ERROR]
        if not overwrite and (output / _TABLE_FILE).exists():
            earlier = (row["image"] for row in read_table(output / _TABLE_FILE, "image") if row["mask"])
            failed = {row.image for row in rows[len(ranked) :]}
            require_no_lost_images(output, earlier, (row.image for row in ranked), failed)
        header = [item.name for item in fields(AuditedMask)]
        write_csv(staged / _TABLE_FILE, header, (row.to_dict().values() for row in rows))
        drawings = {
            f"{rank}. {os.path.basename(row.image)}  {row.score:.2f}": auditor.draw_mask(
                row.image, references[row.image]
            )
            for rank, row in enumerate(ranked[:top], 1)
        }
        create_contact_sheet(drawings, "Orange: the dataset's mask. Blue: irisure's.").savefig(staged / _SHEET_FILE)
    for row in rows:
        summary.add_result(row.verdict, row.reason, row.message)
    for row in ranked[:top]:
        typer.echo(f"{row.score:.3f}  {typer.format_filename(row.image)}  {row.reason or ''}".rstrip())
    summary.print_counts()
    typer.echo(f"The ranking is in {typer.format_filename(output / _TABLE_FILE)}, and the worst masks in {_SHEET_FILE}")
    raise typer.Exit(summary.exit_status)
