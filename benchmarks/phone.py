"""Phone photos: color eyes with `ellipse` labels, composited into 12-megapixel scenes.

Each scene is an enlarged image without an eye, with a skin-colored ellipse, a labeled eye and its mirror image. It is
saved as a JPEG with an EXIF rotation.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from corpus import create_parser, format_percent, get_sample_count, load_entries, print_table
from PIL import Image

import irisure
from irisure import Ellipse
from irisure.datasets.manifest import ManifestEntry
from irisure.geometry.masks import compute_iou
from irisure.runs.executor import configure_process

SHAPE = (4000, 3000)
WIDTHS_PER_IRIS = (40, 25, 15, 8)  # image width in iris diameters; at 8, one eye is in view
SCENE_COUNT = 15


def compose_scene(
    entry: ManifestEntry, background: ManifestEntry, iris_fraction: float, rng: np.random.Generator
) -> tuple[np.ndarray, list[Ellipse]]:
    height, width = SHAPE
    eye, radius = np.asarray(Image.open(entry.image).convert("RGB")), width * iris_fraction / 2
    canvas = cv2.resize(np.asarray(Image.open(background.image).convert("RGB")), (width, height))
    x = width * rng.uniform(0.4, 0.6) if iris_fraction < 0.1 else width * rng.uniform(0.3, 0.7) + 5.4 * radius
    y, roll_degrees = height * rng.uniform(0.3, 0.6), rng.normal(0, 6)
    skin = np.median(eye[-20:].reshape(-1, 3), axis=0).tolist()
    cv2.ellipse(canvas, ((x, y + 3 * radius), (25 * radius, 36 * radius), roll_degrees), skin, -1)
    feather = np.outer(*(np.clip(2.5 * np.hanning(side), 0, 1) for side in eye.shape[:2])).astype(np.float32)
    rotation, true_irises = np.reshape(Ellipse(0, 0, 1, 1, roll_degrees).axes, (2, 2)).T, []
    for side in (-1, 1):
        linear = rotation @ np.diag([side, 1]) * (radius / entry.iris.a)
        center = (x, y) + rotation @ (side * 5.4 * radius, 0)
        matrix = np.column_stack([linear, center - linear @ (entry.iris.x, entry.iris.y)])
        if center[0] < width - radius:
            weight = cv2.warpAffine(feather, matrix, (width, height))
            canvas = cv2.blendLinear(cv2.warpAffine(eye, matrix, (width, height)), canvas, weight, 1 - weight)
            true_irises.append(entry.iris.transform(matrix))
    return cv2.add(canvas, np.tile(rng.integers(0, 7, (height // 8, width, 3), np.uint8), (8, 1, 1))), true_irises


def save_scene(
    path: Path,
    eyes: list[ManifestEntry],
    backgrounds: list[ManifestEntry],
    widths_per_iris: int,
    rng: np.random.Generator,
) -> list[Ellipse]:
    eye, background = (entries[rng.integers(len(entries))] for entries in (eyes, backgrounds))
    pixels, true_irises = compose_scene(eye, background, 1 / widths_per_iris, rng)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(cv2.rotate(pixels, cv2.ROTATE_90_COUNTERCLOCKWISE)).save(path, quality=92, exif=exif)
    return true_irises


def compute_ellipse_iou(predicted: Ellipse, expected: Ellipse) -> float:
    to_local = np.array([[1, 0, 2 * expected.a - expected.x], [0, 1, 2 * expected.a - expected.y]])
    return compute_iou(
        *(ellipse.transform(to_local).mask((round(4 * expected.a),) * 2) for ellipse in (predicted, expected))
    )


def report_scenes(
    options: argparse.Namespace, eyes: list[ManifestEntry], backgrounds: list[ManifestEntry], directory: Path
) -> None:
    rng, rows, path = np.random.default_rng(0), [], directory / "scene.jpg"
    for widths_per_iris in WIDTHS_PER_IRIS:
        metrics = defaultdict(list)
        for _ in range(get_sample_count(options, SCENE_COUNT)):
            true_irises = save_scene(path, eyes, backgrounds, widths_per_iris, rng)
            settings = {"model": options.model, "target": options.target}
            result, both = irisure.segment(path, **settings), irisure.segment_both(path, **settings)
            segmentation = result.segmentation
            iou = max(compute_ellipse_iou(segmentation.iris, iris) for iris in true_irises) if segmentation else 0
            metrics["IoU"].append(iou)
            metrics["accepted"].append(result.verdict == "accept")
            metrics["silent"].append(result.verdict == "accept" and iou < 0.65)
            pairs = zip(both, true_irises, strict=False)
            correct = all(
                eye_result.segmentation and compute_ellipse_iou(eye_result.segmentation.iris, iris) >= 0.65
                for eye_result, iris in pairs
            )
            metrics["both"].append(correct and (len(true_irises) == 2 or both[1].verdict != "accept"))
        mean = {name: float(np.mean(values)) for name, values in metrics.items()}
        rates = (format_percent(mean[name]) for name in ("accepted", "silent", "both"))
        rows.append([f"1/{widths_per_iris}", f"{mean['IoU']:.3f}", *rates])
    header = ["iris diameter / image width", "mean IoU", "accepted", "silent failures", "`--eyes 2` correct"]
    print_table(header, rows)


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--target", choices=("all", "iris"), default="all")
    options = parser.parse_args()
    configure_process()
    entries = load_entries(options)
    eyes = [entry for entry in entries if entry.truth_kind == "ellipse" and not entry.blink]
    backgrounds = [entry for entry in entries if not entry.shows_eye]
    if not (eyes and backgrounds):
        sys.exit("the manifest needs rows with truth_kind 'ellipse', and images without an eye")
    with tempfile.TemporaryDirectory() as temporary_directory:
        report_scenes(options, eyes, backgrounds, Path(temporary_directory))
