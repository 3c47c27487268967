"""The default input of the benchmarks: rendered eyes with exact ground truth, as image files and a manifest."""

import csv
from collections.abc import Iterable
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
from PIL import Image

from irisure import EyeScene, render_eye
from irisure.datasets.manifest import ManifestEntry
from irisure.io.tables import ELLIPSE_KEYS
from irisure.synthesis.mouse import render_mouse_eye
from irisure.synthesis.negatives import render_negative_sample
from irisure.synthesis.renderer import RenderedEye
from irisure.synthesis.scene import generate_random_scene

IMAGE_COUNT = 60  # of each dataset
TRUTH_KIND_BY_DATASET = {
    "rendered_nir": "ring",
    "rendered_lashes": "usable",
    "rendered_color": "ellipse",
    "rendered_pupils": "pupil",
    "rendered_objects": "",
}
_CAPTURES_PER_EYE, _BLINK_PERIOD = 3, 6
_FIRST_SEED, _SEEDS_PER_SPLIT = 5_000_000_000, 1_000_000  # far from the seeds of training


def write_rendered_dataset(parent: Path, split_index: int, limit: int | None) -> Path:
    """Return the manifest of a split, rendering it unless it exists."""
    count = min(limit or IMAGE_COUNT, IMAGE_COUNT)
    manifest = parent / f"rendered-{split_index}-{count}" / "manifest.csv"
    if not manifest.exists():
        manifest.parent.mkdir(exist_ok=True)
        entries = [
            _write_sample(manifest.parent, dataset, _FIRST_SEED + split_index * _SEEDS_PER_SPLIT, index)
            for dataset in TRUTH_KIND_BY_DATASET
            for index in range(count)
        ]
        write_manifest(manifest, entries)
    return manifest


def write_manifest(path: Path, entries: Iterable[ManifestEntry]) -> None:
    """Write `entries` as the `train` split."""
    ellipse_columns = [f"{part}_{key}" for part in ("pupil", "iris") for key in ELLIPSE_KEYS]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "set", "subject", "identity", "truth_kind", "truth", "blink", *ellipse_columns])
        for entry in entries:
            labels = [entry.dataset, entry.subject if entry.shows_eye else "", entry.identity, entry.truth_kind]
            pupil, iris = (astuple(part) if part else [""] * len(ELLIPSE_KEYS) for part in (entry.pupil, entry.iris))
            writer.writerow(
                [entry.image, *labels, entry.truth and entry.truth.resolve(), int(entry.blink), *pupil, *iris]
            )


def _write_sample(directory: Path, dataset: str, first_seed: int, index: int) -> ManifestEntry:
    image, truth_kind = directory / f"{dataset}_{index}.png", TRUTH_KIND_BY_DATASET[dataset]
    entry = ManifestEntry(
        image, dataset, str(first_seed + index), truth_kind, None, None, None, False, bool(truth_kind)
    )
    if not truth_kind:
        _save_image(image, render_negative_sample(np.random.default_rng(first_seed + index), 256))
        return entry
    if truth_kind == "ring":
        identity = first_seed + index // _CAPTURES_PER_EYE
        entry = replace(entry, subject=str(identity), identity=str(identity))
        eye = _render_capture(identity, first_seed + index)
    else:
        entry = replace(entry, blink=truth_kind == "pupil" and index % _BLINK_PERIOD == 2)
        eye = _render_varied_eye(truth_kind, first_seed + index, entry.blink)
    _save_image(image, eye.image)
    if truth_kind in ("ring", "usable"):
        entry = replace(entry, truth=image.with_stem(f"{image.stem}_truth"))
        _save_image(entry.truth, eye.region if truth_kind == "ring" else eye.usable)
    return replace(entry, pupil=eye.pupil, iris=None if truth_kind == "pupil" else eye.iris)


def _render_capture(identity: int, seed: int) -> RenderedEye:
    """Render a cooperative subject, as an iris camera sees one."""
    rng = np.random.default_rng(seed)
    gaze, dilation, openness = tuple(rng.normal(0, 5, 2)), rng.uniform(0.3, 0.55), rng.uniform(0.65, 1.1)
    scene = EyeScene(identity, seed, size=(400, 300), iris_radius=80, dilation=dilation, gaze=gaze, openness=openness)
    return render_eye(scene)


def _render_varied_eye(truth_kind: str, seed: int, is_closed: bool) -> RenderedEye:
    if truth_kind == "pupil" and seed % 2 and not is_closed:
        return render_mouse_eye(seed)
    scene, light = generate_random_scene(seed), "colour" if truth_kind == "ellipse" else "nir"
    return render_eye(replace(scene, light=light, openness=0 if is_closed else max(scene.openness, 0.7)))


def _save_image(path: Path, pixels: np.ndarray) -> None:
    Image.fromarray(pixels).save(path, compress_level=1)
