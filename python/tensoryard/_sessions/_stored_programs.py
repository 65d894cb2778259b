"""Calling a program that is stored under a name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tensoryard._arrays._array import Array
from tensoryard._dtypes import TensorType
from tensoryard._errors import TraceError
from tensoryard._programs._tracing import current_trace
from tensoryard._programs._trees import Wrapper
from tensoryard._sessions._marks import text_of
from tensoryard._sessions._plans import keep, weight_of
from tensoryard._transport import _wire

if TYPE_CHECKING:
    from tensoryard._sessions._session import Session


class Results(tuple[Array, ...]):
    """A program's results, which can also be had by name: `r.scores` or `r["scores"]`."""

    _names: tuple[str, ...] = ()

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self._names:
            raise KeyError(f"the results are named {', '.join(self._names)}, not {key!r}")
        return super().__getitem__(self._names.index(key))

    def __getattribute__(self, name: str) -> Any:
        """A result that is named `count` or `index` hides the tuple's method."""
        is_result = not name.startswith("_") and name in super().__getattribute__("_names")
        return self[name] if is_result else super().__getattribute__(name)


def _flattened(operand: Any) -> list[Any]:
    """The operands in nested dicts and tuples. A list of numbers is one array."""
    if isinstance(operand, Wrapper):
        return [operand._as_one_array()]
    has_arrays = isinstance(operand, list) and any(
        isinstance(x, (Array, dict, Wrapper)) for x in operand
    )
    if not (has_arrays or isinstance(operand, (dict, tuple))):
        return [operand]
    items = operand.values() if isinstance(operand, dict) else operand
    return [leaf for item in items for leaf in _flattened(item)]


def call(session: Session, name: str, operands: tuple[Any, ...]) -> Any:
    if current_trace() is not None:
        raise TraceError(
            "a trace cannot call a stored program; call the function that it came from"
        )
    given = _flattened(operands)
    marks = {}
    for position, each in enumerate(given):
        if isinstance(each, Wrapper):
            given[position], settings = each._unwrap()
            if mark := text_of(next(iter(settings), None)):
                marks[position] = mark
    # A number stays on the host, where the program can index with it and not wait for a GPU.
    arrays = [
        x if isinstance(x, Array) else session.put(x, "cpu" if np.isscalar(x) else None)
        for x in given
    ]
    for array in arrays:
        session._check_own(array)
    values = [array._value for array in arrays]
    request = {"name": name, "operands": [value.handle for value in values], "describe": True}
    count = session._result_counts.get(name, 1)
    while True:
        results = [session._new_array("cpu", None, 0) for _ in range(count)]
        handles = [result._value.handle for result in results]
        command = _wire.command(program={**request, "results": handles, "marks": marks})
        described = session._pipeline.request(command).inference.results
        if len(described) == count:
            break
        count = len(described)
        keep(session._result_counts, name, count)
    for result, each in zip(results, described, strict=True):
        result._value.type = TensorType.from_wire(each.type) if each.HasField("type") else None
        result._value.weight = weight_of(result._value.type)
    # Only the daemon knows where each was computed.
    named = Results(result.to_device(session._device_name(None)) for result in results)
    named._names = tuple(each.name for each in described)
    return named[0] if named._names == ("result",) else named
