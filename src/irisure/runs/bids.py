"""Exports the tracks of a run as an eye-tracking dataset in BIDS 1.11."""

import gzip
import json
import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from operator import attrgetter
from pathlib import Path, PurePath

import numpy as np

from irisure.arrays import FloatArray
from irisure.errors import IrisureError
from irisure.io.writing import require_output_directory, stage_directory
from irisure.pupillometry.blinks import detect_blinks
from irisure.pupillometry.series import EyeSeries
from irisure.pupillometry.trace import MAX_RESAMPLE_RATE, TraceSettings, clean_series
from irisure.runs.trace_file import format_cells
from irisure.runs.tracks import Track, read_timed_tracks
from irisure.version import __version__

BIDS_VERSION = "1.11.1"
UNKNOWN_SIDE = "cyclopean"  # BIDS requires a side, and this is its only value other than left and right
_DEFAULT_TASK = "pupillometry"
_ENTITIES = ("sub", "ses", "task", "acq", "run")  # in the order of a file name
_ENTITY_PATTERN = re.compile(r"(?<![a-zA-Z0-9])(sub|ses|task|acq|run(?=-\d+(?![a-zA-Z0-9])))-([a-zA-Z0-9]+)")
_SIDE_PATTERN = re.compile(r"(?<![a-z])(left|right)(?![a-z])")
_SIDE_BY_EYE = {1: "right", 2: "left"}  # in an unmirrored view of a face, the right eye is on the left
_README = """Pupil position and diameter, measured in video by irisure {version}.

Each recording is one eye in one video, sampled at a uniform rate. Its physioevents file lists the blinks.
Positions are pixels of the camera image, not calibrated gaze. Each JSON file describes the columns.
"""

type _Column = tuple[Iterable[str], Mapping[str, str]]  # cells, and the description in the JSON file


def export_bids(run: Path, output: Path, side: str | None = None) -> list[str]:
    """Write one recording per track, and return their sides. `side` is the eye in videos of one eye."""
    video_by_stem: dict[str, str] = {}
    sides = []
    require_output_directory(output)
    with stage_directory(output) as root:
        for video, group in groupby(read_timed_tracks(run), attrgetter("video")):
            tracks, entities = list(group), _parse_entities(video)
            stem = "_".join(f"{key}-{entities[key]}" for key in _ENTITIES if key in entities)
            directory = root.joinpath(*(f"{key}-{entities[key]}" for key in ("sub", "ses") if key in entities), "beh")
            directory.mkdir(parents=True, exist_ok=True)
            for track in tracks:
                recorded_eye = _get_side(track, len(tracks), side)
                name = f"{stem}_recording-eye{track.eye or 1 + (recorded_eye == 'left')}"
                if (other := video_by_stem.setdefault(name.lower(), video)) != video:
                    raise IrisureError(f"{other} and {video} are both {name} in BIDS; add sub- or run- to their names")
                _write_recording(directory / name, track.series, entities["task"], recorded_eye)
                sides.append(recorded_eye)
        generator = {"Name": "irisure", "Version": __version__}
        description = {"Name": output.absolute().name, "BIDSVersion": BIDS_VERSION, "DatasetType": "raw"}
        _write_json(root / "dataset_description.json", description | {"GeneratedBy": [generator]})
        (root / "README").write_text(_README.format(version=__version__), encoding="utf-8")
    return sides


def _parse_entities(video: str) -> dict[str, str]:
    """Take BIDS entities from the video's path. Without `sub-`, the file's name is the subject."""
    subject = re.sub("[^a-zA-Z0-9]", "", PurePath(video).stem) or "01"
    return {"sub": subject, "task": _DEFAULT_TASK} | dict(_ENTITY_PATTERN.findall(video))


def _get_side(track: Track, track_count: int, default: str | None) -> str:
    if track_count == 2 and track.eye in _SIDE_BY_EYE:
        return _SIDE_BY_EYE[track.eye]
    named_sides = set(_SIDE_PATTERN.findall(PurePath(track.video).stem.lower()))
    return default or (named_sides.pop() if len(named_sides) == 1 else UNKNOWN_SIDE)


def _estimate_rate(series: EyeSeries) -> float:
    """Return the uniform rate that BIDS requires. The mean period is exact where single timestamps are rounded."""
    period_count = np.rint(np.diff(series.time) / series.frame_period).sum()
    rate = period_count / np.ptp(series.time) if period_count else 1 / series.frame_period
    return min(float(f"{rate:.9g}"), MAX_RESAMPLE_RATE)


def _write_recording(stem: Path, series: EyeSeries, task: str, side: str) -> None:
    rate = _estimate_rate(series)
    trace = clean_series(series, TraceSettings(resample=rate))
    indices = np.searchsorted(series.frame, trace.frame)
    x, y = (np.where(trace.valid, values[indices], np.nan) for values in (series.pupil_x, series.pupil_y))
    has_scale = np.isfinite(series.mm_per_pixel).all()
    scale, unit = (series.mm_per_pixel[indices], "mm") if has_scale else (1, "pixel")
    valid_size = np.where(trace.valid, trace.raw_diameter * scale, np.nan)
    columns: dict[str, _Column] = {
        "timestamp": _create_column(trace.time, ".4f", "Time from the start of the video", "s"),
        "x_coordinate": _create_column(x, ".3f", "Pupil center, from the left edge of the image", "pixel"),
        "y_coordinate": _create_column(y, ".3f", "Pupil center, from the top edge of the image", "pixel"),
        "pupil_size": _create_column(valid_size, ".4f", "Pupil diameter along the major axis, if valid", unit),
        "raw_pupil_size": _create_column(trace.raw_diameter * scale, ".4f", "Pupil diameter before any filter", unit),
        "clean_pupil_size": _create_column(
            trace.diameter * scale, ".4f", "Pupil diameter, short gaps interpolated", unit
        ),
        "confidence": _create_column(series.pupil_confidence[indices], ".4f", "Probability that the pupil is correct"),
        "blink": _create_column(trace.blink, "d", "1 inside a blink, otherwise 0"),
        "frame": _create_column(trace.frame, "d", "Index of the nearest video frame"),
    }
    if np.isfinite(series.torsion).any():
        columns["torsion"] = _create_column(series.torsion[indices], ".3f", "Iris rotation, from +x towards +y", "deg")
    metadata = {
        "TaskName": task,
        "PhysioType": "eyetrack",
        "SamplingFrequency": rate,
        "StartTime": float(trace.time[0]),
        "RecordedEye": side,
        "SampleCoordinateSystem": "custom",
        "SampleCoordinateSystemDescription": "Pixels of the camera image, with x to the right and y downwards",
        "PupilFitMethod": "ellipse",
        "RawDataFilters": "Unreliable samples, blinks and outliers are removed, after Kret and Sjak-Shie (2019)",
        "SoftwareVersions": f"irisure {__version__}",
    }
    _write_table(f"{stem}_physio", columns, metadata)
    if blinks := detect_blinks(series):
        onsets, ends = np.array([(blink.start_time, blink.end_time) for blink in blinks]).T
        events: dict[str, _Column] = {
            "onset": _create_column(onsets, ".4f", "Time of the blink's first frame", "s"),
            "duration": _create_column(ends - onsets + series.frame_period, ".4f", "Duration of the blink", "s"),
            "trial_type": (["blink"] * len(blinks), {"Description": "Type of the event"}),
            "kind": ([blink.kind for blink in blinks], {"Description": "full or partial"}),
        }
        _write_table(
            f"{stem}_physioevents", events, {"TaskName": task, "Description": "Blinks", "OnsetSource": "timestamp"}
        )


def _create_column(values: FloatArray, spec: str, description: str, unit: str = "") -> _Column:
    return format_cells(values, spec, "n/a"), {"Description": description} | ({"Units": unit} if unit else {})


def _write_table(stem: str, columns: Mapping[str, _Column], metadata: Mapping[str, object]) -> None:
    """Write a compressed table without a header, and the JSON file that describes it."""
    cells = [cells for cells, _ in columns.values()]
    # BIDS asks for a gzip header without a file name or a time.
    with open(f"{stem}.tsv.gz", "wb") as target, gzip.GzipFile("", "wb", 6, target, mtime=0) as file:
        file.writelines(("\t".join(row) + "\n").encode() for row in zip(*cells, strict=True))
    descriptions = {name: description for name, (_, description) in columns.items()}
    _write_json(Path(f"{stem}.json"), {**metadata, "Columns": list(columns), **descriptions})


def _write_json(path: Path, content: Mapping[str, object]) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
