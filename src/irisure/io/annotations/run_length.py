"""Run-length encoding of binary masks."""

from collections.abc import Sequence

import numpy as np

from irisure.arrays import Mask


def decode_run_lengths(lengths: Sequence[int], pixel_count: int) -> Mask:
    """Expand alternating runs of False and True to a flat mask."""
    runs = np.array(lengths, np.int64)
    if runs.min() < 0 or runs.max() > pixel_count or runs.sum() != pixel_count:
        raise ValueError(f"run lengths must be nonnegative and sum to the mask's {pixel_count} pixels")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs)


def encode_run_lengths(flat_mask: Mask) -> list[int]:
    transitions = np.flatnonzero(np.diff(flat_mask, prepend=False))
    return np.diff(transitions, prepend=0, append=len(flat_mask)).tolist()
