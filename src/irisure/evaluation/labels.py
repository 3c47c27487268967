"""Reads a user's correct/incorrect labels for the results of a run."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from irisure.arrays import FloatArray
from irisure.datasets.matching import match_table_rows
from irisure.errors import IrisureError
from irisure.io.tables import read_table
from irisure.runs.result_record import ResultRecord
from irisure.runs.reviews import Review


def collect_labels(reviews: Sequence[Review], path: Path | None) -> FloatArray:
    """Like `read_labels`, but a result that the file at `path` does not label has the label stored in its run."""
    stored = np.array([review.label for review in reviews], float)
    labels = read_labels(path, [review.automatic for review in reviews]) if path else stored
    return np.where(np.isnan(labels), stored, labels)


def read_labels(path: Path, records: Sequence[ResultRecord]) -> FloatArray:
    """Return one value per record: 1 for correct, 0 for incorrect, NaN for unlabeled."""
    rows = list(read_table(path, "image"))
    if rows and "correct" not in rows[0].names:
        raise IrisureError(f"{path}: has no `correct` column")
    rows = [row for row in rows if row["correct"]]
    indices_by_frame: dict[tuple[str, int | None], list[int]] = defaultdict(list)
    for index, record in enumerate(records):
        indices_by_frame[record.name, record.frame].append(index)
    run_names = dict.fromkeys(record.name for record in records)
    label_names = [row["image"] if row["image"] in run_names else row["image"].replace("\\", "/") for row in rows]
    labels = np.full(len(records), np.nan)
    for row, names in zip(rows, match_table_rows(label_names, run_names), strict=True):
        indices = [index for name in names for index in indices_by_frame.get((name, row.parse_frame()), ())]
        indices = [index for index in indices if row["eye"] in ("", records[index].eye)]
        if len(names) > 1 or len({records[index].eye for index in indices}) > 1:
            raise row.create_error(f"{row['image']} matches several results; give its full path and its `eye`")
        is_correct = row.parse_flag("correct")
        if (labels[indices] == 1 - is_correct).any():
            raise row.create_error(f"{row['image']} is labeled both correct and incorrect")
        labels[indices] = is_correct
    if rows and np.isnan(labels).all():
        raise IrisureError(f"{path}: no row's `image` and `frame` match a result of the run")
    return labels
