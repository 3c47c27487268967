"""Assembles an assessor's input vector from the feature names in its bundle entry.

A name is `group.feature`. Only the groups that a network names are computed.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np

from irisure.arrays import FloatArray
from irisure.assessment import mask_features
from irisure.assessment.candidate_features import CANDIDATE_FEATURE_NAMES
from irisure.assessment.pupil_features import PUPIL_DIFFERENCE_FEATURE_NAMES, PUPIL_FEATURE_NAMES
from irisure.errors import IrisureError
from irisure.geometry.limbus_ring import RING_FEATURE_COUNT

FEATURE_GROUPS = {
    "difference": mask_features.DIFFERENCE_FEATURE_NAMES,
    "candidate": CANDIDATE_FEATURE_NAMES,
    "shape": mask_features.SHAPE_FEATURE_NAMES,
    "segmenter": ("pupil_error", "iris_error", "aperture_error", "iris_radius"),
    "pupil": PUPIL_FEATURE_NAMES,
    "pupil_difference": PUPIL_DIFFERENCE_FEATURE_NAMES,
    # Only bundles from format 1 name these two.
    "paper": mask_features.PAPER_FEATURE_NAMES,
    "ring": tuple(map(str, range(RING_FEATURE_COUNT))),
}

type Extractors = Mapping[str, Callable[[], FloatArray]]


def list_feature_names(*groups: str) -> tuple[str, ...]:
    return tuple(f"{group}.{name}" for group in groups for name in FEATURE_GROUPS[group])


def assemble_features(names: tuple[str, ...], extractors: Extractors) -> FloatArray:
    """Return the float32 values of `names`, in their order."""
    groups, indices = _resolve_names(names)
    return np.concatenate([extractors[group]() for group in groups], dtype=np.float32)[indices]


@cache
def _resolve_names(names: tuple[str, ...]) -> tuple[Sequence[str], FloatArray]:
    if unknown := set(names).difference(list_feature_names(*FEATURE_GROUPS)):
        raise IrisureError(f"the bundle needs the feature {min(unknown)!r}, which this irisure does not compute")
    groups = list(dict.fromkeys(name.partition(".")[0] for name in names))
    return groups, np.array(list(map(list_feature_names(*groups).index, names)))
