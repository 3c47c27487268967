"""The `encode` command."""

from pathlib import Path
from typing import Annotated

import typer

from irisure.cli.applicability import validate_encoding_options
from irisure.cli.options import (
    BestFrameCount,
    Encoder,
    ExecutorOptions,
    Identities,
    IdentityScopeOption,
    ImageRoot,
    Model,
)
from irisure.cli.progress import show_progress
from irisure.cli.summary import Summary
from irisure.recognition.codes import DEFAULT_BEST_FRAMES


def encode(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Images, videos, a run, or templates.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="TEMPLATES", help="Directory for the templates.")],
    *,
    identities: Identities = None,
    identity_scope: IdentityScopeOption = None,
    encoder: Encoder = None,
    best: BestFrameCount = DEFAULT_BEST_FRAMES,
    normalized_directory: Annotated[
        Path | None, typer.Option("--sheets", metavar="DIR", help="New directory for the normalized iris images.")
    ] = None,
    executor: ExecutorOptions,
    model: Model = None,
    image_root: ImageRoot = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the templates in the directory.")] = False,
) -> None:
    """Compute the iris code of each eye, and store it as a template.

    Examples:
      irisure encode images --identities folders -o templates
    """
    from irisure.runs.encode_task import EncodingSettings
    from irisure.runs.encoding_batch import find_sources
    from irisure.runs.encoding_run import store_templates

    sources, summary = find_sources(inputs, best, image_root), Summary()
    settings = EncodingSettings(
        encoder, model, identities, normalized_directory, best, executor.create_config(), identity_scope
    )
    validate_encoding_options(settings, image_root, sources)
    store_templates(
        sources,
        settings,
        output,
        overwrite,
        lambda templates: summary.count_templates(show_progress(templates, len(sources))),
        summary.add_kept,
    )
    summary.print_counts(sources.skipped_count)
    typer.echo(f"Templates are in {typer.format_filename(output)}")
    raise typer.Exit(summary.exit_status)
