"""The `train` command."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from irisure.cli.applicability import reject_options
from irisure.cli.extras import enable_progress_logging, require_extra
from irisure.cli.options import (
    BundleOutput,
    Effort,
    ExternalRuns,
    ImageRoot,
    MaskLabels,
    MaskOptions,
    MaskSuffix,
    MaskValues,
    Seed,
)
from irisure.errors import IrisureError
from irisure.io.run_metadata import is_run
from irisure.structures.options import Target


def train(
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="MANIFEST...", help="Manifests, reviewed runs, or an image directory with --masks."),
    ] = None,
    *,
    output: BundleOutput,
    masks: Annotated[Path | None, typer.Option(metavar="DIR", help="Ground-truth masks of the images.")] = None,
    base_bundle: Annotated[
        str | None,
        typer.Option("--from", metavar="BUNDLE", help="Fine-tune this bundle, `default` or `synthetic`."),
    ] = None,
    initial_bundle: Annotated[
        str | None, typer.Option("--init", metavar="BUNDLE", help="Retrain every network, starting from this bundle.")
    ] = None,
    target: Annotated[
        Target, typer.Option(case_sensitive=False, help="What --masks holds: irises (all, iris) or pupils (pupil).")
    ] = Target.ALL,
    synthetic: Annotated[
        bool, typer.Option("--synthetic", help="Train on rendered images alone. Takes no MANIFEST.")
    ] = False,
    values: MaskValues = None,
    mask_suffix: MaskSuffix = "",
    mask_labels: MaskLabels = None,
    seed: Seed = 0,
    effort: Effort = 1.0,
    leave_out: Annotated[
        list[str] | None, typer.Option(metavar="SET", help="Exclude this `set` of the manifest. Repeatable.")
    ] = None,
    runs: ExternalRuns = None,
    image_root: ImageRoot = None,
) -> None:
    """Train a bundle from scratch, or fine-tune one.

    Repeat the command to resume from its checkpoints.

    Examples:
      irisure train images --masks truth --from default -o fine-tuned
      irisure train manifest.csv -o bundle
      irisure train --synthetic -o bundle
    """
    require_extra("train")
    enable_progress_logging()
    from irisure.models.bundle import load_bundle
    from irisure.training import fine_tuning, recipe, synthetic_recipe
    from irisure.training.directory_manifest import write_manifest, write_run_manifest

    if not masks:
        mask_options = {"--mask-value": values, "--mask-suffix": mask_suffix, "--target": target != Target.ALL}
        reject_options(mask_options, "the directory of --masks")
    if synthetic:
        data_options = {"MANIFEST": inputs, "--masks": masks, "--mask-label": mask_labels, "--leave-out": leave_out}
        other_options = {"--runs": runs, "--image-root": image_root, "--from": base_bundle, "--init": initial_bundle}
        reject_options({**data_options, **other_options}, "training without --synthetic")
        synthetic_recipe.train_synthetic_bundle(output, seed, effort)
        typer.echo(f"The bundle is in {output}")
        return
    if not inputs:
        raise IrisureError("pass a MANIFEST, or --synthetic to train on rendered images alone")
    if masks and len(inputs) > 1:
        raise IrisureError(f"--masks takes one image directory, but {len(inputs)} inputs were given")
    if not masks and (directory := next((path for path in inputs if path.is_dir() and not is_run(path)), None)):
        raise IrisureError(f"{directory}: is a directory; pass its ground-truth masks with --masks")
    if base_bundle and initial_bundle:
        raise IrisureError("--from fine-tunes a bundle and --init retrains one; pass only one of them")
    if base_bundle and runs:
        raise IrisureError("--runs trains the assessor from scratch; --from cannot use it")
    excluded_datasets = tuple(leave_out or ())
    name = base_bundle or initial_bundle
    bundle = load_bundle(None if name == "default" else name) if name else None
    with TemporaryDirectory() as temporary_directory:
        if masks:
            style = replace(MaskOptions(values, mask_labels=mask_labels).create_style(), target=target)
            inputs = [write_manifest(inputs[0], masks, mask_suffix, style, Path(temporary_directory))]
        inputs = [
            write_run_manifest(path, image_root, Path(temporary_directory, str(index))) if is_run(path) else path
            for index, path in enumerate(inputs)
        ]
        if bundle and base_bundle:
            typer.echo(fine_tuning.fine_tune_bundle(inputs, bundle, output, seed, effort, excluded_datasets))
        else:
            recipe.train_bundle(inputs, output, seed, effort, excluded_datasets, runs or (), bundle)
    typer.echo(f"The bundle is in {output}")
