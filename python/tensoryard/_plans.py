"""What the daemon has said that an op gives, kept so that repeating it needs no round trip."""

import operator
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensoryard import _wire
from tensoryard._dtypes import TensorType, as_dtype
from tensoryard._errors import DTypeError, InvalidArgumentError
from tensoryard._pipeline import URGENT, Pipeline

Attribute = bool | int | float | complex | str | tuple[int, ...]
# Each with its type, since 1, 1.0 and True are one key to a dict.
Attributes = tuple[tuple[str, type, Attribute], ...]

_FIELDS = {bool: "bool_value", int: "int_value", float: "float_value", str: "string_value"}


def weight_of(tensor_type: TensorType | None) -> int:
    return URGENT if tensor_type is None else tensor_type.nbytes


def attributes(**values: Any) -> Attributes:
    """Leaves out those that are None."""
    plain = ((name, _plain(name, value)) for name, value in values.items() if value is not None)
    return tuple((name, type(value), value) for name, value in plain)


def as_ints(values: int | Sequence[int] | None) -> Sequence[int] | None:
    """For a list attribute that callers may give as one number."""
    return (values,) if isinstance(values, int | np.integer) else values


def _plain(name: str, value: Any) -> Attribute:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.dtype | type):
        return as_dtype(value).name
    if isinstance(value, bool | int | float | complex | str):
        return value
    try:
        return tuple(map(operator.index, value))
    except TypeError:
        raise DTypeError(f"attribute {name} cannot be {value!r}") from None


def _to_wire(value: Attribute) -> dict[str, Any]:
    if isinstance(value, complex):
        return {"complex_value": {"real": value.real, "imag": value.imag}}
    if isinstance(value, tuple):
        return {"int_list_value": {"values": value}}
    return {next(field for kind, field in _FIELDS.items() if isinstance(value, kind)): value}


class Plan:
    """One op on operands of given types: its results, and its command less the handles."""

    __slots__ = ("_head", "_middle", "_pack", "deferrable", "results", "weight")

    def __init__(
        self,
        pipeline: Pipeline,
        name: str,
        settings: Attributes,
        operands: Sequence[TensorType | None],
    ) -> None:
        try:
            # Older protobufs take no dicts as a map's values.
            values = {key: _wire.message("Attribute")(**_to_wire(v)) for key, _, v in settings}
            call = {"name": name, "attributes": values}
            fixed = _wire.encode("OpCall", **call)
        except ValueError as error:
            raise InvalidArgumentError(f"{name}: {error}") from None
        types = [{} if operand is None else operand.to_wire() for operand in operands]
        question = {**call, "operands": types, "hold": True}
        answer = pipeline.request(_wire.command(infer=question)).inference
        results = [
            TensorType.from_wire(r.type) if r.HasField("type") else None for r in answer.results
        ]
        self.results = [(result, weight_of(result)) for result in results]

        # Handles have a fixed width, so the rest of the command never changes.
        self._middle = _wire.field_header(4, 8 * len(results))
        handles = bytes(8 * len(operands)) + self._middle + bytes(8 * len(results))
        whole = _wire.nested((3, 1), fixed + _wire.field_header(3, 8 * len(operands)) + handles)
        self._head = whole[: -len(handles)]
        layout = f"<{len(self._head)}s{len(operands)}Q{len(self._middle)}s{len(results)}Q"
        self._pack = struct.Struct(layout).pack
        self.deferrable: bool = answer.deferrable
        touched = 0 if self.deferrable else max(map(weight_of, [*operands, *results]))
        self.weight = max(len(whole), touched)

    def command(self, operands: Sequence[int], results: Sequence[int]) -> bytes:
        return self._pack(self._head, *operands, self._middle, *results)
