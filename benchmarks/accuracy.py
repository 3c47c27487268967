"""Segmentation accuracy and verdict error rates. Each dataset is measured as its `truth_kind` allows.

overlap    IoU with masks and ellipses
degraded   the same on copies with one of nine degradations each
location   center and radius of pupils, and of irises with approximate labels
accepted   the fraction accepted of unlabeled eyes, of blinks and of images without an eye
"""

import argparse
import sys
from collections import defaultdict

from corpus import create_parser, format_number, format_percent, list_images, load_datasets, print_table
from degraded_copies import degrade_moderately, write_degraded_copies
from measures import OVERLAP_KINDS, TARGET_BY_LOCATION_KIND, Outcome, compute_rates, grade_run, is_pupil_trusted
from run_cache import segment_images

import irisure
from irisure.datasets.manifest import ManifestEntry

type Datasets = dict[str, list[ManifestEntry]]

PARTS = ("overlap", "degraded", "location", "accepted")
# Besides `all`, each dataset is segmented with the target that its labels can grade.
TARGET_BY_KIND = {**TARGET_BY_LOCATION_KIND, "classes": "iris", "ellipse": "iris"}


def list_targets(options: argparse.Namespace, entries: list[ManifestEntry]) -> list[str]:
    if options.method != "auto":
        return ["all"]
    if not any(entry.shows_eye for entry in entries):
        return ["all", "iris", "pupil"]
    return [
        "all",
        *sorted({TARGET_BY_KIND[entry.truth_kind] for entry in entries if entry.truth_kind in TARGET_BY_KIND}),
    ]


def segment_dataset(options: argparse.Namespace, entries: list[ManifestEntry], target: str) -> irisure.Run:
    images = list_images(entries)
    eye_count = 2 if len(images) < len(entries) else 1
    return segment_images(options, images, target, eye_count=eye_count, method=options.method)


def grade_datasets(
    options: argparse.Namespace, datasets: Datasets, truth_kinds: tuple[str, ...]
) -> dict[tuple[str, str], list[Outcome]]:
    """Return the outcomes by (dataset, target). Those of all datasets are pooled, for the default target and for the
    most specific target of each."""
    groups, pooled = {}, defaultdict(list)
    for name, entries in datasets.items():
        if labeled := [entry for entry in entries if entry.truth_kind in truth_kinds]:
            targets = list_targets(options, entries)
            for target in targets:
                groups[name, target] = grade_run(labeled, segment_dataset(options, entries, target), options.coarse)
            pooled["pooled", "all"] += groups[name, "all"]
            pooled["pooled", "most specific"] += groups[name, targets[-1]]
    for (name, target), outcomes in groups.items():
        for outcome in outcomes:
            if outcome.failed and outcome.accepted:
                print(f"silent failure: {name}, target {target}: {outcome.entry.image}", file=sys.stderr)
    return groups | pooled


def report_overlap(options: argparse.Namespace, datasets: Datasets, title: str) -> None:
    rows, rate_names = [], ("accepted", "failed", "silent_failures", "correct_rejected")
    for key, outcomes in grade_datasets(options, datasets, OVERLAP_KINDS).items():
        rates = compute_rates(outcomes)
        percentages = (format_percent(rates[name], 2 if key[0] == "pooled" else 1) for name in rate_names)
        errors = (format_number(rates[name]) for name in ("calibration_error", "iou_error"))
        rows.append([*key, len(outcomes), format_number(rates["mean_iou"], ".4f"), *percentages, *errors])
    header = [title, "target", "images", "mean IoU", *(name.replace("_", " ") for name in rate_names)]
    print_table([*header, "calibration error", "IoU error"], rows)


def report_degraded(options: argparse.Namespace, datasets: Datasets) -> None:
    copies = {}
    for name, entries in datasets.items():
        labeled = [entry for entry in entries if entry.truth_kind in OVERLAP_KINDS and not entry.blink]
        copies[name] = write_degraded_copies(options, labeled, degrade_moderately)
    report_overlap(options, copies, "degraded")


def report_location(options: argparse.Namespace, datasets: Datasets) -> None:
    rows = []
    for key, outcomes in grade_datasets(options, datasets, tuple(TARGET_BY_LOCATION_KIND)).items():
        rates = compute_rates(outcomes)
        percentages = (
            format_percent(rates[name], 2 if key[0] == "pooled" else 1)
            for name in ("correct", "yield", "silent_failures")
        )
        rows.append([*key, len(outcomes), *percentages, format_number(rates["radius_ratio"], ".2f")])
    print_table(["location", "target", "eyes", "detection rate", "yield", "silent failures", "radius ratio"], rows)


def report_accepted(options: argparse.Namespace, datasets: Datasets) -> None:
    rows = []
    for name, entries in datasets.items():
        groups = defaultdict(set)
        for entry in entries:
            if entry.blink or not entry.truth_kind:
                groups["blinks" if entry.blink else "unlabeled" if entry.shows_eye else "no eye"].add(entry.image)
        for target in list_targets(options, entries) if groups else ():
            run = segment_dataset(options, entries, target)
            for content, images in groups.items():
                records = [record for record in run if record.image in images]
                accepted_count = sum(record.verdict == "accept" for record in records)
                trusted_count = sum(is_pupil_trusted(record.verdict, record.assessment.p_pupil) for record in records)
                rows.append([name, content, target, len(records), accepted_count, trusted_count])
    print_table(["dataset", "content", "target", "images", "accepted", "pupil trusted"], rows)


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--coarse", nargs="+", default=[], metavar="SET", help="datasets whose masks are imprecise")
    parser.add_argument("--method", default="auto", help="as for `irisure segment`")
    options = parser.parse_args()
    datasets = load_datasets(options)
    reporters = {
        "overlap": lambda *arguments: report_overlap(*arguments, "clean"),
        "degraded": report_degraded,
        "location": report_location,
        "accepted": report_accepted,
    }
    for part in options.parts:
        reporters[part](options, datasets)
