"""The JSON objects from which the front end draws one result: a thumbnail, or the details at full resolution."""

import base64
import io
from typing import Any

import cv2
import numpy as np
from PIL import Image

from irisure.datasets.samples import SampleReader
from irisure.errors import ImageError
from irisure.geometry.ellipse import Ellipse
from irisure.pipeline.result import Result
from irisure.review.shapes import Shapes
from irisure.runs.result_loader import load_result
from irisure.runs.result_record import ResultRecord
from irisure.structures.segmentation import Segmentation, compute_bounding_box
from irisure.verdict import Assessment, Verdict

type Item = dict[str, Any]

_THUMBNAIL_SIZE = 520
_CROP_HALF_WIDTH = 3.5  # in radii of the outer ellipse; applies to images over twice the thumbnail size
_MAX_CONTOURS = 200
_ASSESSMENT_KEYS = ("verdict", "reason", "p_correct", "p_pupil", "p_iris", "p_eyelids")


def render_thumbnail(record: ResultRecord, reader: SampleReader) -> Item:
    """Return an item with a JPEG `source` that covers `box` of the image, or `error` if the image is unreadable."""
    if record.verdict == Verdict.ERROR:
        return {"error": record.message}
    try:
        result = load_result(record, reader, needs_mask=False)
    except ImageError as error:
        return {"error": str(error)}
    pixels, segmentation, left, top = result.image, result.segmentation, 0, 0
    if (ellipse := record.iris or record.pupil) and max(pixels.shape) > 2 * _THUMBNAIL_SIZE:
        radius = max(_CROP_HALF_WIDTH * ellipse.a, _THUMBNAIL_SIZE / 2)
        rows, columns = compute_bounding_box(Ellipse(ellipse.x, ellipse.y, radius, radius), pixels.shape)
        pixels, left, top = pixels[rows, columns], columns.start, rows.start
    image, buffer = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((_THUMBNAIL_SIZE, _THUMBNAIL_SIZE))
    image.save(buffer, "JPEG", quality=78)
    tolerance = max(pixels.shape) / _THUMBNAIL_SIZE * 0.7
    return _describe_result(record, result) | {
        "box": [left - 0.5, top - 0.5, pixels.shape[1], pixels.shape[0]],
        "source": f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}",
        "mask": _trace_contours(segmentation, tolerance) if segmentation else "",
    }


def describe_details(record: ResultRecord, result: Result) -> Item:
    """Return an item for the whole image, without a `source`. Its mask is exact to the pixel."""
    height, width = result.decoded_image.gray.shape
    mask = _trace_pixel_runs(result.segmentation) if result.segmentation else ""
    return _describe_result(record, result) | {"box": [-0.5, -0.5, width, height], "mask": mask}


def describe_assessment(assessment: Assessment) -> Item:
    return {key: getattr(assessment, key) for key in _ASSESSMENT_KEYS}


def _describe_result(record: ResultRecord, result: Result) -> Item:
    segmentation = result.segmentation
    shapes = Shapes.from_segmentation(segmentation) if segmentation else Shapes(record.pupil, record.iris)
    return {"shapes": shapes.to_dict(), "assessment": describe_assessment(record.assessment)}


def _trace_contours(segmentation: Segmentation, tolerance: float) -> str:
    """Return the mask as a simplified SVG path."""
    mask, offset = segmentation.mask[segmentation.box], (segmentation.box[1].start, segmentation.box[0].start)
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    contours = sorted(contours, key=len)[-_MAX_CONTOURS:]
    polygons = (cv2.approxPolyDP(contour, tolerance, True)[:, 0] + offset for contour in contours)
    return "".join(f"M{' '.join(map(str, polygon.ravel()))}Z" for polygon in polygons)


def _trace_pixel_runs(segmentation: Segmentation) -> str:
    """Return the mask as an SVG path of one rectangle per horizontal run."""
    top, left = (span.start - 0.5 for span in segmentation.box)
    edges = np.diff(segmentation.mask[segmentation.box], prepend=False, append=False)
    runs = np.argwhere(edges).reshape(-1, 4).tolist()
    return "".join(f"M{left + start} {top + row}h{stop - start}v1h{start - stop}z" for row, start, _, stop in runs)
