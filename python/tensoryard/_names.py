"""Changing and reading named tensors, a group at a time."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from tensoryard import _wire
from tensoryard._array import Array
from tensoryard._dtypes import DType, TensorType
from tensoryard._errors import (
    DeadlineError,
    DTypeError,
    InvalidArgumentError,
    NotFoundError,
    TraceError,
)
from tensoryard._tracing import current_trace

if TYPE_CHECKING:
    from tensoryard._session import Session

Storable = Array | ArrayLike
Group = Mapping[str, Storable]
# One for every name, or one for each name that has a condition.
Versions = int | Mapping[str, int | None] | None
After = int | Sequence[int | None] | Mapping[str, int | None] | None


class StoredName(str):
    """A name, with what is stored under it."""

    dtype: DType
    shape: tuple[int, ...]
    device: str
    version: int

    @classmethod
    def from_wire(cls, stored: Any) -> StoredName:
        name = cls(stored.name)
        name.dtype, name.shape = TensorType.from_wire(stored.type)
        name.device, name.version = stored.device, stored.version
        return name


def _for_each(names: Sequence[str], versions: After, what: str) -> list[int | None]:
    if isinstance(versions, Mapping):
        if strangers := versions.keys() - set(names):
            raise InvalidArgumentError(
                f"{what} names {min(strangers)!r}, which is not in the group"
            )
        return [versions.get(name) for name in names]
    if not isinstance(versions, Sequence):
        return [versions] * len(names)
    if len(versions) != len(names):
        raise InvalidArgumentError(f"{what} has {len(versions)} versions for {len(names)} names")
    return list(versions)


def _command(**kind: Any) -> bytes:
    try:
        return _wire.command(**kind)
    except TypeError as error:
        raise DTypeError(f"names are strings, and versions and counts integers: {error}") from None
    except ValueError as error:
        raise InvalidArgumentError(f"a name, version or count is not valid: {error}") from None


def update(
    session: Session, group: Mapping[str, Array | None], if_version: Versions, **rule: Any
) -> dict[str, int]:
    names = list(group)
    values = [None if array is None else array._value for array in group.values()]
    changes = [
        {
            "name": name,
            "handle": 0 if value is None else value.handle,
            "rule": {**rule, "if_version": version},
        }
        for name, value, version in zip(
            names, values, _for_each(names, if_version, "if_version"), strict=True
        )
    ]
    stored = session._pipeline.request(_command(update={"changes": changes})).group.tensors
    return {name: each.version for name, each in zip(names, stored, strict=True)}


def write(
    session: Session, name: str | Group, value: Storable | None, if_version: Versions, **rule: Any
) -> Any:
    """One name's new version, or a dict of a group's."""
    if not isinstance(name, Mapping):
        if value is None:
            raise DTypeError(f"{name!r} needs an array")
        return write(session, {name: value}, None, if_version, **rule)[name]
    if value is not None:
        raise DTypeError("a dict has its own arrays, and takes no other")
    arrays = {key: x if isinstance(x, Array) else session.put(x) for key, x in name.items()}
    for array in arrays.values():
        session._check_own(array)
    return update(session, arrays, if_version, **rule)


def _load_now(session: Session, wanted: list[dict[str, Any]]) -> list[Array]:
    # Made first, so that the handles are released however the request ends.
    arrays = [session._new_array("", None, 0) for _ in wanted]
    command = _command(load_group={"names": wanted, "handles": [a._value.handle for a in arrays]})
    for array, stored in zip(arrays, session._pipeline.request(command).group.tensors, strict=True):
        value = array._value
        value.type = TensorType.from_wire(stored.type)
        value.device, value.weight, array.version = stored.device, array.nbytes, stored.version
    return arrays


def load(
    session: Session, names: Sequence[str], after: After, timeout: float | None
) -> list[Array]:
    timeout = math.inf if timeout is None else timeout
    if not timeout >= 0:
        raise InvalidArgumentError(f"timeout must be at least 0, or None, got {timeout}")
    trace = current_trace()
    if trace is not None and (after is not None or timeout != 0):
        raise TraceError("a program cannot wait for a name; load it outside, and pass it in")
    wanted = [
        {"name": name, "after": version}
        for name, version in zip(names, _for_each(names, after, "after"), strict=True)
    ]
    give_up = time.monotonic() + timeout
    while True:
        try:
            arrays = _load_now(session, wanted)
            return arrays if trace is None else list(map(trace.stored_input, names, arrays))
        except (NotFoundError, DeadlineError) as error:
            if timeout == 0 and after is None:
                raise
            if time.monotonic() >= give_up:
                raise DeadlineError(f"after {timeout:g} s, {error}") from None
        session._connection.await_tensors(wanted, give_up)
