"""Reads the ground-truth image of a manifest entry."""

from typing import NamedTuple

from irisure.arrays import Mask
from irisure.datasets.manifest import ManifestEntry
from irisure.errors import IrisureError
from irisure.io.images import read_gray

_SCLERA_CLASS, _IRIS_CLASS, _PUPIL_CLASS = 1, 2, 3


class GroundTruthMasks(NamedTuple):
    """Binary masks. A part that the entry's `truth_kind` does not label is None."""

    iris_mask: Mask | None = None  # visible iris without the pupil
    pupil: Mask | None = None
    iris_disc: Mask | None = None  # visible iris with the pupil
    aperture: Mask | None = None


def read_ground_truth(entry: ManifestEntry, shape: tuple[int, ...]) -> GroundTruthMasks:
    """Read and validate `entry.truth`, which must have the image's `shape`."""
    if entry.truth is None:
        return GroundTruthMasks()
    values = read_gray(entry.truth)
    if values.shape != shape:
        raise IrisureError(f"{entry.truth}: has shape {values.shape}, but image {entry.image} has shape {shape}")
    if entry.truth_kind == "classes":
        if values.max() > _PUPIL_CLASS:
            raise IrisureError(
                f"{entry.truth}: has values up to {values.max()}, but truth_kind 'classes' allows 0 to {_PUPIL_CLASS}"
            )
        return GroundTruthMasks(None, values == _PUPIL_CLASS, values >= _IRIS_CLASS, values >= _SCLERA_CLASS)
    foreground = values > values.max() // 2
    return GroundTruthMasks(pupil=foreground) if entry.truth_kind == "pupil" else GroundTruthMasks(iris_mask=foreground)
