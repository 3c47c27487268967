"""Exports scores for pyeer and bob.measure."""

from pathlib import Path

import numpy as np

from irisure.evaluation.score_reading import read_scores
from irisure.io.writing import open_atomic, require_output_directory, stage_directory
from irisure.runs.export_format import ExportFormat
from irisure.structures.options import IdentityScope


def export_scores(
    path: Path, output_format: ExportFormat, output: Path, identities: str | None, scope: IdentityScope | None = None
) -> str:
    """Return a description of the export. Neither format can represent an uncompared pair, so those are omitted."""
    require_output_directory(output)
    labeled_pairs = read_scores(path, identities, scope).select_labeled_pairs()
    pairs = labeled_pairs.select_compared()
    if output_format == ExportFormat.PYEER:
        with stage_directory(output) as staged:
            np.savetxt(staged / "genuine.txt", pairs.distance[pairs.genuine], "%.5f")
            np.savetxt(staged / "impostor.txt", pairs.distance[~pairs.genuine], "%.5f")
    else:  # bob.measure expects similarity scores
        with open_atomic(output) as file:
            np.savetxt(file, np.column_stack([np.where(pairs.genuine, 1, -1), -pairs.distance]), "%d %.5f")
    return f"The {len(pairs.distance):,} of {len(labeled_pairs.distance):,} pairs that have a distance are"
