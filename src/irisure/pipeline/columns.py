"""The schema of `results.csv`: each column's name, type, format and description."""

from typing import Any, NamedTuple

from irisure.assessment.paper_features import FEATURE_NAMES
from irisure.geometry.ellipse import Ellipse
from irisure.io.tables import ELLIPSE_KEYS, CsvRow, escape_formula
from irisure.quality.metrics import QUALITY_LIMITS
from irisure.verdict import Assessment

type Values = dict[str, Any]  # by column name, each of its column's type; empty cells are omitted


class Column(NamedTuple):
    name: str
    type: type[str | int | float] = str
    format: str = ""  # a format specification
    description: str = ""  # Markdown for docs/columns.md

    def format_cell(self, value: Any) -> str:
        return escape_formula(value) if self.type is str else format(value, self.format)

    def parse_cell(self, row: CsvRow) -> str | int | float:
        """Raises `IrisureError` with the file and line if a numeric cell is not a finite number."""
        if self.type is str:
            return row[self.name]
        number = row.parse_number(self.name)
        return round(number) if self.type is int else number

    def round_value(self, value: float) -> float:
        """Round to the decimals of a fixed-point column."""
        return round(value, int(self.format.strip(".f")))


ESTIMATE_COLUMNS = ("p_correct", "expected_iou", "p_pupil", "p_iris", "p_eyelids", "pupil_diameter_error")
ELLIPSE_COLUMNS = {part: [f"{part}_{key}" for key in ELLIPSE_KEYS] for part in ("pupil", "iris")}
_ELLIPSE_DESCRIPTIONS = (
    "x of the ellipse's center",
    "y of the ellipse's center",
    "the semi-major axis",
    "the semi-minor axis",
    "the direction of the major axis",
)
BASE_COLUMNS = (
    Column("image", str, "", "the input's path, prefixed with `./` if it starts like a spreadsheet formula"),
    Column("frame", int, "", "the frame's index from 0 in a video or stack; the image's number in a biometric record"),
    Column("time", float, ".4f", "seconds from the start of the video"),
    Column("verdict", str, "", "`accept`, `reject`, `no_eye` or `error`"),
    Column("p_correct", float, ".4f", "the calibrated probability that all parts of the target are correct"),
    Column("expected_iou", float, ".4f", "the estimated IoU of the `region` mask with carefully drawn ground truth"),
    Column("reason", str, "", "why the verdict is not `accept`"),
    Column("mask", str, "", "the mask's path, relative to the run; rejected results have one too"),
    *(
        Column(name, float, ".3f", description)
        for names in ELLIPSE_COLUMNS.values()
        for name, description in zip(names, _ELLIPSE_DESCRIPTIONS, strict=True)
    ),
    Column("message", str, "", "the file and the cause of an `error`, or a decoder's report of damage at this frame"),
    Column("overlay", str, "", "with `--overlays`, the overlay's path, relative to the run"),
    Column("source", str, "", "the mask that `check` assessed or `select` chose; with `--as-clip`, the frame's file"),
    Column("eye", int, "", "with `--eyes 2`, 1 or 2 from the left; with several `--roi`, the box's number"),
    Column("side", str, "", "the subject's `left` or `right` eye, as a biometric record states it"),
    Column("pupil_estimated", int, "", "1 if the pupil's edge is barely visible, so that its ellipse is inferred"),
    Column("p_pupil", float, ".4f", "the calibrated probability that the pupil is correct"),
    Column("checksum", str, "", "of the input file's size, start and middle, by which a replaced image is refused"),
    Column("pupil_diameter", float, ".3f", "the pupil's major axis, which off-axis gaze does not foreshorten"),
    Column("pupil_diameter_error", float, ".3f", "the half-width of a 90% interval for `pupil_diameter`"),
    Column("p_iris", float, ".4f", "the calibrated probability that the limbus is correct"),
    Column("p_eyelids", float, ".4f", "the calibrated probability that both eyelids are correct"),
    Column("roll", float, ".1f", "the eye's rotation from upright, which orients the eyelids; 0 for an external mask"),
    Column("second_eye", int, "", "1 if the input shows another eye, which has no row"),
)
SIZE_COLUMNS = (
    Column("pupil_share", float, ".4f", "the ratio of the pupil's diameter to the iris's, if accepted"),
    Column("pupil_mm", float, ".3f", "`pupil_diameter` in millimeters, if accepted and a scale is given"),
)
VIDEO_COLUMNS = (
    *SIZE_COLUMNS,
    Column("visible", float, ".3f", "the fraction of the iris ellipse that is between the eyelids and in the image"),
    Column("merit", float, ".3f", "frame quality, as focus times usable fraction; comparable within one video"),
    Column("blink", int, "", "1 inside a blink"),
    Column("pupil_visible", float, ".3f", "the fraction of the pupil in the image that is between the eyelids"),
    Column("pupil_edge_contrast", float, ".3f", "the intensity step across the pupil's edge, over its mean"),
    Column("mm_per_pixel", float, ".7f", "the scale, from `--iris-mm` or `--mm-per-pixel`"),
    Column("torsion", float, ".3f", "with `--torsion`, the iris's rotation since the first accepted frame"),
)
QUALITY_COLUMNS = (
    *(Column(name, float, ".4f" if name == "circularity" else ".2f") for name in QUALITY_LIMITS),  # it is near 100
    Column("quality_failed"),
)
FEATURE_COLUMNS = tuple(Column(name, float, ".6g") for name in FEATURE_NAMES)
COLUMNS = {column.name: column for column in (*BASE_COLUMNS, *VIDEO_COLUMNS, *QUALITY_COLUMNS, *FEATURE_COLUMNS)}


def list_columns(has_video: bool, has_quality: bool, has_features: bool, has_scale: bool = False) -> list[Column]:
    """Return the columns of a run, in order."""
    groups = (
        (BASE_COLUMNS, True),
        (VIDEO_COLUMNS, has_video),
        (SIZE_COLUMNS, has_scale and not has_video),
        (QUALITY_COLUMNS, has_quality),
        (FEATURE_COLUMNS, has_features),
    )
    return [column for columns, is_included in groups if is_included for column in columns]


def collect_values(assessment: Assessment, pupil: Ellipse | None, iris: Ellipse | None, others: Values) -> Values:
    """Return the cells of one row that are not empty, each converted to its column's type."""
    values = {name: getattr(assessment, name) for name in ("verdict", "reason", *ESTIMATE_COLUMNS)} | others
    for part, ellipse in (("pupil", pupil), ("iris", iris)):
        if ellipse:
            values.update(zip(ELLIPSE_COLUMNS[part], [getattr(ellipse, key) for key in ELLIPSE_KEYS], strict=True))
    return {name: COLUMNS[name].type(value) for name, value in values.items() if value not in (None, "")}
