"""Measures how much the segmentations of two video frames differ, in geometry and in the texture that they enclose."""

import cmath
import math
from collections.abc import Sequence
from itertools import batched

import numpy as np

from irisure.arrays import FloatArray, ImageArray, Mask, to_xy
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.structures.segmentation import Label, Segmentation, compute_bounding_box

# The eye's position is not compared, since a saccade changes it.
DIFFERENCE_NAMES = (
    *("radius", "shape", "pupil_offset", "pupil_radius", "pupil_shape"),
    *("intensity", "iris_texture", "excess_area", "missing_area"),
)
_ANGLE_COUNT = 32
# Each ring's weights of the pupil's center, the pupil's boundary and the limbus: a rubber sheet, as in recognition.
_RING_WEIGHTS = np.array(
    [(0.15, 0.85, 0), *((0, 1 - t, t) for t in np.linspace(0.08, 0.92, 5)), (-0.12, 0, 1.12)], complex
)
_IRIS_RINGS = slice(1, -1)
_SIGNATURE_TYPE = np.dtype([("geometry", "<c8", 5), ("samples", "u1", (len(_RING_WEIGHTS), _ANGLE_COUNT))])
_SAMPLE_SPACING = 0.12  # in iris radii
_IRIS_PUPIL_RATIO = 2.2  # stands in for a missing ellipse
_BATCH_SIZE = 256
_DIFFERENCE_UNIT = 0.02  # about the frame-to-frame noise of a correct segmentation


def extract_signature(gray: ImageArray, segmentation: Segmentation) -> bytes:
    """Pack the geometry and a coarse polar image. A sample's lowest bit says whether it lies between the eyelids."""
    iris = segmentation.iris or segmentation.outer_ellipse.scale(_IRIS_PUPIL_RATIO)
    pupil = segmentation.pupil or iris.scale(1 / _IRIS_PUPIL_RATIO)
    boundaries = [e.compute_radial_vectors(_ANGLE_COUNT, -e.angle) + e.center for e in (pupil, iris)]
    points = to_xy(_RING_WEIGHTS @ np.array([np.full(_ANGLE_COUNT, pupil.center), *boundaries]))
    rows, columns = box = compute_bounding_box(iris.scale(1.2), gray.shape)
    if not (gray[box].size and segmentation.box_labels.size):
        return b""
    samples = ImagePyramid(gray[box]).sample_points(points - (columns.start, rows.start), _SAMPLE_SPACING * iris.a)
    is_visible = segmentation.sample_labels(points) != Label.BACKGROUND.value
    geometry = [*_describe_shape(iris), pupil.center - iris.center, *_describe_shape(pupil)]
    return np.array((geometry, samples & 254 | is_visible), _SIGNATURE_TYPE).tobytes()


def measure_differences(windows: Sequence[Sequence[bytes]]) -> FloatArray:
    """Compare the first signature of each window with the others. Returns (windows, others, `DIFFERENCE_NAMES`).

    Equal signatures differ by 0. An empty one, of a frame without a segmentation, differs from any other in all parts.
    """
    packed = b"".join(signature.ljust(_SIGNATURE_TYPE.itemsize, b"\0") for window in windows for signature in window)
    signatures = np.frombuffer(packed, _SIGNATURE_TYPE).reshape(len(windows), -1)
    geometry, is_visible = signatures["geometry"], signatures["samples"] & 1 > 0
    radii = geometry[:, :1, [0, 0, 3, 3, 3]].real
    samples, own, others = signatures["samples"].astype(np.float32), is_visible[:, :1], is_visible[:, 1:]
    iris, is_shared = samples[..., _IRIS_RINGS, :], (own & others)[..., _IRIS_RINGS, :]
    mask_size = np.maximum(own.sum(axis=(2, 3)), 1)
    texture_and_area = [
        _compute_correlation_distance(samples[:, :1], samples[:, 1:], np.ones_like(others)),
        _compute_correlation_distance(iris[:, :1], iris[:, 1:], is_shared),
        (own & ~others).sum(axis=(2, 3)) / mask_size,
        (others & ~own).sum(axis=(2, 3)) / mask_size,
    ]
    distances = np.abs(geometry[:, 1:] - geometry[:, :1]) / np.maximum(radii, 1)
    differences = np.concatenate([distances, np.stack(texture_and_area, axis=-1)], axis=-1)
    return np.log1p(np.minimum(differences, 1) / _DIFFERENCE_UNIT)


def measure_window_differences(signatures: Sequence[bytes], windows: FloatArray) -> FloatArray:
    """Apply `measure_differences` to `windows` of indices into `signatures`, in bounded memory."""
    differences = np.zeros((len(windows), windows.shape[1] - 1, len(DIFFERENCE_NAMES)), np.float32)
    for rows in batched(np.flatnonzero(np.ptp(windows, axis=1)), _BATCH_SIZE, strict=False):
        differences[list(rows)] = measure_differences([[signatures[index] for index in windows[row]] for row in rows])
    return differences


def _describe_shape(ellipse: Ellipse) -> tuple[complex, complex]:
    return ellipse.radius, cmath.rect((ellipse.a - ellipse.b) / 2, math.radians(2 * ellipse.angle))


def _compute_correlation_distance(first: FloatArray, second: FloatArray, mask: Mask) -> FloatArray:
    """Return 1 minus the correlation within `mask`, over the last two axes."""

    def standardize(values: FloatArray) -> FloatArray:
        mean = (values * mask).sum(axis=(2, 3), keepdims=True) / np.maximum(mask.sum(axis=(2, 3), keepdims=True), 1)
        centered = (values - mean) * mask
        return centered / np.sqrt((centered * centered).sum(axis=(2, 3), keepdims=True) + 1)

    return ((standardize(first) - standardize(second)) ** 2).sum(axis=(2, 3)) / 2
