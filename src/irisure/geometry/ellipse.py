"""Ellipse geometry, rasterization and least-squares fitting.

Coordinates are in pixels, with (0, 0) at the center of the top-left pixel and y pointing down.
"""

import cmath
import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from irisure.arrays import ComplexPoints, FloatArray, Mask, to_complex, to_xy
from irisure.errors import IrisureError

_MAX_COORDINATE = 1_000_000  # pixels
_IDENTITY = np.eye(2, 3)


@dataclass(frozen=True, slots=True)
class Ellipse:
    """An ellipse in image coordinates: (0, 0) is the center of the top-left pixel and y points down.

    Parameters
    ----------
    x, y : float
        Center, in pixels.
    a, b : float
        Semi-axes, in pixels. In ellipses that irisure returns, `a` is the semi-major axis.
    angle : float, default 0
        Direction of `a`, in degrees from +x towards +y.

    Examples
    --------
    >>> pupil = Ellipse(x=32, y=24, a=10, b=8)
    >>> pupil.mask((48, 64)).shape
    (48, 64)
    >>> round(pupil.distance_to(Ellipse(x=35, y=24, a=10, b=8)), 3)
    3.0
    """

    x: float
    y: float
    a: float
    b: float
    angle: float = 0.0

    @classmethod
    def from_covariance(cls, x: float, y: float, xx: float, xy: float, yy: float) -> Ellipse:
        """Create an ellipse from a symmetric matrix whose eigenvalues are the squared semi-axes."""
        mean, half_difference = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
        angle = math.degrees(math.atan2(2 * xy, xx - yy) / 2)
        return cls(x, y, math.sqrt(mean + half_difference), math.sqrt(max(mean - half_difference, 1e-12)), angle)

    @property
    def center(self) -> complex:
        """The center as x + iy."""
        return complex(self.x, self.y)

    @property
    def radius(self) -> float:
        """Radius of the circle with the same area."""
        return math.sqrt(self.a * self.b)

    @property
    def axes(self) -> tuple[float, float, float, float]:
        """The two semi-axes as vectors: (ax, ay, bx, by)."""
        cos, sin = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        return self.a * cos, self.a * sin, -self.b * sin, self.b * cos

    def scale(self, factor: float) -> Ellipse:
        """Scale the semi-axes by `factor`, keeping the center."""
        return Ellipse(self.x, self.y, self.a * factor, self.b * factor, self.angle)

    def transform(self, matrix: FloatArray) -> Ellipse:
        """Apply a 2×3 affine matrix."""
        (m00, m01, m02), (m10, m11, m12) = matrix.tolist()
        ax, ay, bx, by = self.axes
        ax, ay, bx, by = m00 * ax + m01 * ay, m10 * ax + m11 * ay, m00 * bx + m01 * by, m10 * bx + m11 * by
        x, y = m00 * self.x + m01 * self.y + m02, m10 * self.x + m11 * self.y + m12
        return Ellipse.from_covariance(x, y, ax * ax + bx * bx, ax * ay + bx * by, ay * ay + by * by)

    def compute_normalized_radius(self, x: FloatArray, y: FloatArray) -> FloatArray:
        """Compute the elliptical radius of each point: 0 at the center, 1 on the boundary."""
        ax, ay, bx, by = self.axes
        dx, dy, aa, bb = x - self.x, y - self.y, self.a**2, self.b**2
        u, v = dx * (ax / aa) + dy * (ay / aa), dx * (bx / bb) + dy * (by / bb)
        return np.sqrt(u * u + v * v)

    def compute_signed_distance(self, points: ComplexPoints) -> FloatArray:
        """Approximate each point's distance to the boundary, in pixels; negative inside."""
        a_scale, b_scale = self.radius / self.a, self.radius / self.b
        offsets, anisotropy = points - self.center, cmath.rect((a_scale - b_scale) / 2, math.radians(2 * self.angle))
        return abs(offsets * ((a_scale + b_scale) / 2) + offsets.conj() * anisotropy) - self.radius

    def compute_radial_vectors(self, count: int, start: float = 0) -> ComplexPoints:
        """Compute vectors from the center to `count` boundary points, from the parametric angle `start` in degrees."""
        circle, conjugate = _sample_unit_circle(count)
        circular_term, eccentric_term = self._compute_terms(start)
        return circle * circular_term + conjugate * eccentric_term

    def outline(self, count: int = 64) -> FloatArray:
        """Sample the boundary at equal steps of the parametric angle.

        Parameters
        ----------
        count : int, default 64
            Number of points.

        Returns
        -------
        (count, 2) ndarray of float
            x and y, in pixels, starting at the end of the semi-axis `a`.
        """
        return to_xy(self.compute_radial_vectors(count) + self.center)

    def mask(self, shape: tuple[int, ...]) -> Mask:
        """Rasterize the ellipse.

        Parameters
        ----------
        shape : tuple of int
            Image shape, starting with (rows, columns).

        Returns
        -------
        (rows, columns) ndarray of bool
            True for the pixels whose centers lie inside the ellipse.
        """
        # OpenCV's filled shapes include their boundary pixels, which would add half a pixel to each semi-axis.
        rows, columns = shape[:2]
        ax, ay, bx, by = self.axes
        yy = ay * ay + by * by
        dy = np.arange(rows) - self.y
        chord_centers = self.x + dy * ((ax * ay + bx * by) / yy)
        discriminants = yy - dy * dy
        half_chords = np.sqrt(np.maximum(discriminants, 0)) * (self.a * self.b / yy)
        bounds = [np.ceil(chord_centers - half_chords), np.floor(chord_centers + half_chords) + 1]
        dtype = np.min_scalar_type(columns)
        start, stop = (np.minimum(np.maximum(bounds, 0), columns) * (discriminants >= 0)).astype(dtype)
        # Left of `start`, the unsigned difference wraps around, so one comparison tests both bounds.
        return np.arange(columns, dtype=dtype) - start[:, None] < (stop - start)[:, None]

    def distance_to(self, other: Ellipse) -> float:
        """Compute the Hausdorff distance between two ellipses.

        Parameters
        ----------
        other : Ellipse
            The ellipse to compare with.

        Returns
        -------
        float
            The largest difference of their support functions over 24 directions, in pixels.
        """
        if other is self:
            return 0.0
        # With the boundary p·exp(it) + q·exp(-it), the support in direction d is |p·conj(d) + conj(q)·d|.
        (p, q), (other_p, other_q) = self._compute_terms(), other._compute_terms()
        terms = [[p, q.conjugate()], [other_p, other_q.conjugate()], [self.center - other.center, 0]]
        own, others, shift = np.array(terms).dot(_SUPPORT_DIRECTIONS)
        return max(abs(abs(own) - abs(others) + shift.real).tolist())

    def _compute_terms(self, start: float = 0) -> tuple[complex, complex]:
        """Return the circular and the eccentric term of the boundary, from the parametric angle `start` in degrees."""
        return (
            cmath.rect((self.a + self.b) / 2, math.radians(self.angle + start)),
            cmath.rect((self.a - self.b) / 2, math.radians(self.angle - start)),
        )


@lru_cache(maxsize=8)
def _sample_unit_circle(count: int) -> tuple[ComplexPoints, ComplexPoints]:
    """Return `count` equidistant points on the unit circle, and their conjugates."""
    circle = np.exp(np.arange(count) * (2j * np.pi / count))
    return circle, circle.conj()


_SUPPORT_DIRECTIONS = np.array(_sample_unit_circle(24)[::-1])


def validate_ellipse(ellipse: Ellipse | None, name: str) -> Ellipse | None:
    """Validate a user-supplied ellipse and make `a` its semi-major axis. `name` identifies it in error messages."""
    if ellipse is None:
        return None
    if not isinstance(ellipse, Ellipse) or not all(
        abs(value) <= _MAX_COORDINATE for value in (ellipse.x, ellipse.y, ellipse.a, ellipse.b, ellipse.angle)
    ):
        raise IrisureError(f"the {name} must be an Ellipse of numbers up to {_MAX_COORDINATE:,}, not {ellipse!r}")
    if min(ellipse.a, ellipse.b) < 1 / _MAX_COORDINATE:
        raise IrisureError(f"the semi-axes of the {name} must be above 0, not a={ellipse.a:g} and b={ellipse.b:g}")
    return ellipse.transform(_IDENTITY)


def fit_ellipse(points: FloatArray, weights: FloatArray | None = None, roundness: float = 0.0) -> Ellipse | None:
    """Fit an ellipse to (n, 2) points, as `EllipseFitter.fit` does. Return None for fewer than 5 points."""
    return EllipseFitter(to_complex(points)).fit(weights, roundness) if len(points) >= 5 else None


class EllipseFitter:
    """Fits ellipses to at least 5 points by weighted least squares. Reweighted fits share the design matrix."""

    def __init__(self, points: ComplexPoints) -> None:
        self._origin: complex = points.item(0)
        # The conic is x² + y² + p(x² - y²) + 2q·xy + dx + ey + f = 0, so p = q = 0 is a circle.
        # As floats, the columns are x² - y², 2xy, x, y, 1 and -(x² + y²).
        offsets, terms = points - self._origin, np.empty((len(points), 3), complex)
        terms[:, 0], terms[:, 1], terms[:, 2] = offsets * offsets, offsets, 1 - 1j * offsets * offsets.conj()
        self._design = terms.view(float)

    def fit(self, weights: FloatArray | None = None, roundness: float = 0.0) -> Ellipse | None:
        """Return None if the fit is degenerate.

        `roundness` regularizes towards a circle, which stabilizes the fit to a short arc. At 0.01, the fit to a
        complete boundary keeps 98% of its elongation.
        """
        design = self._design
        scatter = (design.T if weights is None else design.T * weights).dot(design)
        _, _, sum_x, sum_y, total_weight, negated_squares = scatter[4].tolist()
        if not total_weight > 0:
            return None
        if roundness:
            penalty = roundness * (negated_squares + (sum_x * sum_x + sum_y * sum_y) / total_weight) ** 2 / total_weight
            scatter[0, 0] += penalty
            scatter[1, 1] += penalty
        is_solved, solution = cv2.solve(scatter[:5, :5], scatter[:5, 5:], flags=cv2.DECOMP_CHOLESKY)
        p, q, d, e, f = solution.ravel().tolist()
        determinant = 1 - p * p - q * q
        if not is_solved or not determinant > 0.02:
            return None
        x0, y0 = (q * e - (1 - p) * d) / (2 * determinant), (q * d - (1 + p) * e) / (2 * determinant)
        scale = -(f + (d * x0 + e * y0) / 2) / determinant
        if not scale > 0:
            return None
        x, y = x0 + self._origin.real, y0 + self._origin.imag
        return Ellipse.from_covariance(x, y, scale * (1 - p), -scale * q, scale * (1 + p))
