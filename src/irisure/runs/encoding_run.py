"""Encodes inputs into a template directory. The command resumes, and never replaces a template by an error."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from irisure.errors import IrisureError
from irisure.io.writing import require_output_directory, stage_directory
from irisure.recognition.storage import create_other_templates_error, load_templates, read_origin, write_templates
from irisure.recognition.template import Template
from irisure.runs.encode_task import EncodingSettings
from irisure.runs.encoding_batch import Sources, encode_sources, format_options, resolve_encoder
from irisure.runs.encoding_checkpoints import CHECKPOINT_FILE, InputIndex, open_encoding_checkpoints
from irisure.runs.reruns import ResultKey, keep_earlier_results
from irisure.verdict import Verdict


def store_templates(
    sources: Sources,
    settings: EncodingSettings,
    directory: Path,
    overwrite: bool,
    track_progress: Callable[[Iterator[Template]], Iterator[Template]],
    report_kept: Callable[[str], None],
) -> None:
    """An input that now fails keeps its earlier templates, and `report_kept` receives its error message."""
    if settings.normalized_directory:
        require_output_directory(settings.normalized_directory)
    settings = resolve_encoder(settings, sources)
    origin, earlier_origin, index = sources.compute_digest(settings), read_origin(directory), InputIndex.load(directory)
    is_reusable = earlier_origin is not None or (directory / CHECKPOINT_FILE).exists()
    require_output_directory(directory, reusable=is_reusable, expected="a template directory")
    has_same_options = index.options == format_options(settings)
    if not overwrite and earlier_origin not in (None, origin):
        _require_no_dropped_template(directory, sources.list_images() if has_same_options else [])
    with open_encoding_checkpoints(directory, settings) as checkpoints, ExitStack() as stack:
        if settings.normalized_directory:
            staged = stack.enter_context(stage_directory(settings.normalized_directory, resume_key=origin))
            settings = replace(settings, normalized_directory=staged)
            if not any(staged.iterdir()):  # a skipped input would have no normalized iris image
                checkpoints.clear()
        elif has_same_options and not overwrite:
            checkpoints.reuse_stored_templates(index)
        templates = encode_sources(sources, settings, checkpoints.encode_items)
        if not overwrite:
            load_earlier = partial(_read_earlier_templates, directory)
            templates = keep_earlier_results(
                templates, load_earlier, _get_key, lambda error: report_kept(error.message)
            )
        write_templates(track_progress(checkpoints.record_keys(templates)), directory, origin)
        InputIndex(format_options(settings), checkpoints.output_keys).save(directory)


def _require_no_dropped_template(directory: Path, images: list[str]) -> None:
    """Other inputs may add templates, and replace errors."""
    paths = {os.path.abspath(image) for image in images if image}  # a template made from an array has no path
    for template in load_templates(directory):
        if template.verdict != Verdict.ERROR and os.path.abspath(template.image) not in paths:
            raise create_other_templates_error(directory)


def _read_earlier_templates(directory: Path) -> Iterator[Template]:
    with suppress(IrisureError):  # the directory is new or damaged
        yield from load_templates(directory)


def _get_key(template: Template) -> ResultKey:
    frame = int(template.frame) if template.frame.isdecimal() else None
    return ResultKey(os.path.abspath(template.image), frame, template.eye, template.verdict == Verdict.ERROR)
