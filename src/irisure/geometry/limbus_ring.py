"""The annulus around a limbus in polar coordinates, and its histograms of oriented gradients (Hu et al., 2015)."""

from functools import cache

import cv2
import numpy as np

from irisure.arrays import FloatArray, ImageArray
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.polar import compute_polar_grid
from irisure.geometry.pyramid import ImagePyramid

RING_HALF_WIDTH = 0.4  # in limbus radii
RING_SHAPE = (20, 96)
_BAND_COUNT, _SECTOR_COUNT, _ORIENTATION_COUNT = 5, 8, 6
RING_FEATURE_COUNT = _BAND_COUNT * _SECTOR_COUNT * _ORIENTATION_COUNT


def normalize_ring(pyramid: ImagePyramid, limbus: Ellipse, half_width: float = RING_HALF_WIDTH) -> ImageArray:
    """Sample the annulus on a (radius, angle) grid. A correct limbus gives a horizontal edge at the center row."""
    step = limbus.radius * 2 * half_width / RING_SHAPE[0]
    grid = compute_polar_grid(limbus.scale(1 - half_width), limbus.scale(1 + half_width), *RING_SHAPE)
    return pyramid.sample_points(grid, step)


def extract_ring_features(pyramid: ImagePyramid, limbus: Ellipse, half_width: float = RING_HALF_WIDTH) -> FloatArray:
    """Compute `RING_FEATURE_COUNT` values in [0, 1]: (bands, sectors, orientations), flattened.

    Orientations are signed, since an iris is darker than the sclera. The first bin points outwards.
    """
    ring = np.sqrt(normalize_ring(pyramid, limbus, half_width), dtype=np.float32)
    padded = cv2.copyMakeBorder(ring, 0, 0, 1, 1, cv2.BORDER_WRAP)
    radial_gradient = cv2.Sobel(padded, cv2.CV_32F, 0, 1, borderType=cv2.BORDER_REPLICATE)[:, 1:-1]
    angular_gradient = cv2.Sobel(padded, cv2.CV_32F, 1, 0, borderType=cv2.BORDER_REPLICATE)[:, 1:-1]
    magnitude, angle = cv2.cartToPolar(radial_gradient, angular_gradient)
    votes = magnitude * _compute_bin_weights(angle * np.float32(_ORIENTATION_COUNT / (2 * np.pi)), _ORIENTATION_COUNT)
    band_weights, sector_weights = _compute_cell_weights()
    histograms = (band_weights @ votes @ sector_weights).transpose(1, 2, 0)
    # Each sector is a normalization block. Adding the mean keeps noise in a uniform sector from being amplified.
    totals = histograms.sum(axis=(0, 2), keepdims=True)
    return np.sqrt(histograms / (totals + totals.mean() + 1e-3)).ravel()


def _compute_bin_weights(positions: FloatArray, bin_count: int) -> FloatArray:
    """Interpolate `positions` linearly between cyclic bins; the result is (bin_count, *positions.shape)."""
    distances = np.abs(np.subtract.outer(np.arange(bin_count, dtype=np.float32), positions))
    return np.maximum(1 - np.minimum(distances, bin_count - distances), 0)


@cache
def _compute_cell_weights() -> tuple[FloatArray, FloatArray]:
    """Compute the (bands, rows) and (columns, sectors) pooling matrices."""
    rows, columns = (np.arange(count, dtype=np.float32) for count in RING_SHAPE)
    bands = np.clip((rows + 0.5) * (_BAND_COUNT / len(rows)) - 0.5, 0, _BAND_COUNT - 1)
    sectors = columns * (_SECTOR_COUNT / len(columns))
    return _compute_bin_weights(bands, _BAND_COUNT), _compute_bin_weights(sectors, _SECTOR_COUNT).T
