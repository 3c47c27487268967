"""The full assessment of any segmentation, ours or another tool's."""

from collections.abc import Sequence

from irisure.arrays import sigmoid
from irisure.assessment import mask_features
from irisure.assessment.fast_assessor import EyeEvidence, ScoredCandidate
from irisure.assessment.features import Extractors, assemble_features
from irisure.geometry.limbus_ring import extract_ring_features
from irisure.models.bundle import Thresholds
from irisure.models.calibration import Calibration
from irisure.models.network import Network
from irisure.structures.options import Target
from irisure.structures.segmentation import Segmentation
from irisure.verdict import Assessment, Verdict, can_increase


def create_mask_extractors(reference: EyeEvidence, segmentation: Segmentation) -> Extractors:
    """Return a function for each group of `FEATURE_GROUPS`."""
    pyramid, prediction = reference.pyramid, reference.candidate.prediction
    return {
        **reference.create_extractors(segmentation.pupil),
        "difference": lambda: mask_features.extract_difference_features(prediction, segmentation),
        "shape": lambda: mask_features.extract_shape_features(pyramid, prediction, segmentation),
        "paper": lambda: mask_features.extract_normalized_paper_features(pyramid, segmentation),
        "ring": lambda: extract_ring_features(pyramid, segmentation.limbus),
    }


def assess_segmentations(
    network: Network,
    target: Target,
    thresholds: Thresholds,
    references: Sequence[ScoredCandidate],
    segmentations: Sequence[Segmentation],
) -> list[Assessment]:
    """Assess each segmentation against our own candidate for the same eye, whose `no_eye` verdict is final."""
    inputs = [
        assemble_features(network.spec.feature_names, create_mask_extractors(reference.evidence, segmentation))
        for reference, segmentation in zip(references, segmentations, strict=True)
        if reference.has_open_eye
    ]
    outputs = iter(network.run(inputs))
    return [
        reference.evidence.decode(next(outputs), target, thresholds) if reference.has_open_eye else reference.assessment
        for reference in references
    ]


def apply_calibrations[T: Assessment](assessment: T, calibrations: Sequence[Calibration]) -> T:
    for calibration in calibrations:
        if assessment.p_correct is None or not assessment.likely_error:
            break
        probability = float(sigmoid(calibration.compute_logit(assessment)))
        if not (may_increase := can_increase(assessment)):
            probability = min(probability, assessment.p_correct)
        is_accepted = probability >= calibration.accept and (may_increase or assessment.verdict == Verdict.ACCEPT)
        assessment = assessment.update_verdict(probability, None if is_accepted else assessment.likely_error)
    return assessment
