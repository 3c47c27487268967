"""Verdicts, blinks and the validity of the pupil trace on videos, against labeled intervals of frames.

An open frame is in no labeled interval. For the trace, it is also 0.15 s away from them. Without --videos, the input is
a rendered light reflex with exact labels.
"""

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from corpus import create_parser, format_percent, print_table
from rendered_video import write_reflex_video
from run_cache import create_run, get_cache_directory

from irisure.io.tables import read_table
from irisure.pupillometry.blinks import detect_blinks
from irisure.pupillometry.series import EyeSeries
from irisure.pupillometry.trace import TraceSettings, clean_series
from irisure.runs.tracks import read_timed_tracks

type Interval = tuple[int, int]  # first and last frame

MAX_FRAME_ERROR = 2
MARGIN_SECONDS = 0.15
HEADER = ["frames", "open and accepted", "hidden but accepted", "open and valid", "hidden but valid"]
HEADER += ["blink recall", "blink precision", f"both ends within {MAX_FRAME_ERROR} frames"]


def count_blinks(video: str, series: EyeSeries, expected: list[Interval]) -> dict[str, int]:
    """Each labeled blink matches at most one detected blink that overlaps it."""
    unmatched = [(blink.start_frame, blink.end_frame) for blink in detect_blinks(series)]
    counts = {"expected": len(expected), "detected": len(unmatched), "timely": 0}
    for first, last in expected:
        match = next((blink for blink in unmatched if blink[0] <= last and blink[1] >= first), None)
        if match:
            unmatched.remove(match)
        if match and np.abs(np.subtract(match, (first, last))).max() <= MAX_FRAME_ERROR:
            counts["timely"] += 1
        else:
            print(f"{video}: frames {first} to {last} are a blink, detected as {match}", file=sys.stderr)
    for first, last in unmatched:
        print(f"{video}: frames {first} to {last} are not a blink", file=sys.stderr)
    return counts | {"matched": counts["detected"] - len(unmatched)}


def count_frames(series: EyeSeries, blinks: list[Interval], hidden: list[Interval]) -> dict[str, int]:
    def select_frames(intervals: list[Interval], margin: float = 0) -> np.ndarray:
        selected = np.zeros(len(series.time), bool)
        for first, last in intervals:
            selected |= (series.time >= series.time[first] - margin) & (series.time <= series.time[last] + margin)
        return selected

    is_open, is_distant = (~select_frames(blinks + hidden, margin) for margin in (0, MARGIN_SECONDS))
    is_hidden, is_accepted = select_frames(hidden), series.is_accepted == 1
    is_valid = clean_series(series, TraceSettings()).valid
    return {
        "frames": len(is_open),
        "open": is_open.sum(),
        "open_accepted": is_accepted[is_open].sum(),
        "hidden_accepted": is_accepted[is_hidden].sum(),
        "distant": is_distant.sum(),
        "distant_valid": is_valid[is_distant].sum(),
        "hidden_valid": is_valid[is_hidden].sum(),
    }


def format_counts(counts: Counter) -> list[object]:
    pairs = (("matched", "expected"), ("matched", "detected"), ("timely", "matched"))
    return [
        counts["frames"],
        format_percent(counts["open_accepted"] / counts["open"]),
        counts["hidden_accepted"],
        format_percent(counts["distant_valid"] / counts["distant"]),
        counts["hidden_valid"],
        *(f"{counts[part]} of {counts[whole]}" for part, whole in pairs),
    ]


def report_videos(options: argparse.Namespace, videos: list[Path], labels: Path) -> None:
    intervals = defaultdict(list)
    for row in read_table(labels, "video"):
        intervals[row["video"], row["label"]].append((int(row["first"]), int(row["last"])))
    for target in options.targets:
        rows, total = [], Counter()
        for video in videos:
            run = create_run(options, "segment", [video], "--target", target, "--mask", "none")
            (track,) = read_timed_tracks(run.directory)
            blinks, hidden = intervals[video.name, "blink"], intervals[video.name, "hidden"]
            counts = Counter(
                count_frames(track.series, blinks, hidden) | count_blinks(video.name, track.series, blinks)
            )
            rows.append([video.name, *format_counts(counts)])
            total.update(counts)
        print_table([f"target {target}", *HEADER], [*rows, ["pooled", *format_counts(total)]])


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--videos", type=Path, nargs="+", help="video files, each showing one eye")
    parser.add_argument("--labels", type=Path, default=Path(__file__).with_name("blink_labels.csv"), help="of --videos")
    parser.add_argument("--targets", nargs="+", choices=("all", "pupil"), default=("all", "pupil"))
    options = parser.parse_args()
    if options.videos:
        report_videos(options, options.videos, options.labels)
    else:
        video = write_reflex_video(get_cache_directory(options))
        report_videos(options, [video], video.with_name("blink_labels.csv"))
