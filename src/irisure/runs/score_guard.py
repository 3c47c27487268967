"""Keeps `match` from replacing the scores of images that are now unreadable."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from irisure.io.tables import read_table
from irisure.recognition.gallery import VERDICTS, Gallery
from irisure.runs.reruns import require_no_lost_images
from irisure.verdict import Verdict


def require_no_lost_scores(path: Path, galleries: Sequence[Gallery]) -> None:
    """Raise if an image that has an error template in `galleries` has a distance in the score file `path`."""

    def generate_images(is_error: bool) -> Iterator[str]:
        for gallery in galleries:
            for index in ((gallery.verdict_indices == VERDICTS.index(Verdict.ERROR)) == is_error).nonzero()[0]:
                yield gallery.read_entry(int(index)).get("image", "")

    if path.is_file() and path.stat().st_size:
        compared = (
            row[role] for row in read_table(path, "probe") if row["distance"] for role in ("probe", "reference")
        )
        require_no_lost_images(path, compared, generate_images(False), set(generate_images(True)))
