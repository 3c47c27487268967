"""The `match` command."""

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
    Jobs,
    Model,
    OverwriteWorse,
    Scheduler,
)
from irisure.cli.progress import show_progress
from irisure.cli.summary import Summary
from irisure.recognition.codes import DEFAULT_BEST_FRAMES, DEFAULT_FMR
from irisure.runs.executor import get_core_count


def match(
    probes: Annotated[str, typer.Argument(metavar="A", help="The probes: images, videos, a run, or templates.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="SCORES", help="CSV file for the scores.")],
    references: Annotated[str | None, typer.Argument(metavar="[B]", help="The gallery; by default A itself.")] = None,
    top: Annotated[int | None, typer.Option(min=1, metavar="K", help="Keep each probe's K nearest identities.")] = None,
    include_rejected: Annotated[
        bool, typer.Option("--include-rejected", help="Also compare rejected segmentations.")
    ] = False,
    fmr: Annotated[float, typer.Option(metavar="RATE", help="False match rate of the `match` column.")] = DEFAULT_FMR,
    identities: Identities = None,
    identity_scope: IdentityScopeOption = None,
    encoder: Encoder = None,
    best: BestFrameCount = DEFAULT_BEST_FRAMES,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    model: Model = None,
    image_root: ImageRoot = None,
    overwrite: OverwriteWorse = False,
) -> None:
    """Compare iris codes by Hamming distance: all pairs of A, or A against B.

    Examples:
      irisure match images --identities folders -o scores.csv
      irisure match probes templates --top 5 -o scores.csv
    """
    from irisure.recognition.codes import validate_fmr
    from irisure.recognition.gallery import Gallery
    from irisure.recognition.score_file import validate_score_path, write_scores
    from irisure.recognition.search import Search
    from irisure.runs.encode_task import EncodingSettings
    from irisure.runs.encoding_batch import (
        encode_sources,
        find_sources,
        resolve_encoder,
        resolve_identity_roots,
    )
    from irisure.runs.score_guard import require_no_lost_scores

    validate_fmr(fmr)
    validate_score_path(output)
    source_sets = [find_sources([path], best, image_root) for path in (probes, references) if path is not None]
    executor = ExecutorOptions(jobs, scheduler).create_config()
    settings = EncodingSettings(encoder, model, identities, None, best, executor, identity_scope)
    validate_encoding_options(settings, image_root, *source_sets)
    settings = resolve_encoder(settings, *source_sets)
    summary = Summary()
    galleries = [
        sources.get_stored_gallery(settings)
        or Gallery.from_templates(
            summary.count_templates(show_progress(encode_sources(sources, settings), len(sources)))
        )
        for sources in resolve_identity_roots(settings, *source_sets)
    ]
    if summary:
        summary.print_counts(sum(sources.skipped_count for sources in source_sets))
    if not overwrite:
        require_no_lost_scores(output, galleries)

    search = Search(galleries[0], None if references is None else galleries[1], top, include_rejected, fmr)
    probe_count = len(galleries[0])
    blocks = search.iterate_blocks(show_progress(range(probe_count), probe_count), jobs or get_core_count())
    for outcome, count in write_scores(output, search, blocks).items():
        typer.echo(f"{outcome:<20}{count:>12,}")
    scope = f" among {search.gallery_size:,} references" if search.gallery_size > 1 else ""
    typer.echo(f"A match is a distance up to {search.threshold:.3f}, for a false match rate of {fmr:g}{scope}")
    typer.echo(f"Scores are in {typer.format_filename(output)}")
    raise typer.Exit(summary.exit_status)
