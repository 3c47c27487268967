"""Daugman's rubber-sheet model: polar coordinates between two ellipses."""

import numpy as np

from irisure.arrays import FloatArray, to_xy
from irisure.geometry.ellipse import Ellipse


def compute_polar_grid(inner: Ellipse, outer: Ellipse, rows: int, columns: int) -> FloatArray:
    """Compute the image coordinates of a polar grid, as (rows, columns, 2) of x and y.

    Rows are the centers of equal radial bands, from `inner` to `outer`. Columns start at +x and advance towards +y.
    """
    start = inner.compute_radial_vectors(columns, -inner.angle) + inner.center
    end = outer.compute_radial_vectors(columns, -outer.angle) + outer.center
    return to_xy(start + ((np.arange(rows) + 0.5) / rows)[:, None] * (end - start))


def compute_shape_matrix(ellipse: Ellipse) -> FloatArray:
    """Compute the symmetric 2×2 matrix that maps the unit circle to `ellipse`; unlike `angle`, it is stable."""
    return np.reshape(Ellipse(0, 0, 1, 1, -ellipse.angle).axes, (2, 2)) @ np.reshape(ellipse.axes, (2, 2))
