"""The last training stages: collects samples from networks that never saw the examples, and fits the assessors."""

import logging
import zlib
from collections.abc import Sequence, Set
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from irisure.arrays import FloatArray, sigmoid
from irisure.assessment.features import list_feature_names
from irisure.assessment.outputs import Output
from irisure.errors import IrisureError
from irisure.models.bundle import NETWORK_FILES, Bundle
from irisure.models.network import NetworkSpec
from irisure.training.assessor_samples import (
    IRIS_FEATURES,
    OWN,
    PUPIL_FEATURES,
    SINGLE_PASS,
    SampleGenerator,
    SampleTable,
    concatenate_tables,
)
from irisure.training.assessor_task import FOLD_COUNT, fit_assessor
from irisure.training.degraded_images import SYNTHETIC_NEGATIVES, DegradedExample, generate_degraded_examples
from irisure.training.examples import RENDERED, Example
from irisure.training.onnx_export import export_onnx, read_initializers
from irisure.training.parallel import map_parallel
from irisure.training.soft_targets import SoftTargets, compute_soft_targets

log = logging.getLogger(__name__)

ASSESSOR_SPECS = {
    "fast_assessor": NetworkSpec(
        feature_names=list_feature_names("candidate", "segmenter", "pupil", "pupil_difference")
    ),
    "assessor": NetworkSpec(feature_names=IRIS_FEATURES),
    "pupil_assessor": NetworkSpec(feature_names=PUPIL_FEATURES),
}
_HIDDEN_SIZES = {"fast_assessor": 48, "assessor": 80, "pupil_assessor": 32}
_NEGATIVE_WEIGHT = 4.0  # of closed eyes and objects, few of which pass the segmentation network
_SHARD_SIZE = 100  # each shard has its own seed, so the samples do not depend on the number of cores


class OutOfFoldPredictions(NamedTuple):
    table: SampleTable
    grades: FloatArray
    probabilities: FloatArray


def write_samples(
    generator: SampleGenerator, examples: list[Example], clean: Sequence[Example], count: int, seed: int, path: Path
) -> None:
    """Write the samples of the `clean` examples and of `count` degraded ones to a checkpoint."""
    shard_count = count // _SHARD_SIZE + 1

    def generate_shard(index: int) -> tuple[SampleTable, SampleTable]:
        rng = np.random.default_rng([seed, zlib.crc32(path.stem.encode()), index])
        unchanged = [DegradedExample(example, example) for example in clean[index::shard_count]]
        degraded = list(generate_degraded_examples(examples, count // shard_count, rng))
        return generator.generate_tables(unchanged + degraded, rng)

    log.info("%s: segmenting %d clean and %d degraded images", path.stem, len(clean), count)
    tables = map(concatenate_tables, zip(*map_parallel(generate_shard, range(shard_count)), strict=True))
    columns = {
        f"{kind}.{name}": values
        for kind, table in zip(("iris", "pupil"), tables, strict=True)
        for name, values in table.items()
    }
    np.savez_compressed(path.with_suffix(".part.npz"), allow_pickle=False, **columns)
    path.with_suffix(".part.npz").replace(path)


def read_samples(paths: Sequence[Path], kind: str) -> SampleTable:
    """`kind` is `iris` or `pupil`."""
    tables = []
    for path in paths:
        with np.load(path) as columns:
            tables.append({key.partition(".")[2]: columns[key] for key in columns if key.startswith(kind)})
    return concatenate_tables(tables)


def _select_rows(table: SampleTable, selected: FloatArray) -> SampleTable:
    return {column: values[selected] for column, values in table.items()}


def assign_folds(table: SampleTable) -> FloatArray:
    """Hold out whole datasets of eyes where there are enough of them, and otherwise subjects."""
    folds = np.array([zlib.crc32(subject.encode()) % FOLD_COUNT for subject in table["subject"].tolist()])
    is_real_eye = table["is_open_eye"] & (table["dataset"] != RENDERED)
    # Sorted by the kind of label, so that no fold holds all datasets of one kind.
    datasets = sorted(
        set(zip(table["truth_kind"][is_real_eye].tolist(), table["dataset"][is_real_eye].tolist(), strict=True))
    )
    for index, (_, dataset) in enumerate(datasets if len(datasets) >= FOLD_COUNT else ()):
        folds[table["dataset"] == dataset] = index % FOLD_COUNT
    return folds


def train_assessors(
    sample_paths: Sequence[Path],
    directory: Path,
    seed: int,
    base: Bundle | None = None,
    excluded_subjects: Set[tuple[str, str]] = frozenset(),
) -> dict[str, OutOfFoldPredictions]:
    """Write the three assessors to `directory`, and return the out-of-fold predictions of each.

    With a `base`, its assessors are fine-tuned.
    """

    def train(name: str) -> OutOfFoldPredictions:
        is_pupil, names = name == "pupil_assessor", ASSESSOR_SPECS[name].feature_names
        table = read_samples(sample_paths, "pupil" if is_pupil else "iris")
        if table:
            subjects = zip(table["dataset"].tolist(), table["subject"].tolist(), strict=True)
            table = _select_rows(table, np.array([subject not in excluded_subjects for subject in subjects]))
        if table and is_pupil:  # in its own crop a plain disc is a plain pupil; the verification rejects it
            table = _select_rows(table, table["dataset"] != SYNTHETIC_NEGATIVES)
        targets = compute_soft_targets(table) if table else None
        if targets is None or not (base or {0, 1} <= set(targets.pupil.tolist())):
            raise IrisureError(f"{directory}: the assessor needs both correct and failed segmentations; raise --effort")
        if name == "fast_assessor":
            is_own = np.isin(table["origin"], (SINGLE_PASS, OWN))
            table = _select_rows(table, is_own)
            targets = SoftTargets(*(values[is_own] for values in targets))
        values = table["features"][:, list(map((PUPIL_FEATURES if is_pupil else IRIS_FEATURES).index, names))]
        state = read_initializers(base.directory / NETWORK_FILES[name]) if base else None
        log.info("%s: fitting %d samples", name, len(values))
        is_rare = ~table["is_open_eye"] & (table["dataset"] != SYNTHETIC_NEGATIVES)
        folds, weights = assign_folds(table), np.where(is_rare, _NEGATIVE_WEIGHT, 1)
        ensemble, outputs = fit_assessor(values, names, targets, folds, weights, seed, _HIDDEN_SIZES[name], state)
        if name != "fast_assessor":  # whose verdict is final only where it leaves no doubt
            ensemble.fit_embedding(torch.from_numpy(values[::5]).float())
        export_onnx(ensemble, torch.zeros(1, len(names)), directory / NETWORK_FILES[name])
        grades, output = (targets.pupil, Output.PUPIL) if is_pupil else (targets.correct, Output.CORRECT)
        return OutOfFoldPredictions(table, grades, sigmoid(outputs[:, output]))

    names = ("assessor", "fast_assessor", "pupil_assessor")
    return dict(zip(names, map_parallel(train, names), strict=True))
