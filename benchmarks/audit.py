"""The precision of the top 20 of `irisure audit`, on the datasets with `ring` masks.

The datasets' own masks are judged by audit_labels.csv. With --inject, up to 20 masks of each dataset are replaced by
the mask of another image of the same eye, as after a naming mistake.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
from corpus import create_parser, list_images, load_datasets, print_table

import irisure
from irisure.datasets.manifest import ManifestEntry
from irisure.io.tables import read_table

TOP_COUNT = 20


def audit_dataset(options: argparse.Namespace, entries: list[ManifestEntry], directory: Path) -> list[object]:
    labels = {row["image"]: row["label"] for row in read_table(Path(__file__).with_name("audit_labels.csv"), "image")}
    truths, top_count = {entry: entry.truth for entry in entries}, min(TOP_COUNT, max(len(entries) // 5, 1))
    if options.inject:
        mates = [
            (entry, mate) for entry, mate in pairwise(entries) if entry.identity and entry.identity == mate.identity
        ]
        for index in np.random.default_rng(0).permutation(len(mates))[:top_count]:
            entry, mate = mates[index]
            truths[entry], labels[entry.image.name] = mate.truth, "injected"
    for entry, truth in truths.items():
        shutil.copyfile(truth, directory / (entry.image.stem + truth.suffix))
    ranking = irisure.audit_masks(list_images(entries), directory, jobs=options.jobs, model=options.model)
    names = [Path(row.image).name for row in ranking[:top_count]]
    counts = Counter(labels.get(name, "unlabeled") for name in names)
    unlabeled = " ".join(name for name in names if name not in labels)
    found_count = counts["injected" if options.inject else "mislabeled"]
    return [len(entries), f"{found_count} of {top_count}", counts["unclear"], unlabeled]


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--inject", action="store_true", help="count injected errors instead")
    options, rows = parser.parse_args(), []
    for name, entries in load_datasets(options).items():
        if labeled := [entry for entry in entries if entry.truth_kind == "ring" and not entry.blink]:
            with tempfile.TemporaryDirectory() as directory:
                rows.append([name, *audit_dataset(options, labeled, Path(directory))])
    print_table(["dataset", "masks", "mislabeled among the worst", "unclear", "not in audit_labels.csv"], rows)
