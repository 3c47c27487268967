"""The unit of work in a run: one input, or one frame range of a video."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from irisure.datasets.samples import FrameRange, Sample
from irisure.datasets.working_directory import WorkingDirectory
from irisure.errors import ImageError
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.result import Result


class Outcome(NamedTuple):
    """The result or error for one eye of a sample, and the columns that only the task knows."""

    result: Result | ImageError
    eye: str = ""
    source: str = ""
    message: str = ""
    has_second_eye: bool = False  # that the run does not report


@dataclass(frozen=True, slots=True)
class Task(ABC):
    """All tasks of one run have the same type and options, and differ only in their input."""

    image: str  # the input's path as the user typed it
    frame_range: FrameRange | None = field(default=None, kw_only=True)
    working_directory: WorkingDirectory = field(default_factory=WorkingDirectory, kw_only=True)

    @property
    def path(self) -> str:
        """The input's absolute path."""
        return self.working_directory.resolve_path(self.image)

    @property
    def eyes(self) -> Sequence[str]:
        """The `eye` of each record of one image."""
        return [""]

    @property
    def image_count(self) -> int:
        """An estimate."""
        return self.frame_range.stop - self.frame_range.start if self.frame_range else 1

    @property
    def dependencies(self) -> Sequence[str]:
        """The files that the results depend on, other than the input."""
        return ()

    @property
    def parameters(self) -> object:
        """The values that the results depend on, other than files and the run's settings."""
        return None

    @classmethod
    @abstractmethod
    def process_batch(cls, pipeline: IrisPipeline, batch: Sequence[tuple[Self, Sample]]) -> list[list[Outcome]]:
        """Return the outcomes of each sample in `batch`."""


class NamedTask(NamedTuple):
    task: Task
    name: str  # of its mask; unique for each input, and shared by the frame ranges of a video
