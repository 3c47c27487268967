"""Trains all networks of a bundle from random weights on rendered images alone."""

import logging
import shutil
from pathlib import Path

from irisure.models.bundle import SYNTHETIC_ORIGIN_KEY, write_index
from irisure.models.layout import CROP_SPECS
from irisure.training.assessor_recipe import ASSESSOR_SPECS, train_assessors, write_samples
from irisure.training.assessor_samples import SampleGenerator
from irisure.training.fitting import Schedule
from irisure.training.model_card import SYNTHETIC_TEMPLATE, write_model_card
from irisure.training.network_recipe import NetworkTrainer
from irisure.training.parallel import map_parallel
from irisure.training.recipe import THRESHOLDS, disable_threading, prepare_checkpoint_directory
from irisure.training.synthetic_examples import get_kind, render_shifted_example, render_synthetic_example

log = logging.getLogger(__name__)

# Sized for about an hour on one core.
_SCHEDULES = {
    "segmenter": Schedule(4800, 1, 0, 20, 2, 0.12),
    "detector": Schedule(3600, 1, 0, 32, 2, 0.08),
    "pupil": Schedule(4000, 1, 0, 64, 2, 0.05),
    "occlusion": Schedule(800, 1, 0, 20, 2, 0.1),
}
_IRIS_NETWORKS = ("segmenter", "occlusion")  # they skip mice, whose limbus is hidden
_TRAIN_COUNT, _HELD_OUT_COUNT, _CLEAN_COUNT, _DEGRADED_COUNT = 7000, 1500, 500, 3500
_MIN_COUNT, _MAX_COUNT_FACTOR = 24, 6  # the images stay in memory
_SEEDS_PER_TRAINING = 1_000_000


def train_synthetic_bundle(output_directory: Path, seed: int = 0, effort: float = 1.0) -> None:
    """An interrupted training resumes from its checkpoints."""

    def scale_count(count: int) -> int:
        return max(_MIN_COUNT, round(count * min(effort, _MAX_COUNT_FACTOR)))

    settings = {"seed": seed, "effort": effort, SYNTHETIC_ORIGIN_KEY: True}
    checkpoints = prepare_checkpoint_directory(output_directory, (), settings)
    disable_threading()
    seeds = range(seed * _SEEDS_PER_TRAINING, (seed + 1) * _SEEDS_PER_TRAINING)
    train_seeds, held_out_seeds = seeds[: scale_count(_TRAIN_COUNT)], seeds[-scale_count(_HELD_OUT_COUNT) :]
    samples_path = checkpoints / "samples.npz"
    if not samples_path.exists():
        trainer = NetworkTrainer(output_directory, checkpoints, seed, effort)
        _train_networks(trainer, train_seeds)
        held_out = list(map_parallel(render_shifted_example, held_out_seeds))
        pupil, occlusion = trainer.load_network("pupil"), trainer.load_network("occlusion")
        generator = SampleGenerator(trainer.load_search(), pupil, occlusion, {})
        clean = held_out[: scale_count(_CLEAN_COUNT)]
        write_samples(generator, held_out, clean, scale_count(_DEGRADED_COUNT), seed, samples_path)
    predictions = train_assessors([samples_path], output_directory, seed)
    train_kinds, held_out_kinds = map(get_kind, train_seeds), map(get_kind, held_out_seeds)
    write_model_card(output_directory, train_kinds, held_out_kinds, predictions, THRESHOLDS.accept, SYNTHETIC_TEMPLATE)
    write_index(output_directory, CROP_SPECS | ASSESSOR_SPECS, THRESHOLDS, settings)
    shutil.rmtree(checkpoints)


def _train_networks(trainer: NetworkTrainer, seeds: range) -> None:
    log.info("rendering %d images", len(seeds))
    examples = list(map_parallel(render_synthetic_example, seeds))
    without_mice = [example for seed, example in zip(seeds, examples, strict=True) if get_kind(seed) != "mice"]
    for name, schedule in _SCHEDULES.items():
        trainer.train_round({name: schedule}, without_mice if name in _IRIS_NETWORKS else examples, "1")
