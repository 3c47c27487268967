"""The assessor of Mahadeo et al.: an RBF SVM on the robust variants of their features."""

from irisure.assessment.robust_features import extract_robust_features
from irisure.geometry.pyramid import ImagePyramid
from irisure.models.svm import PAPER_MODELS_DIRECTORY, load_svm
from irisure.structures.segmentation import Segmentation
from irisure.verdict import Assessment, Reason, Verdict


def assess_with_svm(pyramid: ImagePyramid, segmentation: Segmentation) -> Assessment:
    """Classify `segmentation` as correct or failed. The SVM predicts neither `expected_iou` nor an error class."""
    svm = load_svm(PAPER_MODELS_DIRECTORY / "mahadeo.npz")
    p_correct = float(svm.predict_probability(extract_robust_features(pyramid, segmentation)))
    if p_correct >= 0.5:
        return Assessment(Verdict.ACCEPT, p_correct)
    return Assessment(Verdict.REJECT, p_correct, reason=Reason.LOOKS_WRONG)
