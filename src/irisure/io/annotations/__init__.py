"""Annotation file formats: COCO, CVAT for images, and Label Studio."""

import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from irisure.errors import IrisureError
from irisure.io.annotations.coco import read_coco
from irisure.io.annotations.cvat import read_cvat
from irisure.io.annotations.image_annotation import ImageAnnotation
from irisure.io.annotations.label_studio import read_label_studio

# Label Studio's directory for a project's uploads. Its number could otherwise match a subject's directory.
_UPLOAD_DIRECTORY = re.compile(r"^(?:.*/)?(?:data|media)/upload/\d+/")
_MAX_FILE_BYTES = 1_000_000_000


def read_annotations(path: Path) -> dict[str, ImageAnnotation]:
    """Return the nonempty annotations by image name. The format is detected from the content."""
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise IrisureError(f"{path}: size exceeds the limit of {_MAX_FILE_BYTES:,} bytes; export it in parts")
        with path.open("rb") as handle:
            is_xml = b"<" in handle.read(4)
        if is_xml:
            entries = list(read_cvat(path))
        else:
            content = json.loads(path.read_bytes())
            is_coco = isinstance(content, dict) and "images" in content
            entries = list(read_coco(content) if is_coco else read_label_studio(content))
        entries = [(_normalize_path(name), annotation) for name, annotation in entries if annotation.shapes]
    except OSError as error:
        raise IrisureError(f"{path}: {error.strerror}") from error
    except (ValueError, LookupError, TypeError, AttributeError, SyntaxError, OverflowError, RecursionError) as error:
        raise IrisureError(f"{path}: not a valid COCO, CVAT or Label Studio file ({error!r})") from error
    if len(dict(entries)) < len(entries):
        name, count = Counter(name for name, _ in entries).most_common(1)[0]
        raise IrisureError(f"{path}: {count} entries are named {name!r}; add directories to make image names unique")
    if not entries:
        raise IrisureError(f"{path}: contains no mask, polygon or ellipse")
    if len({shape.label for _, annotation in entries for shape in annotation.shapes}) == 1:
        return {name: replace(annotation, has_single_label=True) for name, annotation in entries}
    return dict(entries)


def _normalize_path(name: str) -> str:
    return _UPLOAD_DIRECTORY.sub("", name.replace("\\", "/"))
