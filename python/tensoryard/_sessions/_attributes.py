"""An op's attributes, as plain values that can be a dict's key, and as bytes."""

import functools
import operator
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensoryard._dtypes import name_of
from tensoryard._errors import DTypeError, InvalidArgumentError, TraceError
from tensoryard._transport import _wire

Attribute = bool | int | float | complex | str | tuple[int, ...]
# Each with its type, since 1, 1.0 and True are one key to a dict.
Attributes = tuple[tuple[str, type, Attribute], ...]

_PLAIN_TYPES = (bool, int, float, complex, str)
_INT64 = range(-(2**63), 2**63)

_NAME = _wire.tag("OpCall", "name")
_ENTRY = _wire.tag("OpCall", "attributes")
_KEY = _wire.tag("OpCall.AttributesEntry", "key")
_VALUE = _wire.tag("OpCall.AttributesEntry", "value")
_BOOL = _wire.tag("Attribute", "bool_value")
_INT = _wire.tag("Attribute", "int_value")
_FLOAT = _wire.tag("Attribute", "float_value")
_STRING = _wire.tag("Attribute", "string_value")
_LIST = _wire.tag("Attribute", "int_list_value")
_WIDE_VALUES = _wire.tag("Attribute.IntList", "wide_values")
_pack_float = struct.Struct("<d").pack


def attributes(**values: Any) -> Attributes:
    return attributes_from(values)


def attributes_from(values: dict[str, Any]) -> Attributes:
    """Leaves out those that are None."""
    found = []
    for name, value in values.items():
        if value is not None:
            plain = value if type(value) in _PLAIN_TYPES else _plain(name, value)
            found.append((name, type(plain), plain))
    return tuple(found)


def as_ints(values: int | Sequence[int] | None) -> Sequence[int] | None:
    """For a list attribute that callers may give as one number."""
    return (values,) if isinstance(values, (int, np.integer)) else values


def _plain(name: str, value: Any) -> Attribute:
    if type(value) is not tuple:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, (np.dtype, type)):
            return name_of(value)
        if isinstance(value, _PLAIN_TYPES):
            return value
    if getattr(getattr(value, "_value", None), "is_traced", False):
        raise TraceError(
            f"attribute {name} becomes part of the program, so it cannot be traced; "
            "use an op that takes it as an operand"
        )
    try:
        return tuple(map(operator.index, value))
    except TraceError:
        raise
    except TypeError:
        raise DTypeError(f"attribute {name} cannot be {value!r}") from None


def from_wire(attribute: Any) -> Attribute:
    value = getattr(attribute, attribute.WhichOneof("kind"))
    if attribute.HasField("complex_value"):
        return complex(value.real, value.imag)
    return tuple(value.values) if attribute.HasField("int_list_value") else value


def encode_call(op: str, settings: Attributes) -> bytes:
    """The name and the attributes, which an OpCall, an Infer and a Statement.Op number alike."""
    try:
        encoded = _encode_name(op)
        for name, _, value in settings:
            encoded += encode_attribute(name, value)
    except (struct.error, ValueError) as error:
        raise InvalidArgumentError(f"{op}: an attribute cannot be sent: {error}") from None
    return encoded


def encode_attribute(name: str, value: Attribute) -> bytes:
    """One more attribute, which may follow what encode_call gave."""
    attribute = _encode(value)
    return _entry_header(name, len(attribute)) + attribute


@functools.lru_cache(1024)
def _encode_name(op: str) -> bytes:
    return _wire.delimited(_NAME, op.encode())


@functools.lru_cache(1024)
def _entry_header(name: str, length: int) -> bytes:
    start = _wire.delimited(_KEY, name.encode()) + _VALUE + _wire.varint(length)
    return _ENTRY + _wire.varint(len(start) + length) + start


def _encode(value: Attribute) -> bytes:
    if isinstance(value, tuple):
        return _list_header(len(value)) + struct.pack(f"<{len(value)}q", *value)
    if isinstance(value, float):
        return _FLOAT + _pack_float(value)
    if isinstance(value, int):
        if int(value) not in _INT64:
            raise ValueError(f"{value} does not fit in int64")
        return (_BOOL if isinstance(value, bool) else _INT) + _wire.varint(value % 2**64)
    if isinstance(value, str):
        return _wire.delimited(_STRING, value.encode())
    return _wire.encode("Attribute", complex_value={"real": value.real, "imag": value.imag})


@functools.lru_cache(64)
def _list_header(count: int) -> bytes:
    inner = _WIDE_VALUES + _wire.varint(8 * count)
    return _LIST + _wire.varint(len(inner) + 8 * count) + inner


def _list_head(name: str, count: int) -> bytes:
    """All of a list attribute but its values."""
    header = _list_header(count)
    return _entry_header(name, len(header) + 8 * count) + header


class RangesEncoder:
    """As encode_call, and sooner, for the starts, stops and steps of a slice of so many axes."""

    def __init__(self, op: str, count: int) -> None:
        starts, self._stops, self._steps = (
            _list_head(name, count) for name in ("starts", "stops", "steps")
        )
        self._starts = encode_call(op, ()) + starts
        parts = (f"{len(each)}s{count}q" for each in (self._starts, self._stops, self._steps))
        self._pack = struct.Struct("<" + "".join(parts)).pack

    def __call__(self, starts: list[int], stops: list[int], steps: list[int]) -> bytes:
        return self._pack(self._starts, *starts, self._stops, *stops, self._steps, *steps)


ranges_encoder = functools.cache(RangesEncoder)


class LayoutEncoder:
    """The same for the shape and the strides of a strided view."""

    def __init__(self, op: str, count: int) -> None:
        shape, self._strides = (_list_head(name, count) for name in ("shape", "strides"))
        self._shape = encode_call(op, ()) + shape
        layout = f"<{len(self._shape)}s{count}q{len(self._strides)}s{count}q"
        self._pack = struct.Struct(layout).pack

    def __call__(self, shape: Sequence[int], strides: Sequence[int]) -> bytes:
        return self._pack(self._shape, *shape, self._strides, *strides)


layout_encoder = functools.cache(LayoutEncoder)
