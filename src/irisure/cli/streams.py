"""Standard streams that outlive their reader, so that `irisure ... | head` finishes its work quietly."""

import errno
import io
import sys
from collections.abc import Buffer
from typing import TextIO

# Windows reports a closed pipe as an invalid argument.
_CLOSED_PIPE_CODES = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


class _PipeWriter(io.FileIO):
    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in _CLOSED_PIPE_CODES:
                raise
            return memoryview(data).nbytes


def ignore_closed_pipe(stream: TextIO) -> TextIO:
    """Return a stream that discards its text once the reader of `stream` has exited."""
    if not stream or stream.isatty():
        return stream
    writer = io.BufferedWriter(_PipeWriter(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(writer, stream.encoding, stream.errors, line_buffering=True)
