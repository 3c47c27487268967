"""Segmentation of live frames."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from irisure.arguments import validate_arguments
from irisure.io.images import ImageSource, decode_image
from irisure.io.intensity import StreamScale
from irisure.models.bundle import BundleSource
from irisure.pipeline.eye_selection import EyeSelection
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.result import Result
from irisure.pipeline.tracking import VideoTracker


class Tracker:
    """Segments the frames of one camera as they arrive: one frame in, its result out.

    The track keeps its eye through blinks. Unlike `segment_video`, it does not smooth the verdicts, which needs later
    frames. Use one tracker for each camera, from one thread at a time.

    Parameters
    ----------
    eyes : {1, 2}
        With 2, `update` returns the results of both eyes, from left to right in the frame.
    target, roi, method, assessor, model
        As for `segment`.

    Examples
    --------
    >>> import irisure
    >>> tracker = irisure.Tracker(target="pupil")
    >>> result = tracker.update(irisure.render_eye().image, time=12.5)
    >>> print(result.frame, result.time, result.verdict)
    0 12.5 accept
    """

    @validate_arguments
    def __init__(
        self,
        *,
        target: str = "all",
        eyes: int = 1,
        roi: Sequence[float] | None = None,
        method: str = "auto",
        assessor: str = "auto",
        model: BundleSource = None,
    ) -> None:
        pipeline = IrisPipeline.load(model, method, assessor, target)
        self._tracker, self._bundle = VideoTracker(pipeline, EyeSelection.create(eyes, roi)), pipeline.bundle
        self._frame_indices, self._scale = count(), StreamScale()

    @validate_arguments
    def update(self, frame: ImageSource, time: float | None = None) -> Result | Any:  # a pair only with `eyes=2`
        """Segment the next frame.

        Parameters
        ----------
        frame : ndarray, PIL image or path
            As for `segment`. An array is copied, so the camera may reuse its buffer.
        time : float, optional
            The frame's timestamp in seconds, on any clock. It becomes `Result.time`.

        Returns
        -------
        Result
            With `frame` counting the calls from 0. With ``eyes=2``, a tuple of two.

        Raises
        ------
        IrisureError
            If `frame` is not an image. The tracker remains usable.
        """
        index, image = next(self._frame_indices), decode_image(frame, self._scale)
        results = [
            replace(r, frame=index, time=time).with_origin(self._bundle) for r in self._tracker.update(image, index)
        ]
        return results[0] if len(results) == 1 else tuple(results)
