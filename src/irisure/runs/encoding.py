"""Converts segmentation results to templates."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from irisure.datasets.samples import SampleReader
from irisure.errors import ImageError
from irisure.geometry.pyramid import ImagePyramid
from irisure.io.video import read_frames
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.result import Result
from irisure.pipeline.tracking import track_frames
from irisure.pupillometry.best_frames import best_frames
from irisure.recognition.codes import CODE_SHAPE
from irisure.recognition.encoders import Encoder
from irisure.recognition.normalization import normalize_iris
from irisure.recognition.template import Template
from irisure.runs.result_loader import load_result
from irisure.runs.result_record import ResultRecord
from irisure.structures.options import require_all_parts
from irisure.structures.segmentation import Segmentation
from irisure.verdict import Reason, Verdict


def encode_segmentation(
    encoder: Encoder, pyramid: ImagePyramid, segmentation: Segmentation | None, verdict: Verdict
) -> Template:
    normalized_iris = normalize_iris(pyramid, segmentation) if segmentation and verdict != Verdict.NO_EYE else None
    if normalized_iris is None:
        return create_empty_template(encoder, verdict)
    return Template(encoder(normalized_iris), encoder.info, verdict, normalized_iris=normalized_iris)


def encode_result(encoder: Encoder, result: Result) -> Template:
    require_all_parts(result.target, "the result", "an iris code")
    template = encode_segmentation(encoder, result.pyramid, result.segmentation, result.verdict)
    return replace(template, reason=str(result.reason or ""), message=result.message, p_correct=result.p_correct)


def encode_record(encoder: Encoder, record: ResultRecord, reader: SampleReader) -> Template:
    """Encode with the run's stored mask, ellipses and verdict. Raises `ImageError` if a file is unreadable."""
    if record.mask is None or record.verdict in (Verdict.NO_EYE, Verdict.ERROR):
        return create_empty_template(encoder, record.verdict, record.reason, record.message)
    return encode_result(encoder, load_result(record, reader))


def create_empty_template(
    encoder: Encoder, verdict: Verdict, reason: Reason | None = None, message: str = ""
) -> Template:
    """Create a template with every bit masked, which matches nothing."""
    return Template(np.zeros(CODE_SHAPE, np.uint32), encoder.info, verdict, reason=str(reason or ""), message=message)


def segment_best_frames(pipeline: IrisPipeline, path: str, count: int) -> list[Result]:
    """Return a video's `count` best accepted frames or, if none is accepted, the one with the highest `p_correct`.

    A damaged video raises `ImageError` only if it has no readable frame.
    """
    fallback: Result | None = None

    def generate_results() -> Iterator[Result]:
        nonlocal fallback
        try:
            for result in track_frames(pipeline, read_frames(path)):
                if fallback is None or (result.p_correct or 0) > (fallback.p_correct or 0):
                    fallback = result
                yield result
        except ImageError:
            if fallback is None:
                raise

    return best_frames(generate_results(), count) or ([fallback] if fallback else [])
