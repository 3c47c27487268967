"""Match external masks, from a directory or an annotation file, to images and video frames."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from irisure.arrays import Mask
from irisure.datasets.discovery import list_files
from irisure.datasets.matching import match_files, restore_stems, separate_images_and_masks
from irisure.errors import ImageError, IrisureError
from irisure.geometry.ellipse import Ellipse
from irisure.io.annotations import read_annotations
from irisure.io.annotations.image_annotation import ImageAnnotation
from irisure.io.classic_tools import get_sidecar_paths, read_sidecar_geometry
from irisure.io.images import IMAGE_SUFFIXES
from irisure.io.masks import MaskStyle, read_mask
from irisure.io.run_metadata import MASKS_DIRECTORY, is_run
from irisure.verdict import Reason

_FRAME_NAME = re.compile(r"(.*?)[-_. ]*(?:frame[-_. ]*)?([0-9]{1,9})[^0-9]*")


@dataclass(frozen=True, slots=True)
class MaskReference:
    """The masks of one source that match one image. `names` is empty if none matches, and has several if ambiguous."""

    source_path: Path
    names: Sequence[str] = ()
    annotation: ImageAnnotation | None = None

    @property
    def source(self) -> str:
        return str(self.source_path) if self.annotation else self.names[0]

    @property
    def files(self) -> list[str]:
        """The paths that `read` may open."""
        if self.annotation:
            return [str(self.source_path)]
        return [*self.names, *(path for name in self.names for path in get_sidecar_paths(name))]

    def read(self, image: str, shape: tuple[int, ...], style: MaskStyle) -> tuple[Mask, Ellipse | None, Ellipse | None]:
        """Return (mask, pupil, iris). The ellipses are None unless the source provides them."""
        if not self.names:
            cause = f"has no mask in {self.source_path}; if mask names have a custom suffix, pass --mask-suffix"
            raise ImageError(f"{image}: {cause}", Reason.MASK_MISSING)
        if len(self.names) > 1:
            first, second = self.names[:2]
            cause = f"matches both {first} and {second}; remove one, or pass --mask-suffix"
            if first == second:
                cause = f"{first} also matches another image with this name; mirror the image directories in the masks"
            raise ImageError(f"{image}: {cause}", Reason.MASK_AMBIGUOUS)
        if not self.annotation:
            return read_mask(self.names[0], shape, style), *read_sidecar_geometry(self.names[0])
        name = f"{self.source_path}, {self.names[0]}"
        mask, pupil, iris = self.annotation.render(name, (shape[0], shape[1]), style.parts_by_label, style.target)
        if mask.shape == shape[:2]:
            return mask, pupil, iris
        return read_mask(mask, shape, MaskStyle((1,), style.resize), name), None, None


@dataclass
class MaskSource:
    """A directory of mask files, or an annotation file and its image names."""

    path: Path
    names: list[str]
    annotations: dict[str, ImageAnnotation] = field(default_factory=dict)

    def create_reference(self, names: Sequence[str]) -> MaskReference:
        return MaskReference(self.path, names, self.annotations.get(names[0]) if names else None)

    def exclude_masks(self, images: list[str], suffix: str) -> list[str]:
        """Return `images` without mask files, and remove image files from `names`, for overlapping directories."""
        if not self.annotations:
            images, self.names = separate_images_and_masks(images, self.names, suffix)
        return images

    def match_images(self, images: Sequence[str], suffix: str = "") -> list[MaskReference]:
        return [self.create_reference(names) for names in match_files(images, self.names, suffix)]

    def match_frames(self, frame_counts: dict[str, int]) -> dict[str, dict[int, MaskReference]]:
        """Return the masks of each video by frame index.

        A mask's name contains the frame number. Its prefix or directory names the video, unless there is only one.
        """
        groups: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        for name, stem in zip(self.names, restore_stems(self.names), strict=True):
            if match := _FRAME_NAME.fullmatch(stem):
                directory = os.path.dirname(name)
                for key in (directory, os.path.join(directory, match[1])) if match[1] else (directory,):
                    groups[f"{key}.frames"][int(match[2])].append(name)
        references = {}
        for video, keys in zip(frame_counts, match_files(list(frame_counts), list(groups)), strict=True):
            keys = keys or (list(groups)[:1] if len(frame_counts) == 1 and len(groups) <= 2 else [])
            masks = groups[keys[0]] if len(keys) == 1 else {}
            # Numbering is 0-based, unless it covers 1 to the frame count without a gap.
            offset = int(bool(masks) and min(masks) == 1 and len(masks) == max(masks) >= frame_counts[video])
            references[video] = {number - offset: self.create_reference(names) for number, names in masks.items()}
        return references


def open_mask_source(path: Path) -> MaskSource:
    if path.is_file():
        annotations = read_annotations(path)
        return MaskSource(path, list(annotations), annotations)
    if not path.is_dir():
        raise IrisureError(f"{path}: no such mask directory or annotation file")
    if not (names := list_files(path / MASKS_DIRECTORY if is_run(path) else path, IMAGE_SUFFIXES | {".npy"})):
        raise IrisureError(f"{path}: contains no mask files")
    return MaskSource(path, names)
