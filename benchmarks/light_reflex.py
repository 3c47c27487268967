"""The error of the pupil trace of a rendered light reflex, and the stability of a constant pupil's diameter."""

import argparse
from dataclasses import replace

import numpy as np
from corpus import create_parser, format_percent, get_sample_count, print_table
from rendered_video import IRIS_MM, ONSET, RATE, SCENE, TIMES, compute_diameter_mm, render_reflex

import irisure
from irisure.runs.executor import configure_process

BLUR_BY_EDGE = {"sharp": 0.8, "soft": 2.5}
EYE_COUNT = 3


def find_onset(diameters: np.ndarray) -> int:
    """Return the frame at which the diameter falls 0.1 mm below its baseline for good."""
    baseline = np.nanmedian(diameters[TIMES < ONSET - 0.1])
    return int(np.flatnonzero(diameters > baseline - 0.1).max(initial=0)) + 1


def measure_reflex(options: argparse.Namespace, frames: list[np.ndarray], target: str) -> list[float]:
    """Return the RMS error in millimeters, the onset error in frames and the fraction of samples with a value."""
    results = irisure.segment_video(frames, rate=RATE, model=options.model, target=target)
    scale = {"iris_mm": IRIS_MM} if target == "all" else {"mm_per_pixel": IRIS_MM / (2 * SCENE.iris_radius)}
    trace, expected = irisure.compute_pupil_trace(results, **scale), compute_diameter_mm(TIMES)
    errors = trace.diameter_mm - expected
    onset_error = abs(find_onset(trace.diameter_mm) - find_onset(expected))
    return [np.sqrt(np.nanmean(errors**2)), onset_error, np.isfinite(errors).mean()]


def measure_stability(options: argparse.Namespace, scene: irisure.EyeScene, target: str) -> list[float]:
    """Return a constant pupil's relative range over brightness gains of 0.6 to 1.4, and its standard deviation in
    pixels under noise and moving glints and eyelashes."""
    image = irisure.render_eye(replace(scene, noise=2)).image
    flickering = [np.clip(image * gain, 0, 255).astype(np.uint8) for gain in np.linspace(0.6, 1.4, 9)]
    noisy = [irisure.render_eye(replace(scene, seed=seed, noise=4)).image for seed in range(20)]
    under_flicker, under_noise = (
        [
            result.pupil_diameter or np.nan
            for result in irisure.segment_video(frames, model=options.model, target=target)
        ]
        for frames in (flickering, noisy)
    )
    return [np.ptp(under_flicker) / np.mean(under_flicker), np.std(under_noise)]


def measure_edge(options: argparse.Namespace, edge: str) -> list[list[object]]:
    measurements, first_identity = {target: [] for target in options.targets}, 10 if options.split == "test" else 0
    for identity in range(first_identity, first_identity + get_sample_count(options, EYE_COUNT)):
        scene = replace(SCENE, identity=identity, blur=BLUR_BY_EDGE[edge])
        frames = [eye.image for eye in render_reflex(scene)]
        for target, values in measurements.items():
            values.append(measure_reflex(options, frames, target) + measure_stability(options, scene, target))
    rows = []
    for target, values in measurements.items():
        rms_errors, onset_errors, coverage, flicker_ranges, deviations = np.transpose(values)
        errors = (f"{np.sqrt(np.mean(rms_errors**2)):.3f}", f"{rms_errors.max():.3f}", int(onset_errors.max()))
        fractions = map(format_percent, (coverage.min(), flicker_ranges.max()))
        rows.append([edge, target, *errors, *fractions, f"{deviations.mean():.2f}"])
    return rows


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--targets", nargs="+", choices=("all", "pupil"), default=("all", "pupil"))
    parser.add_argument("--edges", nargs="+", choices=BLUR_BY_EDGE, default=BLUR_BY_EDGE)
    options = parser.parse_args()
    configure_process()
    header = ["edge", "target", "RMS error, mm", "worst eye", "worst onset error, frames", "samples with a value"]
    rows = [row for edge in options.edges for row in measure_edge(options, edge)]
    print_table([*header, "range under flicker", "standard deviation, pixels"], rows)
