"""Selection of the results to display, and of the order in which to label them."""

import math

import numpy as np

from irisure.arrays import logit
from irisure.review.catalog import Catalog
from irisure.verdict import Verdict

_GOLDEN_RATIO_STEP = 0.6180339887  # a low-discrepancy sequence: every prefix is evenly distributed


def suggest_samples(catalog: Catalog, count: int) -> list[int]:
    """Return up to `count` rows with a segmentation, in labeling order.

    Two of every three are uniform in the logit of `p_correct`, to locate the accept threshold. The third is
    uniform over the accepted rows, to bound the silent failure rate.
    """
    probabilities = np.where(np.isfinite(catalog.columns["pupil_a"]), catalog.columns["p_correct"], np.nan)
    order = np.argsort(probabilities, kind="stable")[: np.isfinite(probabilities).sum()]
    accepted_count = catalog.has_verdict(Verdict.ACCEPT)[order].sum()
    logits, is_available = logit(probabilities[order], 0.005), np.ones(len(order), bool)
    suggested = []
    for step in range(min(count, len(order))):
        fraction = (step * _GOLDEN_RATIO_STEP + 0.5) % 1
        if step % 3 == 2 and accepted_count:
            target_rank = len(order) - accepted_count + fraction * accepted_count
        else:
            target_rank = float(np.searchsorted(logits, logits[0] + fraction * (logits[-1] - logits[0])))
        ranks = np.arange(max(int(target_rank) - step - 1, 0), min(int(target_rank) + step + 2, len(order)))
        rank = ranks[np.where(is_available[ranks], np.abs(ranks - target_rank), np.inf).argmin()]
        is_available[rank] = False
        suggested.append(int(order[rank]))
    return suggested


def select_samples(catalog: Catalog, count: int) -> tuple[list[int], list[int]]:
    """Return up to `count` rows to display, in input order, and the subset suggested for labeling."""
    suggested, probabilities = suggest_samples(catalog, math.ceil(count / 3)), catalog.columns["p_correct"]
    no_eye = np.flatnonzero(catalog.has_verdict(Verdict.NO_EYE))
    if len(probabilities) > count:  # limit `no_eye` results to a tenth of the page
        no_eye = no_eye[:: max(1, math.ceil(len(no_eye) * 10 / count))]
    order = np.lexsort((probabilities, catalog.has_verdict(Verdict.ACCEPT)))
    worst = order[np.isfinite(probabilities[order])][:count]
    return sorted(list(dict.fromkeys([*suggested, *no_eye.tolist(), *worst.tolist()]))[:count]), suggested
