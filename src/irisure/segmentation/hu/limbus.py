"""Three limbus models, each fitted to edge points by L1 regression."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from irisure.arrays import FloatArray, ImageArray
from irisure.compilation import compile_kernel
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.limbus_ring import RING_HALF_WIDTH
from irisure.geometry.polar import compute_shape_matrix
from irisure.geometry.pyramid import ImagePyramid

_ROW_COUNT, _RAY_COUNT = 32, 72
_ANGLES = np.arange(_RAY_COUNT) * (2 * np.pi / _RAY_COUNT)
_DEGREES_BELOW_HORIZONTAL = np.degrees(np.arcsin(np.sin(_ANGLES)))
_ROW_STEP = 2 * RING_HALF_WIDTH / _ROW_COUNT
_RADIAL_OFFSETS = (np.arange(_ROW_COUNT) + 0.5) * _ROW_STEP - RING_HALF_WIDTH
_RADII = (1 + _RADIAL_OFFSETS).astype(np.float32)
# The Fourier basis of the radial edge displacement: scale, translation (2 terms) and elongation (2 terms).
_BASIS = np.column_stack(
    [np.ones(_RAY_COUNT), np.cos(_ANGLES), np.sin(_ANGLES), np.cos(2 * _ANGLES), np.sin(2 * _ANGLES)]
)
_TRANSITION_COST = 0.1
_INNER_EDGE_WEIGHT = 0.4  # an eyelid only moves an edge inward, so the L1 loss is asymmetric
_OFF_ARC_WEIGHT = 0.02  # of edges outside a model's `arc`, which are mostly eyelids
_MAX_UPDATE = 0.25  # of each parameter in one iteration, in radii
_DAMPING = 0.3  # regularizes scale and translation where the edges do not constrain them


@dataclass(frozen=True)
class LimbusModel:
    parameter_count: int  # leading columns of `_BASIS`
    arc: tuple[float, float]  # the range of degrees below the horizontal in which edges have full weight
    search_widths: tuple[float, ...]  # in radii, one per iteration
    roundness: float = 0  # regularization toward a circle
    trace_contour: bool = False  # find one connected contour instead of the maximum of each ray

    @cached_property
    def ray_weights(self) -> FloatArray:
        margin = np.minimum(_DEGREES_BELOW_HORIZONTAL - self.arc[0], self.arc[1] - _DEGREES_BELOW_HORIZONTAL)
        return np.clip(margin / 20 + 1, _OFF_ARC_WEIGHT, 1)

    @cached_property
    def search_windows(self) -> list[FloatArray]:
        """One Gaussian weight per row of the ring, for each iteration."""
        return [
            np.exp(-0.5 * (_RADIAL_OFFSETS / width) ** 2, dtype=np.float32)[:, None] for width in self.search_widths
        ]


LIMBUS_MODELS = {
    "circle": LimbusModel(3, (-20, 35), (0.12, 0.06)),
    "upright ellipse": LimbusModel(4, (-35, 55), (0.12, 0.08, 0.06), roundness=1.5),
    "free ellipse": LimbusModel(5, (-25, 50), (0.3, 0.22, 0.12, 0.06), roundness=0.5, trace_contour=True),
}


def fit_limbus_models(pyramid: ImagePyramid, initial: Ellipse) -> list[Ellipse]:
    """Return one limbus for each of `LIMBUS_MODELS`."""
    return [fit_limbus(pyramid, initial, model) for model in LIMBUS_MODELS.values()]


def fit_limbus(pyramid: ImagePyramid, initial: Ellipse, model: LimbusModel) -> Ellipse:
    limbus = initial
    for window in model.search_windows:
        edges = _compute_edge_strength(pyramid, limbus) * window
        rows = _trace_contour(edges) if model.trace_contour else edges.argmax(axis=0)
        weights = np.sqrt(edges[rows, np.arange(_RAY_COUNT)]) * model.ray_weights
        if not (total_weight := weights.sum()):
            break
        limbus = _update_ellipse(limbus, _RADIAL_OFFSETS[rows], weights / total_weight, model)
    return limbus


def sample_polar(pyramid: ImagePyramid, limbus: Ellipse, radii: FloatArray, ray_count: int) -> ImageArray:
    """Sample (radii, rays) intensities. `radii` are float32, evenly spaced, and relative to `limbus`."""
    rays = limbus.compute_radial_vectors(ray_count, -limbus.angle).astype(np.complex64)
    points = (radii[:, None] * rays + limbus.center).view(np.float32).reshape(len(radii), ray_count, 2)
    return pyramid.sample_points(points, limbus.radius * float(radii[1] - radii[0]))


def _compute_edge_strength(pyramid: ImagePyramid, limbus: Ellipse) -> FloatArray:
    """Return the positive radial gradient as (rows, rays). Oblique edges, such as eyelids, are attenuated."""
    ring = sample_polar(pyramid, limbus, _RADII, _RAY_COUNT)
    wrapped = cv2.copyMakeBorder(ring.astype(np.float32), 0, 0, 4, 4, cv2.BORDER_WRAP)
    smoothed = cv2.GaussianBlur(wrapped, (0, 0), 1.3, sigmaY=1)
    return _weight_radial_gradient(cv2.Sobel(smoothed, cv2.CV_32F, 0, 1), cv2.Sobel(smoothed, cv2.CV_32F, 1, 0))[
        :, 4:-4
    ]


@compile_kernel
def _weight_radial_gradient(radial: FloatArray, angular: FloatArray) -> FloatArray:
    """Return the positive part of `radial`, times the 8th power of the cosine of the gradient's direction."""
    strength = np.empty_like(radial)
    for row in range(radial.shape[0]):
        for column in range(radial.shape[1]):
            outward, tangential = max(radial[row, column], 0), angular[row, column] * (_ROW_STEP / _ANGLES[1])
            strength[row, column] = outward * (outward**2 / (outward**2 + tangential**2 + 1e-9)) ** 4
    return strength


def _trace_contour(edges: FloatArray) -> FloatArray:
    """Return each ray's row on the Viterbi path. The middle of two revolutions is kept, so that the contour closes."""
    path = _find_viterbi_path(np.tile(np.sqrt(edges / (edges.max() + 1e-9)), 2))
    return np.roll(path[_RAY_COUNT // 2 : _RAY_COUNT // 2 + _RAY_COUNT], _RAY_COUNT // 2)


@compile_kernel
def _find_viterbi_path(rewards: FloatArray) -> FloatArray:
    """Return one row per column, maximizing the sum of `rewards` minus a quadratic cost for each change of row."""
    row_count, column_count = rewards.shape
    scores, backpointers = np.zeros((column_count + 1, row_count)), np.zeros((column_count, row_count), np.int64)
    for column in range(column_count):
        for row in range(row_count):
            best_score = -np.inf
            for previous_row in range(row_count):
                score = scores[column, previous_row] - _TRANSITION_COST * (row - previous_row) ** 2
                if score > best_score:
                    best_score, backpointers[column, row] = score, previous_row
            scores[column + 1, row] = best_score + rewards[row, column]
    path = np.full(column_count, scores[-1].argmax())
    for column in range(column_count - 1, 0, -1):
        path[column - 1] = backpointers[column, path[column]]
    return path


def _update_ellipse(limbus: Ellipse, offsets: FloatArray, weights: FloatArray, model: LimbusModel) -> Ellipse:
    """Deform `limbus` to fit the radial edge `offsets`."""
    elongation, phase = (limbus.a - limbus.b) / (limbus.a + limbus.b), math.radians(2 * limbus.angle)
    prior_mean = np.array([0, 0, 0, -elongation * math.cos(phase), -elongation * math.sin(phase)])
    penalties = np.array([_DAMPING] * 3 + [model.roundness] * 2)
    update = _solve_l1_regression(offsets, weights, prior_mean, penalties, model.parameter_count)
    scale, x, y, aspect, shear = (min(max(value, -_MAX_UPDATE), _MAX_UPDATE) for value in update.tolist())
    matrix = compute_shape_matrix(limbus) @ np.array([[1 + scale + aspect, shear, x], [shear, 1 + scale - aspect, y]])
    matrix[:, 2] += limbus.x, limbus.y
    return Ellipse(0, 0, 1, 1).transform(matrix)


@compile_kernel
def _solve_l1_regression(
    offsets: FloatArray, weights: FloatArray, prior_mean: FloatArray, penalties: FloatArray, parameter_count: int
) -> FloatArray:
    """Return the coefficients of `_BASIS`, zero after `parameter_count`, by iteratively reweighted least squares."""
    coefficients = np.zeros(len(penalties))
    for min_residual in (0.08, 0.04, 0.02, 0.01, 0.01):
        system = np.zeros((parameter_count, parameter_count + 1))  # the normal equations, as an augmented matrix
        for row in range(parameter_count):
            system[row, row], system[row, -1] = penalties[row], penalties[row] * prior_mean[row]
        for ray in range(_RAY_COUNT):
            residual = offsets[ray]
            for column in range(parameter_count):
                residual -= _BASIS[ray, column] * coefficients[column]
            weight = weights[ray] / max(residual, residual / -_INNER_EDGE_WEIGHT, min_residual)
            for row in range(parameter_count):
                system[row, -1] += weight * _BASIS[ray, row] * offsets[ray]
                for column in range(parameter_count):
                    system[row, column] += weight * _BASIS[ray, row] * _BASIS[ray, column]
        # Gauss-Jordan elimination, since Numba's `np.linalg` requires SciPy. The matrix is positive definite.
        for pivot in range(parameter_count):
            for row in range(parameter_count):
                factor = 0 if row == pivot else system[row, pivot] / system[pivot, pivot]
                for column in range(parameter_count + 1):
                    system[row, column] -= factor * system[pivot, column]
        for row in range(parameter_count):
            coefficients[row] = system[row, -1] / system[row, row]
    return coefficients
