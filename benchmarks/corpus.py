"""Shared by the benchmarks: the command-line options, the labeled images and table output."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from rendered_dataset import write_rendered_dataset
from run_cache import get_cache_directory

from irisure.datasets.manifest import (
    HELD_OUT_FRACTION,
    ManifestEntry,
    parse_entry,
    parse_split,
    select_held_out_subjects,
    select_validation_subjects,
)
from irisure.evaluation.reporting import format_markdown_table
from irisure.io.tables import CsvRow, read_table

SPLITS = ("test", "validation", "held-out", "train")
_SPLIT_HELP = (
    "report on test, and choose settings on validation. held-out: the subjects of train that the networks never saw; "
    "validation: the third of those that the assessors never saw either"
)


def create_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--manifest", type=Path, nargs="+", default=[], help="labeled images; default: rendered eyes")
    parser.add_argument("--split", choices=SPLITS, default="test", help=_SPLIT_HELP)
    parser.add_argument("--sets", nargs="+", help="only these values of the manifest's `set` column")
    parser.add_argument("--limit", type=int, help="maximum number of samples in each dataset or table row")
    parser.add_argument("--model", type=Path, help="a bundle other than the built-in one")
    parser.add_argument("--cache", type=Path, help="keep the runs in this directory, for reuse by any benchmark")
    parser.add_argument("--jobs", type=int, help="maximum number of CPU cores")
    return parser


def get_sample_count(options: argparse.Namespace, default: int) -> int:
    return min(default, options.limit or default)


def load_datasets(options: argparse.Namespace, split: str | None = None) -> dict[str, list[ManifestEntry]]:
    """Return the entries of `split` (default: `--split`) by dataset. `--limit` keeps the first images of each."""
    split = split or options.split
    if options.manifest:
        entries = [entry for manifest in options.manifest for entry in read_split(manifest, split)]
    else:
        manifest = write_rendered_dataset(get_cache_directory(options), SPLITS.index(split), options.limit)
        entries = read_split(manifest, "train")
    datasets = group_by_dataset(entry for entry in entries if not options.sets or entry.dataset in options.sets)
    if not datasets:
        sys.exit(f"no manifest row has split {split!r} and one of --sets; a row without a split belongs to 'train'")
    for name, entries in datasets.items():
        images = set(list_images(entries)[: options.limit])
        datasets[name] = [entry for entry in entries if entry.image in images]
    return datasets


def load_entries(options: argparse.Namespace) -> list[ManifestEntry]:
    return [entry for entries in load_datasets(options).values() for entry in entries]


def read_split(manifest: Path, split: str) -> list[ManifestEntry]:
    rows = (
        row for row in read_table(manifest, "image") if parse_split(row) == ("test" if split == "test" else "train")
    )
    entries = [replace(entry, image=entry.image.resolve()) for entry in map(_parse_row, rows)]
    if split in ("test", "train"):
        return entries
    subjects = select_held_out_subjects(entries, HELD_OUT_FRACTION, seed=0)
    if split == "validation":
        subjects = select_validation_subjects(subjects)
    return [entry for entry in entries if (entry.dataset, entry.subject) in subjects]


def _parse_row(row: CsvRow) -> ManifestEntry:
    """Parse a row of a training manifest, or one whose `truth_kind` is too approximate to train on."""
    truth_kind = row["truth_kind"].lower()
    if truth_kind == "iris":
        entry = parse_entry(replace(row, values=row.values | {"truth_kind": "ellipse"}))
    elif truth_kind == "center":
        unit_circle = {"truth_kind": "pupil", "pupil_a": "1", "pupil_b": "1", "pupil_angle": "0"}
        entry = parse_entry(replace(row, values=row.values | unit_circle))
    else:
        entry = parse_entry(row)
    return replace(entry, truth_kind=truth_kind)


def group_by_dataset(entries: Iterable[ManifestEntry]) -> dict[str, list[ManifestEntry]]:
    datasets = defaultdict(list)
    for entry in entries:
        datasets[entry.dataset].append(entry)
    return dict(datasets)


def list_images(entries: Iterable[ManifestEntry]) -> list[Path]:
    """A face has one entry for each eye, and is listed once."""
    return list(dict.fromkeys(entry.image for entry in entries))


def get_model_option(options: argparse.Namespace) -> list[object]:
    return ["--model", options.model] if options.model else []


def format_percent(fraction: float | None, decimals: int = 1) -> str:
    return format_number(fraction, f".{decimals}%")


def format_number(value: float | None, format_spec: str = ".3f") -> str:
    return "" if value is None or np.isnan(value) else format(value, format_spec)


def print_table(header: list[str], rows: list[list[object]]) -> None:
    if rows:
        print(format_markdown_table(header, rows), end="\n\n", flush=True)
