"""Packing flags into bytes, and back. Eight flags at a time are taken for one 64-bit word."""

import operator
from typing import Any

import numpy as np

from tensoryard._errors import InvalidArgumentError
from tensoryard.numpy._conversion import ours
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._ndarray import ndarray
from tensoryard.numpy._padding import pad
from tensoryard.numpy._views import moveaxis

# Byte i of _RISING has only bit i set, and byte i of _FALLING only bit 7 - i.
_RISING, _FALLING = np.uint64(0x8040201008040201), np.uint64(0x0102040810204080)
_IN_EACH_BYTE = np.uint64(0x0101010101010101)


def _is_big(bitorder: str) -> bool:
    if bitorder not in ("big", "little"):
        raise InvalidArgumentError(f"bitorder is 'big' or 'little', got {bitorder!r}")
    return bitorder == "big"


def _lines(a: Any, axis: int | None) -> Any:
    x = ours(a)
    return x.ravel() if axis is None or x.ndim == 0 else moveaxis(x, axis, -1)


def _lengthened(lines: ndarray, by: int) -> Any:
    return pad(lines, [(0, 0)] * (lines.ndim - 1) + [(0, by)]) if by else lines


@mirror
def packbits(a: Any, /, axis: int | None = None, bitorder: str = "big") -> Any:
    lines = _lines(a, axis)
    if lines.dtype.kind not in "biu":
        raise TypeError(f"packbits needs integers or bools, got {lines.dtype}")
    words = _lengthened(lines.astype(bool, copy=False), -lines.shape[-1] % 8)._as(np.uint64)
    # The product's top byte collects the lowest bit of every byte.
    packed = (words * (_RISING if _is_big(bitorder) else _FALLING) >> 56).astype(np.uint8)
    return packed if axis is None else moveaxis(packed, -1, axis)


@mirror
def unpackbits(
    a: Any, /, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> Any:
    lines = _lines(a, axis)
    if lines.dtype != np.uint8:
        raise TypeError(f"unpackbits needs uint8, got {lines.dtype}")
    words = lines * _IN_EACH_BYTE & (_FALLING if _is_big(bitorder) else _RISING)
    flags = np.minimum(words._as(np.uint8), 1)
    if count is not None:
        length = flags.shape[-1]
        if operator.index(count) < -length:
            raise InvalidArgumentError(f"cannot leave out {-count} of {length} bits")
        flags = _lengthened(flags, max(count - length, 0))[..., :count]
    return flags if axis is None else moveaxis(flags, -1, axis)
