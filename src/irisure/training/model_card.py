"""Writes a bundle's model card: its training data and the cross-validated results of its assessor."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from irisure.evaluation.reporting import format_markdown_table
from irisure.training.assessor_recipe import OutOfFoldPredictions

_TEMPLATE = """\
# Model card

Written by `irisure train`. The weights are bound by the terms of the data below. Parts that a set does not
label were model-labelled, and rendered eyes were added.

{data_table}

The assessors' verdicts at a probability of {accept_threshold} or more, before the caps for closed eyes, non-eyes and
invisible pupils. They are cross-validated by set, or by subject with fewer than five sets. A camera that is left out
was segmented by networks from a short training without it. Borderline cases count as neither correct nor failed.

{verdict_table}
"""
SYNTHETIC_TEMPLATE = """\
# Model card

Written by `irisure train --synthetic`. Every network and assessor started from random weights and was trained on the
rendered images below. No photograph and no other bundle's weights were used.

{data_table}

The assessors' verdicts at a probability of {accept_threshold} or more, before the caps for closed eyes, non-eyes and
invisible pupils. They are cross-validated by image, on rendered images, many of them processed in ways that the
networks never saw. Borderline cases count as neither correct nor failed.

{verdict_table}
"""
_DATA_COLUMNS = ["set", "images for the networks", "images of held-out subjects, for the assessor"]
_VERDICT_COLUMNS = [
    "target",
    "camera",
    "images",
    "segmentations",
    "count",
    "correct",
    "failed",
    "failed and accepted",
    "correct and rejected",
]


def write_model_card(
    directory: Path,
    train_datasets: Iterable[str],
    held_out_datasets: Iterable[str],
    predictions: Mapping[str, OutOfFoldPredictions],
    accept_threshold: float,
    template: str = _TEMPLATE,
) -> None:
    """`train_datasets` and `held_out_datasets` name the dataset of each image."""
    train_counts, held_out_counts = Counter(train_datasets), Counter(held_out_datasets)
    data_rows = [[name, train_counts[name], held_out_counts[name]] for name in sorted(train_counts | held_out_counts)]
    verdict_rows = []
    for target, name in (("all", "assessor"), ("pupil", "pupil_assessor")):
        table, grades, probabilities = predictions[name]
        correct, failed, accepted = grades == 1, grades == 0, probabilities >= accept_threshold
        cameras = np.where(table["is_unseen_dataset"], "left out", "in training")
        conditions = np.where(table["is_degraded"], "degraded, often severely", "clean")
        keys = np.column_stack([cameras, conditions, table["origin"]])
        for key in np.unique(keys, axis=0):
            selected = (keys == key).all(axis=1)
            outcomes = (selected, correct, failed, failed & accepted, correct & ~accepted)
            verdict_rows.append([target, *key.tolist(), *(int((outcome & selected).sum()) for outcome in outcomes)])
    card = template.format(
        data_table=format_markdown_table(_DATA_COLUMNS, data_rows),
        accept_threshold=accept_threshold,
        verdict_table=format_markdown_table(_VERDICT_COLUMNS, verdict_rows),
    )
    (directory / "card.md").write_text(card, encoding="utf-8")
