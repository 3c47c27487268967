"""Writes the per-video outputs of a run: blinks, best frames, a plot and an overlay video."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image as Pillow

from irisure.datasets.samples import SampleReader
from irisure.errors import ImageError
from irisure.io.run_metadata import BEST_DIRECTORY, PLOTS_DIRECTORY
from irisure.io.tables import escape_formula
from irisure.io.video import DEFAULT_FRAME_RATE, get_playback_time
from irisure.io.writing import open_atomic, stage_file
from irisure.pupillometry.best_frames import select_best_indices
from irisure.pupillometry.blinks import detect_blinks
from irisure.pupillometry.scale import Scale
from irisure.pupillometry.series import EyeSeries, find_intervals
from irisure.pupillometry.trace import TraceSettings, clean_series
from irisure.runs.frame_lists import read_frame_list
from irisure.runs.image_lookup import RunContext
from irisure.runs.record_spool import RecordGroup
from irisure.runs.result_loader import load_result
from irisure.runs.result_record import ResultRecord
from irisure.runs.result_writer import RunSettings, get_eye_suffix, get_overlay_video_file
from irisure.runs.tracks import Track

BLINKS_FILE = "blinks.csv"
_BLINK_COLUMNS = ("start_frame", "end_frame", "start_time", "end_time", "kind", "eye")


class Video(NamedTuple):
    path: str  # as the user typed it
    name: str  # of its outputs
    records: RecordGroup
    is_readable: bool  # if not, its earlier best frames and overlay video stay


def write_video_outputs(settings: RunSettings, videos: Sequence[Video]) -> Iterator[tuple[Video | None, str]]:
    """Yield each file's video and relative path before writing it, so that no file goes unrecorded."""
    directory, reader = settings.output_directory, SampleReader()
    yield None, BLINKS_FILE
    with open_atomic(directory / BLINKS_FILE, unique=False) as handle:
        writer = csv.writer(handle)
        writer.writerow(["image", *_BLINK_COLUMNS])
        for video in videos:
            for track in video.records.load_tracks():
                for blink in detect_blinks(track.series, track.eye):
                    writer.writerow([escape_formula(video.path), *(getattr(blink, name) for name in _BLINK_COLUMNS)])
                yield from ((video, file) for file in _write_track_images(settings, video, track, reader))
    for video in videos if settings.overlays else ():
        from irisure.visualization.overlay_video import write_overlay_video

        eyes = {record.eye for record in video.records if record.is_video_frame} if video.is_readable else ()
        for eye in sorted(eyes):
            yield video, (file := get_overlay_video_file(video.name, eye))
            frames = (record for record in video.records if record.is_video_frame and record.eye == eye)
            with stage_file(directory / file, unique=False) as staged:
                write_overlay_video(staged, _draw_overlays(settings, frames, reader))


def _write_track_images(settings: RunSettings, video: Video, track: Track, reader: SampleReader) -> Iterator[str]:
    series, suffix = track.series, f"{get_eye_suffix(track.eye)}.png"
    if settings.best and video.is_readable:
        scores = np.where(series.is_accepted, np.nan_to_num(series.merit), 0)
        for frame in map(int, series.frame[select_best_indices(scores, settings.best)]):
            yield (file := f"{BEST_DIRECTORY}/{video.name}/{frame:06}{suffix}")
            with stage_file(settings.output_directory / file, unique=False) as staged:
                names = read_frame_list(settings.output_directory, video.path)
                Pillow.fromarray(reader.read_image(video.path, frame, names=names).pixels).save(staged)
    if settings.plots:
        yield (file := f"{PLOTS_DIRECTORY}/{video.name}{suffix}")
        with stage_file(settings.output_directory / file, unique=False) as staged:
            _save_plot(staged, series, settings.scale)


def _save_plot(path: Path, series: EyeSeries, scale: Scale) -> None:
    from irisure.visualization.timeline import plot_pupil

    trace, margin = clean_series(series, TraceSettings()), series.frame_period / 2
    spans = [(trace.time[blink][0] - margin, trace.time[blink][-1] + margin) for blink in find_intervals(trace.blink)]
    columns = vars(series) | trace.to_dict() | {"mm_per_pixel": scale.compute_mm_per_pixel(series)}
    time_label = "seconds" if series.has_timestamps else f"seconds, if the rate is {DEFAULT_FRAME_RATE:g} Hz"
    plot_pupil(columns, spans, time_label).savefig(path)


def _draw_overlays(
    settings: RunSettings, records: Iterable[ResultRecord], reader: SampleReader
) -> Iterator[tuple[float, Pillow.Image]]:
    context = RunContext(settings.output_directory, mask_kind=settings.mask)
    for record in records:
        try:
            result = load_result(replace(record, context=context), reader, needs_mask=False)
            yield get_playback_time(record.frame, record.time), result.overlay()
        except ImageError:  # already reported in its record; the video keeps showing the previous frame
            continue
