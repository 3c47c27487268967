"""Array type aliases, and conversions between points, logits and probabilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# OpenCV's stubs do not track dtypes, so these aliases document intent rather than enforce it.
type ImageArray = NDArray[Any]  # uint8, (rows, columns) or (rows, columns, 3) in RGB order
type Mask = NDArray[Any]  # bool, (rows, columns)
type FloatArray = NDArray[Any]
# x + iy. On a few dozen points, broadcasting over (x, y) pairs is several times slower.
type ComplexPoints = NDArray[Any]


def to_complex(points: FloatArray) -> ComplexPoints:
    """Convert (..., 2) points to (...) complex numbers, without a copy if they are contiguous float64."""
    return np.ascontiguousarray(points, float).view(complex)[..., 0]


def to_xy(points: ComplexPoints) -> FloatArray:
    """View (...) complex numbers as (..., 2) points."""
    return points[..., None].view(points.real.dtype)


def sigmoid(logits: FloatArray | float) -> FloatArray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def logit(probabilities: FloatArray | float, margin: float = 1e-4) -> FloatArray:
    """Compute the log-odds of `probabilities`, clipped to [margin, 1 - margin]."""
    probabilities = np.clip(probabilities, margin, 1 - margin)
    return np.log(probabilities / (1 - probabilities))


def log_softmax(logits: FloatArray) -> FloatArray:
    return logits - np.logaddexp.reduce(logits)
