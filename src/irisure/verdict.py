"""Verdicts, reason codes and the assessment of a segmentation."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self


class Verdict(StrEnum):
    """The decision on one segmentation. Members equal the strings in the `verdict` column of results.csv.

    Attributes
    ----------
    ACCEPT
        The segmentation is predicted to be correct.
    REJECT
        The segmentation may be incorrect; `Reason` names the most probable error.
    NO_EYE
        No open eye was detected.
    ERROR
        The input could not be processed. Batches and runs record it; a function of one image raises `IrisureError`.

    Examples
    --------
    >>> Verdict.ACCEPT == "accept"
    True
    """

    ACCEPT = "accept"
    REJECT = "reject"
    NO_EYE = "no_eye"
    ERROR = "error"


class Reason(StrEnum):
    """Why a result was not accepted. Members equal the strings in the `reason` column of results.csv.

    The members from `PUPIL_BOUNDARY` to `IRIS_TOO_SMALL` accompany `Verdict.REJECT`, `EYE_CLOSED` and `EYE_NOT_FOUND`
    accompany `Verdict.NO_EYE` or, if uncertain, `Verdict.REJECT`, and the others accompany `Verdict.ERROR`.
    docs/columns.md describes them.

    Examples
    --------
    >>> Reason("upper_lid") is Reason.UPPER_LID
    True
    """

    PUPIL_BOUNDARY = "pupil_boundary"
    IRIS_BOUNDARY = "iris_boundary"
    UPPER_LID = "upper_lid"
    LOWER_LID = "lower_lid"
    LOOKS_WRONG = "looks_wrong"
    NEIGHBOURS_WRONG = "neighbours_wrong"
    MASK_EMPTY = "mask_empty"
    MASK_FULL = "mask_full"
    IRIS_TOO_SMALL = "iris_too_small"
    EYE_CLOSED = "eye_closed"
    EYE_NOT_FOUND = "eye_not_found"
    FILE_MISSING = "file_missing"
    FILE_EMPTY = "file_empty"
    FILE_UNREADABLE = "file_unreadable"
    FILE_CHANGED = "file_changed"
    NOT_AN_IMAGE = "not_an_image"
    IMAGE_DAMAGED = "image_damaged"
    IMAGE_TOO_LARGE = "image_too_large"
    CLIP_DAMAGED = "clip_damaged"
    MASK_MISSING = "mask_missing"
    MASK_AMBIGUOUS = "mask_ambiguous"
    MASK_SIZE = "mask_size"
    NO_FRAMES = "no_frames"
    ROI_OUTSIDE = "roi_outside"
    WORKER_LOST = "worker_lost"
    INTERNAL_ERROR = "internal_error"


ERROR_CLASSES = (Reason.PUPIL_BOUNDARY, Reason.IRIS_BOUNDARY, Reason.UPPER_LID, Reason.LOWER_LID)
MIN_LOCATED_PROBABILITY = 0.5
PARTS_BY_TARGET = {"all": ("p_pupil", "p_iris", "p_eyelids"), "pupil": ("p_pupil",), "iris": ("p_iris", "p_eyelids")}


@dataclass(frozen=True, eq=False)
class Assessment:
    """The verdict on one segmentation. The estimates are None if no open eye was detected."""

    verdict: Verdict
    p_correct: float | None = None
    expected_iou: float | None = None
    reason: Reason | None = None
    p_pupil: float | None = None  # probability that the pupil is correct, regardless of limbus and eyelids
    p_iris: float | None = None  # the same for the limbus
    p_eyelids: float | None = None  # the same for both eyelids
    pupil_diameter_error: float | None = None  # half-width of a 90% interval, in pixels
    embedding: tuple[float, ...] = field(default=(), repr=False)  # the assessor's hidden features, for calibration
    likely_error: Reason | None = field(default=None, repr=False)  # most probable error class, even if accepted
    target: str = field(default="all", repr=False)  # a `Target`: the parts that `verdict` and `p_correct` cover
    is_pupil_invisible: bool = field(default=False, repr=False)  # so that `p_pupil` must not increase
    signature: bytes = field(default=b"", repr=False)  # of a video frame's segmentation, until it is smoothed

    def update_verdict(self, p_correct: float, reason: Reason | None) -> Self:
        """Return a copy that is rejected for `reason`, or accepted if that is None.

        A part is at least as probable as the whole, so the covered parts' probabilities rise with `p_correct`.
        """
        parts: dict[str, Any] = {
            name: p_correct if self.target == "pupil" else max(probability, p_correct)
            for name in PARTS_BY_TARGET[self.target]
            if (probability := getattr(self, name)) is not None
        }
        verdict = Verdict.REJECT if reason else Verdict.ACCEPT
        return replace(self, verdict=verdict, p_correct=p_correct, reason=reason, **parts)


def is_located(assessment: Assessment) -> bool:
    """Whether the position of an eye with this assessment is reliable enough to identify and follow the eye."""
    return max(assessment.p_correct or 0, assessment.p_pupil or 0) >= MIN_LOCATED_PROBABILITY


def can_increase(assessment: Assessment) -> bool:
    """Whether a calibration or temporal smoothing may raise `p_correct`.

    Neither knows about a closed eye, a non-eye, an iris that is too small, or a pupil without an edge.
    """
    is_pupil_estimated = assessment.is_pupil_invisible and assessment.target != "iris"
    return not is_pupil_estimated and (assessment.likely_error or assessment.reason) in (None, *ERROR_CLASSES)
