"""The iris code layout and the match threshold.

An iris code is a uint32 array of shape (2, 128): code bits, then mask bits. Each word holds one polar angle.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from irisure.arrays import Mask
from irisure.errors import ChoiceError

type Codes = NDArray[np.uint32]  # (2, 128) or (count, 2, 128)

ANGLE_COUNT, BITS_PER_ANGLE = 128, 32
CODE_SHAPE = (2, ANGLE_COUNT)
DEGREES_PER_SHIFT = 360 / ANGLE_COUNT
MAX_SHIFT = 12  # in each direction, to compensate for rotation
MIN_BIT_COUNT = 200  # codes with fewer jointly unmasked bits have no distance
NOMINAL_BIT_COUNT = 1000  # below this, random agreement is more likely, so the distance is scaled towards 0.5
DEFAULT_FMR = 1e-5
DEFAULT_BEST_FRAMES = 3  # encoded per video
_SHIFT_COUNT = 2 * MAX_SHIFT + 1


def pack_code(bits: Mask, mask: Mask) -> Codes:
    """Pack two boolean arrays of shape (BITS_PER_ANGLE, ANGLE_COUNT) into one iris code."""
    planes = np.array([bits & mask, mask]).transpose(0, 2, 1)
    return np.ascontiguousarray(np.packbits(planes, axis=-1, bitorder="little")).view("<u4")[..., 0]


@dataclass(frozen=True)
class EncoderInfo:
    """Identifies the encoder of a template. Codes are comparable only if their fingerprints are equal."""

    name: str
    fingerprint: str
    impostor_std: float  # of impostor distances at one shift, modelled as normal with mean 0.5

    def to_dict(self) -> dict[str, Any]:
        """Serialize with the keys of `templates.json`."""
        return {"name": self.name, "fingerprint": self.fingerprint, "spread": self.impostor_std}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> EncoderInfo:
        """Invert `to_dict`. Invalid content raises KeyError, TypeError or ValueError."""
        if not 0 < (impostor_std := float(stored["spread"])) < 1:
            raise ValueError(f"the encoder's `spread` must be between 0 and 1, got {impostor_std}")
        return cls(str(stored["name"]), str(stored["fingerprint"]), impostor_std)

    def compute_threshold(self, fmr: float = DEFAULT_FMR, gallery_size: int = 1) -> float:
        """Return the distance at which an impostor matches any of `gallery_size` references with probability `fmr`."""
        validate_fmr(fmr)
        return 0.5 - self.impostor_std * _compute_z_score(fmr / max(gallery_size, 1))


def validate_fmr(fmr: float) -> None:
    if not 0 < fmr < 1:
        raise ChoiceError(f"the false match rate (fmr) must be between 0 and 1, got {fmr}")


def compute_impostor_std(distance: float, fmr: float) -> float:
    """Return the `EncoderInfo.impostor_std` for which `distance` is the threshold at `fmr`."""
    return (0.5 - distance) / _compute_z_score(fmr)


def _compute_z_score(fmr: float) -> float:
    # Bonferroni correction: every shift can produce a false match.
    return -NormalDist().inv_cdf(max(fmr / _SHIFT_COUNT, math.ulp(0)))
