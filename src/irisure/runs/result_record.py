"""One row of `results.csv`, with typed values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from irisure.errors import IrisureError
from irisure.geometry.ellipse import Ellipse
from irisure.io.tables import resolve_path
from irisure.io.video import is_video
from irisure.pipeline.columns import (
    ELLIPSE_COLUMNS,
    ESTIMATE_COLUMNS,
    FEATURE_COLUMNS,
    QUALITY_COLUMNS,
    SIZE_COLUMNS,
    Values,
    collect_values,
    list_columns,
)
from irisure.runs.image_lookup import RunContext, find_image
from irisure.structures.options import Target
from irisure.structures.segmentation import MaskKind
from irisure.verdict import Assessment, Reason, Verdict

_FIELD_BY_COLUMN = {
    "image": "name",
    "mask": "mask_file",
    "overlay": "overlay_file",
    **{name: name for name in ("frame", "time", "message", "source", "side", "checksum", "quality_failed")},
}


_DEFAULT_CONTEXT = RunContext()


@dataclass(frozen=True, kw_only=True)
class ResultRecord:
    """The result for one image, frame or eye, without its pixels: one row of a `Run`.

    Attributes
    ----------
    verdict, reason, p_correct, frame, time, side, message
        As in `Result`.
    pupil, iris : Ellipse or None
    image : Path
        Where the input is now. `name` is its path in results.csv.
    mask : Path or None
    """

    name: str  # the input's path as the user typed it
    assessment: Assessment
    frame: int | None = None
    time: float | None = None  # seconds; set for the frames of a video with a frame rate
    eye: str = ""  # "1" or "2" from the left, with two eyes per image
    side: str = ""
    pupil: Ellipse | None = None
    iris: Ellipse | None = None
    mask_file: str = ""  # relative to the run directory
    overlay_file: str = ""
    source: str = ""  # the selected mask, or the frame's file
    message: str = ""
    checksum: str = ""  # of the image's file
    quality_failed: str = ""  # metric names, separated by spaces
    measurements: Mapping[str, float] = field(default_factory=dict)  # all other numeric columns, by name
    iris_texture: bytes = b""  # with --torsion, until the `torsion` column is computed from it
    context: RunContext = _DEFAULT_CONTEXT

    @property
    def verdict(self) -> Verdict:
        return self.assessment.verdict

    @property
    def reason(self) -> Reason | None:
        return self.assessment.reason

    @property
    def p_correct(self) -> float | None:
        return self.assessment.p_correct

    @property
    def is_video_frame(self) -> bool:
        """False for the images of a biometric record, and of a stack without a frame rate."""
        return self.time is not None or (self.frame is not None and is_video(self.name))

    @property
    def has_second_eye(self) -> bool:
        return bool(self.measurements.get("second_eye"))

    @property
    def visible_fraction(self) -> float:
        return self.measurements.get("visible", 0)

    @property
    def frame_quality_score(self) -> float:
        return self.measurements.get("merit", 0)

    @property
    def mask_kind(self) -> MaskKind:
        return self.context.mask_kind

    def require_stored_masks(self) -> None:
        if self.mask_kind == MaskKind.NONE and not self.mask_file:
            cause = "was written with --mask none, so it has no masks; segment again without that option"
            raise IrisureError(f"{self.context.run_directory}: {cause}")

    @cached_property
    def image(self) -> Path:
        """The current path of the input, which may have moved since the run."""
        return find_image(self.name, self.checksum, self.context)

    @cached_property
    def mask(self) -> Path | None:
        return resolve_path(self.mask_file, self.context.run_directory) if self.mask_file else None

    def to_values(self) -> Values:
        others = {column: getattr(self, name) for column, name in _FIELD_BY_COLUMN.items()}
        return collect_values(self.assessment, self.pupil, self.iris, {**others, "eye": self.eye, **self.measurements})

    def to_dict(self) -> dict[str, Any]:
        """Return the row by column name, with None for an empty cell. A group of optional columns may be absent."""
        values = self.to_values()
        groups = (QUALITY_COLUMNS, FEATURE_COLUMNS, SIZE_COLUMNS)
        columns = list_columns(self.is_video_frame, *(any(item.name in values for item in group) for group in groups))
        return {column.name: values.get(column.name) for column in columns}

    @classmethod
    def from_values(cls, values: Values, context: RunContext = _DEFAULT_CONTEXT) -> Self:
        """The inverse of `to_values`. An unknown `reason`, as other tools write, is dropped.

        `values` may also hold the assessment's `target` and `embedding`, which are not columns.
        """
        values = dict(values)
        fields = {name: values.pop(column) for column, name in _FIELD_BY_COLUMN.items() if column in values}
        for part, names in ELLIPSE_COLUMNS.items():
            if names[0] in values:
                fields[part] = Ellipse(*map(values.pop, names))
        reason = values.pop("reason", None)
        assessment = Assessment(
            Verdict(values.pop("verdict")),
            reason=Reason(reason) if reason in Reason else None,
            **{name: values.pop(name, None) for name in ESTIMATE_COLUMNS},
            embedding=tuple(values.pop("embedding", ())),
            target=values.pop("target", Target.ALL),
        )
        eye = str(values.pop("eye", ""))
        return cls(**fields, assessment=assessment, eye=eye, measurements=values, context=context)
