"""The gain from `calibrate` and from `train --from` on each labeled dataset. Fine-tuning needs the `train` extra.

calibration   labels the 100 results that `review` suggests, by the ground truth
fine-tuning   trains on 50 labeled images

Both learn from --adapt-split and are measured on --split. To measure a camera that the bundle has never seen, train
one with `irisure train --leave-out SET` and pass it as --model.
"""

import argparse
import csv
import tempfile
import time
from pathlib import Path

import numpy as np
from corpus import (
    SPLITS,
    create_parser,
    format_number,
    format_percent,
    get_model_option,
    list_images,
    load_datasets,
    print_table,
)
from degraded_copies import degrade_heavily, write_degraded_copies
from measures import OVERLAP_KINDS, Outcome, compute_rates, grade_run, list_clear_outcomes
from rendered_dataset import write_manifest
from run_cache import run_command, segment_images

from irisure.datasets.manifest import ManifestEntry
from irisure.review.catalog import Catalog
from irisure.review.sampling import suggest_samples

PARTS = ("calibration", "fine-tuning")
LABEL_COUNT, MASK_COUNT, MAX_RUN_SIZE = 100, 50, 500


def segment_and_grade(
    options: argparse.Namespace, entries: list[ManifestEntry], model: Path | None = None
) -> list[Outcome]:
    target = options.target or ("pupil" if entries[0].truth_kind == "pupil" else "all")
    return grade_run(entries, segment_images(options, list_images(entries), target, model=model), options.coarse)


def calibrate_bundle(options: argparse.Namespace, entries: list[ManifestEntry], directory: Path) -> str:
    outcomes = list_clear_outcomes(segment_and_grade(options, entries))
    indices = suggest_samples(Catalog.from_records([outcome.record for outcome in outcomes]), LABEL_COUNT)
    labels = [(outcomes[index].record.name, int(outcomes[index].correct)) for index in indices]
    with (directory / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("image", "correct"), *labels])
    settings = ["--labels", directory / "labels.csv", "-o", directory / "bundle", *get_model_option(options)]
    run_command("calibrate", outcomes[0].record.context.run_directory, *settings)
    return f"calibrated with {len(labels)} labels"


def fine_tune_bundle(options: argparse.Namespace, entries: list[ManifestEntry], directory: Path) -> str:
    write_manifest(directory / "manifest.csv", entries[:MASK_COUNT])
    start = time.perf_counter()
    run_command("train", directory / "manifest.csv", "--from", options.model or "default", "-o", directory / "bundle")
    return f"fine-tuned on {len(entries[:MASK_COUNT])} images in {time.perf_counter() - start:.0f} s"


def measure_part(
    options: argparse.Namespace, part: str, learned: list[ManifestEntry], measured: list[ManifestEntry]
) -> list[list[object]]:
    if part == "calibration" and not options.clean:  # the clean images of an iris camera give no failures to learn from
        learned, measured = (write_degraded_copies(options, group, degrade_heavily) for group in (learned, measured))
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        title = (calibrate_bundle if part == "calibration" else fine_tune_bundle)(options, learned, Path(directory))
        for name, model in ((f"before {part}", None), (title, Path(directory, "bundle"))):
            rates = compute_rates(segment_and_grade(options, measured, model))
            numbers = (format_number(rates[key], ".4f") for key in ("mean_iou", "brier_score"))
            percentages = (format_percent(rates[key]) for key in ("yield", "silent_failures", "correct_rejected"))
            rows.append([name, *numbers, *percentages])
    return rows


def select_labeled_eyes(entries: list[ManifestEntry]) -> list[ManifestEntry]:
    return [entry for entry in entries if entry.truth_kind in (*OVERLAP_KINDS, "pupil") and not entry.blink]


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS[:1])
    parser.add_argument("--adapt-split", choices=SPLITS, default="train", help="the split to learn from")
    parser.add_argument("--target", help="default: `pupil` for a dataset with pupil labels, else `all`")
    parser.add_argument("--coarse", nargs="+", default=[], metavar="SET", help="datasets whose masks are imprecise")
    parser.add_argument("--clean", action="store_true", help="calibrate without degrading the images")
    options = parser.parse_args()
    learned_datasets = load_datasets(options, options.adapt_split)
    for name, entries in load_datasets(options).items():
        measured = select_labeled_eyes(entries)
        subjects = {entry.subject for entry in measured}
        learned = [
            entry for entry in select_labeled_eyes(learned_datasets.get(name, [])) if entry.subject not in subjects
        ]
        if measured and learned:
            learned = [learned[index] for index in np.random.default_rng(0).permutation(len(learned))[:MAX_RUN_SIZE]]
            rows = [row for part in options.parts for row in measure_part(options, part, learned, measured)]
            print_table([name, "mean IoU", "Brier score", "yield", "silent failures", "correct rejected"], rows)
