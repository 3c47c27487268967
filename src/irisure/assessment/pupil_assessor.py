"""Assesses a pupil from the pupil stage alone, for `Target.PUPIL`."""

from collections.abc import Sequence

from irisure.assessment.features import Extractors, assemble_features
from irisure.assessment.outputs import ProbabilityCap, decode_outputs
from irisure.assessment.pupil_features import extract_pupil_difference_features, extract_pupil_features
from irisure.geometry.ellipse import Ellipse
from irisure.models.network import Network
from irisure.structures.candidate import EyeState, PupilPrediction
from irisure.structures.options import Target
from irisure.verdict import Assessment, Reason, Verdict

_STATE_REASONS = {EyeState.CLOSED_EYE: Reason.EYE_CLOSED, EyeState.NO_EYE: Reason.EYE_NOT_FOUND}
_MAX_NO_EYE_PROBABILITY = 0.2  # of `p_pupil`; above it the pupil is kept, and rejected
_NO_CAP = ProbabilityCap(1.0, Reason.PUPIL_BOUNDARY)


def create_pupil_extractors(prediction: PupilPrediction, pupil: Ellipse | None) -> Extractors:
    return {
        "pupil": lambda: extract_pupil_features(prediction),
        "pupil_difference": lambda: extract_pupil_difference_features(prediction, pupil),
    }


def assess_pupils(
    network: Network, predictions: Sequence[PupilPrediction], pupils: Sequence[Ellipse | None], accept_threshold: float
) -> list[Assessment]:
    """Assess each of `pupils`, which is its prediction's own ellipse or another tool's."""
    names, assessments = network.spec.feature_names, []
    extractors = map(create_pupil_extractors, predictions, pupils, strict=True)
    outputs = network.run([assemble_features(names, group) for group in extractors])
    for prediction, values in zip(predictions, outputs, strict=True):
        reason = _STATE_REASONS.get(EyeState(int(prediction.eye_state.argmax())))
        cap = ProbabilityCap(0.49, reason, overrides_reason=True) if reason else _NO_CAP
        is_visible = prediction.edge.is_visible and not prediction.is_covered
        assessment = decode_outputs(values, Target.PUPIL, accept_threshold, cap, is_visible)
        if reason and (assessment.p_correct or 0) < _MAX_NO_EYE_PROBABILITY:
            assessment = Assessment(Verdict.NO_EYE, reason=reason)
        assessments.append(assessment)
    return assessments
