"""How much freed memory glibc keeps in this process, unless someone else has said."""

import ctypes
import functools
import os
import platform
from typing import Any

_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_KEPT_BYTES = 32 << 20
_FRUGALLY_KEPT_BYTES = 4 << 20


def _is_left_alone() -> bool:
    """On request, or if whoever started this process has tuned malloc, as Dask's nanny does."""
    return (
        os.environ.get("TENSORYARD_TUNE_MALLOC") == "0"
        or not os.environ.keys().isdisjoint(["MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"])
        or "_threshold=" in os.environ.get("GLIBC_TUNABLES", "")
    )


@functools.cache
def _glibc() -> Any:
    if _is_left_alone() or platform.libc_ver()[0] != "glibc":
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
