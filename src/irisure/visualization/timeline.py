"""Time series plot of a video's pupil diameter and confidence."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from irisure.arrays import FloatArray
from irisure.visualization.plots import COLORS, create_figure


def plot_pupil(columns: Mapping[str, FloatArray], blinks: Sequence[tuple[float, float]], time_label: str) -> Figure:
    """Plot `columns`, named as in `trace.csv` and `results.csv`. NaN leaves a gap; `blinks` are (start, end) times."""
    has_torsion, has_scale = (bool(np.isfinite(columns[name]).any()) for name in ("torsion", "mm_per_pixel"))
    times, scale = columns["time"], columns["mm_per_pixel"] if has_scale else 1
    raw, clean, error = (columns[name] * scale for name in ("raw_diameter", "diameter", "pupil_diameter_error"))
    figure = create_figure(10, 4.8 + 1.4 * has_torsion)
    all_axes = figure.subplots(2 + has_torsion, sharex=True, height_ratios=(2.5, 1, 1)[: 2 + has_torsion])
    axes, confidence_axes = all_axes[0], all_axes[-1]
    axes.plot(times, clean, color=COLORS[0], linewidth=1, label="clean")
    interpolated = np.where(columns["interpolated"], clean, np.nan)
    axes.plot(times, interpolated, ".", color=COLORS[3], markersize=3, label="interpolated")
    if np.isfinite(error := np.where(columns["valid"], error, np.nan)).any():
        axes.fill_between(times, clean - error, clean + error, color=COLORS[4], alpha=0.4, lw=0, label="90% interval")
    axes.plot(times, raw, ".", color="gray", markersize=2, label="raw", zorder=1)
    if np.isfinite(clean).any():  # raw outliers would otherwise set the vertical range
        low, high = np.nanmin(clean), np.nanmax(clean)
        axes.set_ylim(low - 0.1 * high, 1.1 * high)
    spans = [(start, end - start) for start, end in blinks]
    axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), color="gray", alpha=0.25, label="blink")
    axes.set(ylabel=f"pupil diameter, {'mm' if has_scale else 'pixels'}")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, frameon=False)
    if has_torsion:
        all_axes[1].plot(times, columns["torsion"], color=COLORS[2], linewidth=1)
        all_axes[1].set(ylabel="torsion, degrees")
    for name, color in zip(("p_pupil", "p_correct"), COLORS, strict=False):
        confidence_axes.plot(times, columns[name], color=color, linewidth=1, label=name)
    confidence_axes.set(xlabel=time_label, ylabel="confidence", ylim=(-0.03, 1.03))
    confidence_axes.legend(loc="lower right")
    return figure
