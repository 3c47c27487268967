"""The color palette and figure settings of all plots."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# The Okabe-Ito palette, which is colorblind-safe.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#000000")
_LINE_STYLES = ("-", "--", "-.", ":")


def create_figure(width: float = 7, height: float = 4.2) -> Figure:
    """Create a figure of `width` × `height` inches without pyplot, so that no display is needed."""
    return Figure((width, height), dpi=110, layout="constrained")


def get_line_style(index: int) -> dict[str, Any]:
    """Vary the dashes as well as the color, so that curves stay distinct in grayscale print."""
    return {"color": COLORS[index % len(COLORS)], "linestyle": _LINE_STYLES[index % len(_LINE_STYLES)]}


def to_printable(text: str) -> str:
    """Replace the undecodable bytes of a file name, which no font can draw."""
    return text.encode(errors="replace").decode()


def add_legend(axes: Axes, labels: Sequence[str]) -> None:
    """Label the first lines of `axes`. The labels are plain text, even with `$` or a leading underscore."""
    for text in axes.legend(axes.lines[: len(labels)], list(map(to_printable, labels)), fontsize="small").get_texts():
        text.set_parse_math(False)


def set_rate_scale(axes: Axes, name: Literal["x", "y"]) -> None:
    """Make an axis logarithmic down to the power of ten below its lowest positive rate, and linear from there to 0."""
    values = np.concatenate([np.asarray(line.get_data()["xy".index(name)]) for line in axes.lines])
    lowest = 10 ** np.floor(np.log10(values[values > 0].min(initial=0.1)))
    set_scale, axis = (axes.set_xscale, axes.xaxis) if name == "x" else (axes.set_yscale, axes.yaxis)
    set_scale("symlog", linthresh=lowest, linscale=0.5)
    axis.set_ticks([0, *np.logspace(np.log10(lowest), 0, round(1 - np.log10(lowest)))])
    axes.set(**{f"{name}lim": (-0.15 * lowest, 1)})


def save_figure(figure: Figure, path: Path, vector_format: str) -> None:
    """Save `path` with the suffix ``.png``, and with that of `vector_format`."""
    with rc_context({"pdf.fonttype": 42}):  # TrueType, since publishers refuse the default Type 3 fonts
        for suffix in ("png", vector_format):
            figure.savefig(path.with_suffix(f".{suffix}"), dpi=200)
