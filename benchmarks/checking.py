"""`check` and `select` on the datasets with `ring` masks.

tools      verdicts on other tools' masks, with and without their ellipses
injected   verdicts on errors injected into the ground-truth masks
select     IoU of the mask that `select` chooses among the tools

Without --runs, the other tools are `--method mahadeo` and `--method hu`.
"""

import argparse
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from corpus import create_parser, format_number, format_percent, list_images, load_datasets, print_table
from measures import Outcome, compute_mean, compute_rates, grade_run, list_predictions
from run_cache import create_run

import irisure
from irisure.datasets.manifest import ManifestEntry
from irisure.evaluation.reliability import compute_reliability
from irisure.geometry.masks import compute_iou
from irisure.io.images import read_gray
from irisure.io.masks import read_mask
from irisure.runs.executor import configure_process
from irisure.synthesis.error_injection import EyeParts, remove_eyelid, shift_ellipse
from irisure.training.cases import group_records_by_image
from irisure.training.examples import load_example
from irisure.visualization.plots import COLORS, create_figure

type Datasets = dict[str, list[ManifestEntry]]
type ToolRecords = dict[str, dict[ManifestEntry, irisure.ResultRecord]]

PARTS = ("tools", "injected", "select")


def load_tool_records(options: argparse.Namespace, entries: list[ManifestEntry]) -> ToolRecords:
    """Return each tool's records, for the images on which it produced a mask."""
    records_by_tool = defaultdict(dict)
    if options.runs:
        records_by_image = group_records_by_image(entries, options.runs)
        triples = [(tool, entry, record) for entry in entries for tool, record in records_by_image[entry.image]]
    else:
        runs = {
            method: create_run(options, "segment", list_images(entries), "--method", method)
            for method in ("mahadeo", "hu")
        }
        triples = [(tool, *pair) for tool, run in runs.items() for pair in zip(entries, run, strict=True)]
    for tool, entry, record in triples:
        if record.mask and tool in (options.tools or [tool]):
            records_by_tool[tool][entry] = record
    return dict(sorted(records_by_tool.items()))


def check_masks(
    options: argparse.Namespace, records: dict[ManifestEntry, irisure.ResultRecord], with_geometry: bool
) -> list[Outcome]:
    directory = next(iter(records.values())).context.run_directory
    settings = ["--masks", directory / "masks", "--assessor", options.assessor]
    settings += ["--geometry", directory / "results.csv"] if with_geometry else []
    return grade_run(records, create_run(options, "check", list_images(records), *settings), options.coarse)


def report_tools(options: argparse.Namespace, datasets: Datasets) -> None:
    rows, precise_outcomes = [], []
    for name, entries in datasets.items():
        for tool, records in load_tool_records(options, entries).items():
            cells = []
            for with_geometry in (True, False):
                outcomes = check_masks(options, records, with_geometry)
                rates = compute_rates(outcomes)
                cells.append([format_percent(rates[key]) for key in ("verdict_accuracy", "silent_failures")])
                cells[-1] += [format_number(rates[key]) for key in ("iou_error", "calibration_error")]
            precise_outcomes += [] if name in options.coarse else outcomes
            rows.append([name, tool, len(records), *map(" / ".join, zip(*cells, strict=True))])
    header = ["verdict accuracy", "silent failures", "IoU error", "calibration error"]
    print_table(["dataset", "tool, with / without --geometry", "masks", *header], rows)
    if options.plot:
        plot_reliability(precise_outcomes, options.plot)


def plot_reliability(outcomes: list[Outcome], path: Path) -> None:
    probabilities, fractions, counts = compute_reliability(*list_predictions(outcomes))
    figure = create_figure(5.5, 4.4)
    axes = figure.subplots()
    axes.plot((0, 1), (0, 1), ":", color="gray")
    axes.scatter(probabilities, fractions, 8 * np.sqrt(counts), COLORS[0], alpha=0.7)
    axes.set(
        title=f"{counts.sum():,.0f} masks, calibration error {compute_rates(outcomes)['calibration_error']:.3f}",
        xlabel="p_correct, in ten bins; marker area increases with the mask count",
        ylabel="fraction correct",
    )
    figure.savefig(path)


def inject_errors(ground_truth: EyeParts, rng: np.random.Generator) -> list[tuple[str, EyeParts, str | None]]:
    pupil, iris = ground_truth.pupil, ground_truth.iris
    variants = [
        ("none", ground_truth, None),
        ("pupil a quarter too large", replace(ground_truth, pupil=pupil.scale(1.25)), "pupil_boundary"),
        ("pupil a quarter too small", replace(ground_truth, pupil=pupil.scale(0.75)), "pupil_boundary"),
        ("pupil off by a fifth", replace(ground_truth, pupil=shift_ellipse(pupil, 0.2, rng)), "pupil_boundary"),
        ("limbus off by a fifth", replace(ground_truth, iris=shift_ellipse(iris, 0.2, rng)), "iris_boundary"),
    ]
    amodal_area = replace(ground_truth, aperture=np.ones_like(ground_truth.aperture)).region.sum()
    for side, lid in ((-1, "upper"), (1, "lower")):
        if (modified := remove_eyelid(ground_truth, side)).region.sum() - ground_truth.region.sum() >= amodal_area / 10:
            variants.append((f"{lid} eyelid ignored", modified, f"{lid}_lid"))
    return variants


def report_injected_errors(options: argparse.Namespace, datasets: Datasets) -> None:
    rng, outcomes = np.random.default_rng(0), defaultdict(list)
    for entry in (entry for name in datasets if name not in options.coarse for entry in datasets[name]):
        example = load_example(entry)
        if not (example.pupil and example.aperture):
            continue
        ground_truth = EyeParts(example.pupil, example.iris, example.aperture.image > 127)
        for name, parts, reason in inject_errors(ground_truth, rng):
            mask = parts.region if reason else entry.truth
            result = irisure.check(entry.image, mask, assessor=options.assessor, model=options.model)
            outcomes[name].append((result.verdict != "accept", result.reason == reason if reason else np.nan))
            if not reason and result.verdict != "accept":
                print(f"ground-truth mask rejected, {result.reason}: {entry.image}", file=sys.stderr)
    rows = [[name, len(values), *map(format_percent, np.mean(values, axis=0))] for name, values in outcomes.items()]
    print_table(["injected error", "masks", "rejected", "with the correct reason"], rows)


def report_selection(options: argparse.Namespace, datasets: Datasets) -> None:
    rows = []
    for name, entries in datasets.items():
        records_by_tool, selected_ious, best_ious = load_tool_records(options, entries), [], []
        for entry in entries:
            if masks := [records[entry].mask for records in records_by_tool.values() if entry in records]:
                true_mask = read_gray(entry.truth) > 0
                ious = [compute_iou(read_mask(path, true_mask.shape), true_mask) for path in masks]
                result = irisure.select(entry.image, masks, assessor=options.assessor, model=options.model)
                selected_ious.append(0 if result.source is None else ious[result.source])
                best_ious.append(max(ious))
        means = (format_number(compute_mean(ious), ".4f") for ious in (selected_ious, best_ious))
        rows.append([name, ", ".join(records_by_tool), *means])
    print_table(["dataset", "tools", "mean IoU of the selected", "of the best possible choice"], rows)


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--runs", type=Path, nargs="+", help="directories of other tools' runs, as TOOL/SET/results.csv"
    )
    parser.add_argument("--tools", nargs="+", help="only these tools")
    parser.add_argument("--coarse", nargs="+", default=[], metavar="SET", help="datasets whose masks are imprecise")
    parser.add_argument("--assessor", default="auto", help="as for `irisure check`")
    parser.add_argument("--plot", type=Path, help="where to save the reliability diagram of the part `tools`")
    options = parser.parse_args()
    configure_process()
    datasets = {
        name: labeled
        for name, entries in load_datasets(options).items()
        if (labeled := [entry for entry in entries if entry.truth_kind == "ring" and not entry.blink])
    }
    for part in options.parts:
        {"tools": report_tools, "injected": report_injected_errors, "select": report_selection}[part](options, datasets)
