"""Robustness of the ellipses and the verdict to flipping, scaling and cropping.

Rendered eyes of 640×480 pixels are compared with their ground truth. With --manifest, each eye is compared with the
accepted result on its untransformed image, so that no labels are needed.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from corpus import create_parser, format_percent, get_sample_count, load_entries, print_table

import irisure
from irisure import Ellipse, EyeScene, render_eye
from irisure.io.images import read_image
from irisure.runs.executor import configure_process

TOLERANCE = 0.1  # maximum boundary distance, as a fraction of the iris radius
EYE_COUNT = 60

Case = tuple[str, np.ndarray, Ellipse, Ellipse]


def generate_transformed_cases(image: np.ndarray, pupil: Ellipse, iris: Ellipse) -> Iterator[Case]:
    height, width = image.shape[:2]

    def create_case(name: str, transformed: np.ndarray, matrix: list[list[float]]) -> Case:
        return name, transformed, pupil.transform(np.array(matrix)), iris.transform(np.array(matrix))

    def create_scaled_case(name: str, x: float, y: float) -> Case:
        transformed = cv2.resize(image, None, fx=x, fy=y, interpolation=cv2.INTER_AREA if x < 1 else cv2.INTER_CUBIC)
        return create_case(name, transformed, [[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2]])

    yield create_case("mirrored", image[:, ::-1], [[-1, 0, width - 1], [0, 1, 0]])
    yield create_case("rotated by 90°", np.rot90(image), [[0, 1, 0], [-1, 0, width - 1]])
    yield create_case("rotated by 180°", image[::-1, ::-1], [[-1, 0, width - 1], [0, -1, height - 1]])
    yield create_scaled_case("four times larger", 4, 4)
    _, small, *_ = smaller = create_scaled_case("four times smaller", 0.25, 0.25)
    yield smaller
    top, left = height // 8, width * 5 // 8
    padded = cv2.copyMakeBorder(small, top, height * 3 // 4 - top, left, width * 3 // 4 - left, cv2.BORDER_REPLICATE)
    yield create_case("four times smaller, same frame", padded, [[0.25, 0, left - 0.375], [0, 0.25, top - 0.375]])
    yield create_scaled_case("squeezed as if 45° off axis", 0.7, 1)
    left = max(round(iris.x - 0.6 * iris.a), 0)
    yield create_case("a fifth of its width cut off", image[:, left:], [[1, 0, -left], [0, 1, 0]])


def generate_rendered_cases(options: argparse.Namespace) -> Iterator[Case]:
    for index in range(get_sample_count(options, EYE_COUNT)):
        light = ("nir", "colour")[index % 2]
        scene = EyeScene(identity=index, seed=index, light=light, dilation=0.25 + 0.05 * (index % 7))
        eye = render_eye(scene)
        yield from generate_transformed_cases(eye.image, eye.pupil, eye.iris)
        for name, change in (("gaze 40° off axis", {"gaze": (40, 5)}), ("half closed", {"openness": 0.55})):
            eye = render_eye(replace(scene, **change))
            yield name, eye.image, eye.pupil, eye.iris


def generate_manifest_cases(options: argparse.Namespace) -> Iterator[Case]:
    entries = load_entries(options)
    for entry in entries[:: max(1, len(entries) // EYE_COUNT)]:
        image = read_image(entry.image)
        result = irisure.segment(image, model=options.model)
        if result.verdict == "accept":
            yield from generate_transformed_cases(image, result.segmentation.pupil, result.segmentation.iris)


def report_cases(options: argparse.Namespace, cases: Iterator[Case]) -> None:
    outcomes: dict[str, list[tuple[bool, bool]]] = {}
    for name, image, pupil, iris in cases:
        result = irisure.segment(image, model=options.model)
        segmentation = result.segmentation
        correct = (
            bool(segmentation)
            and max(segmentation.pupil.distance_to(pupil), segmentation.iris.distance_to(iris)) <= TOLERANCE * iris.a
        )
        outcomes.setdefault(name, []).append((correct, result.verdict == "accept"))
    rows = [[name, len(values), *map(format_percent, np.mean(values, axis=0))] for name, values in outcomes.items()]
    print_table(["transformation", "eyes", "correct", "accepted"], rows)


if __name__ == "__main__":
    options = create_parser(__doc__).parse_args()
    configure_process()
    report_cases(options, (generate_manifest_cases if options.manifest else generate_rendered_cases)(options))
