"""How much freed memory glibc keeps in this process, unless TENSORYARD_TUNE_MALLOC is 0."""

import ctypes
import functools
import os
import platform
from typing import Any

_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_KEPT_BYTES = 32 << 20
_FRUGALLY_KEPT_BYTES = 4 << 20


@functools.cache
def _glibc() -> Any:
    if os.environ.get("TENSORYARD_TUNE_MALLOC") == "0" or platform.libc_ver()[0] != "glibc":
        return None
    return ctypes.CDLL(None)


def tune() -> None:
    """Stops glibc from unmapping gRPC's buffers after each message, which halves throughput."""
    if glibc := _glibc():
        glibc.mallopt(_TRIM_THRESHOLD, _KEPT_BYTES)
        glibc.mallopt(_MMAP_THRESHOLD, _KEPT_BYTES)


def trim() -> None:
    """Gives freed memory back to the system, and keeps little of it until the next `tune`."""
    if glibc := _glibc():
        glibc.mallopt(_TRIM_THRESHOLD, _FRUGALLY_KEPT_BYTES)
        glibc.malloc_trim(0)
