"""Public functions that compute iris codes."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

from irisure.api.arguments import create_executor_config
from irisure.api.segmentation import segment
from irisure.arguments import validate_arguments
from irisure.errors import ChoiceError, IrisureError
from irisure.io.images import ImageSource
from irisure.io.video import is_video
from irisure.models.bundle import BundleSource, load_bundle
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.result import Result
from irisure.recognition.encoders import LOG_GABOR, EncoderSource, load_encoder
from irisure.recognition.gallery import Gallery
from irisure.recognition.template import Template, require_same_encoder
from irisure.runs.encode_task import EncodingSettings, StrPath
from irisure.runs.encoding import encode_result, segment_best_frames
from irisure.runs.encoding_batch import Sources, encode_sources, find_sources, resolve_encoder
from irisure.structures.options import IdentityScope

type EyeSource = ImageSource | Result | Template


def get_default_encoder(sources: Iterable[EyeSource], model: BundleSource) -> str | None:
    """Return log-Gabor where a synthetic bundle is in use, since the learned encoder was trained on real images."""
    is_synthetic = any(isinstance(source, Result) and source.has_synthetic_origin for source in sources)
    return LOG_GABOR if is_synthetic or (model and load_bundle(model).has_synthetic_origin) else None


@validate_arguments
def encode(
    source: EyeSource, *, identity: str = "", encoder: EncoderSource = None, model: BundleSource = None
) -> Template:
    """Compute the iris code of one eye.

    Parameters
    ----------
    source : path, (H, W) or (H, W, 3) ndarray, PIL image, Result or Template
        An image, a video (its best frame is used), or a result of `segment`, `check` or `select`.
        A template is returned with `identity` applied.
    identity : str, optional
        Label shared by all templates of this eye.
    encoder : str or path-like, optional
        "learned", "log-gabor", or a directory written by ``irisure train-encoder``. The default is "learned", or
        "log-gabor" with the synthetic bundle and for its results.
    model : str or path-like, optional
        Bundle directory for segmentation, or "synthetic".

    Returns
    -------
    Template
        If the image has no usable eye, the template matches nothing.

    Raises
    ------
    IrisureError
        If `source` cannot be read.

    Examples
    --------
    >>> template = irisure.encode(irisure.render_eye(irisure.EyeScene()).image)
    >>> template.code.shape
    (2, 128)
    """
    if isinstance(source, Template):
        if encoder:
            require_same_encoder(source.encoder_info, load_encoder(encoder).info, "this template and new ones")
        return replace(source, identity=identity) if identity else source
    path = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
    if os.path.isdir(path):
        raise IrisureError(f"{path}: is a directory; use `encode_all` for image directories, runs and templates")
    loaded_encoder = load_encoder(encoder or get_default_encoder([source], model))
    if is_video(path):
        source = segment_best_frames(IrisPipeline.load(model), path, 1)[0]
    result = source if isinstance(source, Result) else segment(source, model=model)
    frame, eye = ("" if value is None else str(value) for value in (result.frame, result.eye))
    template = encode_result(loaded_encoder, result)
    return replace(template, image=path or result.path or "", frame=frame, eye=eye or result.side, identity=identity)


@validate_arguments
def encode_all(
    inputs: StrPath | Iterable[EyeSource],
    *,
    identities: StrPath | Iterable[object] | None = None,
    identity_scope: str | None = None,
    encoder: StrPath | None = None,
    model: StrPath | None = None,
    jobs: int | None = 1,
) -> Gallery:
    """Compute the iris codes of many eyes.

    Parameters
    ----------
    inputs : path, iterable of paths, or iterable of results, arrays or templates
        Paths are images, videos, directories of them, runs and template directories.
    identities : str, path-like or iterable, optional
        "folders" to label each eye by its directory, the path of a manifest with an ``identity`` column, or one label
        per template.
    identity_scope : {"global", "set"}, optional
        Whether equal identities in two values of the manifest's ``set`` column are one eye. Required if there are any.
    encoder : str or path-like, optional
        As for `encode`. The default is the encoder of the stored templates in `inputs`, if there are any.
    model : str or path-like, optional
        Bundle directory for segmentation, or "synthetic".
    jobs : int or None
        As for `segment_batch`. It applies to paths.

    Returns
    -------
    Gallery
        In the order of `inputs`, except that template directories come first. A video contributes its three best
        frames, and an unreadable file a template with the verdict "error".

    Examples
    --------
    >>> gallery = irisure.encode_all("eyes", identities="folders")
    >>> candidates = irisure.search("probe.png", gallery)
    """
    scope = None if identity_scope is None else IdentityScope(identity_scope)
    if not (identities is None or isinstance(identities, str | os.PathLike)):
        gallery = encode_all(inputs, identity_scope=scope, encoder=encoder, model=model, jobs=jobs)
        return _apply_labels(gallery, list(identities))
    sources = _collect_sources([inputs] if isinstance(inputs, str | os.PathLike) else inputs, encoder, model)
    if identities and not all(sources.list_images()):
        raise ChoiceError(f"identities is {identities!r}, but an input in memory has no path; pass a list of labels")
    settings = EncodingSettings(encoder, model, identities, executor=create_executor_config(jobs), identity_scope=scope)
    settings = resolve_encoder(settings, sources)
    return sources.get_stored_gallery(settings) or Gallery.from_templates(encode_sources(sources, settings))


def _collect_sources(inputs: Iterable[EyeSource], encoder: StrPath | None, model: StrPath | None) -> Sources:
    """Encode the inputs in memory as they arrive, so that a stream of results is never held at once."""
    if isinstance(inputs, Gallery):
        return Sources([inputs])
    paths: list[str] = []

    def encode_in_memory() -> Iterator[Template]:
        for source in inputs:
            if isinstance(source, str | os.PathLike):
                paths.append(os.fspath(source))
            else:
                yield encode(source, encoder=encoder, model=model)

    gallery = Gallery.from_templates(encode_in_memory())
    if paths and gallery:
        raise ChoiceError("inputs mixes paths with inputs in memory; pass the paths through `segment_batch` first")
    return find_sources(paths) if paths else Sources([gallery])


def _apply_labels(gallery: Gallery, labels: list[object]) -> Gallery:
    if len(labels) != len(gallery):
        raise ChoiceError(f"identities has {len(labels):,} labels, but the inputs gave {len(gallery):,} templates")
    return Gallery.from_templates(
        replace(template, identity="" if label is None else str(label))
        for template, label in zip(gallery, labels, strict=True)
    )
