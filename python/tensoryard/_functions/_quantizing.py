"""From arrays to quantized matrices, and back."""

import operator

from tensoryard._arrays._array import Array
from tensoryard._errors import DTypeError
from tensoryard._functions._ops import Operand, as_array
from tensoryard._functions._quantized import Quantization, Quantized

__all__ = ["Quantized", "dequantize", "quantize"]


def quantize(w: Operand, /, bits: int = 8, group: int = 64) -> Quantized:
    """A finite real matrix as codes of 8 or 4 bits, with a scale and an offset for each group.

    A group is that many consecutive columns of one row. Each value is rounded to the nearest of
    2**bits levels, which are evenly spaced from the least value of its group to the greatest.

    >>> q = ty.quantize(ty.ones((3, 32)), bits=4, group=32)
    >>> print(ty.ones(32) @ q.T)
    [32. 32. 32.]
    """
    try:
        bits, group = operator.index(bits), operator.index(group)
    except TypeError:
        raise DTypeError(
            f"quantize: bits and group are integers, got {bits!r}, {group!r}"
        ) from None
    w = as_array(w)
    blocks = w._apply("quantize", bits=bits, group=group)
    return Quantized(blocks, Quantization(bits, min(group, max(w.shape[1], 1)), w.shape[1]))


def dequantize(q: Quantized, /) -> Array:
    """The float32 matrix that the codes stand for.

    >>> q = ty.quantize(ty.full((1, 64), 0.5))
    >>> print(ty.dequantize(q)[0, :3])
    [0.5 0.5 0.5]
    """
    if not isinstance(q, Quantized):
        raise DTypeError(f"dequantize: needs what quantize gives, got {type(q).__name__}")
    return q.T[...].T if q.is_transposed else q[...]
