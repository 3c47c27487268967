"""Read external pupil and iris ellipses from a table or a USIT log, and match them to images."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from irisure.datasets.matching import match_files
from irisure.errors import IrisureError
from irisure.io.classic_tools import Geometry, is_usit_log, read_usit_log
from irisure.io.images import IMAGE_SUFFIXES
from irisure.io.tables import create_ambiguous_rows_error, read_table, resolve_path


def read_geometry(table: Path, images: Sequence[str]) -> list[dict[int | None, Geometry]]:
    """Return each image's (pupil, iris) by frame index. The key is None for a single image."""
    rows_by_name: dict[str, list[tuple[int, int | None, Geometry]]] = defaultdict(list)
    for line, image, frame, geometry in _read_rows(table):
        name = resolve_path(image, Path()).as_posix()
        if PurePath(name).suffix.lower() not in IMAGE_SUFFIXES:
            name += ".row"  # `match_files` strips one extension, which would truncate `clip.mp4` or `eye.1`
        rows_by_name[name].append((line, frame, geometry))
    geometries = []
    for image, names in zip(images, match_files(images, list(rows_by_name)), strict=True):
        rows = [row for name in names for row in rows_by_name[name]]
        geometries.append({frame: geometry for _, frame, geometry in rows})
        if len(geometries[-1]) < len(rows):
            repeated_frame = Counter(frame for _, frame, _ in rows).most_common(1)[0][0]
            lines = [line for line, frame, _ in rows if frame == repeated_frame]
            raise create_ambiguous_rows_error(table, image, lines)
    if not any(geometries):
        raise IrisureError(f"{table}: no value in column `image` matches an input image")
    return geometries


def _read_rows(table: Path) -> Iterator[tuple[int, str, int | None, Geometry]]:
    """Yield (line number, image, frame index, geometry)."""
    if table.is_file() and is_usit_log(table):
        yield from ((line, image, None, geometry) for line, image, geometry in read_usit_log(table))
        return
    for row in read_table(table, "image"):
        if not {"pupil_x", "iris_x"} & set(row.names):
            raise IrisureError(f"{table}: has neither a `pupil_x` nor an `iris_x` column")
        yield row.line, row["image"], row.parse_frame(), (row.parse_ellipse("pupil"), row.parse_ellipse("iris"))
