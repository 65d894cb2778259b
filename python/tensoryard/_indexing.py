"""NumPy's basic indexing as the attributes of the slice op."""

import operator
from typing import Any, NamedTuple

from tensoryard._errors import InvalidArgumentError, OutOfRangeError

# Beyond any extent, and within 64 bits.
_FAR = 1 << 62


class Selection(NamedTuple):
    starts: list[int]
    stops: list[int]
    steps: list[int]
    # Where, in the result, each None puts an axis of length 1.
    new_axes: list[int]


def _bounded(index: Any, default: int = 0) -> int:
    return default if index is None else max(-_FAR, min(operator.index(index), _FAR))


def _is_integer(item: Any) -> bool:
    # NumPy would take a bool as a mask.
    is_scalar = getattr(item, "shape", ()) == ()
    return is_scalar and hasattr(item, "__index__") and not isinstance(item, bool)


def select(key: Any, rank: int) -> Selection:
    items = list(key) if isinstance(key, tuple) else [key]
    ellipses = [position for position, item in enumerate(items) if item is Ellipsis]
    if len(ellipses) > 1:
        raise OutOfRangeError("an index can have only one ellipsis")
    if ellipses:
        indexed = sum(item is not None for item in items) - 1
        items[ellipses[0] : ellipses[0] + 1] = [slice(None)] * (rank - indexed)

    selection = Selection([], [], [], [])
    result_rank = 0
    for item in items:
        if item is None:
            selection.new_axes.append(result_rank)
            result_rank += 1
            continue
        if isinstance(item, slice):
            step = _bounded(item.step, 1)
            if step == 0:
                raise InvalidArgumentError("a slice's step cannot be zero")
            first, beyond = (0, _FAR) if step > 0 else (_FAR, -_FAR)
            start, stop = _bounded(item.start, first), _bounded(item.stop, beyond)
            result_rank += 1
        elif not _is_integer(item):
            raise OutOfRangeError(f"indices are integers, slices, None and ..., got {item!r}")
        else:
            start, stop, step = _bounded(item), 0, 0
        selection.starts.append(start)
        selection.stops.append(stop)
        selection.steps.append(step)
    return selection
