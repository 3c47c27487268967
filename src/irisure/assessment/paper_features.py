"""The 54 features of Mahadeo, Haffari and Papliński, for any segmentation. docs/mahadeo.md defines each."""

import math
from dataclasses import replace

import numpy as np

from irisure.arrays import FloatArray, ImageArray, Mask
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.structures.segmentation import NO_EYELIDS, Label, Segmentation

BASIC_FEATURES = (
    *("r_p", "r_i", "x_p", "y_p", "x_i", "y_i", "u_p", "u_i"),
    *("mu_p", "mu_i", "sigma_p", "sigma_i", "H_iu", "H_il"),
    *("mu_p1", "mu_p2", "mu_p3", "mu_p4", "mu_i1", "mu_i2", "mu_i3", "mu_i4"),
    *("mu_ui", "mu_uj", "mu_lk", "mu_ll", "mu_br", "mu_bl"),
)
COMPOSITE_FEATURES = tuple(f"c{number}" for number in range(1, 27))
FEATURE_NAMES = BASIC_FEATURES + COMPOSITE_FEATURES
IMPORTANT_FEATURES = (
    *("c1", "c3", "c4", "c10", "c11", "c14", "c17", "c18", "c21", "c22", "c25", "c26"),
    *("y_i", "u_p", "sigma_i", "mu_i3", "mu_br", "H_il", "mu_ui", "mu_ll"),
)

_REFERENCE_SHAPE = (480, 640)  # the paper's image size
SAMPLES_PER_RADIUS, _GRID_HALF_SIZE = 40, 44
_GRID = (np.arange(2 * _GRID_HALF_SIZE) - (_GRID_HALF_SIZE - 0.5)) / SAMPLES_PER_RADIUS
_EYELID_STRIP_DEPTH, _EYELID_STRIP_HALF_WIDTH = 6, 30  # in grid samples
_RING_RADII = np.array([0.95, 1.05])[:, None, None]  # the paper's 5 pixels, on an iris of radius 100
_RAY_ANGLES = np.linspace(-np.pi / 4, np.pi / 4, 48) + np.array([[0], [np.pi]])  # right and left sectors
_RAY_X, _RAY_Y = np.cos(_RAY_ANGLES), np.sin(_RAY_ANGLES)
_GRAY_LEVELS = np.arange(256.0)


def extract_paper_features(pyramid: ImagePyramid, segmentation: Segmentation) -> FloatArray:
    """Return 54 finite values in the order of `FEATURE_NAMES`. The cost does not depend on the image size."""
    pupil, iris = _get_ellipses(segmentation)
    x, y = _compute_grid(iris)
    gray, labels = _sample_nearest(pyramid.image, segmentation, x, y)
    usable, visible_pupil = labels == Label.USABLE_IRIS.value, labels == Label.PUPIL.value
    amodal_pupil = _rasterize_ellipse(pupil, x, y)
    amodal_iris = _rasterize_ellipse(iris, x, y) & ~amodal_pupil
    iris_counts = _compute_quadrant_histograms(gray, usable, iris, x, y)
    mu_p, sigma_p, pupil_means = _compute_moments(_compute_quadrant_histograms(gray, visible_pupil, pupil, x, y))
    mu_i, sigma_i, iris_means = _compute_moments(iris_counts)
    basic = [
        *normalize_geometry(segmentation),
        *(compute_coverage(visible_pupil, amodal_pupil), compute_coverage(usable, amodal_iris)),
        *(mu_p, mu_i, sigma_p, sigma_i),
        *(_compute_entropy(iris_counts[0] + iris_counts[1]), _compute_entropy(iris_counts[2] + iris_counts[3])),
        *pupil_means,
        *iris_means,
        *_compute_eyelid_strip_means(gray, usable, visible_pupil, mu_i),
        *_compute_eyelid_strip_means(gray[::-1], usable[::-1], visible_pupil[::-1], mu_i),
        *_compute_limbus_contrast(pyramid.image, segmentation),
    ]
    return np.array([*basic, *_compute_composite_features(dict(zip(BASIC_FEATURES, basic, strict=True)))])


def resample_to_grid(image: ImageArray, segmentation: Segmentation) -> tuple[ImageArray, Segmentation]:
    """Return the image and the segmentation on the square grid on which the features are sampled."""
    iris = segmentation.limbus
    x, y = _compute_grid(iris)
    gray, labels = _sample_nearest(image, segmentation, x, y)
    scale = SAMPLES_PER_RADIUS / max(iris.a, iris.b)

    def transform_ellipse(ellipse: Ellipse) -> Ellipse:
        return replace(ellipse.scale(scale), x=(ellipse.x - x[0]) * scale, y=(ellipse.y - y[0, 0]) * scale)

    pupil = transform_ellipse(segmentation.pupil) if segmentation.pupil else None
    return gray, Segmentation(
        pupil, transform_ellipse(iris), NO_EYELIDS, gray.shape, np.s_[0 : len(y), 0 : len(x)], labels
    )


def _get_ellipses(segmentation: Segmentation) -> tuple[Ellipse, Ellipse]:
    iris = segmentation.limbus
    return segmentation.pupil or Ellipse(iris.x, iris.y, 0, 0), iris


def _compute_grid(iris: Ellipse) -> tuple[FloatArray, FloatArray]:
    offsets = _GRID * max(iris.a, iris.b)
    return iris.x + offsets, (iris.y + offsets)[:, None]


def _sample_nearest(
    image: ImageArray, segmentation: Segmentation, x: FloatArray, y: FloatArray
) -> tuple[ImageArray, ImageArray]:
    """Return the intensity and label at each point. Interpolation would blend eyelashes into the iris."""
    rows, columns = np.rint(y).astype(np.intp), np.rint(x).astype(np.intp)
    row_slice, column_slice = segmentation.box
    box_rows = _clip_indices(rows, row_slice.start, row_slice.stop)
    box_columns = _clip_indices(columns, column_slice.start, column_slice.stop)
    labels = _gather_pixels(segmentation.box_labels, box_rows - row_slice.start, box_columns - column_slice.start)
    labels *= (box_rows == rows) & (box_columns == columns)
    gray = _gather_pixels(image, _clip_indices(rows, 0, image.shape[0]), _clip_indices(columns, 0, image.shape[1]))
    return gray, labels


def _gather_pixels(image: ImageArray, rows: FloatArray, columns: FloatArray) -> ImageArray:
    # Indexing a rectangular grid is several times faster one axis at a time.
    return image[rows[:, 0]].take(columns, axis=1) if columns.ndim == 1 else image[rows, columns]


def _clip_indices(indices: FloatArray, start: int, stop: int) -> FloatArray:
    return np.minimum(np.maximum(indices, start), stop - 1)


def _rasterize_ellipse(ellipse: Ellipse, x: FloatArray, y: FloatArray) -> Mask:
    if not ellipse.radius:
        return np.zeros((len(y), len(x)), bool)
    return ellipse.compute_normalized_radius(x.astype(np.float32), y.astype(np.float32)) <= 1


def normalize_geometry(segmentation: Segmentation) -> list[float]:
    """Return both radii and centers after matching the image's center and diagonal to `_REFERENCE_SHAPE`."""
    (pupil, iris), shape = _get_ellipses(segmentation), segmentation.shape
    scale = math.hypot(*_REFERENCE_SHAPE) / math.hypot(*shape)
    top, left = ((target - 1 - scale * (side - 1)) / 2 for target, side in zip(_REFERENCE_SHAPE, shape, strict=True))
    centers = left + scale * pupil.x, top + scale * pupil.y, left + scale * iris.x, top + scale * iris.y
    return [scale * pupil.radius, scale * iris.radius, *centers]


def compute_coverage(visible: Mask, amodal: Mask) -> float:
    return int(np.count_nonzero(visible & amodal)) / max(int(np.count_nonzero(amodal)), 1)


def _compute_quadrant_histograms(
    gray: ImageArray, mask: Mask, origin: Ellipse, x: FloatArray, y: FloatArray
) -> FloatArray:
    """Return (4, 256) counts for the upper left, upper right, lower left and lower right quadrants."""
    bins = (512 * (y > origin.y)).astype(np.int16) + (256 * (x > origin.x)).astype(np.int16) + gray
    return np.bincount(bins[mask], minlength=1024).reshape(4, 256)


def _compute_moments(counts: FloatArray) -> tuple[float, float, list[float]]:
    """Return the mean, the standard deviation and the quadrant means. An empty quadrant gets the overall mean."""
    sizes, sums = counts.sum(axis=1).tolist(), (counts @ _GRAY_LEVELS).tolist()
    sample_count = max(sum(sizes), 1)
    mean = sum(sums) / sample_count
    std = math.sqrt(counts.sum(axis=0) @ (_GRAY_LEVELS - mean) ** 2 / sample_count)
    return mean, std, [total / size if size else mean for total, size in zip(sums, sizes, strict=True)]


def _compute_entropy(counts: FloatArray) -> float:
    """Return the entropy of a histogram in bits, with the Miller-Madow bias correction."""
    if not (sample_count := int(counts.sum())):
        return 0.0
    probabilities = counts[counts > 0] / sample_count
    return float((len(probabilities) - 1) / (2 * sample_count) - probabilities @ np.log(probabilities)) / math.log(2)


def compute_mean(values: FloatArray, default: float) -> float:
    return float(values.sum()) / len(values) if len(values) else default


def _compute_eyelid_strip_means(gray: ImageArray, usable: Mask, visible_pupil: Mask, default: float) -> list[float]:
    """Return the mean intensity in the left and right halves of the topmost strip of usable iris."""
    strip = usable & (np.cumsum(usable | visible_pupil, axis=0, dtype=np.uint8) <= _EYELID_STRIP_DEPTH)
    left = slice(_GRID_HALF_SIZE - _EYELID_STRIP_HALF_WIDTH, _GRID_HALF_SIZE)
    right = slice(_GRID_HALF_SIZE, _GRID_HALF_SIZE + _EYELID_STRIP_HALF_WIDTH)
    return [compute_mean(gray[:, half][strip[:, half]], default) for half in (left, right)]


def _compute_limbus_contrast(image: ImageArray, segmentation: Segmentation) -> list[float]:
    """Return outer minus inner ring intensity in the right and left sectors, where the inner ring is usable iris."""
    iris = segmentation.limbus
    radii = _RING_RADII / iris.compute_normalized_radius(iris.x + _RAY_X, iris.y + _RAY_Y)
    x, y = iris.x + radii * _RAY_X, iris.y + radii * _RAY_Y
    (inner, outer), (inner_labels, _) = _sample_nearest(image, segmentation, x, y)
    contrast, usable = outer.astype(float) - inner, inner_labels == Label.USABLE_IRIS.value
    return [compute_mean(sector[mask], 0) for sector, mask in zip(contrast, usable, strict=True)]


def _compute_composite_features(basic: dict[str, float]) -> list[float]:
    """Return c1 to c26 of the paper's Table 1. Divisors are clipped to at least 1 pixel or gray level."""

    def summarize_quadrants(prefix: str) -> tuple[float, ...]:
        means = [basic[f"{prefix}{quadrant}"] for quadrant in "1234"]
        mean = sum(means) / 4
        return sum(means), mean, math.dist(means, [mean] * 4) / 2

    def summarize_pair(first: str, second: str, scale: float = 1) -> tuple[float, ...]:
        total, difference = basic[first] + basic[second], (basic[first] - basic[second]) * scale
        return total, total / 2, difference, abs(difference)

    return [
        basic["r_i"] / max(basic["r_p"], 1),
        basic["r_p"] / max(basic["r_i"], 1),
        math.hypot(basic["x_p"] - basic["x_i"], basic["y_p"] - basic["y_i"]),
        basic["mu_i"] / max(basic["mu_p"], 1),
        *summarize_quadrants("mu_p"),
        *summarize_quadrants("mu_i"),
        *summarize_pair("mu_br", "mu_bl", 0.5),
        *summarize_pair("H_il", "H_iu"),
        *summarize_pair("mu_ui", "mu_uj"),
        *summarize_pair("mu_lk", "mu_ll"),
    ]
