"""Calling a user's function on parts of an array."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tensoryard._errors import InvalidArgumentError
from tensoryard.numpy._conversion import asarray, ours
from tensoryard.numpy._creation import zeros_like
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._ndarray import ndarray
from tensoryard.numpy._registry import UnsupportedError
from tensoryard.numpy._views import moveaxis


@mirror
def apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    x = ours(arr)
    axis = normalize_axis_index(axis, x.ndim)
    lines = moveaxis(x, axis, -1)
    outer = lines.shape[:-1]
    if 0 in outer:
        raise InvalidArgumentError(f"the shape {x.shape} has no line along axis {axis}")
    results = asarray([func1d(lines[index], *args, **kwargs) for index in np.ndindex(outer)])
    inner = range(len(outer), len(outer) + results.ndim - 1)
    results = results.reshape((*outer, *results.shape[1:]))
    return moveaxis(results, inner, range(axis, axis + len(inner)))


@mirror
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Any:
    values, conditions = ours(x), asarray(condlist, bool)
    if conditions.shape[1:] != values.shape or len(funclist) - len(conditions) not in (0, 1):
        raise UnsupportedError("conditions that are not one for each function")
    pieces = zeros_like(values)
    for condition, function in zip([*conditions, ~conditions.any(0)], funclist, strict=False):
        pieces[condition] = (
            function(values[condition], *args, **kw) if callable(function) else function
        )
    return pieces


@mirror
def nditer(op: Any, flags: Any = None, op_flags: Any = None, *args: Any, **kwargs: Any) -> Any:
    """NumPy goes over downloaded copies, so it may only read our arrays."""
    operands = op if isinstance(op, (list, tuple)) else [op]
    if "write" in str(op_flags) and any(isinstance(x, ndarray) for x in operands):
        raise TypeError(
            "nditer cannot write to an array in the daemon; loop over np.ndindex(a.shape)"
        )
    raise UnsupportedError("the daemon has no iterator")
