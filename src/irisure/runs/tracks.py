"""The tracks in a run's records, and the columns that depend on a whole track."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from irisure.errors import IrisureError
from irisure.pipeline.columns import COLUMNS, Values
from irisure.pupillometry.blinks import detect_blinks, mark_blinks
from irisure.pupillometry.scale import Scale
from irisure.pupillometry.series import COLUMN_NAMES, EyeSeries, collect_series
from irisure.pupillometry.torsion import TorsionEstimator
from irisure.pupillometry.trace import require_timestamps
from irisure.runs.result_record import ResultRecord
from irisure.runs.reviews import read_reviewed_records
from irisure.verdict import Verdict

_FLOAT_COLUMNS = [COLUMNS[name] for name in COLUMN_NAMES if COLUMNS[name].type is float]


class Track(NamedTuple):
    """One eye in one video."""

    video: str  # the path as the user typed it
    eye: int | None
    series: EyeSeries


def collect_tracks(records: Iterable[ResultRecord]) -> Iterator[Track]:
    """Yield the tracks in order, holding one video's at a time. Records that are not video frames are skipped."""
    for video, frames in groupby((record for record in records if record.is_video_frame), attrgetter("name")):
        for eye, series in collect_series((frame.eye, _get_rounded_values(frame)) for frame in frames).items():
            yield Track(video, _parse_eye(eye), series)


def read_timed_tracks(run: Path) -> Iterator[Track]:
    """Yield the tracks of a finished run. Raises `IrisureError` if it has none, or if one has no times."""
    track = None
    for track in collect_tracks(read_reviewed_records(run)):
        require_timestamps(track.series, f"{run}: {track.video}", "segment the video again with --fps")
        yield track
    if track is None:
        raise IrisureError(f"{run}: has no video frames; segment a video, or a directory of frames with --as-clip")


def add_torsion(records: Iterable[ResultRecord]) -> Iterator[ResultRecord]:
    """Replace each record's iris texture with its `torsion` column."""
    for _, frames in groupby(records, attrgetter("name")):
        estimator = TorsionEstimator()
        for record in frames:
            torsion = estimator.update(record.eye, record.iris_texture if record.verdict == Verdict.ACCEPT else b"")
            yield _add_measurements(replace(record, iris_texture=b""), torsion=torsion)


def add_track_columns(records: Iterable[ResultRecord], tracks: Iterable[Track], scale: Scale) -> Iterator[ResultRecord]:
    """Yield one input's records with `blink` and the sizes."""
    columns_by_eye = {
        eye: zip(mark_blinks(series, detect_blinks(series)), scale.compute_mm_per_pixel(series), strict=True)
        for _, eye, series in tracks
    }
    for record in records:
        if record.is_video_frame:
            is_blink, mm_per_pixel = next(columns_by_eye[_parse_eye(record.eye)])
            if "blink" in record.measurements:  # kept from an earlier run, whose values were not yet rounded
                yield record
            else:
                yield _add_measurements(record, blink=int(is_blink), **_measure_sizes(record, float(mm_per_pixel)))
        else:
            yield add_image_sizes(record, scale)


def add_image_sizes(record: ResultRecord, scale: Scale) -> ResultRecord:
    """Add the sizes of a single image, whose own limbus gives the scale. Without a scale it has none."""
    if not scale:
        return record
    from_iris = scale.iris_mm / (2 * record.iris.a) if scale.iris_mm and record.iris else math.nan
    return _add_measurements(record, **_measure_sizes(record, scale.mm_per_pixel or from_iris))


def _measure_sizes(record: ResultRecord, mm_per_pixel: float) -> dict[str, float]:
    """The sizes use the major axes, which an off-axis gaze does not foreshorten."""
    sizes = {"mm_per_pixel": mm_per_pixel}
    if record.pupil and record.verdict == Verdict.ACCEPT:
        sizes["pupil_mm"] = 2 * record.pupil.a * mm_per_pixel
        sizes["pupil_share"] = record.pupil.a / record.iris.a if record.iris else math.nan
    return sizes


def _add_measurements(record: ResultRecord, **values: float) -> ResultRecord:
    finite_values = {name: value for name, value in values.items() if math.isfinite(value)}
    return replace(record, measurements={**record.measurements, **finite_values})


def _get_rounded_values(record: ResultRecord) -> Values:
    """Round as in `results.csv`, so that the file's readers find the same blinks and best frames."""
    values = record.to_values()
    return values | {
        column.name: column.round_value(values[column.name]) for column in _FLOAT_COLUMNS if column.name in values
    }


def _parse_eye(eye: str) -> int | None:
    return int(eye) if eye else None
