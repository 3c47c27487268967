"""The `evaluate` command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from irisure.cli.applicability import reject_options
from irisure.cli.options import Identities, IdentityScopeOption, ImageRoot, MaskOptions, OverwriteWorse
from irisure.errors import IrisureError
from irisure.io.run_metadata import RESULTS_FILE


class VectorFormat(StrEnum):
    PDF = "pdf"
    SVG = "svg"


def evaluate(
    sources: Annotated[
        list[Path], typer.Argument(metavar="RUN|MASKS|SCORES...", help="Runs and mask directories, or score files.")
    ],
    *,
    truth: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Ground-truth masks: a directory or an annotation file.")
    ] = None,
    mask_options: MaskOptions,
    prediction_values: Annotated[
        list[str] | None, typer.Option("--prediction-value", metavar="VALUE", help="As --mask-value, for MASKS.")
    ] = None,
    prediction_suffix: Annotated[str, typer.Option(metavar="TEXT", help="As --mask-suffix, for MASKS.")] = "",
    coarse: Annotated[bool, typer.Option("--coarse", help="Grade by IoU alone, for imprecise ground truth.")] = False,
    identities: Identities = None,
    identity_scope: IdentityScopeOption = None,
    plot_format: Annotated[
        VectorFormat, typer.Option(case_sensitive=False, help="Write each plot as pdf or svg, beside its PNG.")
    ] = VectorFormat.PDF,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Directory for the report and plots.")
    ] = None,
    image_root: ImageRoot = None,
    overwrite: OverwriteWorse = False,
) -> None:
    """Evaluate segmenters against ground-truth masks, or compute the EER and DET curves of score files.

    Examples:
      irisure evaluate run theirs --truth truth --identities folders
      irisure evaluate scores.csv
    """
    from irisure.evaluation import mask_report, score_report
    from irisure.evaluation.reporting import REPORT_FILE, open_report_directory

    for source in sources:
        if not truth and source.is_dir():
            raise IrisureError(f"{source}: evaluate takes runs and mask directories with --truth, or score files")
    if not truth and (coarse or prediction_values or prediction_suffix or image_root or mask_options != MaskOptions()):
        raise IrisureError("--coarse, --image-root and the mask options need --truth, and do not apply to score files")
    has_results = [(source / RESULTS_FILE).exists() for source in sources]
    if all(has_results):
        given = {"--prediction-value": prediction_values, "--prediction-suffix": prediction_suffix}
        reject_options(given, "mask directories, and every input is a run")
    if not any(has_results):
        reject_options({"--image-root": image_root}, "runs, and no input is one")
    if truth and not identities:
        reject_options({"--identity-scope": identity_scope}, "the manifest of --identities")
    first = sources[0].resolve()
    output = output or first.with_name(f"{first.stem}-{'comparison' if sources[1:] else 'evaluation'}")
    stems = (mask_report if truth else score_report).OUTPUT_STEMS
    optional_names = [f"{stem}.{suffix}" for stem in stems for suffix in ("csv", "png", *VectorFormat)]
    with open_report_directory(output, "masks" if truth else "scores", optional_names) as staged:
        if truth:
            from irisure.api.mask_evaluation import evaluate_masks

            evaluations = {
                str(source): evaluate_masks(
                    source,
                    truth,
                    subjects=identities,
                    coarse=coarse,
                    resize=mask_options.resize,
                    values=mask_options.values or (),
                    suffix=mask_options.mask_suffix,
                    labels=mask_options.mask_labels or (),
                    prediction_values=prediction_values or (),
                    prediction_suffix=prediction_suffix,
                    image_root=image_root,
                    identity_scope=identity_scope,
                )
                for source in sources
            }
            if not overwrite:
                mask_report.require_no_lost_rows(evaluations, output)
            report = mask_report.write_mask_report(evaluations, staged, plot_format)
        else:
            from irisure.api.score_evaluation import evaluate_score_file

            scores = {
                str(path): evaluate_score_file(path, identities=identities, identity_scope=identity_scope)
                for path in sources
            }
            report = score_report.write_score_report(scores, staged, plot_format)
        (staged / REPORT_FILE).write_text(report + "\n", encoding="utf-8", errors="backslashreplace")
    typer.echo(f"{report}\n\nThe report and plots are in {typer.format_filename(output)}")
