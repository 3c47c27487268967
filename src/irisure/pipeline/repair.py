"""Repairs the failed frames of a track, by segmenting them again where a nearby accepted frame has the eye."""

from collections import deque
from dataclasses import replace

from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.result import Result
from irisure.structures.segmentation import Segmentation
from irisure.verdict import Reason, Verdict, is_located

MAX_REPAIR_DISTANCE = 8  # in frames
_SAME_GEOMETRY_DISTANCE = 0.15  # Hausdorff distance, in radii


class FrameRepairer:
    """Repairs from earlier frames and, if `is_offline`, from later ones. A frame has one result per track."""

    def __init__(self, pipeline: IrisPipeline, is_offline: bool) -> None:
        self._pipeline, self._is_offline = pipeline, is_offline
        self._last_accepted: dict[int, tuple[int, Segmentation]] = {}  # by track, with the frame index
        self._pending: dict[int, deque[tuple[int, list[Result]]]] = {}  # by track, the frames since then

    @property
    def has_pending_frames(self) -> bool:
        """Whether `update` may still change any of the last `MAX_REPAIR_DISTANCE` frames."""
        return bool(self._pending)

    def update(self, results: list[Result], frame_index: int) -> None:
        """Replace failed items of `results`, and of the lists that earlier calls received, in place."""
        min_index = frame_index - MAX_REPAIR_DISTANCE
        for track in range(len(results)):
            if (previous := self._last_accepted.get(track)) and previous[0] >= min_index:
                results[track] = self._repair(results[track], previous[1])
            if reference := _get_accepted_segmentation(results[track]):
                self._last_accepted[track] = frame_index, reference
                for index, earlier in reversed(self._pending.pop(track, deque())):
                    if index >= min_index:
                        earlier[track] = self._repair(earlier[track], reference)
                        reference = _get_accepted_segmentation(earlier[track]) or reference
            elif self._is_offline:
                self._pending.setdefault(track, deque(maxlen=MAX_REPAIR_DISTANCE)).append((frame_index, results))

    def _repair(self, result: Result, reference: Segmentation) -> Result:
        """An eye with the geometry of `reference` is kept: a second attempt would only inflate `p_correct`."""
        if result.verdict == Verdict.ACCEPT or result.reason == Reason.EYE_CLOSED:
            return result
        own, expected, image = result.segmentation, reference.outer_ellipse, result.decoded_image
        is_same = own and own.outer_ellipse.distance_to(expected) < _SAME_GEOMETRY_DISTANCE * expected.a
        if (is_same and result.reason != Reason.EYE_NOT_FOUND) or image.gray.shape != reference.shape:
            return result
        (repaired,) = self._pipeline.segment_from([image], [reference])
        if not (repaired.segmentation and image.search_region.contains(repaired.segmentation.outer_ellipse.center)):
            return result
        is_better = (repaired.p_correct or 0) > (result.p_correct or 0) if own else is_located(repaired)
        return replace(repaired, eye=result.eye) if is_better else result


def _get_accepted_segmentation(result: Result) -> Segmentation | None:
    return result.segmentation if result.verdict == Verdict.ACCEPT else None
