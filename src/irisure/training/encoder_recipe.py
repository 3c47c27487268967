"""Trains an iris encoder on images with identities, and fits its impostor distribution on held-out subjects."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from irisure.arrays import FloatArray
from irisure.datasets.identities import find_identities
from irisure.datasets.manifest import HELD_OUT_FRACTION, read_manifest, select_held_out_subjects
from irisure.errors import IrisureError
from irisure.io.images import decode_image
from irisure.io.writing import require_output_directory, stage_directory
from irisure.models.bundle import BundleSource
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.recognition.codes import compute_impostor_std
from irisure.recognition.encoders import (
    LOG_GABOR,
    WEIGHTS_FILE,
    Encoder,
    create_learned_encoder,
    load_encoder,
    write_encoder_metadata,
)
from irisure.recognition.hamming import compute_hamming_distances
from irisure.recognition.normalization import COLUMNS, ROWS, NormalizedIris, normalize_iris
from irisure.training.encoder_task import EncoderNetwork, EyeImages, compute_encoder_loss, sample_genuine_pair
from irisure.training.fitting import Schedule, fit_network
from irisure.training.onnx_export import export_onnx
from irisure.verdict import Verdict

log = logging.getLogger(__name__)

_STEP_COUNT, _BATCH_SIZE = 3600, 16
_MIN_DUPLICATE_PAIRS = 4  # image pairs needed to conclude that two identities are the same eye
_TAIL_RANK = 10  # the impostor distribution is fitted to the distance of this rank in each dataset


@dataclass(frozen=True, eq=False)
class Capture:
    """One accepted image, normalized with the `usable` mask and with the `region` mask."""

    dataset: str
    identity: str
    is_held_out: bool
    usable: NormalizedIris
    region: NormalizedIris


def train_encoder(
    manifest: Path, output_directory: Path, seed: int = 0, effort: float = 1, model: BundleSource = None
) -> None:
    """Train on the rows of the manifest's `train` split that have an `identity`."""
    require_output_directory(output_directory)  # replacing an encoder would orphan its templates
    captures = _read_captures(manifest, seed, model)
    train = [capture for capture in captures if not capture.is_held_out]
    datasets = _group_captures(train)
    if sum(map(len, datasets)) < 2 or len(train) == len(captures):
        requirement = "accepted images of at least 7 subjects, with at least 2 images per eye"
        raise IrisureError(f"{manifest}: training an encoder needs {requirement}")
    torch.manual_seed(seed)
    network, sampler = EncoderNetwork(), partial(sample_genuine_pair, datasets)
    schedule = Schedule(max(1, round(_STEP_COUNT * effort)), start_factor=2, batch_size=_BATCH_SIZE)
    with TemporaryDirectory() as temporary_directory:
        model_path = Path(temporary_directory, WEIGHTS_FILE)
        fit_network(network, sampler, compute_encoder_loss, schedule, model_path.with_name("encoder.pt"), seed)
        export_onnx(network, torch.zeros(1, 2, ROWS, COLUMNS), model_path)
        weights = model_path.read_bytes()
    encoder = create_learned_encoder(weights, impostor_std=0)
    impostor_stds = estimate_impostor_stds(encoder, captures)
    baseline_stds = estimate_impostor_stds(load_encoder(LOG_GABOR), captures)
    log.info("standard deviation of impostor distances: %s; with %s: %s", impostor_stds, LOG_GABOR, baseline_stds)
    if not impostor_stds:
        raise IrisureError(f"{manifest}: no held-out image can be compared with another eye of its own set")
    image_counts = Counter(capture.dataset for capture in train)
    training = {"seed": seed, "steps": schedule.step_count, "pictures": image_counts, "spreads": impostor_stds}
    with stage_directory(output_directory) as staged:
        (staged / WEIGHTS_FILE).write_bytes(weights)
        write_encoder_metadata(staged, replace(encoder.info, impostor_std=max(impostor_stds.values())), training)


def estimate_impostor_stds(encoder: Encoder, captures: Sequence[Capture]) -> dict[str, float]:
    """Return, per dataset, the standard deviation that fits the lower tail of the held-out impostor distances."""
    stds = {}
    for dataset in sorted({capture.dataset for capture in captures if capture.is_held_out}):
        held_out = [capture for capture in captures if capture.dataset == dataset and capture.is_held_out]
        gallery = held_out + [capture for capture in captures if capture.dataset == dataset and not capture.is_held_out]
        codes = np.array([encoder(capture.usable) for capture in gallery])
        distances_by_pair: dict[frozenset[str], list[float]] = defaultdict(list)
        for index, probe in enumerate(held_out):
            distances = compute_hamming_distances(codes[index], codes[index + 1 :]).distance
            for reference, distance in zip(gallery[index + 1 :], distances.tolist(), strict=True):
                distances_by_pair[frozenset((probe.identity, reference.identity))].append(distance)
        impostor = _select_impostor_distances(distances_by_pair)
        if rank := min(_TAIL_RANK, int(np.isfinite(impostor).sum())):
            stds[dataset] = round(compute_impostor_std(float(impostor[rank - 1]), rank / len(impostor)), 4)
    return stds


def _select_impostor_distances(distances_by_pair: dict[frozenset[str], list[float]]) -> FloatArray:
    """Return them sorted, without duplicate identities: public datasets list some eyes under two identities."""
    genuine = [distances for pair, distances in distances_by_pair.items() if len(pair) == 1]
    impostor = [distances for pair, distances in distances_by_pair.items() if len(pair) == 2]
    if genuine and impostor:
        midpoint = (np.nanmedian(np.concatenate(genuine)) + np.nanmedian(np.concatenate(impostor))) / 2
        impostor = [
            group for group in impostor if not (len(group) >= _MIN_DUPLICATE_PAIRS and np.median(group) < midpoint)
        ]
    return np.sort(np.concatenate([[], *impostor]))


def _read_captures(manifest: Path, seed: int, model: BundleSource) -> list[Capture]:
    entries = read_manifest(manifest)
    labels = find_identities([str(entry.image) for entry in entries], manifest)
    entries = [
        replace(entry, subject=label.person, identity=label.identity)
        for entry, label in zip(entries, labels, strict=True)
        if label.identity
    ]
    held_out_subjects = select_held_out_subjects(entries, HELD_OUT_FRACTION, seed)
    log.info("segmenting %d images", len(entries))
    pipeline, captures = IrisPipeline.load(model), []
    for entry in entries:
        (result,) = pipeline.segment([decode_image(entry.image)])
        if result.verdict == Verdict.ACCEPT and result.segmentation:
            usable = normalize_iris(result.pyramid, result.segmentation)
            region = normalize_iris(result.pyramid, result.segmentation, include_occluded=True)
            if usable and region:
                is_held_out = (entry.dataset, entry.subject) in held_out_subjects
                captures.append(Capture(entry.dataset, entry.identity, is_held_out, usable, region))
    return captures


def _group_captures(captures: Sequence[Capture]) -> list[list[EyeImages]]:
    """Group by dataset and then by eye, keeping the eyes with at least two images."""
    groups: dict[str, dict[str, list[FloatArray]]] = defaultdict(lambda: defaultdict(list))
    for capture in captures:
        channels = np.array([*capture.usable.downsample(), capture.region.downsample()[1]], np.float16)
        groups[capture.dataset][capture.identity].append(channels)
    datasets: list[list[EyeImages]] = [
        [images for images in eyes.values() if len(images) > 1] for eyes in groups.values()
    ]
    return [eyes for eyes in datasets if eyes]
