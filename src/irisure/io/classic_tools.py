"""Read and write the geometry files of OSIRIS 4.1 and USIT 2.2."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from irisure.errors import ImageError, IrisureError
from irisure.geometry.ellipse import Ellipse, fit_ellipse, validate_ellipse
from irisure.verdict import Reason

Geometry = tuple[Ellipse | None, Ellipse | None]  # pupil and iris
_MAX_SIDECAR_BYTES = 1_000_000
_USIT_LOG_HEADER = b"# Filename"


def get_sidecar_paths(mask_path: str) -> list[str]:
    """Return the paths of the OSIRIS `_para.txt` and USIT `_log.txt` files that may accompany a `_mask` file."""
    stem, separator, _ = mask_path.rpartition("_mask.")
    return [f"{stem}_para.txt", f"{stem}_log.txt"] if separator else []


def read_sidecar_geometry(mask_path: str) -> Geometry:
    """Read the first existing sidecar file of a mask, or return (None, None)."""
    for path in map(Path, filter(os.path.isfile, get_sidecar_paths(mask_path))):
        try:
            if path.stat().st_size > _MAX_SIDECAR_BYTES:
                raise ValueError(f"file size exceeds the limit of {_MAX_SIDECAR_BYTES:,} bytes")
            return _read_osiris_parameters(path) if path.name.endswith("_para.txt") else next(read_usit_log(path))[2]
        except (OSError, ValueError, StopIteration, IrisureError) as error:
            raise ImageError(f"{path}: cannot read the pupil and iris ({error})", Reason.IMAGE_DAMAGED) from error
    return None, None


def _read_osiris_parameters(path: Path) -> Geometry:
    pupil_count, iris_count, *values = path.read_text(encoding="utf-8-sig").split()
    points = np.array(values, float).reshape(int(pupil_count) + int(iris_count), 3)[:, :2]
    if not (np.abs(points) < 1e6).all():
        raise ValueError("point coordinates must be finite and below 1e6")
    contours = np.split(points, [int(pupil_count)])
    pupil, iris = (fit_ellipse(contour) if len(contour) >= 5 else None for contour in contours)
    return validate_ellipse(pupil, "pupil"), validate_ellipse(iris, "iris")


def format_osiris_parameters(pupil: Ellipse, iris: Ellipse) -> str:
    """Return a `_para.txt` file: integer contour points, with angles in radians, counterclockwise on screen."""
    angles = np.arange(64) * (2 * np.pi / 64)
    rays = np.column_stack([np.cos(angles), -np.sin(angles)])
    lines = [str(len(angles))] * 2
    for ellipse in (pupil, iris):
        center = np.array((ellipse.x, ellipse.y))
        points = np.rint(center + rays / ellipse.compute_normalized_radius(*(center + rays).T)[:, None]).astype(int)
        lines.append(" ".join(f"{x} {y} {angle:.6g}" for (x, y), angle in zip(points.tolist(), angles, strict=True)))
    return "\n".join(lines) + "\n"


def is_usit_log(path: Path) -> bool:
    with path.open("rb") as handle:
        return _USIT_LOG_HEADER in handle.read(16)


def read_usit_log(path: Path) -> Iterator[tuple[int, str, Geometry]]:
    """Yield (line number, image, geometry). wahet and manuseg log two ellipses, and caht two circles."""
    try:
        for line_number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
            if line.startswith("#") or not line.strip():
                continue
            fields = [field.strip() for field in line.split(",")]
            value_count = 10 if len(fields) > 10 else 6
            boundaries = np.array(fields[-value_count:], float).reshape(2, -1).tolist()
            # Sorted by size, because caht logs the iris first, contrary to its header.
            ellipses = sorted((_create_usit_ellipse(*values) for values in boundaries), key=lambda ellipse: ellipse.a)
            pupil, iris = (ellipse if min(ellipse.a, ellipse.b) > 0 else None for ellipse in ellipses)
            image = ", ".join(fields[:-value_count])
            yield line_number, image, (validate_ellipse(pupil, "pupil"), validate_ellipse(iris, "iris"))
    except (ValueError, IndexError, TypeError) as error:
        raise IrisureError(f"{path}: not a valid USIT log ({error})") from error


def _create_usit_ellipse(x: float, y: float, *size: float) -> Ellipse:
    """`size` is a circle's radius, or an ellipse's full width, full height and angle."""
    return Ellipse(x, y, size[0], size[0]) if len(size) == 1 else Ellipse(x, y, size[0] / 2, size[1] / 2, size[2])
