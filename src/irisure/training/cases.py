"""Loads real segmentations, our own and those in other tools' run directories, graded against ground truth."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from irisure.arrays import ImageArray
from irisure.datasets.manifest import ManifestEntry, read_manifest
from irisure.datasets.matching import match_files
from irisure.errors import IrisureError
from irisure.evaluation.grading import MaskGrade, grade_segmentation
from irisure.geometry.pyramid import ImagePyramid
from irisure.io.images import decode_image
from irisure.io.masks import read_mask
from irisure.io.run_metadata import RESULTS_FILE
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.result import Result
from irisure.runs.result_record import ResultRecord
from irisure.runs.run_directory import read_records
from irisure.segmentation.mask_fitting import fit_segmentation
from irisure.structures.segmentation import Segmentation
from irisure.synthesis.error_injection import EyeParts, inject_random_errors, remove_eyelashes


@dataclass(frozen=True, eq=False)
class Case:
    """One tool's segmentation of one image, with its true grade and the assessor's result."""

    entry: ManifestEntry
    tool: str
    pyramid: ImagePyramid
    segmentation: Segmentation
    grade: MaskGrade
    result: Result | None = None  # None for an external segmentation, which is not assessed


def read_cases(manifest: Path, runs: Sequence[Path], split: str, identified: bool = False) -> Iterator[Case]:
    """Yield every segmentation of every labeled open eye, image by image. A missing mask yields no case.

    The built-in methods are the tools `irisure` and `mahadeo`. If `identified`, eyes without an identity are skipped.
    """
    entries = [entry for entry in read_manifest(manifest, split) if entry.truth_kind and not entry.blink]
    entries = [entry for entry in entries if entry.identity or not identified]
    records_by_image = group_records_by_image(entries, runs)
    pipelines = {"irisure": IrisPipeline.load(), "mahadeo": IrisPipeline.load(method="mahadeo")}
    for entry in entries:
        image = decode_image(entry.image)
        pyramid = ImagePyramid(image.gray)
        for tool, pipeline in pipelines.items():
            (result,) = pipeline.segment([image])
            if segmentation := result.segmentation:
                yield Case(entry, tool, pyramid, segmentation, grade_segmentation(entry, segmentation), result)
        for tool, record in records_by_image[entry.image]:
            if segmentation := load_external_segmentation(record, image.gray.shape):
                grade = grade_segmentation(entry, segmentation, segmentation.usable)
                yield Case(entry, tool, pyramid, segmentation, grade)


def load_external_segmentation(record: ResultRecord, shape: tuple[int, ...]) -> Segmentation | None:
    return fit_segmentation(read_mask(record.mask, shape), record.pupil, record.iris) if record.mask else None


def simulate_external_segmentation(parts: EyeParts, image: ImageArray, rng: Generator) -> Segmentation | None:
    """Inject errors, then optionally remove the eyelashes and attach ellipses that differ slightly from the mask."""
    parts = inject_random_errors(parts, rng)
    mask = remove_eyelashes(parts, image, rng) if rng.random() < 0.4 else parts.region
    if rng.random() < 0.55:
        return fit_segmentation(mask)
    return fit_segmentation(mask, parts.pupil.scale(float(np.exp(rng.normal(0, 0.02)))), parts.iris)


def group_records_by_image(
    entries: Sequence[ManifestEntry], runs: Sequence[Path]
) -> dict[Path, list[tuple[str, ResultRecord]]]:
    """Return (tool name, record) pairs by image, from all run directories at any depth below `runs`.

    The tool name is the first directory below the root, as in `TOOL/SET/results.csv`. If the root is itself a run
    directory, it is the name of the root's parent.
    """
    images, records_by_image = [str(entry.image) for entry in entries], defaultdict(list)
    for root in runs:
        results_paths = sorted(root.rglob(RESULTS_FILE))
        if not results_paths:
            raise IrisureError(f"{root}: contains no run directory (no {RESULTS_FILE} at any depth)")
        for results_path in results_paths:
            subdirectories = results_path.parent.relative_to(root).parts
            tool = subdirectories[0] if subdirectories else root.resolve().parent.name
            records = {str(record.image): record for record in read_records(results_path.parent)}
            for entry, matches in zip(entries, match_files(images, list(records)), strict=True):
                if len(matches) == 1:
                    records_by_image[entry.image].append((tool, records[matches[0]]))
    return records_by_image
