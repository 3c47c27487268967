"""The tables and plots that `irisure evaluate` writes for masks."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from irisure.evaluation.mask_evaluation import MaskEvaluation, RiskCoverage, SegmenterComparison, compare_segmenters
from irisure.evaluation.mask_metrics import MaskMetrics
from irisure.evaluation.reporting import Estimate, write_csv
from irisure.io.tables import read_table
from irisure.runs.reruns import require_no_lost_images
from irisure.visualization.plots import COLORS, add_legend, create_figure, get_line_style, save_figure

_IMAGE_TABLE = "pictures.csv"
OUTPUT_STEMS = ("iou", "risk-coverage")


def write_mask_report(evaluations: Mapping[str, MaskEvaluation], directory: Path, vector_format: str) -> str:
    """Write the tables and plots, and return the report as Markdown."""
    comparison = compare_segmenters(evaluations) if len(evaluations) > 1 else SegmenterComparison(dict(evaluations))
    evaluations = comparison.evaluations
    write_csv(
        directory / _IMAGE_TABLE,
        [*(item.name for item in fields(MaskMetrics)), "segmenter"],
        ([*vars(row).values(), name] for name, evaluation in evaluations.items() for row in evaluation.images),
    )
    write_csv(
        directory / "summary.csv",
        ["segmenter", "metric", *Estimate._fields],
        ([title, name, *value] for title, estimates in comparison.list_rows() for name, value in estimates.items()),
    )
    save_figure(_plot_iou(evaluations), directory / "iou", vector_format)
    if assessed := {name: evaluation for name, evaluation in evaluations.items() if evaluation.has_verdicts}:
        save_figure(_plot_risk_coverage(assessed), directory / "risk-coverage", vector_format)
        write_csv(
            directory / "risk-coverage.csv",
            ["segmenter", *RiskCoverage._fields],
            ([name, *point] for name, item in assessed.items() for point in zip(*item.risk_coverage, strict=True)),
        )
    return str(comparison if len(evaluations) > 1 else next(iter(evaluations.values())))


def require_no_lost_rows(evaluations: Mapping[str, MaskEvaluation], directory: Path) -> None:
    """Raise if an image that was evaluated in the earlier report in `directory` is now unreadable."""
    if (table := directory / _IMAGE_TABLE).exists():
        for evaluation in evaluations.values():
            earlier_images, images = (row["image"] for row in read_table(table, "image")), evaluation.images
            require_no_lost_images(directory, earlier_images, (row.image for row in images), dict(evaluation.errors))


def _plot_iou(evaluations: Mapping[str, MaskEvaluation]) -> Figure:
    figure = create_figure(5, 4)
    axes = figure.subplots()
    for index, evaluation in enumerate(evaluations.values()):
        axes.ecdf(evaluation.get_column("iou"), complementary=True, **get_line_style(index))
    axes.set(xlabel="IoU threshold", ylabel="Fraction of images above the threshold", xlim=(None, 1))
    axes.grid(visible=True, alpha=0.3)
    add_legend(axes, [f"{name} (mean {evaluation.iou:.3f})" for name, evaluation in evaluations.items()])
    return figure


def _plot_risk_coverage(evaluations: Mapping[str, MaskEvaluation]) -> Figure:
    figure = create_figure(10)
    risk_axes, iou_axes = figure.subplots(1, 2)
    for index, evaluation in enumerate(evaluations.values()):
        (coverage, _, risks), accepted = evaluation.risk_coverage, evaluation.get_column("accepted") == 1
        last_accepted = [np.count_nonzero(accepted) - 1] if accepted.any() else []
        risk_axes.plot(100 * coverage, 100 * risks, marker="o", markevery=last_accepted, **get_line_style(index))
        points = np.array([evaluation.get_column("expected_iou"), evaluation.get_column("iou")])
        for rows, marker in ((accepted, "."), (~accepted, "x")):
            iou_axes.plot(*points[:, rows], marker, color=COLORS[index % len(COLORS)], alpha=0.6, markersize=4)
    risk_axes.set(xlabel="Coverage by descending p_correct (%); the dot ends the accepted", ylabel="Failure rate (%)")
    add_legend(risk_axes, list(evaluations))
    iou_axes.set(xlabel="Expected IoU", ylabel="IoU with the ground truth")
    add_legend(iou_axes, ["accepted", "not accepted"])
    return figure
