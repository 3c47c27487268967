"""Reads a score file and labels each pair as genuine or impostor."""

import math
from array import array
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from irisure.arrays import FloatArray
from irisure.datasets.identities import (
    FROM_DIRECTORIES,
    IdentityLabel,
    find_identities,
    find_score_roots,
    require_unambiguous_identities,
    validate_identity_scope,
)
from irisure.errors import IrisureError
from irisure.evaluation.rates import ScoredPairs
from irisure.io.tables import CsvRow, read_table, resolve_path
from irisure.structures.options import IdentityScope


class _TemplateKey(NamedTuple):
    image: str
    eye: str
    frame: str


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """All rows of a score file."""

    pairs: ScoredPairs
    template_indices: FloatArray  # (pair count, 2): probe and reference
    identity_numbers: FloatArray  # per template; 0 is unknown
    is_ranked: bool  # written with --top, so it has only each probe's nearest references

    @classmethod
    def from_labels(
        cls,
        distances: FloatArray,
        indices: FloatArray,
        labels: list[IdentityLabel],
        p_correct: FloatArray,
        is_ranked: bool = False,
    ) -> ScoreTable:
        """`labels` and `p_correct` have one value per template, and `indices` two templates per pair."""
        identity_numbers = _number_labels([label.identity for label in labels])
        subject_numbers = _number_labels([label.person for label in labels])
        probe_identities, reference_identities = identity_numbers[indices].T
        genuine = (probe_identities == reference_identities) & (probe_identities > 0)
        pairs = ScoredPairs(distances, genuine, subject_numbers[indices], np.minimum(*p_correct[indices].T))
        return cls(pairs, indices, identity_numbers, is_ranked)

    def select_labeled_pairs(self) -> ScoredPairs:
        """Return the pairs of two different templates that both have an identity."""
        probes, references = self.template_indices.T
        has_identity = self.identity_numbers > 0
        return self.pairs.select_rows(has_identity[probes] & has_identity[references] & (probes != references))


def read_scores(path: Path, identities: str | None = None, scope: IdentityScope | None = None) -> ScoreTable:
    """Read a score file. `identities` ("folders" or a manifest) replaces the identities in the file."""
    validate_identity_scope(identities, scope)
    if path.is_dir():
        raise IrisureError(f"{path}: is a directory; expected a score file, as `irisure match` writes")
    index_by_key: dict[tuple[str, str, str], int] = {}
    labels: list[IdentityLabel] = []
    flat_indices, distances, p_correct, is_ranked = array("i"), array("d"), array("d"), False
    for row in read_table(path, "probe"):
        if not {"reference", "distance"} <= set(row.names):
            raise IrisureError(f"{path}: needs the columns probe, reference and distance")
        is_ranked = "rank" in row.names
        distances.append(math.inf if row["distance"].lower() in ("", "inf") else row.parse_number("distance"))
        for role in ("probe", "reference"):
            key = (row[role], _read_label(row, f"{role}_eye"), _read_label(row, f"{role}_frame"))
            if key not in index_by_key:
                index_by_key[key] = len(labels)
                identity = _read_label(row, f"{role}_identity")
                labels.append(IdentityLabel(identity, _read_label(row, f"{role}_person") or identity))
                p_correct.append(row.parse_number(f"{role}_p_correct") if row[f"{role}_p_correct"] else math.nan)
            flat_indices.append(index_by_key[key])
    if not distances:
        raise IrisureError(f"{path}: contains no pairs")
    indices = np.array(flat_indices).reshape(-1, 2)
    if identities:
        labels = _find_labels([_TemplateKey(*key) for key in index_by_key], indices, identities, scope)
    table = ScoreTable.from_labels(np.array(distances), indices, labels, np.array(p_correct), is_ranked)
    if not table.select_labeled_pairs().distance.size:
        hint = "pass --identities folders, or --identities MANIFEST that lists probes and references"
        raise IrisureError(f"{path}: no pair has an identity for both its probe and its reference; {hint}")
    return table


def _read_label(row: CsvRow, column: str) -> str:
    """pandas writes the integers of a column with missing values as floats, so `7.0` is `7`."""
    integer = row[column].removesuffix(".0")
    return integer if integer.isdigit() else row[column]


def _number_labels(labels: list[str]) -> FloatArray:
    """Map equal labels to equal integers, and the empty label to 0."""
    return np.unique(["", *labels], return_inverse=True)[1][1:]


def _find_labels(
    keys: list[_TemplateKey], template_indices: FloatArray, identities: str, scope: IdentityScope | None
) -> list[IdentityLabel]:
    """Return the label that `irisure match --identities` would assign to each template."""
    paths = [str(resolve_path(key.image, Path())) if key.image else "" for key in keys]
    groups = [[index for index in np.unique(column).tolist() if paths[index]] for column in template_indices.T]
    if identities == FROM_DIRECTORIES and any(groups):
        roots = find_score_roots([paths[index] for index in groups[0]], [paths[index] for index in groups[1]])
    else:
        groups, roots = [sorted({*groups[0], *groups[1]})], [""]
    labels = [IdentityLabel()] * len(keys)
    for group, root in zip(groups, roots, strict=True):
        group_labels = find_identities([paths[index] for index in group], identities, root, scope)
        if not scope:
            require_unambiguous_identities(group_labels)
        for index, label in zip(group, group_labels, strict=True):
            labels[index] = IdentityLabel(f"{label.identity}/{keys[index].eye}" if label.identity else "", label.person)
    return labels
