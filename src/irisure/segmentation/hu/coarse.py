"""The coarse iris map of Hu et al., equations 1 to 3: superpixels with a distinctive histogram score high."""

import numpy as np

from irisure.arrays import FloatArray, ImageArray

_SIGMA = 0.2  # from the paper
_BIN_COUNT = 16  # not specified there


def normalize_contrast(intensity: FloatArray) -> FloatArray:
    """Apply the paper's contrast stretch: map the values within `_SIGMA` of the mean to [0, 1], and clip the rest."""
    return np.clip((intensity - intensity.mean() + _SIGMA) / (2 * _SIGMA), 0, 1)


def _compute_uniqueness(histograms: FloatArray) -> FloatArray:
    """Return S of equation 3, from normalized histograms of shape (superpixels, bins)."""
    products = histograms @ histograms.T
    np.fill_diagonal(products, 0)
    totals = products.sum(axis=1, keepdims=True)
    # Equation 1 is 0 / 0 for a histogram that overlaps no other. It gets zero entropy, the maximum uniqueness.
    correlations = products / np.where(totals > 0, totals, 1)
    return np.exp((correlations * np.log2(np.where(correlations > 0, correlations, 1))).sum(axis=1))


def compute_coarse_map(intensity: FloatArray, superpixels: ImageArray) -> FloatArray:
    """Return S for every pixel. `intensity` ranges from 0 to 1."""
    bins = np.minimum(intensity * _BIN_COUNT, _BIN_COUNT - 1).astype(np.intp)
    counts = np.bincount((superpixels * _BIN_COUNT + bins).ravel(), minlength=(superpixels.max() + 1) * _BIN_COUNT)
    histograms = counts.reshape(-1, _BIN_COUNT)
    return _compute_uniqueness(histograms / histograms.sum(axis=1, keepdims=True))[superpixels]
