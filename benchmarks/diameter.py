"""Bias of `pupil_diameter` and coverage of its 90% interval, by pupil size, on clean and degraded rendered eyes.

Only trusted pupils count: those accepted, or with a `p_pupil` of 0.85 or more.
"""

import argparse
from dataclasses import replace
from itertools import pairwise

import numpy as np
from corpus import create_parser, format_percent, get_sample_count, print_table
from measures import is_pupil_trusted

import irisure
from irisure.io.images import decode_image
from irisure.runs.executor import configure_process
from irisure.structures.options import Target
from irisure.synthesis.degradations import degrade_randomly
from irisure.synthesis.renderer import RenderedEye
from irisure.synthesis.scene import generate_random_scene

DIAMETER_EDGES = (5, 10, 20, 40, 80, 160)  # pixels
IRIS_RADIUS_RANGE, DILATION_RANGE = (14, 100), (0.08, 0.85)
VALIDATION_SEED, TEST_SEED = 3_000_000_000, 4_000_000_000
EYES_PER_SIZE = 100


def render_sample(seed: int, diameter: float) -> RenderedEye:
    """Render an open eye whose pupil has about this `diameter`, at a random dilation."""
    rng = np.random.default_rng(seed)
    low, high = np.clip(diameter / 2 / np.array(DILATION_RANGE[::-1]), *IRIS_RADIUS_RANGE)
    radius = float(np.exp(rng.uniform(np.log(low), np.log(high))))
    scene = generate_random_scene(seed, (round(5.2 * radius), round(3.9 * radius)))
    dilation, openness = diameter / 2 / radius, rng.uniform(0.7, 1.2)
    blur = max(scene.blur, 0.5)
    return irisure.render_eye(replace(scene, iris_radius=radius, dilation=dilation, openness=openness, blur=blur))


def measure_errors(
    options: argparse.Namespace, image: np.ndarray, expected_diameter: float
) -> dict[Target, tuple[float, float, float]]:
    """Return (relative error, absolute error, half-width of the interval) by target. NaN for an untrusted pupil."""
    errors = {}
    for target in options.targets:
        result = irisure.segment(image, target=target, model=options.model)
        is_trusted = is_pupil_trusted(result.verdict, result.p_pupil)
        error = result.pupil_diameter - expected_diameter if is_trusted else np.nan
        errors[target] = (error / expected_diameter, abs(error), result.pupil_diameter_error or np.nan)
    return errors


def summarize_errors(errors: np.ndarray) -> list[object]:
    relative, absolute, half_widths = errors[np.isfinite(errors[:, 0])].T
    cells = [len(errors), format_percent(len(relative) / len(errors)), "", "", "", ""]
    if len(relative) > 1:
        cells[2:4] = f"{relative.mean():+.2%} ± {relative.std() / len(relative) ** 0.5:.2%}", f"{absolute.mean():.2f}"
    if np.isfinite(half_widths).any():
        cells[4:] = f"{np.median(half_widths):.2f}", format_percent((absolute <= half_widths).mean())
    return cells


def report_diameter_errors(options: argparse.Namespace) -> None:
    size_ranges, samples = list(pairwise(DIAMETER_EDGES)), {"clean": [], "degraded": []}
    eye_count = get_sample_count(options, EYES_PER_SIZE)
    for index in range(len(size_ranges) * eye_count):
        seed = index + (TEST_SEED if options.split == "test" else VALIDATION_SEED)
        rng = np.random.default_rng([seed, 1])
        eye = render_sample(seed, float(np.exp(rng.uniform(*np.log(size_ranges[index // eye_count])))))
        gray = decode_image(eye.image).gray
        degraded = degrade_randomly(gray, eye.iris, int(rng.integers(1, 3)), rng, max_strength=0.7)
        for name, image in (("clean", eye.image), ("degraded", degraded)):
            samples[name].append(measure_errors(options, image, 2 * eye.pupil.a))
    for target in options.targets:
        rows = []
        for name, measurements in samples.items():
            errors = np.array([by_target[target] for by_target in measurements])
            for (low, high), group in zip(size_ranges, np.split(errors, len(size_ranges)), strict=True):
                rows.append([name, f"{low} to {high}", *summarize_errors(group)])
            rows.append([name, "all", *summarize_errors(errors)])
        columns = ["eyes", "trusted", "bias ± standard error", "mean error, pixels", "median half-width", "coverage"]
        print_table([f"target {target}", "diameter, pixels", *columns], rows)


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--targets", nargs="+", choices=list(Target), default=[Target.PUPIL, Target.ALL])
    configure_process()
    report_diameter_errors(parser.parse_args())
