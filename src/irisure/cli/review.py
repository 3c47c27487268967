"""The `review` command."""

import webbrowser
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Thread
from typing import Annotated

import typer

from irisure.cli.extras import require_extra
from irisure.cli.options import ImageRoot, Model, RunInput


def review(
    run: RunInput,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", show_default="any free port", help="Port to listen on.")
    ] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    model: Model = None,
    image_root: ImageRoot = None,
) -> None:
    """Browse, label and correct the results of a run in your browser. Every change is saved in the run.

    Examples:
      irisure review run
      irisure review run --no-browser --port 8000
    """
    require_extra("review")
    from irisure.review.session import ReviewSession

    with ThreadPoolExecutor(1) as executor:  # a large run is read while the web framework is imported
        session = executor.submit(ReviewSession, run, image_root, model)
        from irisure.review.server import ReviewServer
    server = ReviewServer(session.result(), port)
    with suppress(KeyboardInterrupt):
        typer.echo(f"Open {server.url}\nEvery change is saved in the run. Press Ctrl+C to stop.")
        if not no_browser:  # in a thread, since opening some browsers blocks until they exit
            Thread(target=webbrowser.open, args=[server.launch_url], daemon=True).start()
        server.serve()
