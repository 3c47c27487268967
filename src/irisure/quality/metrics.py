"""Image quality metrics modeled on ISO/IEC 29794-6. docs/quality.md gives the formulas and their sources."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from irisure.arrays import FloatArray, ImageArray, Mask
from irisure.errors import ChoiceError
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.polar import compute_polar_grid
from irisure.geometry.pyramid import ImagePyramid
from irisure.structures.segmentation import Label, Segmentation, compute_bounding_box

QualityLimits = Mapping[str, tuple[float, float]]  # metric name -> (minimum, maximum)
QUALITY_LIMITS: QualityLimits = {
    "usable_area": (70, math.inf),
    "sclera_contrast": (5, math.inf),
    "pupil_contrast": (30, math.inf),
    "circularity": (-math.inf, math.inf),
    "grey_scale": (6, math.inf),
    "iris_radius": (80, math.inf),
    "dilation": (20, 70),
    "concentricity": (90, math.inf),
    "margin": (80, math.inf),
    "sharpness": (-math.inf, math.inf),
    "relative_sharpness": (-math.inf, math.inf),
}
# A 9×9 Laplacian of Gaussian, from its top-left quadrant.
_LOG_QUADRANT = [[0, 1, 1, 2, 2], [1, 2, 4, 5, 5], [1, 4, 5, 3, 0], [2, 5, 3, -12, -24], [2, 5, 0, -24, -40]]
_LOG_KERNEL = np.pad(np.array(_LOG_QUADRANT, np.float32), (0, 4), "reflect")
_HALF_SHARPNESS_POWER = 1_800_000  # the mean squared filter response at which sharpness is 50
_RAY_COUNT = 128
_CIRCULARITY_RAY_COUNT = 256  # as in BIQTIris; the formula's penalty is proportional to it
_SECOND_DIFFERENCE = np.array([1, -2, 1], np.float32)


def compute_quality(pyramid: ImagePyramid, segmentation: Segmentation) -> dict[str, float]:
    """Compute the metrics of `QUALITY_LIMITS`. Those that need a pupil are 0 if the segmentation has none."""
    image, iris, has_pupil = pyramid.image, segmentation.limbus, segmentation.pupil is not None
    pupil, radius = segmentation.pupil or replace(iris, a=0, b=0), iris.radius
    counts = cv2.calcHist([image], [0], None, [256], [0, 256]).ravel()
    probabilities = counts[counts > 0] / image.size
    to_borders = np.array([iris.x + 0.5, image.shape[1] - 0.5 - iris.x, iris.y + 0.5, image.shape[0] - 0.5 - iris.y])
    sclera_contrast, pupil_contrast = _compute_contrasts(image, segmentation, pupil) if has_pupil else (0, 0)
    metrics = {
        "usable_area": 100 * compute_usable_fraction(segmentation),
        "sclera_contrast": sclera_contrast,
        "pupil_contrast": pupil_contrast,
        "circularity": _compute_circularity(pyramid, segmentation, pupil) if has_pupil else 0,
        "grey_scale": -probabilities @ np.log2(probabilities),
        "iris_radius": radius,
        "dilation": 100 * pupil.radius / radius,
        "concentricity": 100 * max(0, 1 - abs(pupil.center - iris.center) / radius) if has_pupil else 0,
        "margin": 100 * np.clip((to_borders / radius - 1) / (0.6, 0.6, 0.2, 0.2), 0, 1).min(),
        "sharpness": _compute_sharpness(image),
        "relative_sharpness": _compute_relative_sharpness(image[compute_bounding_box(iris, image.shape)]),
    }
    return {name: float(value) for name, value in metrics.items()}


def list_failed_metrics(quality: Mapping[str, float], limits: QualityLimits = QUALITY_LIMITS) -> list[str]:
    return [name for name, value in quality.items() if not limits[name][0] <= value <= limits[name][1]]


def parse_quality_limits(arguments: Sequence[str]) -> QualityLimits:
    """Override `QUALITY_LIMITS` with arguments of the form NAME=MIN[:MAX]. An empty bound is unlimited."""
    limits = dict(QUALITY_LIMITS)
    for argument in arguments:
        try:
            name, bounds = argument.lower().split("=")
            minimum, _, maximum = bounds.partition(":")
            name, limit = name.replace("-", "_"), (float(minimum or "-inf"), float(maximum or "inf"))
        except ValueError:
            raise ChoiceError(f"quality limit {argument!r}: expected NAME=MIN[:MAX], as in dilation=25:60") from None
        if name not in QUALITY_LIMITS:
            raise ChoiceError(f"quality limit {argument!r}: NAME must be one of {', '.join(QUALITY_LIMITS)}")
        if not limit[0] <= limit[1]:  # also rejects NaN
            raise ChoiceError(f"quality limit {argument!r}: MIN must not exceed MAX")
        limits[name] = limit
    return limits


def compute_usable_fraction(segmentation: Segmentation) -> float:
    """Compute the usable area over the area of the annulus between the pupil and iris ellipses."""
    pupil_radius = segmentation.pupil.radius if segmentation.pupil else 0
    annulus_area = math.pi * (segmentation.limbus.radius**2 - pupil_radius**2)
    return min(np.count_nonzero(segmentation.box_labels == Label.USABLE_IRIS.value) / max(annulus_area, 1), 1.0)


def compute_visible_fraction(segmentation: Segmentation) -> float:
    """Compute the fraction of `outer_ellipse` that lies between the eyelids and within the image."""
    area = math.pi * segmentation.outer_ellipse.radius**2
    return min(np.count_nonzero(segmentation.box_labels) / max(area, 1), 1.0)


def compute_frame_quality_score(image: ImageArray, segmentation: Segmentation) -> float:
    """Compute the focus times the unoccluded fraction of the mask. Comparable only within one video."""
    if segmentation.iris:
        return _compute_iris_focus(image, segmentation) * compute_usable_fraction(segmentation)
    return _compute_edge_focus(image, segmentation.outer_ellipse) * compute_visible_fraction(segmentation)


def _compute_edge_focus(image: ImageArray, pupil: Ellipse) -> float:
    """Compute the median absolute intensity difference over 2 pixels across the edge, since a pupil has no texture."""
    inner, outer = (replace(pupil, a=pupil.a + offset, b=pupil.b + offset).outline(_RAY_COUNT) for offset in (-1, 1))
    intensities = cv2.remap(image, np.array([inner, outer], np.float32), None, cv2.INTER_LINEAR)
    return float(np.median(cv2.absdiff(*intensities)))


def _compute_iris_focus(image: ImageArray, segmentation: Segmentation) -> float:
    """Compute the mean absolute Laplacian over the eroded usable mask."""
    usable = (segmentation.box_labels[::2, ::2] == Label.USABLE_IRIS.value).view(np.uint8)
    laplacian = cv2.convertScaleAbs(cv2.Laplacian(image[segmentation.box][::2, ::2], cv2.CV_16S))
    return cv2.mean(laplacian, cv2.erode(usable, np.ones((5, 5), np.uint8)))[0]


def _compute_sharpness(image: ImageArray) -> float:
    responses = cv2.filter2D(image, cv2.CV_32F, _LOG_KERNEL)[4:-4:4, 4:-4:4]
    power = float(np.square(responses, dtype=float).mean()) if responses.size else 0.0
    return 100 / (1 + (_HALF_SHARPNESS_POWER / max(power, 1e-9)) ** 2)


def _compute_relative_sharpness(image: ImageArray) -> float:
    """Compute the RMS filter response over the intensities' standard deviation, which cancels gain and offset.

    The response to sensor noise is subtracted, since it would make a dark image look sharp.
    """
    # Immerkaer's estimate: the separable second difference suppresses edges, and multiplies the noise by 6.
    residuals = cv2.sepFilter2D(image, cv2.CV_32F, _SECOND_DIFFERENCE, _SECOND_DIFFERENCE)
    noise_variance = math.pi / 2 * (np.abs(residuals).mean() / 6) ** 2
    responses = cv2.filter2D(image, cv2.CV_32F, _LOG_KERNEL)
    power = np.square(responses).mean() - noise_variance * np.square(_LOG_KERNEL).sum()
    return math.sqrt(max(power, 0) / max(image.var(), 1))


def _compute_contrasts(image: ImageArray, segmentation: Segmentation, pupil: Ellipse) -> tuple[float, float]:
    """Compute the iris-sclera and iris-pupil contrasts from median intensities in annuli."""

    def compute_annulus_grid(ellipse: Ellipse, inner_scale: float, outer_scale: float) -> FloatArray:
        return compute_polar_grid(ellipse.scale(inner_scale), ellipse.scale(outer_scale), 8, _RAY_COUNT)

    def compute_median(grid: FloatArray, is_valid: Mask) -> float:
        intensities = cv2.remap(image, grid.astype(np.float32), None, cv2.INTER_NEAREST)
        return float(np.median(intensities[is_valid])) if is_valid.any() else math.nan

    iris = segmentation.limbus
    middle_radius = (pupil.radius + iris.radius) / 2
    pupil_grid, sclera_grid = compute_annulus_grid(pupil, 0.1, 0.8), compute_annulus_grid(iris, 1.1, 1.2)
    inner_grid = compute_annulus_grid(pupil, 1.1, middle_radius / pupil.radius)
    outer_grid = compute_annulus_grid(iris, middle_radius / iris.radius, 0.9)
    is_outer_usable = segmentation.sample_labels(outer_grid) == Label.USABLE_IRIS.value
    is_in_image = ((sclera_grid > -0.5) & (sclera_grid < np.array(image.shape[::-1]) - 0.5)).all(axis=-1)
    pupil_level = compute_median(pupil_grid, segmentation.sample_labels(pupil_grid) == Label.PUPIL.value)
    inner_level = compute_median(inner_grid, segmentation.sample_labels(inner_grid) == Label.USABLE_IRIS.value)
    outer_level = compute_median(outer_grid, is_outer_usable)
    # The sclera is sampled only at angles where the adjacent iris is unoccluded.
    sclera_level = compute_median(sclera_grid, is_in_image & is_outer_usable[-1])
    sclera_contrast = 0.0
    if pupil_level < outer_level and pupil_level < sclera_level:
        sclera_contrast = 100 * abs(sclera_level - outer_level) / (sclera_level + outer_level - 2 * pupil_level)
    weber_ratio = abs(inner_level - pupil_level) / (20 + pupil_level)
    return sclera_contrast, 0 if math.isnan(weber_ratio) else 100 * weber_ratio / (0.75 + weber_ratio)


def _compute_circularity(pyramid: ImagePyramid, segmentation: Segmentation, pupil: Ellipse) -> float:
    """Use the pupil's intensity edge, to capture non-elliptical shapes. Occluded rays follow the ellipse."""
    angles = np.arange(_CIRCULARITY_RAY_COUNT) * (2 * np.pi / _CIRCULARITY_RAY_COUNT)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    radii = 1 / pupil.compute_normalized_radius(*(directions + np.array((pupil.x, pupil.y))).T)
    scales = np.linspace(0.75, 1.25, 21)
    points = (pupil.x, pupil.y) + directions * (radii * scales[:, None])[..., None]
    profiles = cv2.GaussianBlur(pyramid.sample_points(points, pupil.radius / 40).astype(np.float32), (9, 3), 0)
    edge_weights = np.maximum(np.diff(profiles, axis=0), 0) ** 4 + 1e-6
    edge_scales = (scales[1:] + scales[:-1]) / 2 @ edge_weights / edge_weights.sum(axis=0)
    ranges = np.ptp(profiles, axis=0)  # large where a ray crosses a specular reflection
    is_visible = (segmentation.sample_labels(points)[-1] == Label.USABLE_IRIS.value) & (ranges < 2 * np.median(ranges))
    radii *= np.where(is_visible, edge_scales, np.median(edge_scales))
    return max(0.0, 100 - float(np.square(np.abs(np.fft.rfft(radii / radii.mean())[1:17])).sum()) / len(radii))
