"""The tasks of `irisure check` and `irisure select`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from irisure.datasets.external_masks import MaskReference, open_mask_source
from irisure.datasets.geometry_table import read_geometry
from irisure.datasets.samples import FrameRange, Sample, split_frame_ranges
from irisure.datasets.video_inputs import DEFAULT_VIDEO_INPUTS, VideoInputs
from irisure.datasets.working_directory import WorkingDirectory
from irisure.errors import ImageError, IrisureError
from irisure.io.classic_tools import Geometry
from irisure.io.masks import MaskStyle
from irisure.io.records import MAX_RECORD_IMAGES, is_biometric_record
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.result import Result
from irisure.pipeline.tracking import RESTART_INTERVAL
from irisure.runs.tasks import Outcome, Task
from irisure.structures.external_mask import ExternalMask
from irisure.verdict import Reason

OWN_SOURCE = "irisure"


class _ToolMasks(NamedTuple):
    """One tool's masks for one input."""

    by_name: MaskReference
    by_frame: Mapping[int, MaskReference]

    def get_reference(self, frame: int | None) -> MaskReference:
        """The mask that is named after a biometric record applies to its first image only."""
        return self.by_frame.get(frame or 0, MaskReference(self.by_name.source_path) if frame else self.by_name)


class _Candidates(NamedTuple):
    """The masks that were read for one sample, their sources, and the errors of those that were not."""

    masks: list[ExternalMask]
    sources: list[str]
    errors: list[ImageError]

    def create_outcome(self, result: Result | None) -> Outcome:
        message = "; ".join(map(str, self.errors))
        if result:
            return Outcome(result, source=[*self.sources, OWN_SOURCE][result.source or 0], message=message)
        most_specific = min(self.errors, key=lambda error: error.reason == Reason.MASK_MISSING)
        return Outcome(ImageError(message, most_specific.reason))


@dataclass(frozen=True, slots=True)
class SelectMaskTask(Task):
    """Assesses each image's external masks and keeps the best. `check` is the case of one tool."""

    tools: Sequence[_ToolMasks]
    style: MaskStyle
    include_own: bool
    geometry: Mapping[int | None, Geometry]  # by frame

    @property
    def dependencies(self) -> Sequence[str]:
        references = (reference for tool in self.tools for reference in (tool.by_name, *tool.by_frame.values()))
        return list(dict.fromkeys(file for reference in references for file in reference.files))

    @property
    def parameters(self) -> object:
        return self.geometry

    @classmethod
    def process_batch(cls, pipeline: IrisPipeline, batch: Sequence[tuple[Self, Sample]]) -> list[list[Outcome]]:
        include_own = batch[0][0].include_own
        candidates = [task._read_masks(sample) for task, sample in batch]
        indices = [index for index in range(len(batch)) if include_own or candidates[index].masks]
        images = [batch[index][1].get_image() for index in indices]
        results = pipeline.select(images, [candidates[index].masks for index in indices], include_own)
        result_by_index = dict(zip(indices, results, strict=True))
        return [[candidates[index].create_outcome(result_by_index.get(index))] for index in range(len(batch))]

    def _read_masks(self, sample: Sample) -> _Candidates:
        name = self.image if sample.frame is None else f"{self.image}, frame {sample.frame}"
        geometry = self.geometry.get(sample.frame)
        if not geometry and not sample.frame and not self.frame_range:
            geometry = self.geometry.get(None)
        table_pupil, table_iris = geometry or (None, None)
        candidates = _Candidates([], [], [])
        for tool in self.tools:
            reference = tool.get_reference(sample.frame)
            try:
                mask, pupil, iris = self._resolve_paths(reference).read(name, sample.get_image().gray.shape, self.style)
            except ImageError as error:
                candidates.errors.append(error)
            else:
                candidates.masks.append(ExternalMask(mask, table_pupil or pupil, table_iris or iris))
                candidates.sources.append(reference.source)
        return candidates

    def _resolve_paths(self, reference: MaskReference) -> MaskReference:
        if reference.annotation:  # already in memory; its names are not paths
            return reference
        return replace(reference, names=[self.working_directory.resolve_path(name) for name in reference.names])


def create_select_mask_tasks(
    inputs: Sequence[str],
    mask_paths: Sequence[Path],
    suffix: str,
    style: MaskStyle,
    include_own: bool = False,
    geometry_path: Path | None = None,
    video_inputs: VideoInputs = DEFAULT_VIDEO_INPUTS,
) -> list[SelectMaskTask]:
    """`mask_paths` has one directory or annotation file per tool."""
    images, sources = list(inputs), [open_mask_source(path) for path in mask_paths]
    if style.parts_by_label and not any(source.annotations for source in sources):
        raise IrisureError("--mask-label applies to annotation files; for a directory of masks, use --mask-value")
    if style.values and all(source.annotations for source in sources):
        raise IrisureError("--mask-value applies to a directory of masks; for an annotation file, use --mask-label")
    for source in sources:
        images = source.exclude_masks(images, suffix)
    if not images:
        raise IrisureError(f"{inputs[0]}: is one of the masks, and so is every other input")
    videos = {
        image: ranges for image in images if (ranges := split_frame_ranges(image, RESTART_INTERVAL, video_inputs))
    }
    frame_counts = {image: ranges[-1].stop for image, ranges in videos.items()}
    frame_counts |= {image: MAX_RECORD_IMAGES for image in images if is_biometric_record(image)}
    by_name = [source.match_images(images, suffix) for source in sources]
    by_frame = [source.match_frames(frame_counts) if frame_counts else {} for source in sources]
    geometries = read_geometry(geometry_path, images) if geometry_path else [{}] * len(images)
    tasks, directory = [], WorkingDirectory()
    for index, (image, geometry) in enumerate(zip(images, geometries, strict=True)):
        tools = [
            _ToolMasks(named[index], frames.get(image, {})) for named, frames in zip(by_name, by_frame, strict=True)
        ]
        task = SelectMaskTask(image, tools, style, include_own, geometry, working_directory=directory)
        tasks += [_slice_task(task, frame_range) for frame_range in videos.get(image, ())] or [task]
    return tasks


def _slice_task(task: SelectMaskTask, frame_range: FrameRange) -> SelectMaskTask:
    """Keep only the masks and geometry of `frame_range`."""
    frames = range(frame_range.start, frame_range.stop)
    tools = [
        _ToolMasks(
            MaskReference(by_name.source_path), {frame: by_frame[frame] for frame in frames if frame in by_frame}
        )
        for by_name, by_frame in task.tools
    ]
    geometry: dict[int | None, Geometry] = {frame: task.geometry[frame] for frame in frames if frame in task.geometry}
    return replace(task, tools=tools, geometry=geometry, frame_range=frame_range)
