"""Fitted support vector machines, stored as plain arrays so that inference needs neither pickle nor scikit-learn."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from irisure.arrays import FloatArray, sigmoid

PAPER_MODELS_DIRECTORY = Path(__file__).parent / "papers"

# The values are the array names in an .npz file, and so are part of the file format.
_STORED_KEYS = {
    "feature_indices": "columns",
    "mean": "mean",
    "std": "spread",
    "support_vectors": "support",
    "dual_coefficients": "weights",
    "intercept": "bias",
    "gamma": "gamma",
    "platt_coefficients": "platt",
}


@dataclass(frozen=True, eq=False)
class Svm:
    """A binary or regression SVM with an RBF kernel, applied to the standardized `feature_indices` of its input."""

    feature_indices: FloatArray
    mean: FloatArray
    std: FloatArray
    support_vectors: FloatArray  # (vectors, len(feature_indices))
    dual_coefficients: FloatArray
    intercept: float
    gamma: float
    platt_coefficients: FloatArray  # slope and offset that map a decision value to the logit of the positive class

    @cached_property
    def _squared_norms(self) -> FloatArray:
        return (self.support_vectors**2).sum(-1)

    def compute_decision(self, features: FloatArray) -> FloatArray:
        """Return one decision value per row of `features`; values above 0 indicate the positive class."""
        samples, vectors = (features[..., self.feature_indices] - self.mean) / self.std, self.support_vectors
        products = samples.astype(vectors.dtype) @ vectors.T  # avoids a float64 copy of `vectors`
        squared_distances = (samples**2).sum(-1)[..., None] - 2 * products + self._squared_norms
        return np.exp(-self.gamma * squared_distances) @ self.dual_coefficients + self.intercept

    def predict_probability(self, features: FloatArray) -> FloatArray:
        slope, offset = self.platt_coefficients
        return sigmoid(self.compute_decision(features) * slope + offset)

    def save(self, path: Path) -> None:
        arrays = {key: getattr(self, field) for field, key in _STORED_KEYS.items()}
        # Transposed, the values of one feature are adjacent, and compress better.
        arrays["support"] = np.asfortranarray(self.support_vectors, np.float16)
        np.savez_compressed(path, **arrays)


@cache
def load_svm(path: Path) -> Svm:
    with np.load(path) as arrays:
        svm = Svm(**{field: arrays[key] for field, key in _STORED_KEYS.items()})
    return replace(svm, support_vectors=svm.support_vectors.astype(np.float32, order="C"))
