"""Public functions for verification (1:1) and identification (1:N)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from irisure.api.encoding import EyeSource, encode, encode_all, get_default_encoder
from irisure.arguments import validate_arguments
from irisure.recognition.codes import DEFAULT_FMR
from irisure.recognition.gallery import Gallery
from irisure.recognition.scoring import Comparison
from irisure.recognition.search import Search
from irisure.recognition.template import Template
from irisure.runs.encode_task import StrPath


@dataclass(frozen=True)
class Candidate(Comparison):
    """One result of `search`: a `Comparison` with its reference.

    Attributes
    ----------
    reference : Template
        The gallery template that the probe was compared with.

    Examples
    --------
    >>> [candidate.reference.identity for candidate in irisure.search("probe.png", gallery) if candidate.match]
    ['017/left']
    """

    reference: Template


@validate_arguments
def compare(
    probe: EyeSource,
    reference: EyeSource,
    *,
    include_rejected: bool = False,
    fmr: float = DEFAULT_FMR,
    model: StrPath | None = None,
) -> Comparison:
    """Compute the Hamming distance between two eyes, and decide whether they match.

    Parameters
    ----------
    probe, reference : Template, or any `source` of `encode`
        An input that is not a template is encoded with the other one's built-in encoder.
    include_rejected : bool, optional
        Also compute a distance for rejected segmentations. They never match.
    fmr : float, optional
        False match rate, between 0 and 1, that sets the threshold.
    model : str or path-like, optional
        As for `encode`.

    Returns
    -------
    Comparison

    Raises
    ------
    IrisureError
        If an input cannot be read, or the templates come from different encoders.

    Examples
    --------
    >>> first, second = (irisure.render_eye(irisure.EyeScene(seed=seed)).image for seed in (1, 2))
    >>> irisure.compare(first, second).match
    True
    """
    encoder_info = next((eye.encoder_info for eye in (probe, reference) if isinstance(eye, Template)), None)
    encoder = get_default_encoder([probe, reference], model) or (encoder_info.name if encoder_info else None)
    query = Search(
        _to_gallery(probe, encoder, model), _to_gallery(reference, encoder, model), None, include_rejected, fmr
    )
    ((_, scores),) = query.iterate_blocks([0])
    return scores.get_comparison(0, query.threshold)


@validate_arguments
def search(
    probe: EyeSource,
    gallery: Gallery | Iterable[Template],
    *,
    top: int = 1,
    include_rejected: bool = False,
    fmr: float = DEFAULT_FMR,
    threads: int = 1,
    model: StrPath | None = None,
) -> list[Candidate]:
    """Find the identities in a gallery that are nearest to a probe.

    Parameters
    ----------
    probe : Template, or any `source` of `encode`
        The eye to identify.
    gallery : Gallery or iterable of Template
        The references.
    top : int, optional
        Maximum number of identities to return. Each is represented by its nearest template.
    include_rejected : bool, optional
        Also compute a distance for rejected segmentations. They never match.
    fmr : float, optional
        Probability that an impostor matches any reference in the gallery.
    threads : int, optional
        Number of threads.
    model : str or path-like, optional
        As for `encode`.

    Returns
    -------
    list of Candidate
        Sorted by distance, and empty if no pair can be compared. The nearest is not necessarily a `match`.

    Examples
    --------
    >>> for candidate in irisure.search("probe.png", irisure.load_templates("templates"), top=3):
    ...     print(candidate.reference.identity, candidate.distance, candidate.match)
    """
    gallery = Gallery.from_templates(gallery)
    encoder = get_default_encoder([probe], model) or (gallery.encoder_info.name if gallery.encoder_info else None)
    query = Search(_to_gallery(probe, encoder, model), gallery, top, include_rejected, fmr)
    ((_, scores),) = query.iterate_blocks([0], threads)
    return [
        Candidate(**vars(scores.get_comparison(row, query.threshold)), reference=gallery[index])
        for row, index in enumerate(scores.reference_index)
        if index >= 0
    ]


@validate_arguments
def compute_distances(
    probes: StrPath | Iterable[EyeSource],
    references: StrPath | Iterable[EyeSource] | None = None,
    *,
    include_rejected: bool = False,
    threads: int = 1,
    model: StrPath | None = None,
) -> NDArray[np.float64]:
    """Compute the Hamming distance of every probe to every reference.

    Parameters
    ----------
    probes, references : Gallery, or any `inputs` of `encode_all`
        Without `references`, the probes are compared among themselves in half the time, and the diagonal is NaN.
    include_rejected : bool, optional
        Also compute a distance for rejected segmentations.
    threads : int, optional
        Number of threads.
    model : str or path-like, optional
        As for `encode`.

    Returns
    -------
    (probes, references) ndarray of float64
        The distances of `compare`, and NaN for a pair that was not compared.

    Examples
    --------
    >>> gallery = irisure.encode_all(irisure.render_eye(irisure.EyeScene(seed=seed)).image for seed in range(3))
    >>> irisure.compute_distances(gallery).shape
    (3, 3)
    """
    reference_gallery = None if references is None else encode_all(references, model=model)
    return Search(encode_all(probes, model=model), reference_gallery, None, include_rejected).compute_matrix(threads)


def _to_gallery(source: EyeSource, encoder: str | None, model: StrPath | None) -> Gallery:
    if not isinstance(source, Template):
        source = encode(source, encoder=encoder, model=model)
    return Gallery.from_templates([source])
