"""The error of `measure_torsion`, and of the rotation that `compare` reports, at known angles.

With --manifest, its images are rotated digitally. Otherwise each angle is a new capture of a rendered eye.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np
from corpus import create_parser, format_percent, get_sample_count, load_datasets, print_table

import irisure
from irisure.runs.executor import configure_process

EYES_PER_SET, ANGLES_PER_EYE, MAX_DEGREES = 12, 4, 10

type Rotator = Callable[[float, np.random.Generator], np.ndarray]
type Case = tuple[str, irisure.Result, Rotator]  # the table row, the reference, and what rotates it


def rotate_real_eye(result: irisure.Result, iris_only: bool, degrees: float, rng: np.random.Generator) -> np.ndarray:
    """Rotate about the pupil, shift and add noise. With `iris_only`, eyelids, eyelashes and glints do not rotate."""
    image, pupil, usable = result.decoded_image.gray, result.segmentation.pupil, result.segmentation.usable
    matrix, size = cv2.getRotationMatrix2D((pupil.x, pupil.y), -degrees, 1), image.shape[::-1]
    rotated = cv2.warpAffine(image, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    if iris_only:
        rotated = np.where(usable, rotated, image)
    shift = np.column_stack([np.eye(2), rng.uniform(-3, 3, 2)])
    shifted = cv2.warpAffine(rotated, shift, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return np.clip(shifted + rng.normal(0, 2, image.shape), 0, 255).astype(np.uint8)


def render_rotated_eye(identity: int, max_gaze: float, degrees: float, rng: np.random.Generator) -> np.ndarray:
    """Each capture has its own eyelashes, glints, noise, pupil size and gaze."""
    gaze = tuple(rng.uniform(-max_gaze, max_gaze, 2) / (1, 2))
    seed, dilation = int(rng.integers(1000)), rng.uniform(0.3, 0.55)
    scene = irisure.EyeScene(
        identity, seed, size=(320, 240), iris_radius=60, dilation=dilation, gaze=gaze, tilt=degrees
    )
    return irisure.render_eye(scene).image


def generate_rendered_cases(options: argparse.Namespace, rng: np.random.Generator) -> Iterator[Case]:
    for max_gaze in (0, 25):
        for identity in np.arange(get_sample_count(options, EYES_PER_SET)) + 100 * (options.split == "test"):
            reference = irisure.segment(render_rotated_eye(identity, 0, 0, rng), model=options.model)
            yield f"rendered, gaze to {max_gaze}°", reference, partial(render_rotated_eye, identity, max_gaze)


def generate_manifest_cases(options: argparse.Namespace, rng: np.random.Generator) -> Iterator[Case]:
    for name, entries in load_datasets(options).items():
        for index in rng.permutation(len(entries))[:EYES_PER_SET]:
            if (reference := irisure.segment(entries[index].image, model=options.model)).verdict == "accept":
                for iris_only, suffix in ((False, ""), (True, ", iris alone")):
                    yield name + suffix, reference, partial(rotate_real_eye, reference, iris_only)


def report_errors(options: argparse.Namespace) -> None:
    rng, errors, rows = np.random.default_rng(0), defaultdict(list), []
    generate_cases = generate_manifest_cases if options.manifest else generate_rendered_cases
    for name, reference, rotate_eye in generate_cases(options, rng):
        angles = rng.uniform(-MAX_DEGREES, MAX_DEGREES, ANGLES_PER_EYE)
        results = [irisure.segment(rotate_eye(degrees, rng), model=options.model) for degrees in angles]
        reference_torsion, *torsion = irisure.measure_torsion([reference, *results])
        comparisons = [irisure.compare(result, reference) for result in results]
        rotations = [comparison.rotation if comparison.match else np.nan for comparison in comparisons]
        errors[name].extend((np.array([np.subtract(torsion, reference_torsion), rotations]) - angles).T)
    for name, values in errors.items():
        torsion_rms, compare_rms = np.sqrt(np.nanmean(np.square(values), axis=0))
        coverage = format_percent(np.isfinite(values)[:, 0].mean())
        rows.append([name, len(values), coverage, f"{torsion_rms:.3f}", f"{compare_rms:.3f}"])
    print_table(["eyes", "angles", "with a torsion", "torsion, RMS degrees", "compare, RMS degrees"], rows)


if __name__ == "__main__":
    configure_process()
    report_errors(create_parser(__doc__).parse_args())
