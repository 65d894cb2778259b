"""A ufunc's call on types that it has met before, in as few steps of Python as can be.

Loops over small arrays spend their time in the client, so this path skips what the general one
would only work out again. It sends the same commands.
"""

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensoryard._arrays import _layouts
from tensoryard._arrays._array import Array
from tensoryard._arrays._value import Value
from tensoryard._dtypes import DType, TensorType, float64, make_type
from tensoryard._programs._tracing import current_trace
from tensoryard._sessions._session import Session
from tensoryard._transport._commands import Frame, frame_for, scalar_header
from tensoryard.numpy._layout import Order
from tensoryard.numpy._ndarray import ndarray, result, scalar
from tensoryard.numpy._surface import NUMBERS


class Shortcut(NamedTuple):
    # For each operand that is a number: its place, what goes before its bytes, and their encoder.
    numbers: list[tuple[int, bytes, Callable[[Any], bytes]]]
    # For each of the others: its place, and if it is a view, all of that op but its offset.
    arrays: list[tuple[int, bytes]]
    callee: bytes
    frame: Frame
    result_type: TensorType
    result_bytes: int
    weight: int
    is_deferrable: bool
    order: Order


def _encoder(dtype: DType) -> Callable[[Any], bytes]:
    if dtype == float64:
        return struct.Struct("<d").pack
    return lambda number: np.asarray(number, dtype).tobytes()


def shortcut_for(
    session: Session, op: str, inputs: Sequence[Any], dtypes: Sequence[DType], order: Order
) -> Shortcut:
    """For a call whose arrays need no conversion. Its numbers are to have the `dtypes`."""
    numbers, arrays, types, scalar_bytes = [], [], [], 0
    for place, (x, dtype) in enumerate(zip(inputs, dtypes, strict=True)):
        if isinstance(x, ndarray):
            arrays.append((place, _layouts.callee("strided", *x._layout[1:]) if x._layout else b""))
            types.append(make_type((x.dtype, x.shape)))
        else:
            header, known = scalar_header(place, dtype)
            numbers.append((place, header, _encoder(dtype)))
            types.append(known)
            scalar_bytes += len(header) + dtype.itemsize
    callee, [(made, size)], weight, is_deferrable = session._planner.plan(op, (), types)
    assert made is not None
    frame = frame_for("op", len(callee), len(arrays), 1, scalar_bytes)
    return Shortcut(numbers, arrays, callee, frame, made, size, weight, is_deferrable, order)


def signature(function: object, inputs: Sequence[Any]) -> tuple[Session | None, object]:
    """The operands' session, and what calls that can share a shortcut have in common.

    There is no session unless all are numbers or arrays of one session, and outside a trace.
    """
    session, parts = None, [function]
    for x in inputs:
        kind = type(x)
        if kind is ndarray or (kind is scalar and x._number is None):
            array, layout = x._array, x._layout
            if session is not array._session:
                if session is not None:
                    return None, None
                session = array._session
            if layout is None:
                parts += array._value.type, x._order
            else:
                parts += x._dtype, layout[1], layout[2]
        elif kind is scalar:
            parts.append(type(x._number))
        elif kind in NUMBERS:
            parts.append(kind)
        else:
            return None, None
    return (session if current_trace() is None else None), tuple(parts)


def take(shortcut: Shortcut, session: Session, inputs: Sequence[Any]) -> ndarray | None:
    """Sends the call, unless a number is beyond its dtype."""
    numbers, arrays, callee, frame, result_type, size, weight, is_deferrable, order = shortcut
    scalars = b""
    for place, header, encode in numbers:
        number = inputs[place]
        try:
            scalars += header + encode(number._number if type(number) is scalar else number)
        except (OverflowError, struct.error):
            return None
    pipeline, new_handles, device = session._pipeline, session._handles, "cpu"
    # The values are kept until the command is queued, in case another thread assigns.
    handles, views, values = [], [], []
    for place, view_callee in arrays:
        x = inputs[place]
        values.append(value := x._array._value)
        if value.device != "cpu":
            device = value.device
        handle = value.handle
        if view_callee:
            view_callee += _layouts.offset_attribute(x._layout[0])
            view_frame = frame_for("op", len(view_callee), 1, 1, 0)
            views.append(view := next(new_handles))
            pipeline.send(view_frame.command(view_callee, (handle,), (view,), b""), 0, view)
            handle = view
        handles.append(handle)
    made = next(new_handles)
    array = Array(session, Value(pipeline, made, device, result_type, size))
    pipeline.send(frame.command(callee, handles, (made,), scalars), weight, is_deferrable and made)
    for view in views:
        pipeline.release(view, 0)
    return result(array, order)
