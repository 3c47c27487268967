"""Masked fractional Hamming distance of one iris code to many, minimized over circular shifts."""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import intrinsic

from irisure.arrays import FloatArray
from irisure.compilation import compile_kernel
from irisure.recognition.codes import ANGLE_COUNT, MAX_SHIFT, MIN_BIT_COUNT, NOMINAL_BIT_COUNT, Codes

DECIMALS = 5  # distances are rounded here, so that a score file and memory give the same match decision
_WORD_COUNT = ANGLE_COUNT // 2  # 64-bit words
_SHIFTS = np.array(sorted(range(-MAX_SHIFT, MAX_SHIFT + 1), key=abs))  # the smaller shift wins a tie
_SHIFTED_INDICES = (np.arange(ANGLE_COUNT) + _SHIFTS[:, None]) % ANGLE_COUNT


class Distances(NamedTuple):
    """One value per reference. The distance is infinite if `bit_count` is below MIN_BIT_COUNT."""

    distance: FloatArray
    shift: FloatArray  # of the probe relative to the reference, from +x towards +y, in fractions of a step
    bit_count: FloatArray


def compute_hamming_distances(probe: Codes, references: Codes) -> Distances:
    """Compare a (2, 128) probe with (N, 2, 128) references. Releases the GIL."""
    shifted_probes = np.ascontiguousarray(probe[:, _SHIFTED_INDICES].transpose(1, 0, 2)).view(np.uint64)
    reference_words = np.ascontiguousarray(references).view(np.uint64)
    reference_words.flags.writeable = False  # like a memory map, so that Numba compiles one signature
    distances, shifts, bit_counts = _scan_references(shifted_probes, reference_words)
    return Distances(distances.round(DECIMALS), shifts, bit_counts)


@intrinsic
def _count_ones(_context: Any, _word: Any) -> Any:
    return numba.int64(numba.uint64), lambda _context, builder, _signature, words: builder.ctpop(words[0])


@compile_kernel
def _scan_references(shifted_probes: FloatArray, references: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    count = len(references)
    distances, shifts, bit_counts = np.empty(count), np.empty(count), np.empty(count, np.int64)
    profile = np.full(2 * MAX_SHIFT + 3, math.inf)  # distance by shift; negative shifts index from the end
    for index in range(count):
        code, mask = references[index, 0], references[index, 1]
        min_distance, best_shift, best_bit_count = math.inf, 0, 0
        for shift_index in range(len(shifted_probes)):
            shift, distance = _SHIFTS[shift_index], math.inf
            probe_code, probe_mask = shifted_probes[shift_index, 0], shifted_probes[shift_index, 1]
            bit_count = mismatch_count = 0
            for word in range(_WORD_COUNT):
                joint_mask = probe_mask[word] & mask[word]
                bit_count += _count_ones(joint_mask)  # type: ignore[call-arg]
                mismatch_count += _count_ones(joint_mask & (probe_code[word] ^ code[word]))
            if bit_count >= MIN_BIT_COUNT:
                distance = 0.5 + (mismatch_count / bit_count - 0.5) * math.sqrt(min(bit_count / NOMINAL_BIT_COUNT, 1.0))
                if distance < min_distance:
                    min_distance, best_shift, best_bit_count = distance, shift, bit_count
            elif min_distance == math.inf:
                best_bit_count = max(best_bit_count, bit_count)
            profile[shift] = distance
        # The vertex of the parabola through the minimum and its neighbors, unless one of them has no distance.
        before, after = profile[best_shift - 1] - min_distance, profile[best_shift + 1] - min_distance
        offset = (before - after) / (2 * (before + after)) if 0 < before + after < math.inf else 0.0
        distances[index], shifts[index], bit_counts[index] = min_distance, best_shift + offset, best_bit_count
    return distances, shifts, bit_counts
