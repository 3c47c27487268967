"""The progress bar."""

import sys
import time
from collections.abc import Iterable, Iterator

_REFRESH_INTERVAL = 0.1  # seconds


def show_progress[Item](items: Iterable[Item], total: int) -> Iterator[Item]:
    """Yield `items`, with a progress bar if stderr is a terminal."""
    if total < 2 or not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console  # slow to import
    from rich.progress import Progress

    # `auto_refresh` would start a thread, and a multithreaded process cannot safely fork its workers.
    with Progress(console=Console(stderr=True), transient=True, auto_refresh=False) as progress:
        task, last_refresh = progress.add_task("Processing", total=total), 0.0
        for completed, item in enumerate(items, 1):
            yield item
            if time.monotonic() > last_refresh + _REFRESH_INTERVAL:
                progress.update(task, completed=completed, refresh=True)
                last_refresh = time.monotonic()
