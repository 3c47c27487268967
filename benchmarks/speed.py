"""CPU time on one core, as ratios to a baseline that is timed just before and after each measurement.

The baselines are cheshm and PuReST, which need `--peers` (see peers.py), and irisure itself on confident images.
The first dataset gives the reference images. `costs.py` has the time and memory of all other features.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean, median

import cv2
import numpy as np
from corpus import create_parser, format_number, get_model_option, list_images, load_datasets, print_table
from phone import compose_scene
from PIL import Image
from rendered_video import write_reflex_video
from run_cache import get_cache_directory, run_command
from timing import configure_environment, measure_command, time_call

import irisure
from irisure.io.images import read_image
from irisure.io.video import read_frames
from irisure.models.bundle import load_bundle
from irisure.synthesis.degradations import degrade_randomly
from irisure.synthesis.negatives import render_negative_sample

PARTS = ("images", "hard", "videos", "pupils", "faces")
PEER_IMAGE_COUNT, HARD_IMAGE_COUNT, FACE_COUNT, FACE_FRAME_COUNT = 60, 60, 8, 60
FACE_SIZE, FACE_WIDTH_PER_IRIS = (480, 640), 36  # an iris is 13 pixels wide, as in a webcam's image

type Row = tuple[str, float, str, float]  # work, its seconds, baseline, the baseline's seconds


class SpeedBenchmark:
    """Each `measure_<part>` method yields rows of the table."""

    def __init__(self, options: argparse.Namespace, directory: Path) -> None:
        self.options, self.directory, self.bundle = options, directory, load_bundle(options.model)
        self.datasets = load_datasets(options)
        self.dataset, self.images = next((name, list_images(entries)) for name, entries in self.datasets.items())
        self.segment = partial(irisure.segment, model=self.bundle)

    @cached_property
    def videos(self) -> list[Path]:
        return self.options.videos or [write_reflex_video(get_cache_directory(self.options))]

    @cached_property
    def iris_radius(self) -> float:
        results = map(self.segment, self.peer_images[:9])
        return median(result.segmentation.iris.a for result in results if result.segmentation)

    @property
    def peer_images(self) -> list[Path]:
        return self.images[:: max(len(self.images) // PEER_IMAGE_COUNT, 1)]

    def time_peer(self, *arguments: object, paths: Sequence[Path] = ()) -> float:
        if not self.options.peers:
            return np.nan
        command = [self.options.peers, Path(__file__).with_name("peers.py"), *map(str, arguments)]
        return float(subprocess.check_output(command, input="\n".join(map(str, paths)), text=True))

    def time_cheshm(self) -> float:
        radii = (round(factor * self.iris_radius) for factor in (0.8, 1.2))
        return self.time_peer("images", *radii, paths=self.peer_images)

    def compare[T](self, time_baseline: Callable[[], float], measure: Callable[[], T]) -> tuple[T, float]:
        before, measurement = time_baseline(), measure()
        return measurement, (before + time_baseline()) / 2

    def create_arguments(self, command: str, inputs: Sequence[Path], *settings: object) -> list[object]:
        directory = Path(tempfile.mkdtemp(dir=self.directory))
        (directory / "inputs.txt").write_text("\n".join(str(path.resolve()) for path in inputs), encoding="utf-8")
        settings += ("--jobs", 1, *get_model_option(self.options))
        return [command, directory / "inputs.txt", "-o", directory / "run", *settings]

    def time_command(self, command: str, inputs: Sequence[Path], *settings: object) -> float:
        """Return the seconds per image or frame, from the file to the written mask. Imports are excluded."""
        arguments = self.create_arguments(command, inputs, *settings)
        seconds, _ = time_call(run_command, *arguments)
        return seconds / len({(record.name, record.frame) for record in irisure.read_run(arguments[3])})

    def measure_images(self) -> Iterator[Row]:
        run_command(*(first_run := self.create_arguments("segment", self.images)))
        masks = self.options.masks or first_run[3] / "masks"
        segment = partial(self.time_command, "segment", self.images)
        check = partial(self.time_command, "check", self.images, "--masks", masks)
        rounds = [(*self.compare(self.time_cheshm, segment), check()) for _ in range(self.options.rounds)]
        segment_seconds, cheshm, check_seconds = map(fmean, zip(*rounds, strict=True))
        yield f"`segment` on {self.dataset}, file to written mask", segment_seconds, "cheshm", cheshm
        arguments = self.create_arguments("segment", self.images)
        cost, cheshm = self.compare(self.time_cheshm, partial(measure_command, *arguments))
        yield (
            f"the same with start-up, {len(self.images)} images",
            cost.cpu / len(self.images),
            "cheshm",
            cheshm,
        )
        yield f"`check` on {self.dataset}", check_seconds, "`segment`", segment_seconds

    def generate_hard_images(self) -> Iterator[np.ndarray]:
        """Yield in turn a reference image, a degraded copy, and an image of the same size without an eye."""
        rng, entries = np.random.default_rng(0), [entry for group in self.datasets.values() for entry in group]
        objects = [entry.image for entry in entries if not entry.shows_eye]
        for index, path in enumerate(islice(cycle(self.peer_images), min(len(self.images), HARD_IMAGE_COUNT))):
            yield (image := read_image(path))
            if segmentation := self.segment(image).segmentation:
                yield degrade_randomly(image, segmentation.iris, 3, rng, max_strength=1.5)
            scene = read_image(objects[index % len(objects)]) if objects else render_negative_sample(rng, 256)
            yield cv2.resize(scene, image.shape[1::-1], interpolation=cv2.INTER_CUBIC)

    def measure_hard(self) -> Iterator[Row]:
        groups = {"confident": [], "low-confidence": [], "rejected": [], "`no_eye`": []}
        for image in self.generate_hard_images():
            Image.fromarray(image).save(path := self.directory / "hard.jpg", quality=95)
            seconds, result = time_call(self.segment, path)
            name = {"reject": "rejected", "no_eye": "`no_eye`"}.get(result.verdict, "low-confidence")
            is_confident = (result.p_correct or 0) >= self.bundle.thresholds.early_exit
            groups["confident" if is_confident else name].append(seconds)
        confident = median(groups.pop("confident") or [np.nan])
        for name, seconds in groups.items():
            for statistic, value in (("mean", fmean), ("slowest", max)) if seconds else ():
                yield (
                    f"{name} images, {statistic} of {len(seconds)}",
                    value(seconds),
                    "a confident one",
                    confident,
                )

    def measure_videos(self) -> Iterator[Row]:
        settings = ("--end", self.options.seconds) if self.options.seconds else ()
        for video in self.videos:
            seconds, cheshm = self.compare(self.time_cheshm, partial(self.time_command, "segment", [video], *settings))
            height, width = next(read_frames(str(video))).image.gray.shape
            yield f"`segment`, a {width}×{height} frame of {video.name}", seconds, "cheshm", cheshm

    def time_updates(self, frames: Sequence[np.ndarray], **settings: object) -> list[float]:
        tracker = irisure.Tracker(model=self.bundle, **settings)
        return [time_call(tracker.update, frame)[0] for frame in frames]

    def measure_pupils(self) -> Iterator[Row]:
        path, updates, purest_total, cheshm = self.directory / "frames.npy", [], 0.0, [self.time_cheshm()]
        for video in self.videos:
            frames = [frame.image.gray for frame in read_frames(str(video))]
            np.save(path, frames)
            track = partial(self.time_updates, frames, target="pupil")
            seconds, purest_seconds = self.compare(partial(self.time_peer, "frames", path), track)
            updates, purest_total = updates + seconds, purest_total + purest_seconds * len(frames)
            yield f'`Tracker(target="pupil")`, a frame of {video.name}', fmean(seconds), "PuReST", purest_seconds
        cheshm.append(self.time_cheshm())
        yield f"the same over all {len(updates):,} frames", fmean(updates), "PuReST", purest_total / len(updates)
        for percentile in (50, 99):
            yield f"its {percentile}th percentile", np.percentile(updates, percentile), "cheshm", fmean(cheshm)

    def write_faces(self) -> Iterator[Path]:
        eyes = [entry for entries in self.datasets.values() for entry in entries if entry.iris]
        eyes = [entry for entry in eyes if entry.truth_kind == "ellipse"] or eyes
        for index, entry in enumerate(eyes[:FACE_COUNT]):
            scene, _ = compose_scene(entry, entry, 1 / FACE_WIDTH_PER_IRIS, np.random.default_rng(index))
            Image.fromarray(scene).resize(FACE_SIZE, reducing_gap=2).save(path := self.directory / f"face{index}.jpg")
            yield path

    def measure_faces(self) -> Iterator[Row]:
        if not (faces := self.options.faces or list(self.write_faces())):
            return
        segment = partial(self.time_command, "segment", faces, "--eyes", 2, "--target", "iris")
        seconds, cheshm = self.compare(self.time_cheshm, segment)
        yield f"a face, `--eyes 2 --target iris`, mean of {len(faces)}", seconds, "cheshm", cheshm
        videos = (create_moving_frames(read_image(face)) for face in faces[:3])
        track = partial(self.time_updates, eyes=2, target="iris")
        seconds, cheshm = self.compare(self.time_cheshm, lambda: fmean(fmean(track(video)) for video in videos))
        yield "the same in `Tracker`, a frame of a moving face", seconds, "cheshm", cheshm


def create_moving_frames(image: np.ndarray) -> list[np.ndarray]:
    """Shift `image` back and forth by up to 2 pixels per frame. No frame equals the one before."""
    return [np.roll(image, (index % 2, round(8 * np.sin(index / 4))), (0, 1)) for index in range(FACE_FRAME_COUNT)]


def format_row(work: str, seconds: float, baseline: str, baseline_seconds: float) -> list[str]:
    own_time, baseline_time, ratio = 1000 * seconds, 1000 * baseline_seconds, seconds / baseline_seconds
    return [work, f"{own_time:.2f}", baseline, format_number(baseline_time, ".2f"), format_number(ratio, ".2f")]


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has cheshm")
    parser.add_argument("--videos", type=Path, nargs="+", help="videos of an eye; default: a rendered one")
    parser.add_argument("--seconds", type=float, help="`segment` only this much of each video")
    parser.add_argument("--faces", type=Path, nargs="+", help="images of faces; default: composed from the eyes")
    parser.add_argument("--masks", type=Path, help="another tool's masks of the reference images; default: irisure's")
    parser.add_argument("--rounds", type=int, default=3, help="repetitions of the part `images`")
    options = parser.parse_args()
    configure_environment()
    with tempfile.TemporaryDirectory() as temporary_directory:
        benchmark = SpeedBenchmark(options, Path(temporary_directory))
        benchmark.time_command("segment", benchmark.images[:1])  # imports the command line
        rows = [format_row(*row) for part in options.parts for row in getattr(benchmark, f"measure_{part}")()]
    print_table(["work", "CPU ms", "baseline", "its CPU ms", "ratio"], rows)
