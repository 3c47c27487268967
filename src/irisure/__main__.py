"""Entry point of the command line."""

import gc
import os
import sys

from irisure.cli.streams import ignore_closed_pipe
from irisure.threads import SINGLE_THREAD_ENVIRONMENT


def main() -> None:
    for name, value in SINGLE_THREAD_ENVIRONMENT.items():
        os.environ.setdefault(name, value)  # workers inherit it
    sys.stdout, sys.stderr = ignore_closed_pipe(sys.stdout), ignore_closed_pipe(sys.stderr)
    gc.disable()  # imported modules are never freed, so scanning them for garbage only slows start-up
    try:
        from irisure.cli.app import create_app

        app = create_app(sys.argv[1:])
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    gc.freeze()
    gc.enable()
    app(prog_name="irisure")


if __name__ == "__main__":
    main()
