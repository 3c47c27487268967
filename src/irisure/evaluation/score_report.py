"""The tables and plots that `irisure evaluate` writes for score files."""

from pathlib import Path

from irisure.evaluation.reporting import write_csv
from irisure.evaluation.score_evaluation import DiscardCurve, ScoreEvaluation, format_score_report
from irisure.evaluation.score_plots import plot_det, plot_edc, plot_roc
from irisure.visualization.plots import save_figure

OUTPUT_STEMS = ("det", "roc", "edc")


def write_score_report(evaluations: dict[str, ScoreEvaluation], directory: Path, vector_format: str) -> str:
    """Write the curves as plots and tables, and return the report as Markdown."""
    curves: dict[str, ScoreEvaluation] = {}
    for name, evaluation in evaluations.items():
        is_complete = evaluation.compared is evaluation
        subsets = (
            {"": evaluation} if is_complete else {", all pairs": evaluation, ", compared pairs": evaluation.compared}
        )
        curves |= {name + title: subset for title, subset in subsets.items() if subset.has_error_rates}
    if curves:
        save_figure(plot_det(curves), directory / "det", vector_format)
        save_figure(plot_roc(curves), directory / "roc", vector_format)
        write_csv(
            directory / "det.csv",
            ["curve", "threshold", "fmr", "fnmr"],
            ([name, *row] for name, c in curves.items() for row in zip(c.thresholds, c.fmr, c.fnmr, strict=True)),
        )
    discard_curves = {name: evaluation.compute_edc() for name, evaluation in evaluations.items()}
    if with_quality := {name: evaluations[name] for name, curve in discard_curves.items() if len(curve.fnmr)}:
        save_figure(plot_edc(with_quality), directory / "edc", vector_format)
        write_csv(
            directory / "edc.csv",
            ["curve", *DiscardCurve._fields],
            ([name, *row] for name, curve in discard_curves.items() for row in zip(*curve, strict=True)),
        )
    return format_score_report(evaluations)
