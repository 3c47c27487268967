"""A logistic model that adapts `p_correct` to one camera. It changes no segmentation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from irisure.arrays import FloatArray, logit
from irisure.structures.options import Target
from irisure.verdict import Assessment

PART_FEATURES, EMBEDDING_FEATURES = slice(3, 6), slice(6, None)
_TYPICAL_IOU = 0.85
_MAX_PART_MARGIN = 4.0  # in logits
_MAX_EMBEDDING_VALUE = 3.0  # in standard deviations


def extract_calibration_features(assessment: Assessment, feature_count: int) -> FloatArray:
    """Return the first `feature_count` features, where an absent one is 0.

    They are the logit of `p_correct`, `expected_iou`, 1, the margin of each part's logit, and the embedding.
    """
    assert assessment.p_correct is not None
    parts = (assessment.p_pupil, assessment.p_iris, assessment.p_eyelids)
    logits = logit(np.array([assessment.p_correct, *(assessment.p_correct if p is None else p for p in parts)]))
    features = [
        logits[0],
        0 if assessment.expected_iou is None else assessment.expected_iou - _TYPICAL_IOU,
        1,
        *np.clip(logits[1:] - logits[0], -_MAX_PART_MARGIN, _MAX_PART_MARGIN),
        *np.clip(assessment.embedding, -_MAX_EMBEDDING_VALUE, _MAX_EMBEDDING_VALUE),
    ]
    return np.array([*features, *[0] * feature_count][:feature_count])


@dataclass(frozen=True)
class Calibration:
    weights: tuple[float, ...]  # of `extract_calibration_features`
    accept: float  # the calibrated probability from which a result is accepted
    target: Target = Target.ALL

    @classmethod
    def from_dict(cls, entry: Mapping[str, Any]) -> Self:
        """Bundle format 1 has only the first three weights, under their own keys."""
        weights = entry["weights"] if "weights" in entry else (entry["slope"], entry["gain"], entry["shift"])
        return cls(tuple(map(float, weights)), float(entry["accept"]), Target(entry.get("target", Target.ALL)))

    def to_dict(self) -> dict[str, Any]:
        return {"target": self.target, "weights": self.weights, "accept": self.accept}

    def compute_logit(self, assessment: Assessment) -> float:
        return float(extract_calibration_features(assessment, len(self.weights)) @ self.weights)
