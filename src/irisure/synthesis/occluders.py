"""Opacity maps of eyelashes and specular reflections, for compositing over a rendered or a real eye."""

import cv2
import numpy as np
from numpy.random import Generator

from irisure.arrays import ComplexPoints, FloatArray

_SUBPIXEL_BITS = 4
_SEGMENTS_PER_STRAND = 8


def draw_strands(shape: tuple[int, ...], strands: FloatArray, width: float) -> FloatArray:
    """Rasterize (n_strands, n_points, 2) polylines that taper from `width` pixels at the root."""
    supersampling = 2 if width < 4 else 1  # OpenCV draws only integer line widths
    canvas = np.zeros((shape[0] * supersampling, shape[1] * supersampling), np.uint8)
    points = np.rint(((strands + 0.5) * supersampling - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    for length_fraction, width_fraction in ((1.0, 0.4), (0.75, 0.7), (0.45, 1.0)):
        thickness = width * supersampling * width_fraction
        polylines = list(np.ascontiguousarray(points[:, : max(2, round(points.shape[1] * length_fraction))]))
        intensity = 255 * min(1.0, thickness)
        cv2.polylines(canvas, polylines, False, intensity, max(1, round(thickness)), cv2.LINE_8, _SUBPIXEL_BITS)
    return cv2.resize(canvas, (shape[1], shape[0]), interpolation=cv2.INTER_AREA).astype(np.float32) / 255


def generate_eyelashes(
    rng: Generator, roots: FloatArray, start_angles: FloatArray, length: float, mean_bend: float = 0
) -> FloatArray:
    """Return polylines that start at the (n, 2) `roots`. `start_angles` and `mean_bend` are in radians."""
    count = len(roots)
    bends = mean_bend + rng.normal(0, 0.35, count)
    start_angles = start_angles + rng.normal(0, 0.2, count)
    angles = start_angles[:, None] + bends[:, None] * np.linspace(0, 1, _SEGMENTS_PER_STRAND)
    segment_lengths = length * rng.uniform(0.4, 1.15, count) / _SEGMENTS_PER_STRAND
    segments = np.stack([np.cos(angles), np.sin(angles)], axis=2) * segment_lengths[:, None, None]
    return np.concatenate([roots[:, None], roots[:, None] + np.cumsum(segments, axis=1)], axis=1)


def draw_hanging_eyelashes(
    rng: Generator, shape: tuple[int, ...], eyelid: FloatArray, iris_radius: float, density: float
) -> FloatArray:
    """Draw eyelashes that point down from the upper `eyelid`, an (n, 2) polyline ordered left to right."""
    chord = eyelid[-1] - eyelid[0]
    count = max(1, round(np.hypot(*chord) / iris_radius * density * rng.uniform(8, 22)))
    positions, knots = rng.uniform(0, 1, count), np.linspace(0, 1, len(eyelid))
    roots = np.stack([np.interp(positions, knots, coordinate) for coordinate in eyelid.T], axis=1)
    normal_angle = np.arctan2(chord[1], chord[0]) + np.pi / 2
    roots -= iris_radius * rng.uniform(0.02, 0.16, (count, 1)) * np.array([np.cos(normal_angle), np.sin(normal_angle)])
    start_angles = normal_angle + rng.normal(0, 0.3) - (positions - 0.5) * rng.uniform(0.3, 1.8)
    length = iris_radius * (0.25 + density * rng.uniform(0.15, 0.6))
    strands = generate_eyelashes(rng, roots, start_angles, length, rng.normal(0, 0.4))
    return draw_strands(shape, strands, iris_radius * rng.uniform(0.015, 0.04))


def draw_glints(
    rng: Generator, shape: tuple[int, ...], x: float, y: float, iris_radius: float, count: int
) -> FloatArray:
    """Draw `count` corneal reflections of point lights on an iris centered at (x, y)."""
    rows, columns = np.arange(shape[0], dtype=np.float32)[:, None], np.arange(shape[1], dtype=np.float32)
    opacity = np.zeros(shape[:2], np.float32)
    radius = iris_radius * rng.uniform(0.03, 0.09)
    for dx, dy in (rng.normal(0, 0.33, (count, 2)) * iris_radius).tolist():
        distance = np.sqrt((columns - x - dx) ** 2 + (rows - y - dy) ** 2)
        opacity = np.maximum(opacity, np.clip((radius - distance) / max(1, radius / 3) + 0.5, 0, 1))
    return opacity


def draw_window(rng: Generator, shape: tuple[int, ...], x: float, y: float, iris_radius: float) -> FloatArray:
    """Draw the quadrilateral reflection of a window or a display on an iris centered at (x, y)."""
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * rng.uniform(0.08, 0.28, 2) + rng.normal(0, 0.04, (4, 2))
    corners = (corners + rng.uniform(-0.45, 0.45, 2)) * iris_radius + (x, y)
    canvas = np.zeros(shape[:2], np.uint8)
    cv2.fillPoly(canvas, [np.rint(corners).astype(np.int32)], 255, cv2.LINE_AA)
    return cv2.GaussianBlur(canvas.astype(np.float32) / 255, (0, 0), max(0.4, iris_radius * 0.012))


def draw_spots(shape: tuple[int, ...], centers: ComplexPoints, radii: FloatArray) -> FloatArray:
    """Draw discs with soft edges. One that is smaller than a pixel is fainter."""
    opacity = np.zeros(shape, np.float32)
    for center, radius in zip(centers.tolist(), radii.tolist(), strict=True):
        rows, columns = (
            np.arange(max(0, int(middle - 2 * radius - 1)), min(length, int(middle + 2 * radius + 3)))
            for middle, length in zip((center.imag, center.real), shape, strict=True)
        )
        distance = np.abs(columns + 1j * rows[:, None] - center)
        spot = np.clip((radius - distance) / max(1, radius / 2) + 0.5, 0, 1) * min(1, 2 * radius)
        opacity[rows[:, None], columns] = np.maximum(opacity[rows[:, None], columns], spot)
    return opacity
