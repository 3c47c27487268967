"""Segmentation of a video."""

import os
from collections.abc import Iterable, Iterator, Sequence, Sized

from irisure.arguments import validate_arguments
from irisure.datasets.video_parts import read_frames_in, select_frames
from irisure.io.sequences import FrameSource, read_image_sequence
from irisure.io.video import DEFAULT_FRAME_RATE
from irisure.models.bundle import BundleSource
from irisure.pipeline.eye_selection import EyeSelection
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.result import Result
from irisure.pipeline.tracking import track_frames
from irisure.structures.time_interval import TimeInterval


@validate_arguments
def segment_video(
    source: str | os.PathLike[str] | Iterable[FrameSource],
    *,
    rate: float | None = None,
    start: float | None = None,
    end: float | None = None,
    eyes: int = 1,
    target: str = "all",
    roi: Sequence[float] | None = None,
    method: str = "auto",
    assessor: str = "auto",
    model: BundleSource = None,
) -> Iterator[Result]:
    """Track and segment the eye in each frame of a video, and smooth the verdicts over time.

    Parameters
    ----------
    source : path or iterable of images
        A video file, a TIFF stack, a directory of numbered images, or any iterable of images that `segment`
        accepts, such as (height, width) or (height, width, 3) arrays from a camera. An item may also be a
        ``(time, image)`` pair, whose time in seconds becomes `Result.time`.
    rate : float, optional
        Frames per second. It sets `Result.time` if `source` has no timestamps. Without it, a directory or an
        iterable has 30, and the times of a raw stream or a stack that states no rate are None.
    start, end : float, optional
        Segment only the frames with ``start <= time < end``. `frame` and `time` stay those of the whole video.
    eyes : {1, 2}
        With 2, each frame yields two results, whose `eye` is 1 and 2 from left to right in the frame.
    target, roi, method, assessor, model
        As for `segment`.

    Yields
    ------
    Result
        One per frame and eye, with `frame` (from 0) and `time` (seconds). A source without a length, such as a
        generator, counts as live: each result is two frames late. For any other source, more later frames are used to
        repair and assess a frame.

    Raises
    ------
    IrisureError
        If `source` is unreadable or damaged, after the results of the frames that could be decoded.

    Examples
    --------
    >>> frames = (irisure.render_eye(irisure.EyeScene(seed=seed)).image for seed in range(5))
    >>> [result.frame for result in irisure.segment_video(frames)]
    [0, 1, 2, 3, 4]
    """
    interval, selection = TimeInterval(start, end), EyeSelection.create(eyes, roi)
    pipeline = IrisPipeline.load(model, method, assessor, target)
    if isinstance(source, str | os.PathLike):
        frames = read_frames_in(os.fspath(source), rate, interval)
    else:
        frames = select_frames(read_image_sequence(source, rate or DEFAULT_FRAME_RATE), interval, "the source")
    yield from track_frames(pipeline, frames, selection, is_offline=isinstance(source, os.PathLike | Sized))
