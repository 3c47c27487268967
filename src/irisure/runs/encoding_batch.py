"""Converts images, videos, runs and stored templates to one stream of labeled templates."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from irisure.datasets.discovery import find_inputs
from irisure.datasets.identities import (
    FROM_DIRECTORIES,
    IdentityLabel,
    find_identities,
    find_matching_roots,
    require_unambiguous_identities,
    validate_identity_scope,
)
from irisure.datasets.naming import generate_mask_names
from irisure.io.run_metadata import MASKS_DIRECTORY, RESULTS_FILE, is_run
from irisure.io.video import count_frames, is_video
from irisure.models.bundle import SYNTHETIC, load_bundle
from irisure.pupillometry.best_frames import select_best_indices
from irisure.recognition.codes import DEFAULT_BEST_FRAMES
from irisure.recognition.encoders import LOG_GABOR, load_encoder
from irisure.recognition.gallery import Gallery
from irisure.recognition.storage import is_template_directory, load_templates
from irisure.recognition.template import Template, require_same_encoder
from irisure.runs.encode_task import EncodeItem, EncodeTask, EncodingSettings
from irisure.runs.executor import WORKER_LOST_MESSAGE, map_chunks
from irisure.runs.result_record import ResultRecord
from irisure.runs.reviews import read_reviewed_records
from irisure.structures.options import require_all_parts
from irisure.verdict import Reason, Verdict

_TIMEOUT_PER_FRAME = 0.2  # seconds, added to the timeout for each frame of the longest video
_MAX_CHUNK_SIZE = 16


@dataclass
class Sources:
    """The inputs of one command argument. Stored templates are output first, then `items` in order."""

    galleries: list[Gallery] = field(default_factory=list)
    items: list[EncodeItem] = field(default_factory=list)
    skipped_count: int = 0
    identity_root: str = ""  # identities are the directories below it; empty unless all inputs are image directories

    def __len__(self) -> int:
        return sum(map(len, self.galleries)) + len(self.items)

    def list_images(self) -> list[str]:
        stored_images = [template.image for gallery in self.galleries for template in gallery]
        return stored_images + [item.image for item in self.items]

    def get_stored_gallery(self, settings: EncodingSettings) -> Gallery | None:
        """Return the only input if it is a gallery that needs no relabeling."""
        return self.galleries[0] if len(self.galleries) == 1 and not self.items and not settings.identities else None

    def compute_digest(self, settings: EncodingSettings) -> str:
        """Hash the input paths and settings. The result is stored as the templates' `origin`."""
        paths = [gallery.name for gallery in self.galleries] + [item.image for item in self.items]
        options = format_options(settings).encode()
        encoded_paths = [os.fsencode(os.path.abspath(path)) for path in paths]
        return hashlib.sha256(b"\0".join([options, *encoded_paths])).hexdigest()[:16]


def format_options(settings: EncodingSettings) -> str:
    """Return the options that must not change between the commands that write one template directory."""
    return repr((settings.encoder, settings.model, settings.identities))


def find_sources(
    paths: Sequence[str], best_frame_count: int = DEFAULT_BEST_FRAMES, image_root: Path | None = None
) -> Sources:
    sources, image_paths = Sources(), []
    for path in paths:
        if path and is_template_directory(path):
            sources.galleries.append(load_templates(path))
        elif path and _has_results(Path(path)):
            records = _select_records(Path(path), best_frame_count, image_root)
            sources.items += [EncodeItem(str(record.image), record) for record in records]
        else:
            image_paths.append(path)
    if image_paths:
        inputs = find_inputs(image_paths)
        sources.items += map(EncodeItem, inputs.paths)
        sources.skipped_count = inputs.skipped
        if len(image_paths) == len(paths) and all(map(os.path.isdir, paths)):
            sources.identity_root = os.path.commonpath([os.path.abspath(path) for path in paths])
    return sources


def resolve_encoder(settings: EncodingSettings, *source_sets: Sources) -> EncodingSettings:
    """Default to log-Gabor with a synthetic bundle, and otherwise to the stored templates' encoder.

    Raise before any work is done if encoders or identities conflict.
    """
    validate_identity_scope(settings.identities, settings.identity_scope)
    if not settings.identity_scope:
        require_unambiguous_identities(_list_labels(settings, source_sets))
    galleries = [gallery for sources in source_sets for gallery in sources.galleries]
    encoders = [(gallery.name, gallery.encoder_info) for gallery in galleries if gallery.encoder_info]
    records = [item.record for sources in source_sets for item in sources.items]
    if not settings.model and records and all(record and record.context.has_synthetic_origin for record in records):
        settings = replace(settings, model=SYNTHETIC)
    if not settings.encoder and _has_synthetic_origin(settings, records):
        settings = replace(settings, encoder=LOG_GABOR)
    if encoders and not settings.encoder:
        settings = replace(settings, encoder=encoders[0][1].name)
    if any(sources.items for sources in source_sets):
        load_bundle(settings.model)  # report an invalid bundle once, not for every input
        encoders.append(("new templates (see --encoder)", load_encoder(settings.encoder or None).info))
    for name, info in encoders[1:]:
        first_name, first_info = encoders[0]
        require_same_encoder(first_info, info, f"{first_name} and {name}")
    return settings


def _has_synthetic_origin(settings: EncodingSettings, records: Sequence[ResultRecord | None]) -> bool:
    """Whether a synthetic bundle segments, or has segmented, any of the inputs that are not yet encoded."""
    if any(record and record.context.has_synthetic_origin for record in records):
        return True
    return bool(records) and load_bundle(settings.model).has_synthetic_origin


def _list_labels(settings: EncodingSettings, source_sets: Sequence[Sources]) -> Iterator[IdentityLabel]:
    """Yield the labels that may have a `set`: a manifest's, or those of separately encoded galleries."""

    def read_labels(gallery: Gallery) -> list[IdentityLabel]:
        templates = map(gallery.__getitem__, np.unique(gallery.identity_numbers).tolist())
        return [IdentityLabel.from_stored(template.identity, template.person) for template in templates]

    if not settings.identities:
        galleries = sorted((gallery for sources in source_sets for gallery in sources.galleries), key=len)
        labels = list(chain.from_iterable(map(read_labels, galleries[:-1])))
        if any(label.dataset for label in labels):  # otherwise the largest gallery need not be parsed
            yield from chain(labels, read_labels(galleries[-1]))
    elif settings.identities != FROM_DIRECTORIES:
        for sources in source_sets:
            yield from find_identities(sources.list_images(), settings.identities)


def resolve_identity_roots(settings: EncodingSettings, *source_sets: Sources) -> Sequence[Sources]:
    """Choose `identity_root` so that the directory identities of probes and references correspond."""
    if settings.identities != FROM_DIRECTORIES or len(source_sets) < 2 or not all(source_sets):
        return source_sets
    roots = find_matching_roots([(sources.list_images(), sources.identity_root) for sources in source_sets])
    return [replace(sources, identity_root=root) for sources, root in zip(source_sets, roots, strict=True)]


def encode_items(items: Sequence[EncodeItem], settings: EncodingSettings) -> Iterator[Sequence[Template]]:
    """Yield the unlabeled templates of each item."""
    if not items:
        return
    frame_counts = [count_frames(item.image) for item in items if not item.record and is_video(item.image)]
    timeout = settings.executor.timeout + max(frame_counts, default=0) * _TIMEOUT_PER_FRAME
    task, chunk_size = EncodeTask(settings), 1 if frame_counts else _MAX_CHUNK_SIZE
    outputs = map_chunks(task, items, replace(settings.executor, timeout=timeout), len(items), chunk_size)
    for item, templates in zip(items, outputs, strict=True):
        if templates is None:
            yield [task.create_error_template(Reason.WORKER_LOST, f"{item.image}: {WORKER_LOST_MESSAGE}")]
        else:
            yield templates


def encode_sources(
    sources: Sources,
    settings: EncodingSettings,
    encode: Callable[[Sequence[EncodeItem], EncodingSettings], Iterator[Sequence[Template]]] = encode_items,
) -> Iterator[Template]:
    """Yield all templates. An unreadable input yields one with the verdict `error`."""

    def find_labels(images: list[str]) -> Sequence[IdentityLabel | None]:
        if not settings.identities:
            return [None] * len(images)
        return find_identities(images, settings.identities, sources.identity_root, settings.identity_scope)

    for gallery in sources.galleries:
        if settings.identities:
            yield from map(_apply_label, gallery, find_labels([template.image for template in gallery]), strict=True)
        else:
            yield from gallery
    images = [item.image for item in sources.items]
    labels = find_labels(images)
    names = generate_mask_names(images) if images else ()
    items = [item._replace(output_name=name) for item, name in zip(sources.items, names, strict=True)]
    for image, label, templates in zip(images, labels, encode(items, settings), strict=True):
        for template in templates:
            yield _apply_label(replace(template, image=image), label)


def _apply_label(template: Template, label: IdentityLabel | None) -> Template:
    """The two eyes of one image or biometric record get different identities."""
    if label is None:
        return template
    suffix = f"/{template.eye}" if label.identity and template.eye else ""
    return replace(template, identity=label.identity + suffix, person=label.person)


def _has_results(directory: Path) -> bool:
    """Return True for a run, or for another tool's output in the same layout."""
    return is_run(directory) or all(os.path.exists(directory / name) for name in (RESULTS_FILE, MASKS_DIRECTORY))


def _select_records(run: Path, best_frame_count: int, image_root: Path | None) -> Iterator[ResultRecord]:
    """Yield every image's record, and each track's best accepted frames or else its first frame."""
    all_records = read_reviewed_records(run, image_root)
    for (_, has_frames), group in groupby(all_records, key=lambda record: (record.name, record.is_video_frame)):
        records = list(group)
        require_all_parts(records[0].assessment.target, run, "an iris code")
        records[0].require_stored_masks()
        if not has_frames:
            yield from records
            continue
        for eye in dict.fromkeys(record.eye for record in records):
            frames = [record for record in records if record.eye == eye]
            scores = [frame.frame_quality_score if frame.verdict == Verdict.ACCEPT else 0 for frame in frames]
            yield from (frames[index] for index in select_best_indices(scores, best_frame_count) or [0])
