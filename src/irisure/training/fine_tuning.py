"""Fine-tunes a bundle to a new camera, from a few labeled images."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from irisure.datasets.manifest import ManifestEntry
from irisure.errors import IrisureError
from irisure.evaluation.grading import grade_segmentation
from irisure.evaluation.reporting import format_markdown_table
from irisure.io.images import decode_image
from irisure.models.bundle import Bundle, copy_networks, load_bundle, write_index
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.structures.options import Target
from irisure.training.assessor_recipe import train_assessors, write_samples
from irisure.training.assessor_samples import SampleGenerator
from irisure.training.examples import load_example, render_example
from irisure.training.fitting import Schedule
from irisure.training.network_recipe import NetworkTrainer
from irisure.training.parallel import map_parallel
from irisure.training.pseudo_labels import add_pseudo_labels
from irisure.training.recipe import disable_threading, prepare_checkpoint_directory, select_entries, split_entries
from irisure.verdict import Verdict

_IRIS_SCHEDULES = {"segmenter": Schedule(800, 0.25, frozen_norm_fraction=1)}
_PUPIL_SCHEDULES = {
    "detector": Schedule(600, 0.1, frozen_norm_fraction=1),
    "pupil": Schedule(1000, 0.12, batch_size=64, frozen_norm_fraction=1),
}
# They tell eyes from other things, which a dataset without negative samples would only make them forget.
_FROZEN_MODULES = {"segmenter": ("stem", "down", "sight")}
_RENDERED_COUNT, _DEGRADED_COUNT = 200, 1500


class _Metrics(NamedTuple):
    mean_iou: float
    accepted_count: int
    silent_failure_count: int


def fine_tune_bundle(
    manifests: Sequence[Path],
    base: Bundle,
    output_directory: Path,
    seed: int,
    effort: float,
    excluded_datasets: tuple[str, ...],
) -> str:
    """Write the fine-tuned bundle, and return its comparison with `base` on held-out subjects as Markdown."""
    train, held_out = split_entries(select_entries(manifests, excluded_datasets), seed)
    held_out = [entry for entry in held_out if entry.truth_kind and not entry.blink]
    if not held_out or not (truth_kinds := {entry.truth_kind for entry in train if entry.truth_kind}):
        raise IrisureError(
            f"{manifests[0]}: fine-tuning needs masks of at least 7 subjects, so that some can be held out"
        )
    settings = {"seed": seed, "effort": effort, "left_out": sorted(excluded_datasets), "from": base.fingerprint}
    settings |= base.get_origin_record()
    checkpoints = prepare_checkpoint_directory(output_directory, manifests, settings)
    disable_threading()
    base_card = copy_networks(base, output_directory).replace("# Model card", "## Base bundle")
    trainer = NetworkTrainer(output_directory, checkpoints, seed, effort, base, _FROZEN_MODULES)
    real = add_pseudo_labels(list(map(load_example, train)), trainer.load_search(), bool(base.pupil))
    examples = real + list(map_parallel(render_example, range(max(8, round(_RENDERED_COUNT * min(effort, 1))))))
    schedules = _PUPIL_SCHEDULES if "pupil" in truth_kinds and base.pupil else {}
    if truth_kinds != {"pupil"} or not base.pupil:
        schedules = schedules | _IRIS_SCHEDULES
    trainer.train_round(schedules, examples, "1")
    if base.pupil:  # the assessors of a bundle from format 1 take features that training no longer computes
        generator = SampleGenerator(trainer.load_search(), trainer.load_network("pupil"), base.occlusion, {})
        write_samples(generator, examples, real, round(_DEGRADED_COUNT * effort), seed, checkpoints / "samples.npz")
        train_assessors([checkpoints / "samples.npz"], output_directory, seed, base)
    write_index(output_directory, base.specs, base.thresholds, settings)
    comparison = _compare_bundles(held_out, base, load_bundle(output_directory))
    card = (
        f"# Model card\n\nWritten by `irisure train --from`. Bundle {base.fingerprint} was fine-tuned on {len(train)} "
        f"images. The terms of that bundle's data, below, also bind these weights.\n\n{comparison}\n\n{base_card}"
    )
    (output_directory / "card.md").write_text(card, encoding="utf-8")
    shutil.rmtree(checkpoints)
    return comparison


def _evaluate_bundle(entries: Sequence[ManifestEntry], bundle: Bundle) -> _Metrics:
    iou_sum, accepted_count, silent_failure_count = 0.0, 0, 0
    for entry in entries:
        pipeline = IrisPipeline(bundle, target=Target.PUPIL if entry.truth_kind == "pupil" else Target.ALL)
        (result,) = pipeline.segment([decode_image(entry.image)])
        grade = grade_segmentation(entry, result.segmentation)
        iou_sum += grade.iou
        if result.verdict == Verdict.ACCEPT:
            accepted_count += 1
            silent_failure_count += grade.failed
    return _Metrics(iou_sum / len(entries), accepted_count, silent_failure_count)


def _compare_bundles(entries: Sequence[ManifestEntry], base: Bundle, fine_tuned: Bundle) -> str:
    old, new = _evaluate_bundle(entries, base), _evaluate_bundle(entries, fine_tuned)
    rows = [[name, f"{mean_iou:.4f}", *counts] for name, (mean_iou, *counts) in (("old", old), ("new", new))]
    table = format_markdown_table(
        [f"{len(entries)} held-out images", "mean IoU", "accepted", "failed and accepted"], rows
    )
    if new.mean_iou < old.mean_iou or new.silent_failure_count > old.silent_failure_count:
        return f"{table}\n\nThe new bundle is WORSE than the old on the held-out images. Keep the old one."
    return f"{table}\n\nThe new bundle is no worse than the old on the held-out images."
