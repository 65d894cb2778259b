"""Reading and writing a layout of an Array, as one command each.

Views hold no tensor of their own, and take their part anew whenever they are read. So they see
every write, and never keep the daemon from changing a tensor in place.
"""

from tensoryard._arrays._array import Argument, Array
from tensoryard._arrays._layouts import Layout, callee, dense, offset_attribute
from tensoryard._dtypes import make_type
from tensoryard._programs._tracing import current_trace


def is_all_of(whole: Array, layout: Layout) -> bool:
    """Whether reading the layout would give `whole` as it is. A trace must record every read."""
    known = whole._value.type
    has_its_shape = known is not None and known[1] == layout[1]
    return has_its_shape and layout == dense(layout[1]) and current_trace() is None


def read(whole: Array, layout: Layout) -> Array:
    offset, shape, strides = layout
    if current_trace() is not None:
        return whole._apply("strided", shape=shape, strides=strides, offset=offset)
    session, value = whole._session, whole._value
    encoded = callee("strided", shape, strides) + offset_attribute(offset)
    part_type = make_type(((value.type or whole._wait())[0], shape))
    return Array(session, session._call_checked(encoded, value, part_type, None))


def write(whole: Array, layout: Layout, values: Argument) -> None:
    """The values must broadcast to the layout, and be real unless the array is complex."""
    offset, shape, strides = layout
    session = whole._session
    with session._assigning:
        if current_trace() is not None:
            where = {"shape": shape, "strides": strides, "offset": offset}
            whole._become(whole._with("assign_strided", values, **where)._value)
            return
        encoded = callee("assign_strided", shape, strides) + offset_attribute(offset)
        given = values._value if isinstance(values, Array) else values
        whole._become(session._call_checked(encoded, whole._value, whole._full_type(), given))


def replace(whole: Array, values: Array) -> None:
    """Gives `whole` other values, which have as many elements and may have another shape."""
    dtype, shape = whole._full_type()
    if values._full_type()[0] != dtype:
        values = values._apply("convert", dtype=dtype)
    if values._full_type()[1] != shape:
        values = values._apply("reshape", shape=shape)
    if values._value.device != whole._value.device:
        values = values.to_device(whole._value.device)
    with whole._session._assigning:
        whole._become(values._value)
