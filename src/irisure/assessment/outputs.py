"""Converts an assessor network's outputs to an `Assessment`."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from irisure.arrays import FloatArray, sigmoid
from irisure.structures.options import Target
from irisure.verdict import ERROR_CLASSES, Assessment, Reason, Verdict

_INVISIBLE_PUPIL_CAP = 0.49  # below every accept threshold


class Output(IntEnum):
    """Indices in an assessor's first output. In bundle format 1 it ends with `PUPIL`."""

    CORRECT = 0
    IOU = 1
    PUPIL = 6
    LIMBUS = 7
    EYELIDS = 8
    IRIS = 9  # limbus and eyelids together
    DIAMETER_ERROR = 10  # log pixels; the others are logits


ERROR_CLASS_OUTPUTS = slice(2, 6)  # the logits of `ERROR_CLASSES`


class ProbabilityCap(NamedTuple):
    """An upper bound on every probability, from a cause that the assessor does not grade."""

    probability: float
    reason: Reason
    overrides_reason: bool = False  # so that neither calibration nor smoothing accepts the result


def decode_outputs(
    outputs: Sequence[FloatArray], target: Target, accept_threshold: float, cap: ProbabilityCap, is_pupil_visible: bool
) -> Assessment:
    """Each probability is at most that of every part that it covers. A pupil without a visible edge is not trusted."""
    values, *embedding = outputs
    p = sigmoid(values).tolist()
    diameter_error = None
    if len(p) > Output.DIAMETER_ERROR:
        p_pupil, p_limbus, p_eyelids, p_iris = p[Output.PUPIL : Output.DIAMETER_ERROR]
        diameter_error = math.exp(min(float(values[Output.DIAMETER_ERROR]), 8))
    else:  # where the whole is correct, so is each part
        p_limbus = p_eyelids = p_iris = p[Output.CORRECT]
        p_pupil = max(p[Output.PUPIL], p_iris)
    if not is_pupil_visible:
        p_pupil = min(p_pupil, _INVISIBLE_PUPIL_CAP)
    p_iris = min(p_iris, p_limbus, p_eyelids)
    scores = dict(zip(ERROR_CLASSES, values[ERROR_CLASS_OUTPUTS].tolist(), strict=True))
    if target == Target.IRIS:
        del scores[Reason.PUPIL_BOUNDARY]
    probabilities = {Target.ALL: min(p[Output.CORRECT], p_pupil, p_iris), Target.IRIS: p_iris, Target.PUPIL: p_pupil}
    probability, reason = probabilities[target], max(scores, key=scores.__getitem__)
    if target == Target.PUPIL or (target == Target.ALL and not is_pupil_visible and p_pupil < p_iris):
        reason = Reason.PUPIL_BOUNDARY
    if cap.probability < probability or cap.overrides_reason:
        reason = cap.reason
    probability = min(probability, cap.probability)
    is_accepted, has_iris = probability >= accept_threshold, target != Target.PUPIL
    return Assessment(
        Verdict.ACCEPT if is_accepted else Verdict.REJECT,
        probability,
        expected_iou=p[Output.IOU] if has_iris else None,
        reason=None if is_accepted else reason,
        p_pupil=min(p_pupil, cap.probability),
        p_iris=min(p_limbus, cap.probability) if has_iris else None,
        p_eyelids=min(p_eyelids, cap.probability) if has_iris else None,
        pupil_diameter_error=diameter_error,
        embedding=tuple(embedding[0].tolist()) if embedding else (),
        likely_error=reason,
        target=target,
        is_pupil_invisible=not is_pupil_visible,
    )
