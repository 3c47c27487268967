"""The worker side of `irisure encode`: converts a chunk of inputs to templates."""

import errno
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from irisure.datasets.samples import Sample, SampleReader
from irisure.datasets.working_directory import WorkingDirectory
from irisure.errors import ImageError
from irisure.io.video import is_video
from irisure.models.bundle import is_built_in_name
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.recognition.codes import DEFAULT_BEST_FRAMES
from irisure.recognition.encoders import LEARNED, LOG_GABOR, Encoder, load_encoder
from irisure.recognition.template import Template
from irisure.runs.encoding import create_empty_template, encode_record, encode_result, segment_best_frames
from irisure.runs.executor import ExecutorConfig
from irisure.runs.result_record import ResultRecord
from irisure.runs.result_writer import get_output_name
from irisure.structures.image import DecodedImage
from irisure.structures.options import IdentityScope
from irisure.verdict import Reason, Verdict

type StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class EncodingSettings:
    encoder: StrPath | None = None
    model: StrPath | None = None
    identities: StrPath | None = None  # "folders", or a manifest path
    normalized_directory: Path | None = None  # where to save the normalized iris images
    best_frame_count: int = DEFAULT_BEST_FRAMES  # per video
    executor: ExecutorConfig = field(default_factory=ExecutorConfig)
    identity_scope: IdentityScope | None = None


class EncodeItem(NamedTuple):
    """An input file, or a record of a run."""

    image: str  # the path as the user typed it
    record: ResultRecord | None = None
    output_name: str = ""  # of its normalized iris image


@dataclass(frozen=True)
class EncodeTask:
    """A picklable function for `map_chunks`. An input that fails yields a template with the verdict `error`."""

    settings: EncodingSettings
    working_directory: WorkingDirectory = field(default_factory=WorkingDirectory)
    reader: SampleReader = field(default_factory=SampleReader)

    def __call__(self, items: list[EncodeItem]) -> list[list[Template]]:
        outputs = []
        for item, templates in zip(items, self._encode_isolating_errors(items), strict=True):
            if not all(self._save_normalized_iris(item, template) for template in templates):
                message = f"{item.image}: the file name of its normalized iris image is too long"
                outputs.append([self.create_error_template(Reason.INTERNAL_ERROR, message)])
            else:
                outputs.append([replace(template, normalized_iris=None) for template in templates])
        return outputs

    def create_error_template(self, reason: Reason, message: str) -> Template:
        message = self.working_directory.restore_paths(message)
        return create_empty_template(self._load_encoder(), Verdict.ERROR, reason, message)

    def _load_encoder(self) -> Encoder:
        source = self.settings.encoder or LEARNED
        return load_encoder(source if source in (LEARNED, LOG_GABOR) else self.working_directory.resolve_path(source))

    def _load_pipeline(self) -> IrisPipeline:
        model = self.settings.model
        return IrisPipeline.load(
            model if model is None or is_built_in_name(model) else self.working_directory.resolve_path(model)
        )

    def _encode_isolating_errors(self, items: list[EncodeItem]) -> list[list[Template]]:
        try:
            return self._encode_items(items)
        except Exception as error:  # one input must not end the batch
            if len(items) > 1:
                return [self._encode_isolating_errors([item])[0] for item in items]
            message = f"{items[0].image}: irisure failed on this input: {error!r}"
            return [[self.create_error_template(Reason.INTERNAL_ERROR, message)]]

    def _encode_items(self, items: list[EncodeItem]) -> list[list[Template]]:
        encoder = self._load_encoder()
        outputs: list[list[Template]] = [[] for _ in items]
        pending: list[tuple[list[Template], Sample]] = []  # segmented together below
        for item, templates in zip(items, outputs, strict=True):
            path = self.working_directory.resolve_path(item.image)
            try:
                if record := item.record:
                    template = encode_record(encoder, record, self.reader)
                    templates.append(_set_position(template, record.frame, record.eye or record.side))
                elif is_video(path):
                    for result in segment_best_frames(self._load_pipeline(), path, self.settings.best_frame_count):
                        templates.append(_set_position(encode_result(encoder, result), result.frame))
                else:
                    pending += [(templates, sample) for sample in self.reader.read_samples(path)]
            except ImageError as error:
                templates.append(self.create_error_template(error.reason, str(error)))
        images = [sample.content for _, sample in pending if isinstance(sample.content, DecodedImage)]
        results = iter(self._load_pipeline().segment(images))
        for templates, sample in pending:
            if isinstance(sample.content, ImageError):
                template = self.create_error_template(sample.content.reason, str(sample.content))
            else:
                template = encode_result(encoder, next(results))
            templates.append(_set_position(template, sample.frame, sample.side))
        return outputs

    def _save_normalized_iris(self, item: EncodeItem, template: Template) -> bool:
        """Save the image if it was requested. Return False if its file name is too long."""
        if self.settings.normalized_directory and template.normalized_iris:
            name = get_output_name(item.image, item.output_name, int(template.frame) if template.frame else None)
            path = Path(self.working_directory.resolve_path(self.settings.normalized_directory), name)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                template.normalized_iris.to_pillow().save(path, compress_level=1)
            except OSError as error:
                if error.errno != errno.ENAMETOOLONG:
                    raise
                return False
        return True


def _set_position(template: Template, frame: int | None, eye: str = "") -> Template:
    return replace(template, frame="" if frame is None else str(frame), eye=eye)
