"""SLIC superpixels (Achanta et al. 2012) of a grayscale image.

The labels equal those of scikit-image's `slic`, which would add 190 MB to the installation, with SciPy.
"""

import math

import numpy as np

from irisure.arrays import FloatArray, ImageArray
from irisure.compilation import compile_kernel

SUPERPIXEL_COUNT, COMPACTNESS, ITERATION_COUNT = 200, 0.25, 4  # Hu et al. do not specify them
_MIN_AREA, _MAX_AREA = 0.5, 3  # relative to the mean area of a cluster


def compute_superpixels(intensity: FloatArray) -> ImageArray:
    """Return a label image, with consecutive labels from 0."""
    spacing = max(math.sqrt(intensity.size / SUPERPIXEL_COUNT), 1)
    ys, xs = (np.arange(min(spacing, length) // 2, length, round(spacing)) for length in intensity.shape)
    centers = np.array([(y, x, 0) for y in ys for x in xs], float)
    values = (intensity - intensity.min()) / (np.ptp(intensity) or 1) / COMPACTNESS
    clusters, mean_area = _cluster_pixels(values, centers, round(spacing)), intensity.size / len(centers)
    return _label_components(clusters, int(_MIN_AREA * mean_area), int(_MAX_AREA * mean_area))


@compile_kernel
def _cluster_pixels(values: FloatArray, centers: FloatArray, spacing: int) -> ImageArray:
    """Run k-means on (y, x, value). Each center competes only for the pixels within twice the `spacing`."""
    height, width = values.shape
    clusters, spatial_weight = np.zeros((height, width), np.int64), 1 / spacing**2
    for _ in range(ITERATION_COUNT):
        min_distances = np.full((height, width), np.inf)
        for index in range(len(centers)):
            center_y, center_x, center_value = centers[index, 0], centers[index, 1], centers[index, 2]
            if math.isnan(center_y):  # the cluster has lost all its pixels
                continue
            left, right = int(max(center_x - 2 * spacing, 0)), int(min(center_x + 2 * spacing + 1, width))
            for y in range(int(max(center_y - 2 * spacing, 0)), int(min(center_y + 2 * spacing + 1, height))):
                for x in range(left, right):
                    distance = ((y - center_y) ** 2 + (x - center_x) ** 2) * spatial_weight
                    distance += (values[y, x] - center_value) ** 2
                    if distance < min_distances[y, x]:
                        min_distances[y, x], clusters[y, x] = distance, index
        sums = np.zeros((len(centers), 4))
        for y in range(height):
            for x in range(width):
                for column, value in enumerate((float(y), float(x), values[y, x], 1.0)):
                    sums[clusters[y, x], column] += value
        for index in range(len(centers)):
            for column in range(3):
                centers[index, column] = sums[index, column] / sums[index, 3]
    return clusters


@compile_kernel
def _label_components(clusters: ImageArray, min_area: int, max_area: int) -> ImageArray:
    """Label the connected parts of each cluster by flood fill. A part below `min_area` joins an earlier neighbor."""
    height, width = clusters.shape
    labels, label_count = np.full((height, width), -1), 0
    for start_y, start_x in np.ndindex(height, width):
        if labels[start_y, start_x] >= 0:
            continue
        labels[start_y, start_x], neighbor_label = label_count, 0
        component = [(start_y, start_x)]
        for from_y, from_x in component:  # grows during the loop
            for y, x in ((from_y, from_x + 1), (from_y, from_x - 1), (from_y + 1, from_x), (from_y - 1, from_x)):
                if not (0 <= y < height and 0 <= x < width and len(component) < max_area):
                    continue
                if labels[y, x] < 0 and clusters[y, x] == clusters[start_y, start_x]:
                    labels[y, x] = label_count
                    component.append((y, x))
                elif 0 <= labels[y, x] < label_count:
                    neighbor_label = labels[y, x]
        if len(component) < min_area:
            for y, x in component:
                labels[y, x] = neighbor_label
        else:
            label_count += 1
    return labels
