"""Combines Hamming distances and segmentation verdicts into match decisions."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from irisure.arrays import FloatArray, Mask
from irisure.recognition.codes import DEGREES_PER_SHIFT
from irisure.recognition.gallery import VERDICTS, Gallery
from irisure.recognition.hamming import compute_hamming_distances


class ComparisonFailure(StrEnum):
    """The reason why a pair cannot match at any distance."""

    PROBE_REJECTED = "probe_rejected"
    PROBE_NO_EYE = "probe_no_eye"
    PROBE_ERROR = "probe_error"
    REFERENCE_REJECTED = "reference_rejected"
    REFERENCE_NO_EYE = "reference_no_eye"
    REFERENCE_ERROR = "reference_error"
    TOO_FEW_BITS = "too_few_bits"
    EMPTY_GALLERY = "empty_gallery"


# A probe's verdict index is also its index here. A reference's is offset by _REFERENCE_OFFSET.
COMPARISON_FAILURES = (None, *ComparisonFailure)
_REFERENCE_OFFSET = len(VERDICTS) - 1


@dataclass(frozen=True)
class Comparison:
    """The result of comparing a probe with a reference.

    Attributes
    ----------
    distance : float or None
        Fractional Hamming distance: about 0.4 for different eyes, and lower for the same eye.
        None if the pair was not compared.
    match : bool
        True if `distance` is at most `threshold` and `reason` is None.
    rotation : float or None
        Rotation of the probe relative to the reference, in degrees from +x towards +y.
    bits : int
        Number of bits that are unmasked in both codes.
    reason : str or None
        Why the pair cannot match at any distance, such as "probe_rejected" or "too_few_bits".
    threshold : float
        The largest matching distance at the requested false match rate.

    Examples
    --------
    >>> comparison = irisure.compare("probe.png", "reference.png")
    >>> print(comparison.reason or comparison.distance)
    """

    distance: float | None
    match: bool
    rotation: float | None
    bits: int
    reason: ComparisonFailure | None
    threshold: float


class Scores(NamedTuple):
    """One probe against several references, one row each. An uncompared pair has an infinite distance."""

    reference_index: FloatArray  # into the gallery, or -1 for no reference
    distance: FloatArray
    shift: FloatArray
    bit_count: FloatArray
    failure_index: FloatArray  # into COMPARISON_FAILURES

    @classmethod
    def from_failure(cls, failure: ComparisonFailure) -> Scores:
        """Create the single row that reports a search with no comparison."""
        return cls(*(np.array([value]) for value in (-1, np.inf, 0, 0, COMPARISON_FAILURES.index(failure))))

    def find_matches(self, threshold: float) -> Mask:
        return (self.distance <= threshold) & (self.failure_index == 0)

    def select_rows(self, rows: FloatArray) -> Scores:
        return Scores(*(column[rows] for column in self))

    def get_comparison(self, row: int, threshold: float) -> Comparison:
        is_compared = np.isfinite(self.distance[row])
        return Comparison(
            distance=float(self.distance[row]) if is_compared else None,
            match=bool(self.find_matches(threshold)[row]),
            rotation=float(self.shift[row] * DEGREES_PER_SHIFT) if is_compared else None,
            bits=int(self.bit_count[row]),
            reason=COMPARISON_FAILURES[self.failure_index[row]],
            threshold=threshold,
        )


def compute_scores(probes: Gallery, probe_index: int, gallery: Gallery, block: slice, max_verdict_index: int) -> Scores:
    """Compare one probe with `gallery[block]`. Pairs with a verdict index above the maximum get no distance."""
    probe_verdict, reference_verdicts = probes.verdict_indices[probe_index], gallery.verdict_indices[block]
    distance, shift, bit_count = compute_hamming_distances(probes.codes[probe_index], gallery.codes[block])
    excluded = np.maximum(probe_verdict, reference_verdicts) > max_verdict_index
    failure_index = np.where(probe_verdict >= reference_verdicts, probe_verdict, reference_verdicts + _REFERENCE_OFFSET)
    failure_index[~excluded & np.isinf(distance)] = COMPARISON_FAILURES.index(ComparisonFailure.TOO_FEW_BITS)
    distance[excluded], bit_count[excluded] = np.inf, 0
    return Scores(np.arange(*block.indices(len(gallery))), distance, shift, bit_count, failure_index)
