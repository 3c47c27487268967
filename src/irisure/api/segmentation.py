"""Segments images."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from irisure.api.arguments import create_executor_config
from irisure.api.sources import read_single_image
from irisure.arguments import validate_arguments
from irisure.datasets.discovery import find_inputs
from irisure.errors import ChoiceError
from irisure.geometry.roi import Roi
from irisure.io.images import ImageSource
from irisure.models.bundle import BundleSource
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.result import Result
from irisure.runs.streaming import StreamSegmenter


@validate_arguments
def segment(
    image: ImageSource,
    *,
    target: str = "all",
    roi: Sequence[float] | None = None,
    method: str = "auto",
    assessor: str = "auto",
    model: BundleSource = None,
) -> Result:
    """Find the eye in an image, segment it, and assess the segmentation.

    Parameters
    ----------
    image : path, bytes, binary file, PIL image or ndarray
        An array has shape (height, width), or (height, width, 3) in RGB order. A path may be a biometric record of one
        image.
    target : {"all", "pupil", "iris"}
        The parts that `verdict`, `p_correct` and `reason` are about. With "pupil", the segmentation has no limbus and
        its `mask` is the visible pupil. "iris" is the limbus and the eyelids; the pupil may be an estimate.
    roi : (x, y, width, height), optional
        Look for the eye whose center lies in this box. Coordinates and masks stay those of the whole image.
    method : {"auto", "mahadeo", "hu"}
        The bundle's networks, or the classical segmenter of one of the two papers.
    assessor : {"auto", "mahadeo"}
        The bundle's assessor, or the SVM of Mahadeo et al.
    model : path, optional
        The directory of a bundle, or "synthetic" for the built-in one that was trained on rendered images alone.

    Returns
    -------
    Result
        With the verdict ``no_eye`` where the image shows no open eye.

    Raises
    ------
    IrisureError
        If `image` cannot be read, or `roi` lies outside it.

    Examples
    --------
    >>> import irisure
    >>> result = irisure.segment(irisure.render_eye().image)
    >>> print(result.verdict, round(result.segmentation.pupil.a))
    accept 40
    """
    source = read_single_image(image)
    decoded = source.image.restrict(None if roi is None else Roi.parse(roi))
    pipeline = IrisPipeline.load(model, method, assessor, target)
    return source.annotate(pipeline.segment([decoded])[0].with_origin(pipeline.bundle))


@validate_arguments
def segment_batch(
    images: str | os.PathLike[str] | Iterable[ImageSource],
    *,
    jobs: int | None = 1,
    target: str = "all",
    roi: Sequence[float] | None = None,
    method: str = "auto",
    assessor: str = "auto",
    model: BundleSource = None,
) -> Iterator[Result]:
    """Segment many independent images, in bounded memory.

    Parameters
    ----------
    images : iterable, ndarray or path
        Any iterable of what `segment` takes, an array of shape (count, height, width) or (count, height, width, 3),
        or a directory or path list as the command takes. It is consumed as the results are.
    jobs : int or None
        The number of worker processes; None for all cores. With 1, the calling thread does the work.
    target, roi, method, assessor, model
        As for `segment`.

    Returns
    -------
    iterator of Result
        In order. An unreadable image has the verdict ``error``, and a `message`. A biometric record or a stack gives
        one result for each of its images, numbered in `frame`.

    Examples
    --------
    >>> images = (irisure.render_eye(irisure.EyeScene(identity=number)).image for number in range(3))
    >>> sum(result.verdict == "accept" for result in irisure.segment_batch(images))
    3
    """
    if isinstance(images, str | os.PathLike):
        images = find_inputs([os.fspath(images)]).paths
    elif isinstance(images, np.ndarray) and images.dtype.kind in "uif":
        if images.ndim < 3 or (images.ndim == 3 and images.shape[2] <= 4):
            raise ChoiceError(f"images has the shape {images.shape} of a single image; pass it to `segment`")
    elif (
        isinstance(images, bytes | bytearray | memoryview)
        or hasattr(images, "read")
        or not isinstance(images, Iterable)
    ):
        raise ChoiceError(f"images is a {type(images).__name__}, not an iterable of images; `segment` takes one image")
    segmenter = StreamSegmenter(model, method, assessor, target, None if roi is None else Roi.parse(roi))
    bundle = segmenter.load_pipeline().bundle  # raises for an invalid argument now, and not at the first result
    return (result.with_origin(bundle) for result in segmenter.segment_stream(images, create_executor_config(jobs)))


@validate_arguments
def segment_both(
    image: ImageSource, *, target: str = "all", assessor: str = "auto", model: BundleSource = None
) -> tuple[Result, Result]:
    """Segment both eyes of a face. The parameters are those of `segment`.

    Returns
    -------
    tuple of two Result
        From left to right in the image. A single eye comes first, followed by a ``no_eye`` result.

    Examples
    --------
    >>> import irisure
    >>> first, second = irisure.segment_both(irisure.render_eye().image)
    >>> print(first.verdict, second.verdict)
    accept no_eye
    """
    source = read_single_image(image)
    pipeline = IrisPipeline.load(model, assessor=assessor, target=target)
    first, second = (result.with_origin(pipeline.bundle) for result in pipeline.segment_both([source.image])[0])
    return source.annotate(replace(first, eye=1)), source.annotate(replace(second, eye=2))
