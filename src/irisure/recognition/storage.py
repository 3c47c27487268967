"""Reads and writes a template directory: two NumPy arrays, JSON lines and a metadata file."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from irisure.arguments import validate_arguments
from irisure.errors import IrisureError
from irisure.io.writing import require_output_directory, stage_directory
from irisure.recognition.codes import CODE_SHAPE, EncoderInfo
from irisure.recognition.gallery import END_OFFSET_COLUMN, VERDICT_COLUMN, VERDICTS, Gallery, serialize_templates
from irisure.recognition.template import Template

FORMAT, FORMAT_VERSION = "irisure templates", 1
CODES_FILE, _TABLE_FILE, _ENTRIES_FILE, _METADATA_FILE = "codes.npy", "table.npy", "entries.jsonl", "templates.json"


def is_template_directory(path: str | os.PathLike[str]) -> bool:
    return os.path.isfile(os.path.join(path, _METADATA_FILE))


@validate_arguments
def load_templates(folder: str | os.PathLike[str]) -> Gallery:
    """Open a template directory. Its arrays are memory-mapped, so the codes are not read until they are compared.

    Parameters
    ----------
    folder : str or path-like
        A directory written by `save_templates` or ``irisure encode``.

    Returns
    -------
    Gallery

    Raises
    ------
    IrisureError
        If the directory is incomplete or damaged, or has another format version.

    Examples
    --------
    >>> candidates = irisure.search("probe.png", irisure.load_templates("templates"))
    """
    try:
        return _map_gallery(Path(folder))
    except OSError as error:
        raise IrisureError(f"{folder}: not a complete template directory ({error})") from error
    except (ValueError, KeyError, TypeError, EOFError) as error:
        raise IrisureError(f"{folder}: the templates are damaged ({error})") from error


@validate_arguments
def save_templates(
    templates: Iterable[Template], folder: str | os.PathLike[str], *, overwrite: bool = False, origin: str = ""
) -> None:
    """Write templates to a directory. Existing templates are replaced only after all new ones are written.

    Parameters
    ----------
    templates : iterable of Template
        Templates from one encoder. They are streamed to disk.
    folder : str or path-like
        A new or empty directory, or a template directory that may be replaced.
    overwrite : bool, optional
        Replace existing templates.
    origin : str, optional
        Identifies the inputs. Templates saved with the same non-empty `origin` are replaced without `overwrite`.

    Raises
    ------
    IrisureError
        If the directory contains other files, or the templates come from different encoders.

    Examples
    --------
    >>> irisure.save_templates(irisure.encode_all("eyes", identities="folders"), "templates")
    """
    directory = Path(folder)
    earlier_origin = read_origin(directory)
    if earlier_origin is not None and not overwrite and not (origin and earlier_origin == origin):
        raise create_other_templates_error(directory)
    require_output_directory(directory, reusable=earlier_origin is not None, expected="a template directory")
    write_templates(templates, directory, origin)


def write_templates(templates: Iterable[Template], directory: Path, origin: str) -> None:
    """Like `save_templates`, whatever `directory` holds."""
    with stage_directory(directory) as staged:
        with open(staged / CODES_FILE, "wb") as codes, open(staged / _ENTRIES_FILE, "wb") as entries:
            _write_codes_header(codes, 0)
            encoder_info, table = serialize_templates(templates, codes, entries)
            _write_codes_header(codes, len(table))
        np.save(staged / _TABLE_FILE, table)
        encoder = encoder_info.to_dict() if encoder_info else None
        metadata = {"format": FORMAT, "format_version": FORMAT_VERSION, "encoder": encoder, "origin": origin}
        (staged / _METADATA_FILE).write_text(json.dumps(metadata, indent=1) + "\n", encoding="utf-8")


def _map_gallery(directory: Path) -> Gallery:
    metadata = _read_metadata(directory)
    if (version := metadata["format_version"]) != FORMAT_VERSION:
        raise IrisureError(
            f"{directory}: has template format {version}, but this irisure reads format {FORMAT_VERSION}"
        )
    codes, table = (np.asarray(np.load(directory / name, mmap_mode="r")) for name in (CODES_FILE, _TABLE_FILE))
    count = len(table)
    if (codes.shape, codes.dtype.str, table.shape, table.dtype.str) != ((count, *CODE_SHAPE), "<u4", (count, 3), "<i8"):
        raise ValueError(f"{CODES_FILE} or {_TABLE_FILE} has an unexpected shape or dtype")
    if not count:  # an empty file cannot be memory-mapped
        return Gallery(None, codes, table, np.zeros(0, np.uint8), str(directory))
    entries, verdict_indices = np.asarray(np.memmap(directory / _ENTRIES_FILE, mode="r")), table[:, VERDICT_COLUMN]
    if table[-1, END_OFFSET_COLUMN] != len(entries):
        raise ValueError(f"{_TABLE_FILE} does not match the size of {_ENTRIES_FILE}")
    if verdict_indices.min() < 0 or verdict_indices.max() >= len(VERDICTS):
        raise ValueError(f"{_TABLE_FILE} contains an invalid verdict index")
    return Gallery(EncoderInfo.from_dict(metadata["encoder"]), codes, table, entries, str(directory))


def read_origin(directory: Path) -> str | None:
    """Return the `origin` of the templates in `directory`, or None if it has none."""
    try:
        return str(_read_metadata(directory).get("origin", ""))
    except OSError, ValueError:
        return None


def create_other_templates_error(directory: Path) -> IrisureError:
    return IrisureError(f"{directory}: holds other templates; choose another directory, or pass --overwrite")


def _read_metadata(directory: Path) -> dict[str, Any]:
    metadata = json.loads((directory / _METADATA_FILE).read_bytes())
    if not isinstance(metadata, dict) or metadata.get("format") != FORMAT:
        raise ValueError(f"`format` in {_METADATA_FILE} is not {FORMAT!r}")
    return metadata


def _write_codes_header(file: BinaryIO, count: int) -> None:
    """NumPy pads the header, so it can be rewritten with a larger `count` without moving the data."""
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, {"descr": "<u4", "fortran_order": False, "shape": (count, *CODE_SHAPE)})
