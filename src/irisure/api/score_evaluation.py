"""The public functions that compute recognition error rates."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from irisure.arguments import validate_arguments
from irisure.arrays import FloatArray
from irisure.datasets.identities import IdentityLabel
from irisure.errors import ChoiceError
from irisure.evaluation.rates import ScoredPairs
from irisure.evaluation.score_evaluation import ScoreEvaluation
from irisure.evaluation.score_reading import ScoreTable, read_scores
from irisure.recognition.gallery import Gallery
from irisure.recognition.template import Template
from irisure.runs.encode_task import StrPath
from irisure.structures.options import IdentityScope


@validate_arguments
def evaluate_scores(
    genuine: ArrayLike,
    impostor: ArrayLike,
    *,
    genuine_subjects: ArrayLike | None = None,
    impostor_subjects: ArrayLike | None = None,
    similarity: bool = False,
) -> ScoreEvaluation:
    """Compute the EER, d′ and DET curve of any matcher's scores.

    Parameters
    ----------
    genuine, impostor : array-like
        The distances of the mated and of the non-mated pairs. NaN or None is a pair that was not compared.
    genuine_subjects : (genuine,) array-like, optional
    impostor_subjects : (impostor, 2) array-like, optional
        The subjects of each pair. Without them the intervals resample pairs, which makes them too narrow.
    similarity : bool
        Whether a higher score means a better match.

    Returns
    -------
    ScoreEvaluation

    Examples
    --------
    >>> irisure.evaluate_scores([0.1, 0.2, 0.3, 0.45], [0.4, 0.46, 0.47, 0.48]).eer
    0.25
    """
    sign = -1 if similarity else 1
    distances = [
        _to_distances(name, scores, sign).ravel() for name, scores in (("genuine", genuine), ("impostor", impostor))
    ]
    genuine_count, impostor_count = map(len, distances)
    subjects = np.arange(genuine_count + impostor_count).repeat(2)
    if genuine_subjects is not None or impostor_subjects is not None:
        mates, others = np.asarray(genuine_subjects), np.asarray(impostor_subjects)
        if mates.shape != (genuine_count,) or others.shape != (impostor_count, 2):
            raise ChoiceError(
                f"genuine_subjects and impostor_subjects have the shapes {mates.shape} and {others.shape}, "
                f"but the scores need ({genuine_count},) and ({impostor_count}, 2)"
            )
        subjects = np.unique(np.append(mates.repeat(2), others), return_inverse=True)[1]
    is_genuine = np.arange(genuine_count + impostor_count) < genuine_count
    pairs = ScoredPairs(np.concatenate(distances), is_genuine, subjects.reshape(-1, 2))
    return ScoreEvaluation(pairs, is_similarity=similarity)


@validate_arguments
def evaluate_distances(
    distances: ArrayLike, probes: Iterable[object], references: Iterable[object] | None = None
) -> ScoreEvaluation:
    """Compute the error rates of a distance matrix, with intervals by subject and the rank-1 rate.

    Parameters
    ----------
    distances : (probes, references) array-like
        As `compute_distances` returns it.
    probes, references : Gallery, or iterable of templates or identity labels
        Templates also supply the subject and `p_correct`. Those without an identity are left out. Without
        `references`, the matrix is of the probes among themselves, and each pair above its diagonal counts once.

    Returns
    -------
    ScoreEvaluation

    Examples
    --------
    >>> gallery = irisure.encode_all("eyes", identities="folders")
    >>> print(irisure.evaluate_distances(irisure.compute_distances(gallery), gallery))
    """
    matrix, rows = _to_distances("distances", distances), list(probes)
    columns = rows if references is None or (references is probes and isinstance(probes, Gallery)) else list(references)
    if matrix.shape != (len(rows), len(columns)):
        raise ChoiceError(f"distances has the shape {matrix.shape}, but the labels need {len(rows), len(columns)}")
    if columns is rows:
        indices = np.column_stack(np.triu_indices(len(rows), 1))
        pair_distances, samples = matrix[tuple(indices.T)], rows
    else:
        indices = np.indices(matrix.shape).reshape(2, -1).T + np.array([0, len(rows)])
        pair_distances, samples = matrix.ravel(), rows + columns
    p_correct = np.array([sample.p_correct if isinstance(sample, Template) else None for sample in samples], float)
    table = ScoreTable.from_labels(pair_distances, indices, list(map(_to_label, samples)), p_correct)
    return ScoreEvaluation.from_table(table, "distances")


@validate_arguments
def evaluate_score_file(
    path: StrPath, *, identities: StrPath | None = None, identity_scope: str | None = None
) -> ScoreEvaluation:
    """Compute the error rates of a table with the columns ``probe``, ``reference`` and ``distance``.

    Parameters
    ----------
    path : path
        As ``irisure match`` writes it.
    identities : "folders" or path, optional
    identity_scope : {"global", "set"}, optional
        As ``--identities`` and ``--identity-scope``. They replace the identities in the file.

    Returns
    -------
    ScoreEvaluation

    Examples
    --------
    >>> irisure.evaluate_score_file("scores.csv").eer_interval
    """
    scope = IdentityScope(identity_scope) if identity_scope else None
    table = read_scores(Path(path), os.fspath(identities) if identities else None, scope)
    return ScoreEvaluation.from_table(table, os.fspath(path))


def _to_distances(name: str, scores: ArrayLike, sign: int = 1) -> FloatArray:
    try:
        distances = sign * np.asarray(scores, float)
    except (TypeError, ValueError) as error:
        raise ChoiceError(f"{name} must be a list or an array of numbers ({error})") from error
    if not distances.size:
        raise ChoiceError(f"{name} is empty")
    return np.where(np.isfinite(distances), distances, np.inf)


def _to_label(sample: object) -> IdentityLabel:
    if isinstance(sample, Template):
        return IdentityLabel(sample.identity, sample.person or sample.identity)
    return IdentityLabel() if sample is None else IdentityLabel(str(sample), str(sample))
