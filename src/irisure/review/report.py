"""The report of a run: the review page as one HTML file, with a sample of the images."""

import base64
import gzip
import hashlib
import json
from dataclasses import astuple
from functools import partial
from pathlib import Path

import numpy as np

from irisure.datasets.samples import SampleReader
from irisure.io.run_metadata import read_run_metadata
from irisure.io.writing import open_atomic, require_replaceable
from irisure.models.bundle import load_bundle
from irisure.review.catalog import Catalog
from irisure.review.items import render_thumbnail
from irisure.review.page import describe_run, render_page
from irisure.review.page_guard import check_thumbnail_failures
from irisure.review.sampling import select_samples
from irisure.runs.executor import WORKER_LOST_MESSAGE, ExecutorConfig, map_in_order
from irisure.runs.result_record import ResultRecord
from irisure.runs.run_directory import get_default_model, read_records
from irisure.verdict import Verdict

_MAX_ERRORS = 200


def write_report(
    run_directory: Path,
    max_thumbnails: int,
    executor_config: ExecutorConfig,
    image_root: Path | None = None,
    overwrite: bool = False,
) -> Path:
    """Write report.html to `run_directory` and return its path."""
    records, path = list(read_records(run_directory, image_root)), run_directory / "report.html"
    require_replaceable(path)
    catalog = Catalog.from_records(records)
    rows, suggested = select_samples(catalog, max_thumbnails)
    render = partial(render_thumbnail, reader=SampleReader())
    rendered = map_in_order(render, (records[row] for row in rows), executor_config, len(rows))
    items = {row: item or {"error": WORKER_LOST_MESSAGE} for row, item in zip(rows, rendered, strict=True)}
    footer = check_thumbnail_failures(path, [item.get("error") for item in items.values()], overwrite)
    items |= {row: render(records[row]) for row in np.flatnonzero(catalog.has_verdict(Verdict.ERROR))[:_MAX_ERRORS]}
    report = {
        "run": describe_run(run_directory, catalog, records.__getitem__, load_bundle(get_default_model(run_directory))),
        "catalog": base64.b64encode(gzip.compress(catalog.to_bytes(), 6, mtime=0)).decode(),
        "items": [
            item | {"row": int(row), "image": records[row].name, "key": _get_label_key(records[row])}
            for row, item in items.items()
        ],
        "suggested": suggested,
        "storageKey": _compute_storage_key(run_directory),
    }
    with open_atomic(path) as file:
        file.writelines(render_page(run_directory, report))
        file.write(footer)
    return path


def _compute_storage_key(run_directory: Path) -> str:
    """Compute the localStorage key of the labels. It covers the settings, which can change masks but not ellipses."""
    settings = json.dumps((read_run_metadata(run_directory) or {}).get("settings"), sort_keys=True)
    return hashlib.sha256(bytes(run_directory.resolve()) + settings.encode()).hexdigest()[:16]


def _get_label_key(record: ResultRecord) -> str:
    """The browser stores a label under this key, so a change of ellipses invalidates the label."""
    pupil, iris = record.pupil and astuple(record.pupil), record.iris and astuple(record.iris)
    return ascii((record.name, record.frame, record.eye, pupil, iris))
