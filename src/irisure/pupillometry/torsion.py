"""Measures the iris's rotation about the line of sight, by registering normalized iris textures."""

import math
from collections.abc import Iterable

import cv2
import numpy as np

from irisure.arguments import validate_arguments
from irisure.arrays import FloatArray
from irisure.pipeline.result import Result
from irisure.recognition.normalization import COLUMNS, compute_texture, normalize_iris
from irisure.verdict import Verdict

_BAND_COUNT = 8
_STEPS_PER_UNIT, _MASKED = 40, -128  # of the contrast in int8
_BAND_PASS_SIGMAS = (0.7, 3.0)  # in columns; removes noise, and shading, which does not rotate with the iris
_PADDING = 12  # columns, for filters that wrap around
_DEGREES_PER_COLUMN = 360 / COLUMNS
_SHIFTS = np.arange(-18, 19)  # in columns: 25 degrees either way
_ANGLES = np.linspace(0, 2 * np.pi, COLUMNS, endpoint=False)
# The shift at each angle is the rotation plus two harmonics, which absorb errors in the ellipses' centers and shapes.
_BASIS = np.array([np.ones(COLUMNS), *(wave(order * _ANGLES) for order in (1, 2) for wave in (np.cos, np.sin))])
_PRIOR_PRECISION = np.diag([1e-6, 25, 25, 4, 4])  # per squared column
_DERIVATIVE_KERNEL = np.array([[1, -8, 0, 8, -1]], np.float32) / 12
_COLUMN_GRID, _ROW_GRID = np.meshgrid(np.arange(COLUMNS, dtype=np.float32), np.arange(_BAND_COUNT, dtype=np.float32))
_ITERATION_COUNT = 4
_MIN_OVERLAP = 0.1  # fraction of the normalized iris
_MIN_CORRELATION = 0.5  # different irises reach 0.3
_MAX_STANDARD_ERROR = 0.1  # degrees; it assumes independent samples, so the true error is about twice as large


@validate_arguments
def measure_torsion(results: Iterable[Result]) -> FloatArray:
    """Measure the iris's rotation in each frame of a video, against the first accepted frame of the same eye.

    Parameters
    ----------
    results : iterable of Result
        The frames of one video, in order.

    Returns
    -------
    ndarray of float
        One angle per result, in degrees from +x towards +y, up to 25 either way. NaN if the frame is not accepted,
        or if the iris texture does not determine the angle.

    Examples
    --------
    >>> frames = (irisure.render_eye(irisure.EyeScene(tilt=tilt)).image for tilt in (0, 2))
    >>> irisure.measure_torsion(irisure.segment_video(frames)).round().tolist()
    [0.0, 2.0]
    """
    estimator = TorsionEstimator()
    angles = (
        estimator.update(result.eye, extract_iris_texture(result) if result.verdict == Verdict.ACCEPT else b"")
        for result in results
    )
    return np.fromiter(angles, float)


class TorsionEstimator:
    """Registers the textures of one video with each eye's first usable texture."""

    def __init__(self) -> None:
        self._references: dict[object, tuple[FloatArray, FloatArray]] = {}

    def update(self, eye: object, texture: bytes) -> float:
        """Return the rotation of `texture` in degrees, or NaN. Pass an empty one for a frame that is not accepted."""
        if not texture:
            return math.nan
        planes = _decode_texture(texture)
        angle = _register_textures(*planes, *self._references.get(eye, planes))
        if not math.isnan(angle):
            self._references.setdefault(eye, planes)
        return angle


def extract_iris_texture(result: Result) -> bytes:
    """Return the band-passed normalized iris as int8 of shape (bands, columns), or no bytes without an iris."""
    segmentation = result.segmentation
    if not (segmentation and segmentation.iris and (normalized := normalize_iris(result.pyramid, segmentation))):
        return b""
    contrast, usable_fraction = (
        cv2.resize(plane, (COLUMNS, _BAND_COUNT), interpolation=cv2.INTER_AREA)
        for plane in compute_texture(*normalized.downsample())
    )
    weights = (usable_fraction > 0.99).astype(np.float32)
    fine, coarse = (
        _filter_rows(contrast * weights, kernel) / (_filter_rows(weights, kernel) + 1e-6)
        for kernel in (cv2.getGaussianKernel(2 * _PADDING + 1, sigma).T for sigma in _BAND_PASS_SIGMAS)
    )
    texture = np.clip(np.rint(_STEPS_PER_UNIT * (fine - coarse)), _MASKED + 1, -_MASKED - 1)
    return np.where(weights > 0, texture, _MASKED).astype(np.int8).tobytes()


def _filter_rows(plane: FloatArray, kernel: FloatArray) -> FloatArray:
    padded = cv2.copyMakeBorder(plane, 0, 0, _PADDING, _PADDING, cv2.BORDER_WRAP)
    return cv2.filter2D(padded, -1, kernel)[:, _PADDING:-_PADDING]


def _decode_texture(texture: bytes) -> tuple[FloatArray, FloatArray]:
    """Return the values and their weights, which are 0 wherever a derivative would read a masked sample."""
    values = np.frombuffer(texture, np.int8).reshape(_BAND_COUNT, COLUMNS).astype(np.float32)
    is_masked = values == _MASKED
    is_clear = _filter_rows(is_masked.astype(np.float32), np.ones_like(_DERIVATIVE_KERNEL)) == 0
    return values * ~is_masked, is_clear.astype(np.float32)


def _register_textures(
    values: FloatArray, weights: FloatArray, reference: FloatArray, reference_weights: FloatArray
) -> float:
    """Return the rotation in degrees, or NaN: the peak of the cross-correlation, refined by Gauss-Newton steps."""
    spectrum = np.fft.rfft(values * weights) * np.fft.rfft(reference * reference_weights).conj()
    parameters = np.zeros(len(_BASIS))
    parameters[0] = _SHIFTS[np.fft.irfft(spectrum.sum(axis=0))[_SHIFTS].argmax()]
    for _ in range(_ITERATION_COUNT):
        columns = _COLUMN_GRID + (parameters @ _BASIS).astype(np.float32)
        warped, warped_weights = (
            cv2.remap(plane, columns, _ROW_GRID, interpolation, borderMode=cv2.BORDER_WRAP)
            for plane, interpolation in ((values, cv2.INTER_CUBIC), (weights, cv2.INTER_LINEAR))
        )
        overlap = reference_weights * warped_weights
        if overlap.mean() < _MIN_OVERLAP:
            return math.nan
        gradient, residual = _filter_rows(warped + reference, _DERIVATIVE_KERNEL) / 2, reference - warped
        weighted_gradient = overlap * gradient / (np.vdot(overlap, residual**2) / overlap.sum() + 1)
        covariance = np.linalg.inv((_BASIS * (weighted_gradient * gradient).sum(axis=0)) @ _BASIS.T + _PRIOR_PRECISION)
        parameters += covariance @ (_BASIS @ (weighted_gradient * residual).sum(axis=0) - _PRIOR_PRECISION @ parameters)
    energy = math.sqrt(np.vdot(overlap, warped**2)) * math.sqrt(np.vdot(overlap, reference**2))
    is_correlated = np.vdot(overlap, warped * reference) > _MIN_CORRELATION * energy
    is_precise = math.sqrt(covariance[0, 0]) * _DEGREES_PER_COLUMN <= _MAX_STANDARD_ERROR
    return float(parameters[0]) * _DEGREES_PER_COLUMN if is_correlated and is_precise else math.nan
