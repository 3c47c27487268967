"""Compiles inner loops with Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, and cache the machine code. The kernel releases the GIL."""
    kernel: Any = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # without a writable cache directory, every process compiles the kernel
        kernel.enable_caching()
    return kernel
