"""DET, ROC and error-versus-discard plots."""

import math
from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from irisure.arguments import validate_arguments
from irisure.evaluation.rates import DetCurve
from irisure.evaluation.reporting import require_evaluations
from irisure.evaluation.score_evaluation import EDC_FMR, ScoreEvaluation
from irisure.visualization.plots import add_legend, create_figure, get_line_style, set_rate_scale

FMR_LABEL, FNMR_LABEL = "False match rate (FMR)", "False non-match rate (FNMR)"


@validate_arguments
def plot_det(evaluations: Mapping[str, ScoreEvaluation]) -> Figure:
    """Plot the detection error tradeoff: the FNMR against the FMR, on logarithmic axes that include 0.

    Parameters
    ----------
    evaluations : mapping of str to ScoreEvaluation
        One curve each, by its name in the legend.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> irisure.plot_det({"irisure": irisure.evaluate_score_file("scores.csv")}).savefig("det.pdf")
    """
    figure, axes = _create_axes(evaluations)
    for index, evaluation in enumerate(evaluations.values()):
        draw_det_curve(axes, evaluation.curve, **get_line_style(index))
    rates = {name: item.eer for name, item in evaluations.items()}
    add_legend(axes, [name if math.isnan(eer) else f"{name} (EER {eer:.2%})" for name, eer in rates.items()])
    return figure


@validate_arguments
def plot_roc(evaluations: Mapping[str, ScoreEvaluation]) -> Figure:
    """Plot the receiver operating characteristic: 1 - FNMR against the FMR. Otherwise as `plot_det`."""
    figure, axes = _create_axes(evaluations)
    for index, evaluation in enumerate(evaluations.values()):
        axes.plot(evaluation.fmr, 1 - evaluation.fnmr, **get_line_style(index))
    set_rate_scale(axes, "x")
    lowest = min(1 - float(item.fnmr[item.fmr == 0].min()) for item in evaluations.values())
    margin = max(1 - lowest, 0.02) / 10
    axes.set(xlabel=FMR_LABEL, ylabel="True match rate (1 - FNMR)", ylim=(lowest - 2 * margin, 1 + margin))
    add_legend(axes, list(evaluations))
    return figure


@validate_arguments
def plot_edc(evaluations: Mapping[str, ScoreEvaluation], *, fmr: float = EDC_FMR) -> Figure:
    """Plot `ScoreEvaluation.compute_edc` at the threshold of `fmr`. Otherwise as `plot_det`."""
    figure, axes = _create_axes(evaluations)
    for index, evaluation in enumerate(evaluations.values()):
        curve = evaluation.compute_edc(fmr)
        axes.step(curve.discarded, curve.fnmr, where="post", clip_on=False, zorder=3, **get_line_style(index))
    axes.set(xlim=(0, 1), ylim=(0, None))
    axes.set(xlabel="Fraction of genuine pairs discarded, by p_correct", ylabel=f"{FNMR_LABEL} at FMR {fmr:g}")
    add_legend(axes, list(evaluations))
    return figure


def draw_det_curve(axes: Axes, curve: DetCurve, **line_style: Any) -> None:
    axes.plot(*curve.rates, **line_style)
    axes.set(xlabel=FMR_LABEL, ylabel=FNMR_LABEL)
    set_rate_scale(axes, "x")
    set_rate_scale(axes, "y")


def _create_axes(evaluations: Mapping[str, ScoreEvaluation]) -> tuple[Figure, Axes]:
    require_evaluations(evaluations, ScoreEvaluation)
    figure = create_figure(5.5, 4.5)
    axes = figure.subplots()
    axes.grid(visible=True, alpha=0.3)
    return figure, axes
