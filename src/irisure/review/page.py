"""Renders the page that the server and the report share, with its style and modules inline."""

import base64
from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from irisure.io.run_metadata import read_run_metadata
from irisure.io.tables import read_table
from irisure.models.bundle import Bundle
from irisure.review.catalog import CATEGORIES, COLUMN_NAMES, Catalog
from irisure.runs.result_record import ResultRecord
from irisure.runs.video_outputs import BLINKS_FILE
from irisure.structures.options import Assessor, Target
from irisure.structures.segmentation import MaskKind

_MIN_VIDEO_ROWS = 3  # spares parsing a record for each of many two-eye biometric records


def render_page(run: Path, report: dict[str, Any] | None = None) -> Iterator[str]:
    """Yield the page's HTML. Without the data of a `report`, the page requests it from the server."""
    # A file: page cannot import modules by path, so an import map names each one's data URL.
    imports = {}
    for file in sorted(files("irisure.review").joinpath("assets").iterdir(), key=str):
        if file.name.endswith(".js"):
            source = file.read_bytes().replace(b' from "./', b' from "irisure/')
            imports[f"irisure/{file.name}"] = f"data:text/javascript;base64,{base64.b64encode(source).decode()}"
    template = Environment(loader=PackageLoader("irisure.review", "assets"), autoescape=True).get_template("page.html")
    run_name = run.resolve().name.encode(errors="replace").decode()
    return template.generate(run_name=run_name, import_map={"imports": imports}, report=report)


def read_settings(run: Path) -> dict[str, Any]:
    """Return the run's settings, with defaults for those that it omits."""
    return {"target": Target.ALL, "assessor": Assessor.AUTO} | (read_run_metadata(run) or {}).get("settings", {})


def describe_run(
    run: Path, catalog: Catalog, get_record: Callable[[int], ResultRecord], bundle: Bundle
) -> dict[str, Any]:
    """Return what the front end needs besides the catalog. `threshold` is None unless `bundle` assessed the run."""
    settings = read_settings(run)
    is_same_bundle = settings.get("bundle") == bundle.fingerprint
    has_threshold = is_same_bundle and settings["assessor"] == Assessor.AUTO
    return {
        "rowCount": len(catalog.names),
        "columns": catalog.list_filled_columns(),
        "allColumns": COLUMN_NAMES,
        "categories": CATEGORIES,
        "target": settings["target"],
        "hasMasks": settings.get("mask") != MaskKind.NONE,
        "isSameBundle": is_same_bundle,
        "threshold": bundle.get_accept_threshold(Target(settings["target"])) if has_threshold else None,
        "videos": list(_describe_videos(run, catalog, get_record)),
    }


def _describe_videos(run: Path, catalog: Catalog, get_record: Callable[[int], ResultRecord]) -> Iterator[Any]:
    """Yield each video's range of rows, and its blinks."""
    blinks = defaultdict(list)
    for row in read_table(run / BLINKS_FILE, "image") if (run / BLINKS_FILE).exists() else ():
        frames = [row.parse_number(name) for name in ("start_frame", "end_frame")]
        blinks[row["image"]].append({"eye": row["eye"], "frames": frames})
    frame_rows = np.flatnonzero(np.isfinite(catalog.columns["frame"])).tolist()
    for name, group in groupby(frame_rows, catalog.names.__getitem__):
        if len(rows := list(group)) >= _MIN_VIDEO_ROWS and get_record(rows[0]).is_video_frame:
            yield {"start": rows[0], "stop": rows[-1] + 1, "blinks": blinks[name]}
