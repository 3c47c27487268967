"""Read a manifest of labeled images and split it by subject."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from irisure.geometry.ellipse import Ellipse
from irisure.io.tables import CsvRow, read_table

HELD_OUT_FRACTION = 0.16
_SPLITS = ("train", "val", "validation", "test")
_TRUTH_KINDS = ("ring", "usable", "classes", "pupil", "ellipse")


@dataclass(frozen=True)
class ManifestEntry:
    """One row of a manifest: an image and its ground truth."""

    image: Path
    dataset: str  # column `set`
    subject: str
    truth_kind: str
    truth: Path | None
    pupil: Ellipse | None
    iris: Ellipse | None
    blink: bool
    shows_eye: bool
    identity: str = ""


def read_manifest(path: Path, split: str = "train") -> list[ManifestEntry]:
    """Return the entries of one split. Rows with an empty `split` belong to `train`."""
    return [parse_entry(row) for row in read_table(path, "image") if parse_split(row) == split]


def parse_split(row: CsvRow) -> str:
    split = row["split"].lower() or "train"
    if split not in _SPLITS:
        raise row.create_error(f"split is {split!r}, not one of {', '.join(_SPLITS)}")
    return split


def _parse_ellipse(row: CsvRow, boundary: str) -> Ellipse | None:
    ellipse = row.parse_ellipse(boundary)
    if ellipse is None and row[f"{boundary}_x"]:
        raise row.create_error(f"the semi-axes `{boundary}_a` and `{boundary}_b` must be numbers above 0")
    return ellipse


def parse_entry(row: CsvRow) -> ManifestEntry:
    truth_kind, blink = row["truth_kind"].lower(), row.parse_flag("blink")
    if not row["image"]:
        raise row.create_error("`image` is empty")
    if truth_kind not in _TRUTH_KINDS and (truth_kind or row["truth"] or row["iris_x"]):
        raise row.create_error(f"truth_kind is {truth_kind!r}, not one of {', '.join(_TRUTH_KINDS)}")
    required_column = "iris_x" if truth_kind == "ellipse" else "truth"
    if truth_kind == "pupil" and row["pupil_x"]:
        required_column = "pupil_x"
    if truth_kind and not row[required_column] and not blink:
        raise row.create_error(f"truth_kind is {truth_kind!r}, but `{required_column}` is empty")
    return ManifestEntry(
        image=row.parse_path("image"),
        dataset=row["set"],
        subject=row["subject"] or row["image"].replace("\\", "/"),
        truth_kind=truth_kind,
        truth=row.parse_path("truth") if row["truth"] else None,
        pupil=_parse_ellipse(row, "pupil"),
        iris=_parse_ellipse(row, "iris"),
        blink=blink,
        shows_eye=bool(truth_kind or blink or row["subject"] or row["identity"]),
        identity=row["identity"],
    )


def select_held_out_subjects(entries: list[ManifestEntry], fraction: float, seed: int) -> set[tuple[str, str]]:
    """Return (dataset, subject) pairs with at most `fraction` of each dataset's images and about `fraction` of its
    subjects."""
    image_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for entry in entries:
        image_counts[entry.dataset][entry.subject] += 1
    held_out = set()
    for dataset, counts in image_counts.items():
        remaining_images, remaining_subjects = fraction * counts.total(), max(2, round(fraction * len(counts)))
        for subject in np.random.default_rng(seed).permutation(sorted(counts)).tolist():
            if counts[subject] <= remaining_images and remaining_subjects:
                remaining_images -= counts[subject]
                remaining_subjects -= 1
                held_out.add((dataset, subject))
    return held_out


def select_validation_subjects(held_out: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """Return every third of each dataset's `held_out` subjects. No fitted part of a bundle sees them."""
    groups = groupby(sorted(held_out), key=lambda pair: pair[0])
    return {pair for _, pairs in groups for pair in list(pairs)[2::3]}
