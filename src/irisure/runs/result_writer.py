"""Writes the mask and overlay of a result, and builds its record."""

import posixpath
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from irisure.datasets.samples import Sample
from irisure.errors import ChoiceError, ImageError
from irisure.io.masks import write_mask
from irisure.io.png import encode_rgb
from irisure.io.run_metadata import MASKS_DIRECTORY, OVERLAYS_DIRECTORY
from irisure.io.writing import write_with_parents
from irisure.models.bundle import is_built_in_name
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pupillometry.scale import NO_SCALE, Scale
from irisure.pupillometry.torsion import extract_iris_texture
from irisure.quality.metrics import QualityLimits, list_failed_metrics
from irisure.runs.result_record import ResultRecord
from irisure.runs.tasks import NamedTask, Outcome
from irisure.structures.options import Assessor, Target
from irisure.structures.segmentation import MaskKind
from irisure.verdict import Assessment, Verdict
from irisure.visualization.overlay import draw_overlay

DAMAGE_MESSAGE = "the decoder reported damage at this frame"


@dataclass(frozen=True)
class RunSettings:
    output_directory: Path
    mask: MaskKind = MaskKind.USABLE
    model: Path | None = None
    overlays: bool = False
    assessor: Assessor = Assessor.AUTO
    features: bool = False
    quality: QualityLimits | None = None
    target: Target = field(default=Target.ALL, kw_only=True)
    torsion: bool = field(default=False, kw_only=True)
    # These are applied to finished records, so they may change when a run resumes.
    scale: Scale = NO_SCALE
    best: int = 0
    plots: bool = False

    def __post_init__(self) -> None:
        iris_options = {
            "--quality": self.quality,
            "--features": self.features,
            "--iris-mm": self.scale.iris_mm,
            "--torsion": self.torsion,
        }
        for option, value in iris_options.items():
            if value and self.target == Target.PUPIL:
                raise ChoiceError(f"{option} needs the limbus, which --target pupil does not segment")

    def to_metadata(self) -> dict[str, object]:
        """Return the settings that all records of a run must share, as stored in `run.json`."""
        return {
            "mask": self.mask,
            "overlays": self.overlays,
            "assessor": self.assessor,
            "features": self.features,
            "quality": self.quality and repr(self.quality),
            "bundle": self.load_pipeline().bundle.fingerprint,
            **self.load_pipeline().bundle.get_origin_record(),
            **({} if self.target == Target.ALL else {"target": self.target}),
            **({"torsion": True} if self.torsion else {}),
        }

    def load_pipeline(self) -> IrisPipeline:
        return IrisPipeline.load(self.model, assessor=self.assessor, target=self.target)

    def resolve_paths(self) -> RunSettings:
        """Return a copy with absolute paths, for workers."""
        model = self.model.absolute() if self.model and not is_built_in_name(self.model) else self.model
        return replace(self, output_directory=self.output_directory.absolute(), model=model)


def get_container_name(image: str, name: str) -> str:
    """Return the output name of a video or biometric record: with its extension, unlike a directory of its frames."""
    return posixpath.join(posixpath.dirname(name), Path(image).absolute().name.encode(errors="replace").decode())


def get_output_name(image: str, name: str, frame: int | None = None, eye: str = "") -> str:
    """Return the relative path of a mask or overlay. `name` is the input's name from `generate_mask_names`."""
    stem = name.removesuffix(".png") if frame is None else f"{get_container_name(image, name)}/{frame:06}"
    return f"{stem}{get_eye_suffix(eye)}.png"


def get_eye_suffix(eye: str | int | None) -> str:
    return f".eye{eye}" if eye else ""


def get_overlay_video_file(container_name: str, eye: str) -> str:
    return f"{OVERLAYS_DIRECTORY}/{container_name}{get_eye_suffix(eye)}.mp4"


def write_outcome(settings: RunSettings, named_task: NamedTask, sample: Sample, outcome: Outcome) -> ResultRecord:
    """Write the files of `outcome`, if it is not an error, and return its record."""
    (task, name), result, is_video_frame = named_task, outcome.result, sample.is_video_frame
    if isinstance(result, ImageError):
        assessment, message = Assessment(Verdict.ERROR, reason=result.reason), str(result)
    else:
        assessment = result.to_frame_assessment() if is_video_frame else result.to_assessment()
        message = outcome.message
    if sample.is_damaged:
        message = "; ".join(filter(None, (message, DAMAGE_MESSAGE)))
    record = ResultRecord(
        name=task.image,
        assessment=assessment,
        frame=sample.frame,
        time=sample.time,
        eye=outcome.eye,
        side=sample.side,
        source=outcome.source or task.working_directory.restore_paths(sample.file),
        message=task.working_directory.restore_paths(message),
        checksum=sample.checksum,
        measurements={"second_eye": 1} if outcome.has_second_eye else {},
    )
    if settings.overlays and is_video_frame:
        record = replace(record, overlay_file=get_overlay_video_file(get_container_name(task.path, name), outcome.eye))
    if isinstance(result, ImageError):
        return record
    get_name = partial(get_output_name, task.path, name, sample.frame, outcome.eye)
    if settings.overlays and not is_video_frame:
        record = replace(record, overlay_file=f"{OVERLAYS_DIRECTORY}/{get_name()}")
        overlay = draw_overlay(result.image, result.segmentation, result)
        write_with_parents(settings.output_directory / record.overlay_file, encode_rgb(overlay))
    if not (segmentation := result.segmentation):
        return record
    mask_file = "" if settings.mask == MaskKind.NONE else f"{MASKS_DIRECTORY}/{get_name()}"
    if mask_file:
        write_mask(settings.output_directory / mask_file, segmentation, settings.mask)
    measurements = result.compute_measurements(is_video_frame, bool(settings.quality), settings.features)
    return replace(
        record,
        mask_file=mask_file,
        pupil=segmentation.pupil,
        iris=segmentation.iris,
        iris_texture=extract_iris_texture(result) if settings.torsion and is_video_frame else b"",
        measurements={**record.measurements, **measurements},
        quality_failed=" ".join(list_failed_metrics(result.quality, settings.quality)) if settings.quality else "",
    )
