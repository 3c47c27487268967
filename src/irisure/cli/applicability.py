"""Refuses options that would have no effect on the given inputs, so that none is silently ignored."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from irisure.cli.options import VideoOptions
from irisure.errors import ChoiceError
from irisure.io.video import is_video
from irisure.recognition.codes import DEFAULT_BEST_FRAMES

if TYPE_CHECKING:
    from irisure.runs.encode_task import EncodingSettings
    from irisure.runs.encoding_batch import Sources
    from irisure.runs.tasks import Task


def reject_options(options: Mapping[str, object], requirement: str) -> None:
    """Raise for the first of `options` that has a value. Call it where `requirement` is not met."""
    for option, value in options.items():
        if value:
            raise ChoiceError(f"{option} applies only to {requirement}")


def validate_video_options(options: VideoOptions, command: Mapping[str, object], tasks: Sequence[Task]) -> None:
    """`command` holds the command's own settings."""
    if not all(os.path.exists(task.image) for task in tasks):  # a missing input may be a video
        return
    if not any(task.frame_range and task.frame_range.is_video for task in tasks):
        given = {"--best": options.best, "--plots": options.plots, "--torsion": options.torsion}
        given |= {f"--{name}": name in command for name in ("start", "end")}
        reject_options(given, "videos, and no input is one; --as-clip or --fps makes one of numbered images or a stack")


def validate_encoding_options(settings: EncodingSettings, image_root: Path | None, *source_sets: Sources) -> None:
    items = [item for sources in source_sets for item in sources.items]
    if not items:
        given = {"--sheets": settings.normalized_directory, "--scheduler": settings.executor.scheduler}
        reject_options(given, "images, videos and runs, and every input is already encoded")
    if not any(item.record for item in items):
        reject_options({"--image-root": image_root}, "runs, and no input is one")
    if all(item.record for item in items):
        reject_options({"--model": settings.model}, "images and videos; runs and templates are already segmented")
    if settings.best_frame_count != DEFAULT_BEST_FRAMES:
        has_video = any(
            item.record.is_video_frame if item.record else is_video(item.image) or not os.path.exists(item.image)
            for item in items
        )
        reject_options({"--best": not has_video}, "videos, and no input is one")
