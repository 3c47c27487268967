"""Compares predicted probabilities with observed frequencies."""

import math

import numpy as np

from irisure.arrays import FloatArray

_BIN_COUNT = 10


def compute_reliability(probabilities: FloatArray, labels: FloatArray) -> FloatArray:
    """Return the mean probability, the mean label and the count of each nonempty bin, as three rows."""
    bins = np.minimum(_BIN_COUNT * probabilities, _BIN_COUNT - 1).astype(int)
    sums = np.array([np.bincount(bins, values) for values in (probabilities, labels, np.ones(len(bins)))])
    probability_sums, label_sums, counts = sums[:, sums[2] > 0]
    return np.array([probability_sums / counts, label_sums / counts, counts])


def compute_calibration_error(probabilities: FloatArray, labels: FloatArray) -> float:
    """Return the expected calibration error, or NaN without samples."""
    means, fractions, counts = compute_reliability(probabilities, labels)
    return float(np.average(np.abs(means - fractions), weights=counts)) if len(counts) else math.nan
