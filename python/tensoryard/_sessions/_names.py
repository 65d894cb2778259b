"""Changing and reading named tensors, a group at a time."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tensoryard._arrays._array import Array
from tensoryard._arrays._keys import basic_index
from tensoryard._dtypes import DType, TensorType
from tensoryard._errors import (
    DeadlineError,
    DTypeError,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
    TraceError,
)
from tensoryard._functions._quantized import Quantization, Quantized
from tensoryard._functions._sparse_matrices import SparseMatrix, from_scipy
from tensoryard._programs._tracing import current_trace
from tensoryard._sessions import _marks
from tensoryard._sessions._marks import Mark, SparseMark
from tensoryard._sessions._renewing import outlives_restarts
from tensoryard._transport import _wire

if TYPE_CHECKING:
    from tensoryard._sessions._session import Session

Storable = Array | Quantized | SparseMatrix | ArrayLike
Group = Mapping[str, Storable]
# One for every name, or one for each name that has a condition.
Versions = int | Mapping[str, int | None] | None
After = int | Sequence[int | None] | Mapping[str, int | None] | None
Attrs = Mapping[str, Any] | None

# What a change to one name takes: the fields of a ChangeRule, and the arrays "handle" and "rows".
Change = dict[str, Any]

_MOST_LOADED_BY_PREFIX = 16384


def _time(unix_ms: int) -> datetime:
    return datetime.fromtimestamp(unix_ms / 1000, timezone.utc)


class StoredName(str):
    """A name, with what is stored under it."""

    dtype: DType
    shape: tuple[int, ...]
    device: str
    version: int
    attrs: dict[str, Any]
    modified: datetime
    # None if it has no time to live.
    expires: datetime | None
    # None unless it is a quantized matrix. The shape is then the matrix's, and not its blocks'.
    quantization: Quantization | None
    # None unless it is a sparse matrix, whose entries this counts. The dtype and shape are its own.
    nnz: int | None

    @classmethod
    def from_wire(cls, stored: Any) -> StoredName:
        """Makes one from the protocol's StoredTensor message."""
        name = cls(stored.name)
        name.dtype, name.shape = TensorType.from_wire(stored.type)
        name.device, name.version = stored.device, stored.version
        name.attrs = json.loads(stored.attrs) if stored.attrs else {}
        name.quantization = name.nnz = None
        if (mark := _marks.mark_of(stored)) is not None:
            name.attrs = _marks.without_mark(name.attrs)
        if isinstance(mark, Quantization):
            name.quantization, name.shape = mark, (name.shape[0], mark.columns)
        elif isinstance(mark, SparseMark):
            name.nnz, name.dtype, name.shape = mark.entries, mark.layout.dtype, mark.layout[:2]
        name.modified = _time(stored.stored_at_unix_ms)
        name.expires = _time(stored.expires_at_unix_ms) if stored.expires_at_unix_ms else None
        return name


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"JSON has no {type(value).__name__}")


def labels(attrs: Attrs, ttl: float | None) -> Change:
    """The fields of a ChangeRule that set a name's attrs and its time to live."""
    if attrs is None:
        return {"ttl_seconds": ttl}
    if not isinstance(attrs, Mapping):
        raise DTypeError(f"attrs are a dict, got {type(attrs).__name__}")
    try:
        text = json.dumps(
            attrs, default=_plain, allow_nan=False, ensure_ascii=False, separators=(",", ":")
        )
    except TypeError as error:
        raise DTypeError(f"attrs cannot be stored: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"attrs cannot be stored: {error}") from None
    return {"attrs": text, "ttl_seconds": ttl}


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


def _update(session: Session, group: Mapping[str, Change], if_version: Versions) -> Any:
    """Makes the changes, and gives the StoredTensor of each."""
    messages: list[dict[str, Any]] = []
    conditions = _for_each(list(group), if_version, "if_version")
    # Another thread may give an array a new value, so these are kept until the reply has come.
    held: list[Change] = []
    for (name, change), version in zip(group.items(), conditions, strict=True):
        rule: Change = {**change, "if_version": version}
        held.append({key: rule.pop(key)._value for key in ("handle", "rows") if key in rule})
        handles = {key: value.handle for key, value in held[-1].items()}
        messages.append({"name": name, "rule": rule, **handles})
    return session._pipeline.request_change(_command(update={"changes": messages})).group.tensors


def update(session: Session, group: Mapping[str, Change], if_version: Versions) -> dict[str, int]:
    stored = _update(session, group, if_version)
    return {name: each.version for name, each in zip(group, stored, strict=True)}


def _own(session: Session, value: Storable) -> Array:
    array = value if isinstance(value, Array) else session.put(value)
    session._check_own(array)
    return array


def _as_group(name: Any, value: Any, what: str) -> Mapping[str, Any]:
    if not isinstance(name, Mapping):
        if value is None:
            raise DTypeError(f"{name!r} needs {what}")
        return {name: value}
    if value is not None:
        raise DTypeError(f"a dict has {what} for each name, and takes no other")
    return name


def _versions(name: Any, versions: dict[str, int]) -> Any:
    """One name's new version, or a dict of a group's."""
    return versions if isinstance(name, Mapping | list | tuple) else versions[name]


def _writing(session: Session, value: Storable, rule: Change) -> Change:
    """The change that stores, appends, accumulates or assigns one value."""
    if hasattr(value, "tocsr") and rule["kind"] == "KIND_STORE":
        matrix = value if isinstance(value, SparseMatrix) else from_scipy(value, session.put)
        marked, packed = _marks.to_store(rule.get("attrs"), matrix)
        return {**rule, "attrs": marked, "handle": _own(session, packed)}
    if not isinstance(value, Quantized) or rule["kind"] == "KIND_ACCUMULATE":
        return {**rule, "handle": _own(session, value)}
    attrs, blocks = _marks.to_store(rule.get("attrs"), value)
    return {**rule, "attrs": attrs, "handle": _own(session, blocks)}


def write(
    session: Session, name: str | Group, value: Storable | None, if_version: Versions, **rule: Any
) -> Any:
    group = _as_group(name, value, "an array")
    changes = {key: _writing(session, x, rule) for key, x in group.items()}
    return _versions(name, update(session, changes, if_version))


def _where(session: Session, index: Any) -> Change:
    """The part of a change that says which elements it is for."""
    items = index if isinstance(index, tuple) else (index,)
    if (ranges := basic_index(items)) is not None:
        return {"index": ranges}
    is_whole = [item is ... or (isinstance(item, slice) and item == slice(None)) for item in items]
    if not all(is_whole[1:]) or items[0] is None:
        raise OutOfRangeError(
            f"a name's index is integers, slices and ..., or one array of rows, got {index!r}"
        )
    return {"rows": _own(session, items[0])}


def assign(
    session: Session, name: str | Mapping[str, Any], index: Any, values: Any, if_version: Versions
) -> Any:
    group = _as_group(name, values, "values")
    if index is None and not isinstance(name, Mapping):
        raise DTypeError(f"{name!r} needs an index; ... means all of it")
    shared = None if index is None else _where(session, index)
    changes = {}
    for key, entry in group.items():
        if shared is None and not (isinstance(entry, tuple) and len(entry) == 2):
            raise DTypeError(f"with no index for the group, {key!r} needs a pair (index, values)")
        where, given = (_where(session, entry[0]), entry[1]) if shared is None else (shared, entry)
        changes[key] = _writing(session, given, {"kind": "KIND_ASSIGN", **where})
    return _versions(name, update(session, changes, if_version))


def remove_rows(session: Session, name: Any, rows: Any, if_version: Versions) -> Any:
    def removing(chosen: Any) -> Change:
        listed = list(chosen) if isinstance(chosen, tuple | set | frozenset) else chosen
        return {"kind": "KIND_REMOVE_ROWS", **_where(session, listed)}

    if isinstance(name, list | tuple) and rows is not None:
        changes = dict.fromkeys(name, removing(rows))
    else:
        changes = {key: removing(each) for key, each in _as_group(name, rows, "rows").items()}
    return _versions(name, update(session, changes, if_version))


def rename(session: Session, name: Any, new_name: str | None, if_version: Versions) -> Any:
    group = _as_group(name, new_name, "a new name")
    changes = {old: {"kind": "KIND_RENAME", "new_name": new} for old, new in group.items()}
    versions = {group[old]: each for old, each in update(session, changes, if_version).items()}
    return versions if isinstance(name, Mapping) else versions[new_name]


def delete_all(session: Session, prefix: str) -> int:
    (answer,) = _update(session, {_checked_prefix(prefix): {"kind": "KIND_DELETE_ALL"}}, None)
    return int(answer.deleted_names)


def _checked_prefix(prefix: str) -> str:
    # Protobuf would take None for the empty prefix, which every name has.
    if not isinstance(prefix, str):
        raise DTypeError(f"a prefix is a string, got {prefix!r}")
    return prefix


def _load_into_new_arrays(
    session: Session, count: int, kind: str, **fields: Any
) -> list[tuple[str, Array, Mark | None]]:
    # Made first, so that the handles are released however the request ends.
    arrays = [session._new_array("", None, 0) for _ in range(count)]
    command = _command(**{kind: {**fields, "handles": [a._value.handle for a in arrays]}})
    loaded = []
    for array, stored in zip(
        arrays, session._pipeline.request(command).group.tensors, strict=False
    ):
        value = array._value
        value.type = TensorType.from_wire(stored.type)
        value.device, value.weight, array.version = stored.device, array.nbytes, stored.version
        loaded.append((stored.name, array, _marks.mark_of(stored)))
    return loaded


def _given(name: str, loaded: Array, mark: Mark | None) -> Any:
    """What a load returns for a name. In a trace, it stands for the name at each call."""
    if (trace := current_trace()) is not None:
        loaded = trace.stored_input(name, loaded, mark)
    return _marks.as_stored(loaded, mark)


def types_and_marks(session: Session, names: Sequence[str]) -> list[tuple[TensorType, Mark | None]]:
    """What the names hold at one moment."""
    wanted = [{"name": name} for name in names]
    loaded = _load_into_new_arrays(session, len(names), "load_group", names=wanted)
    return [(array._full_type(), mark) for _, array, mark in loaded]


def load_all(session: Session, prefix: str) -> dict[str, Array]:
    # Only the daemon knows how many names there are at that moment, and so how many handles.
    count = 64
    while True:
        try:
            loaded = _load_into_new_arrays(
                session, count, "load_all", prefix=_checked_prefix(prefix)
            )
            break
        except OutOfRangeError:
            count = min(4 * count, _MOST_LOADED_BY_PREFIX)
    return {key: _given(prefix + key, array, mark) for key, array, mark in loaded}


@outlives_restarts
def load(
    session: Session, names: Sequence[str], after: After, timeout: float | None, since: float
) -> list[Array]:
    """The timeout runs from `since`, so a restart of the daemon does not start it again."""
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
    give_up = since + timeout
    while True:
        try:
            loaded = _load_into_new_arrays(session, len(wanted), "load_group", names=wanted)
            pairs = zip(names, loaded, strict=True)
            return [_given(name, array, mark) for name, (_, array, mark) in pairs]
        except (NotFoundError, DeadlineError) as error:
            if timeout == 0 and after is None:
                raise
            if time.monotonic() >= give_up:
                raise DeadlineError(f"after {timeout:g} s, {error}") from None
        session._connection.await_tensors(wanted, give_up)
