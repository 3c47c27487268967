"""Runs calls in a child interpreter, so that a crash or timeout does not take the calling Dask worker with it.

`multiprocessing` cannot do this: Dask's workers are daemonic processes, which may not have children.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress

from irisure.runs.executor import call_with_timeout

_THREAD_STATE = threading.local()  # a Dask worker may have several threads, and each has its own child


class ChildExitedError(Exception):
    """The child interpreter crashed or exceeded the call's timeout."""


def call_in_child(pickled_call: bytes) -> object:
    """Return the result of a pickled `(function, argument, timeout)`. The child is reused until it exits."""
    child = getattr(_THREAD_STATE, "child", None)
    if not child or child.poll() is not None:
        child = _THREAD_STATE.child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
    assert child.stdin and child.stdout
    try:
        child.stdin.write(pickled_call)
        child.stdin.flush()
        result, error = pickle.load(child.stdout)
    except OSError, EOFError, pickle.UnpicklingError:
        with suppress(OSError), child:  # closes the pipes, and waits
            child.kill()
        raise ChildExitedError from None
    if error:
        raise error
    return result


def _serve_calls() -> None:
    """Answer calls until the parent closes stdin."""
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # so that a library's print cannot corrupt a reply
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            call = pickle.load(sys.stdin.buffer)
            try:
                replies.write(pickle.dumps((call_with_timeout(*call), None)))
            except Exception as error:
                replies.write(pickle.dumps((None, error)))
            replies.flush()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):  # the worker is shutting down
        _serve_calls()
