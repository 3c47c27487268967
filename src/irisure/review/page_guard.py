"""Keeps a review page from being replaced by one with fewer images, as it would be while they are offline."""

import re
from collections.abc import Sequence
from pathlib import Path

from irisure.errors import IrisureError
from irisure.runs.reruns import create_lost_results_error

_FOOTER = "<!-- unreadable images: {} -->\n"


def check_thumbnail_failures(page: Path, errors: Sequence[str | None], overwrite: bool) -> str:
    """Return the footer of the new `page`, which records its error count. `errors` has one item per thumbnail.

    Raises if no image is readable, or if more are unreadable than in the existing `page`.
    """
    messages = list(filter(None, errors))
    if messages and not overwrite:
        if page.is_file():
            match = re.search(_FOOTER.format(r"(\d+)").encode(), page.read_bytes()[-64:])
            if len(messages) > (int(match[1]) if match else 0):
                raise create_lost_results_error(page, f"{len(messages):,} images are unreadable ({messages[0]})")
        elif len(messages) == len(errors):
            raise IrisureError(messages[0])
    return _FOOTER.format(len(messages))
