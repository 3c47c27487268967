"""Degraded grayscale copies of labeled images."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image
from run_cache import compute_key, get_cache_directory

from irisure import Ellipse
from irisure.datasets.manifest import ManifestEntry
from irisure.io.images import read_gray
from irisure.synthesis.degradations import DEGRADATIONS, degrade_randomly
from irisure.training.examples import load_example

type Degrader = Callable[[np.ndarray, Ellipse, int, np.random.Generator], np.ndarray]


def degrade_moderately(image: np.ndarray, iris: Ellipse, index: int, rng: np.random.Generator) -> np.ndarray:
    """Apply one degradation. They are assigned round-robin by the image's `index`."""
    return list(DEGRADATIONS.values())[index % len(DEGRADATIONS)](image, iris, rng.uniform(0.25, 0.6), rng)


def degrade_heavily(image: np.ndarray, iris: Ellipse, index: int, rng: np.random.Generator) -> np.ndarray:
    return degrade_randomly(image, iris, 2, rng, max_strength=1.5)


def write_degraded_copies(
    options: argparse.Namespace, entries: Sequence[ManifestEntry], degrade: Degrader
) -> list[ManifestEntry]:
    """Return `entries` with the paths of their copies, which are cached."""
    directory = get_cache_directory(options) / f"{degrade.__name__}-{compute_key(entries)}"
    directory.mkdir(exist_ok=True)
    copies = [
        replace(entry, image=directory / f"{index}_{entry.image.stem}.png") for index, entry in enumerate(entries)
    ]
    for index, (entry, copy) in enumerate(zip(entries, copies, strict=True)):
        if not copy.image.exists():
            iris, rng = entry.iris or load_example(entry).get_extent(), np.random.default_rng(index)
            Image.fromarray(degrade(read_gray(entry.image), iris, index, rng)).save(copy.image, compress_level=1)
    return copies
