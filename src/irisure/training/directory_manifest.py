"""Creates a training manifest from a directory of images and their ground-truth masks, or from a reviewed run."""

import csv
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from irisure.datasets.discovery import find_inputs
from irisure.datasets.external_masks import open_mask_source
from irisure.datasets.samples import SampleReader
from irisure.errors import ImageError, IrisureError
from irisure.io.images import read_gray
from irisure.io.masks import MaskStyle, write_mask
from irisure.runs.result_loader import load_result
from irisure.runs.reviews import read_reviews
from irisure.segmentation.external_pupil import list_pupil_interpretations
from irisure.segmentation.mask_fitting import fit_segmentation
from irisure.structures.options import Target
from irisure.structures.segmentation import MaskKind, Segmentation, remove_iris

log = logging.getLogger(__name__)

_MIN_SUBJECT_COUNT = 7  # with fewer, holding out a sixth of the subjects would leave none


class _Row(NamedTuple):
    image: str
    truth: str
    truth_kind: str
    subject: str  # the image's directory, or the frame's video


def write_manifest(image_root: Path, mask_root: Path, suffix: str, style: MaskStyle, output_directory: Path) -> Path:
    """Write `manifest.csv` and one mask per image, and return its path. Images without a mask are skipped."""
    mask_source = open_mask_source(mask_root)
    images = mask_source.exclude_masks(find_inputs([str(image_root)]).paths, suffix)
    rows = []
    for index, (image, reference) in enumerate(zip(images, mask_source.match_images(images, suffix), strict=True)):
        if not reference.names:
            continue
        try:
            gray = read_gray(image)
            external = reference.read(image, gray.shape, style)
            if style.target == Target.PUPIL:
                segmentation = next(map(remove_iris, reversed(list_pupil_interpretations(gray, *external))), None)
            else:
                segmentation = fit_segmentation(*external)
            if segmentation:
                path, truth_kind = os.path.abspath(image), _write_truth(output_directory / f"{index}.png", segmentation)
                rows.append(_Row(path, f"{index}.png", truth_kind, os.path.dirname(path)))
        except ImageError as error:
            log.warning("skipped: %s", error)
    if not rows:
        raise IrisureError(f"{mask_root}: has no usable mask for any image in {image_root}")
    log.info("%d of %d images have a mask", len(rows), len(images))
    return _write_rows(output_directory, rows)


def write_run_manifest(run: Path, image_root: Path | None, output_directory: Path) -> Path:
    """Like `write_manifest`, for a run's corrections and its segmentations that are labeled correct."""
    output_directory.mkdir()
    reader, rows = SampleReader(), []
    for index, review in enumerate(read_reviews(run, image_root)):
        record = review.record
        if not (review.corrected or (review.label and record.mask)):
            continue
        try:
            result = load_result(record, reader)
        except ImageError as error:
            log.warning("skipped: %s", error)
            continue
        if segmentation := result.segmentation:
            # The manifest identifies a resumable training, so it must change with each correction.
            image, mask = f"{index}.png", f"{index}-{review.correction_id or 'automatic'}.png"
            Image.fromarray(result.image).save(output_directory / image, compress_level=1)  # it may be a video frame
            subject = record.name if record.frame is not None else os.path.dirname(record.name)
            rows.append(_Row(image, mask, _write_truth(output_directory / mask, segmentation), subject))
    if not rows:
        raise IrisureError(f"{run}: has no correction, and no mask that is labeled correct; use `irisure review` first")
    log.info("%s: %d corrected or correct masks are used", run, len(rows))
    return _write_rows(output_directory, rows)


def _write_truth(path: Path, segmentation: Segmentation) -> str:
    """Write the mask, and return its `truth_kind`."""
    write_mask(path, segmentation, MaskKind.REGION)
    return "ring" if segmentation.iris else "pupil"


def _write_rows(output_directory: Path, rows: Sequence[_Row]) -> Path:
    has_subjects = len({row.subject for row in rows}) >= _MIN_SUBJECT_COUNT
    manifest = output_directory / "manifest.csv"
    with manifest.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([_Row._fields, *(row if has_subjects else row._replace(subject="") for row in rows)])
    return manifest
