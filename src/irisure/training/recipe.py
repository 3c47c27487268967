"""Trains all networks of a bundle from a manifest."""

import hashlib
import json
import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import torch

from irisure.datasets.manifest import (
    HELD_OUT_FRACTION,
    ManifestEntry,
    read_manifest,
    select_held_out_subjects,
    select_validation_subjects,
)
from irisure.errors import IrisureError
from irisure.io.writing import require_output_directory
from irisure.models.bundle import Bundle, Thresholds, write_index
from irisure.models.layout import CROP_SPECS
from irisure.structures.candidate import EyeState
from irisure.training.assessor_recipe import ASSESSOR_SPECS, train_assessors, write_samples
from irisure.training.assessor_samples import SampleGenerator
from irisure.training.cases import group_records_by_image
from irisure.training.examples import RENDERED, load_example, render_example
from irisure.training.model_card import write_model_card
from irisure.training.network_recipe import FOLD_ROUND, ROUNDS, WARM_START_ROUNDS, NetworkTrainer
from irisure.training.parallel import map_parallel
from irisure.training.pseudo_labels import add_pseudo_labels

log = logging.getLogger(__name__)

_RENDERED_TRAIN_COUNT, _RENDERED_HELD_OUT_COUNT = 7000, 2000
_DEGRADED_COUNT, _FOLD_DEGRADED_COUNT = 22000, 4000
_RENDERED_SAMPLE_COUNT, _RENDERED_SAMPLE_SEED = 6000, 100_000
_FOLD_COUNT = 2
_MIN_DATASETS_FOR_FOLDS = 4
_FOLD_CLEAN_INTERVAL = 6  # every sixth image of a left-out dataset is also segmented unchanged
# Assumes that a false accept costs about six times as much as a false reject.
THRESHOLDS = Thresholds(accept=0.85, early_exit=0.99)


def train_bundle(
    manifests: Sequence[Path],
    output_directory: Path,
    seed: int = 0,
    effort: float = 1.0,
    excluded_datasets: tuple[str, ...] = (),
    runs: Sequence[Path] = (),
    base: Bundle | None = None,
) -> None:
    """Train a bundle on the `train` split of `manifests`. An interrupted training resumes from its checkpoints.

    `runs` are directories with other tools' segmentations of the same images, as training data for the assessor.
    The networks of `base` give the initial weights of a much shorter training.
    """
    entries = select_entries(manifests, excluded_datasets)
    settings = {"seed": seed, "effort": effort, "left_out": sorted(excluded_datasets)}
    settings |= {"initial_weights": base.fingerprint, **base.get_origin_record()} if base else {}
    checkpoints = prepare_checkpoint_directory(output_directory, manifests, settings)
    disable_threading()
    train_entries, held_out_entries = split_entries(entries, seed)
    folds = [] if base else _assign_dataset_folds(entries)  # a base bundle may have seen every dataset
    sample_paths = [checkpoints / f"samples-{index}.npz" for index in range(1 + len(folds))]
    if not all(path.exists() for path in sample_paths):
        trainer = NetworkTrainer(output_directory, checkpoints, seed, effort, base)
        _train_networks(trainer, train_entries, held_out_entries, folds, runs, sample_paths)
    if not (rendered_path := checkpoints / "samples-rendered.npz").exists():
        _write_rendered_samples(NetworkTrainer(output_directory, checkpoints, seed, effort), rendered_path)
    validation = select_validation_subjects({(entry.dataset, entry.subject) for entry in held_out_entries})
    predictions = train_assessors([*sample_paths, rendered_path], output_directory, seed, excluded_subjects=validation)
    train_datasets, held_out_datasets = ([e.dataset for e in part] for part in (train_entries, held_out_entries))
    write_model_card(output_directory, train_datasets, held_out_datasets, predictions, THRESHOLDS.accept)
    write_index(output_directory, CROP_SPECS | ASSESSOR_SPECS, THRESHOLDS, settings)
    shutil.rmtree(checkpoints)


def _train_networks(
    trainer: NetworkTrainer,
    train_entries: list[ManifestEntry],
    held_out_entries: list[ManifestEntry],
    folds: Sequence[set[str]],
    runs: Sequence[Path],
    sample_paths: Sequence[Path],
) -> None:
    """Train the bundle's networks and those of each fold, and write the assessors' samples from each set."""
    entries, split = train_entries + held_out_entries, len(train_entries)
    records_by_image = group_records_by_image(entries, runs)

    def scale_count(count: int, factor: float = 1) -> int:
        count //= 2 if trainer.base else 1  # a warm start is sized for a CPU
        return max(8, round(count * min(factor * trainer.effort, 1)))

    loaded = list(map_parallel(load_example, entries))
    if not any(example.iris for example in loaded[:split]):
        raise IrisureError("training needs manifest rows whose truth_kind is ring, usable, classes or ellipse")
    log.info("%d images train the networks, and %d of held-out subjects the assessors", split, len(entries) - split)
    negative_count = sum(not entry.shows_eye for entry in entries)
    log.info("%d images have no truth, subject or identity, and are used as negative samples", negative_count)
    rendered = list(map_parallel(render_example, range(scale_count(_RENDERED_TRAIN_COUNT, 8))))
    for number, schedules in enumerate(WARM_START_ROUNDS if trainer.base else ROUNDS, 1):
        train = loaded[:split]
        if number > 1 or trainer.base:
            train = add_pseudo_labels(train, trainer.load_search(), has_pupil_stage=number > 1)
        trainer.train_round(schedules, train + rendered, str(number))

    examples = train + add_pseudo_labels(loaded[split:], trainer.load_search())
    records = {
        e: [record for _, record in records_by_image[entry.image]] for e, entry in zip(examples, entries, strict=True)
    }
    seeds = range(_RENDERED_TRAIN_COUNT, _RENDERED_TRAIN_COUNT + scale_count(_RENDERED_HELD_OUT_COUNT, 8))
    unseen = examples[split:] + list(map_parallel(render_example, seeds))
    occlusion = trainer.load_network("occlusion")
    if not sample_paths[0].exists():
        generator = SampleGenerator(trainer.load_search(), trainer.load_network("pupil"), occlusion, records)
        clean = unseen[: len(entries) - split + len(seeds) // 4]
        write_samples(generator, unseen, clean, scale_count(_DEGRADED_COUNT), trainer.seed, sample_paths[0])
    for index, (datasets, path) in enumerate(zip(folds, sample_paths[1:], strict=True), 1):
        if path.exists():
            continue
        fold = replace(trainer, directory=trainer.checkpoint_directory / f"fold{index}", networks={})
        fold.train_round(FOLD_ROUND, [e for e in train if e.dataset not in datasets] + rendered, f"fold{index}")
        left_out = [example for example in examples if example.dataset in datasets]
        others = [example for example in unseen if example.eye_state == EyeState.NO_EYE or example.dataset == RENDERED]
        generator = SampleGenerator(fold.load_search(), fold.load_network("pupil"), occlusion, records, True)
        clean = left_out[::_FOLD_CLEAN_INTERVAL]
        write_samples(generator, left_out + others, clean, scale_count(_FOLD_DEGRADED_COUNT), trainer.seed, path)


def _write_rendered_samples(trainer: NetworkTrainer, path: Path) -> None:
    """Real sets hardly have half-closed, steep or fully dilated eyes, so the assessors get more rendered ones."""
    count, start = max(8, round(_RENDERED_SAMPLE_COUNT * min(trainer.effort, 1))), _RENDERED_SAMPLE_SEED
    examples = list(map_parallel(render_example, range(start, start + count // 2)))
    generator = SampleGenerator(
        trainer.load_search(), trainer.load_network("pupil"), trainer.load_network("occlusion"), {}
    )
    write_samples(generator, examples, [], count, trainer.seed, path)


def _assign_dataset_folds(entries: Sequence[ManifestEntry]) -> list[set[str]]:
    """Deal the labeled datasets into folds, so that each leaves out some of every kind of label."""
    kinds = {entry.dataset: entry.truth_kind for entry in entries if entry.truth_kind}
    datasets = sorted(kinds, key=lambda dataset: (kinds[dataset], dataset))
    folds = [set(datasets[index::_FOLD_COUNT]) for index in range(_FOLD_COUNT)]
    trainable = all(any(kinds[dataset] != "pupil" for dataset in kinds.keys() - fold) for fold in folds)
    return folds if trainable and len(datasets) >= _MIN_DATASETS_FOR_FOLDS else []


def select_entries(manifests: Sequence[Path], excluded_datasets: tuple[str, ...]) -> list[ManifestEntry]:
    entries = [entry for manifest in manifests for entry in read_manifest(manifest)]
    if unknown := set(excluded_datasets) - {entry.dataset for entry in entries}:
        raise IrisureError(f"{', '.join(map(str, manifests))}: no train rows of the set {', '.join(sorted(unknown))}")
    return [entry for entry in entries if entry.dataset not in excluded_datasets]


def split_entries(entries: list[ManifestEntry], seed: int) -> tuple[list[ManifestEntry], list[ManifestEntry]]:
    """Return subject-disjoint (train, held-out) entries."""
    held_out_subjects = select_held_out_subjects(entries, HELD_OUT_FRACTION, seed)
    train = [entry for entry in entries if (entry.dataset, entry.subject) not in held_out_subjects]
    return train, [entry for entry in entries if (entry.dataset, entry.subject) in held_out_subjects]


def disable_threading() -> None:
    """Networks this small gain little from threads, and a single thread makes training deterministic."""
    torch.set_num_threads(1)
    cv2.setNumThreads(1)


def prepare_checkpoint_directory(
    output_directory: Path, manifests: Sequence[Path], settings: Mapping[str, object]
) -> Path:
    """Create and return it. `output_directory` must be empty or hold an interrupted training with equal inputs."""
    settings_path = output_directory / "checkpoints" / "settings.json"
    digest = hashlib.sha256(b"".join(manifest.read_bytes() for manifest in manifests)).hexdigest()
    settings_json = json.dumps({**settings, "manifest": digest})
    is_resumed = settings_path.is_file() and settings_path.read_text(encoding="utf-8") == settings_json
    expected = "an unfinished training with these settings"
    require_output_directory(output_directory, reusable=is_resumed, expected=expected)
    settings_path.parent.mkdir(parents=True, exist_ok=True)
    settings_path.write_text(settings_json, encoding="utf-8")
    return settings_path.parent
