"""Rebuilds a `Result` from a record of a finished run."""

import os
from dataclasses import replace

import numpy as np

from irisure.datasets.samples import SampleReader
from irisure.errors import ImageError
from irisure.io.masks import MaskStyle, read_mask
from irisure.pipeline.result import Result
from irisure.runs.frame_lists import read_frame_list
from irisure.runs.result_record import ResultRecord
from irisure.segmentation.mask_fitting import fit_pupil_segmentation, fit_segmentation
from irisure.structures.options import Target
from irisure.structures.segmentation import NO_EYELIDS, Label, MaskKind, Segmentation
from irisure.verdict import Reason


def load_result(record: ResultRecord, reader: SampleReader, needs_mask: bool = True) -> Result:
    """Read the record's image and mask. Raises `ImageError` if either is missing or the image has changed.

    Pass the same `reader` for all records of a run, so that each video is decoded once.
    A run without masks raises `IrisureError` if `needs_mask`, and otherwise gives the ellipses with an empty mask.
    """
    if needs_mask:
        record.require_stored_masks()
    path = record.context.reader_directory / record.image  # a worker may have another working directory
    if not os.path.exists(path):
        cause = "no such file or directory; if the run's images have moved, pass their directory as --image-root"
        raise ImageError(f"{record.image}: {cause}", Reason.FILE_MISSING)
    frame_names = read_frame_list(record.context.run_directory, record.name) if record.is_video_frame else ()
    image = reader.read_image(str(path), record.frame, record.checksum, frame_names)
    if record.context.format_version == 1:
        image = image.undo_correction()
    segmentation = None
    if record.mask:
        is_pupil = record.assessment.target == Target.PUPIL
        label = Label.PUPIL if is_pupil else Label.USABLE_IRIS
        style = MaskStyle((label.value,) if record.mask_kind == MaskKind.LABELS else ())
        mask = read_mask(record.mask, image.gray.shape, style)
        if is_pupil:
            segmentation = fit_pupil_segmentation(mask, record.pupil)
        else:
            segmentation = fit_segmentation(mask, record.pupil, record.iris, record.measurements.get("roll", 0))
    elif record.mask_kind == MaskKind.NONE and record.pupil:
        box, labels = (slice(0, 1), slice(0, 1)), np.zeros((1, 1), np.uint8)
        segmentation = Segmentation(record.pupil, record.iris, NO_EYELIDS, image.gray.shape, box, labels)
    return locate_result(Result.create(record.assessment, image, segmentation), record)


def locate_result(result: Result, record: ResultRecord) -> Result:
    """Return `result` with the path of `record`, and its position in that file."""
    eye = int(record.eye) if record.eye.isdecimal() else None
    result = replace(result, has_synthetic_origin=record.context.has_synthetic_origin)
    return replace(result, path=str(record.image), frame=record.frame, time=record.time, eye=eye, side=record.side)
