"""Writes comparison scores as CSV, about as fast as they are computed."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from irisure.errors import IrisureError
from irisure.io.tables import escape_formula
from irisure.io.writing import open_atomic, require_replaceable
from irisure.recognition.codes import ANGLE_COUNT, BITS_PER_ANGLE, DEGREES_PER_SHIFT, MAX_SHIFT
from irisure.recognition.gallery import Gallery
from irisure.recognition.hamming import DECIMALS
from irisure.recognition.scoring import COMPARISON_FAILURES, Scores
from irisure.recognition.search import ScoreBlock, Search

MATCH, NO_MATCH = "match", "no_match"
_HEADER_PATTERN = re.compile(rb"probe,reference,distance[,\r\n]")
_TENTHS_PER_SHIFT = 10 * DEGREES_PER_SHIFT  # rotations are written in tenths of a degree
_MAX_TENTHS = math.ceil(MAX_SHIFT * _TENTHS_PER_SHIFT)
_METADATA_KEYS = ("identity", "person", "eye", "frame")
_COLUMNS = (
    *("probe", "reference", "distance", "match", "rotation", "bits", "reason"),
    *(f"{role}_{key}" for role in ("probe", "reference") for key in _METADATA_KEYS),
)


def validate_score_path(path: Path) -> None:
    """Raise unless `path` is writable and is new, empty or an earlier score file."""
    if path.is_dir():
        raise IrisureError(f"{path}: is a directory; --output must be a file path")
    require_replaceable(path)
    if path.is_file():
        with path.open("rb") as file:
            prefix = file.read(64)
        if prefix and not _HEADER_PATTERN.match(prefix):
            raise IrisureError(f"{path}: exists and is not a score file; choose another --output")


def write_scores(path: Path, search: Search, blocks: Iterable[ScoreBlock]) -> Counter[str]:
    """Write the score file, and return the row counts of matches, non-matches and each failure."""
    counts, match_count = np.zeros(len(COMPARISON_FAILURES), int), 0
    formatter = _RowFormatter(search)
    with open_atomic(path) as file:
        rank_column = ["rank"] if search.top else []
        file.write(",".join((*_COLUMNS, *rank_column, "probe_p_correct", "reference_p_correct")) + "\r\n")
        for probe_index, scores in blocks:
            file.write(formatter.format_rows(probe_index, scores))
            counts += np.bincount(scores.failure_index, minlength=len(COMPARISON_FAILURES))
            match_count += int(scores.find_matches(search.threshold).sum())
    failure_counts = {str(COMPARISON_FAILURES[index]): int(counts[index]) for index in np.flatnonzero(counts) if index}
    return Counter({MATCH: match_count, NO_MATCH: int(counts[0]) - match_count, **failure_counts})


class _RowFormatter:
    """Formats fields through lookup tables, because formatting a number costs more than a comparison.

    Index -1 of `distances`, `rotations` and `references` is the empty field.
    """

    def __init__(self, search: Search) -> None:
        self.search = search
        self.distances = _to_array([*(f"{n / 10**DECIMALS:.{DECIMALS}f}," for n in range(10**DECIMALS + 1)), ","])
        self.matches = _to_array(["0,", "1,"])
        self.rotations = _to_array([*(f"{n / 10:.1f}," for n in range(-_MAX_TENTHS, _MAX_TENTHS + 1)), ","])
        self.bit_counts = _to_array(f"{n}," for n in range(BITS_PER_ANGLE * ANGLE_COUNT + 1))
        self.reasons = _to_array(f"{failure or ''}," for failure in COMPARISON_FAILURES)

    @cached_property
    def references(self) -> NDArray[np.object_]:
        gallery = self.search.gallery
        return _to_array(_format_template(gallery, index) for index in (*range(len(gallery)), -1))

    def format_rows(self, probe_index: int, scores: Scores) -> str:
        search, compared = self.search, np.isfinite(scores.distance)
        probe_name, probe_metadata, probe_p_correct = _format_template(search.probes, probe_index)
        if search.top:  # few references of a large gallery appear, so they are formatted on demand
            references = _to_array(_format_template(search.gallery, index) for index in scores.reference_index)
            ranks = _to_array(f",{rank if is_ranked else ''}" for rank, is_ranked in enumerate(compared, 1))
        else:
            references, ranks = self.references[scores.reference_index], _to_array([""])
        columns = (
            probe_name,
            references[:, 0],
            self.distances[np.where(compared, np.rint(scores.distance * 10**DECIMALS), -1).astype(int)],
            self.matches[scores.find_matches(search.threshold).astype(int)],
            self.rotations[np.where(compared, np.rint(scores.shift * _TENTHS_PER_SHIFT) + _MAX_TENTHS, -1).astype(int)],
            self.bit_counts[scores.bit_count],
            self.reasons[scores.failure_index],
            probe_metadata + ",",
            references[:, 1],
            ranks + f",{probe_p_correct},",
            references[:, 2],
            "\r\n",
        )
        fields = np.empty((len(compared), len(columns)), object)
        for index, column in enumerate(columns):
            fields[:, index] = column
        return "".join(fields.ravel().tolist())


def _format_template(gallery: Gallery, index: int) -> tuple[str, str, str]:
    """Return a template's name field, its joined metadata fields and its `p_correct`. Index -1 gives empty fields."""
    entry = gallery.read_entry(index) if index >= 0 else {}
    metadata = ",".join(_quote_field(entry.get(key, "")) for key in _METADATA_KEYS)
    return _quote_field(entry.get("image", "")) + ",", metadata, _quote_field(entry.get("p_correct", ""))


def _quote_field(text: str) -> str:
    text = escape_formula(text)
    return '"' + text.replace('"', '""') + '"' if any(character in text for character in ',"\r\n') else text


def _to_array(values: Iterable[object]) -> NDArray[np.object_]:
    return np.array(list(values), object)
