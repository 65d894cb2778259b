"""Calling a program that is stored under a name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tensoryard import _wire
from tensoryard._array import Array
from tensoryard._dtypes import TensorType
from tensoryard._errors import TraceError
from tensoryard._plans import keep, weight_of
from tensoryard._tracing import current_trace

if TYPE_CHECKING:
    from tensoryard._session import Session


class Results(tuple[Array, ...]):
    """A program's results, which can also be had by name: `r.scores` or `r["scores"]`."""

    names: tuple[str, ...] = ()

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self.names:
            raise KeyError(f"the results are named {', '.join(self.names)}, not {key!r}")
        return super().__getitem__(self.names.index(key))

    def __getattr__(self, name: str) -> Array:
        if name not in self.names:
            raise AttributeError(f"the results are named {', '.join(self.names)}, not {name!r}")
        return super().__getitem__(self.names.index(name))


def call(session: Session, name: str, operands: Sequence[Array | ArrayLike]) -> Any:
    if current_trace() is not None:
        raise TraceError(
            "a trace cannot call a stored program; call the function that it came from"
        )
    # A number stays on the host, where the program can index with it and not wait for a GPU.
    arrays = [
        x if isinstance(x, Array) else session.put(x, "cpu" if np.isscalar(x) else None)
        for x in operands
    ]
    for array in arrays:
        session._check_own(array)
    values = [array._value for array in arrays]
    request = {"name": name, "operands": [value.handle for value in values], "describe": True}
    count = session._result_counts.get(name, 1)
    while True:
        results = [session._new_array("cpu", None, 0) for _ in range(count)]
        handles = [result._value.handle for result in results]
        command = _wire.command(program={**request, "results": handles})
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
    named.names = tuple(each.name for each in described)
    return named[0] if named.names == ("result",) else named
