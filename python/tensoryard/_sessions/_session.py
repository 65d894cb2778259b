"""A session."""

from __future__ import annotations

import builtins
import contextlib
import contextvars
import functools
import itertools
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from tensoryard._arrays import _slicing
from tensoryard._arrays._array import Argument, Array, Device
from tensoryard._arrays._value import Value
from tensoryard._dtypes import HostArray, TensorType, as_dtype
from tensoryard._errors import DisconnectedError, Error, InvalidArgumentError, NotFoundError
from tensoryard._programs._tracing import current_trace
from tensoryard._programs._trees import plain
from tensoryard._sessions import _names, _stored_programs
from tensoryard._sessions._attributes import Attributes
from tensoryard._sessions._host_arrays import to_host
from tensoryard._sessions._names import After, Attrs, Group, Storable, StoredName, Versions
from tensoryard._sessions._plans import Plan, Planner, Repeats
from tensoryard._sessions._profile import Profile
from tensoryard._sessions._renewing import latest, outlives_restarts
from tensoryard._transport import _wire
from tensoryard._transport._commands import Frame, frame_for, scalar_header, write_command
from tensoryard._transport._connection import Connection

# Tensors up to this size ride in the Run stream, and so wait for no round trip.
_INLINE_BYTES = 2 << 20
# A larger one is sent as it lies, and in a trace it does not become part of the program.
_SMALL_BYTES = 64 << 10

entered: contextvars.ContextVar[tuple[Session, ...]] = contextvars.ContextVar(
    "tensoryard", default=()
)


class Session:
    """One ordered stream of work in a daemon, from connect() or local(). Thread-safe.

    Wrong shapes and dtypes raise at the call; wrong values at the first read, store or sync.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._pipeline = connection.pipeline
        self._handles = itertools.count(1)
        self._planner = Planner(self._pipeline)
        self._plans = Repeats[tuple[Plan, Frame]]()
        # What tensoryard.numpy keeps for the calls that it repeats.
        self._shortcuts = Repeats[Any]()
        # What each compiled function keeps for this session.
        self._traces: weakref.WeakKeyDictionary[object, dict[object, Any]] = (
            weakref.WeakKeyDictionary()
        )
        # How many results each stored program had when it was last called.
        self._result_counts: dict[str, int] = {}
        self._assigning = self._pipeline.assigning
        # Whether close was called. A session that was lost is not closed.
        self._is_closed = False
        self._checks_finite = False
        self._cancels = 0
        # With a restart timeout, the session that took this one's place when it was lost.
        self._successor: Session | None = None
        # Held to set a successor or to close, so that no successor is left open.
        self._changing_state = threading.Lock()

    def __del__(self) -> None:
        self._connection.close_in_background()

    def __enter__(self) -> Session:
        entered.set((*entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        entered.set(tuple(session for session in entered.get() if session is not self))
        self.close()

    def __repr__(self) -> str:
        return f"<tensoryard.Session at {self.address}>"

    def close(self) -> None:
        """Cancels queued work and frees every array. Stored tensors stay."""
        with self._changing_state:
            self._is_closed = True
        self._connection.close()
        if self._successor is not None:
            self._successor.close()

    @property
    def address(self) -> str:
        """Where the daemon listens, as HOST:PORT or unix:PATH."""
        return self._connection.address

    @property
    def devices(self) -> tuple[Device, ...]:
        """The daemon's devices, with the default one first."""
        session = latest(self)
        return tuple(Device(session, name) for name in session._connection.devices)

    @outlives_restarts
    def put(self, array: ArrayLike, device: Device | str | None = None) -> Array:
        """Copies an array of any layout or byte order to the daemon. It may be reused on return.

        Takes whatever np.asarray does, ml_dtypes' floats, and anything that speaks DLPack.
        Anything else with a shape, a dtype and slicing, such as an array of h5py, Zarr, netCDF4 or
        xarray, or an np.memmap, is read and sent a block at a time.

        >>> print(session.put(np.arange(3)) + 1)
        [1 2 3]
        """
        where = self._device_name(device)
        trace, array = current_trace(), plain(array)
        if isinstance(array, Array) and array._session is self:
            if trace is not None and array._value.is_weak:
                return trace.strong(array).to_device(where)
            return array if device is None else array.to_device(where)
        if type(array) is not np.ndarray and _slicing.is_sliced(array):
            return self._put_sliced(_slicing.Source(array), where)
        host = to_host(array)
        if host.nbytes > _SMALL_BYTES and host.flags.f_contiguous and not host.flags.c_contiguous:
            # Sent as it lies; the daemon's transposes are free.
            return self.put(host.T, where).T

        known = TensorType(as_dtype(host.dtype), host.shape)
        if trace is not None and trace.session is self and host.nbytes <= _SMALL_BYTES:
            return trace.constant(host.astype(known.dtype, copy=False), where)
        if host.nbytes > _INLINE_BYTES:
            upload = functools.partial(self._connection.transfers.upload, array=host)
            return self._pipeline.persist(lambda: self._declare(known, where, upload))
        result = self._new_array(where, known, host.nbytes)
        data = host.astype(known.dtype, copy=False).tobytes()
        self._pipeline.send(write_command(result._value.handle, where, known, data), 0)
        return result

    def _put_sliced(self, source: _slicing.Source, where: str) -> Array:
        if source.is_one_block:
            return self.put(source.whole(), where)
        transfers, known = self._connection.transfers, source.type
        upload = functools.partial(
            transfers.upload_blocks, nbytes=known.nbytes, blocks=source.blocks
        )
        try:
            sent = self._pipeline.persist(lambda: self._declare(known, where, upload))
        except Error:
            # The daemon knows only that it got too few bytes.
            if source.failure is not None:
                raise source.failure from None
            raise
        if source.axes == sorted(source.axes):
            return sent
        return sent._apply("permute_dims", axes=np.argsort(source.axes).tolist())

    def _new_array(self, device: str, known: TensorType | None, weight: int) -> Array:
        return Array(self, Value(self._pipeline, next(self._handles), device, known, weight))

    def _declare(
        self, known: TensorType, where: str, fill: Callable[[dict[str, Any]], None]
    ) -> Array:
        """A new array, whose bytes `fill` sends to the UploadTarget that it is given."""
        result = self._new_array(where, known, known.nbytes)
        declare = {"handle": result._value.handle, "device": where, "type": known.to_wire()}
        self._pipeline.send(_wire.command(declare_upload=declare), 0)
        fill({"session": self._pipeline.flush(), "handle": result._value.handle})
        return result

    @outlives_restarts
    def sync(self, timeout: float | None = None) -> None:
        """Waits for all queued work, and raises its first error that no call has raised yet.

        After `timeout` seconds it raises DeadlineError, and the work goes on.
        """
        self._pipeline.sync(timeout)

    def cancel(self) -> None:
        """Stops queued and running work, whose results, and any waits, raise CancelledError."""
        session = latest(self)
        session._cancels += 1
        try:
            session._connection.cancel()
        except (DisconnectedError, NotFoundError):
            # A session that is lost has no work left, and may be lost while the daemon is asked.
            may_restart = session._connection.restart_timeout > 0 and not session._is_closed
            if not may_restart or session._pipeline.answers():
                raise

    @outlives_restarts
    def store(
        self,
        name: str | Group,
        array: Storable | None = None,
        if_version: Versions = None,
        *,
        attrs: Attrs = None,
        ttl: float | None = None,
    ) -> Any:
        """Keeps an array under a name, beyond this session, and returns its version.

        This, append and accumulate also take a dict of names and arrays. They change all of them or
        none, and return a dict of versions. `if_version` is the version that a name must have; 0
        means that it must not exist.

        `attrs` is a dict for JSON, which `list` gives back. After `ttl` seconds the name is
        deleted. Both last until the next store, or until append or accumulate gives them anew.

        >>> session.store("weights", ty.ones(2), attrs={"units": "kg"}) > 0
        True
        >>> print(session.load("weights"))
        [1. 1.]
        """
        labels = _names.labels(attrs, ttl)
        return _names.write(self, name, array, if_version, kind="KIND_STORE", **labels)

    @outlives_restarts
    def append(
        self,
        name: str | Group,
        rows: Storable | None = None,
        keep_last: int | None = None,
        *,
        if_version: Versions = None,
        attrs: Attrs = None,
        ttl: float | None = None,
    ) -> Any:
        """Adds rows along axis 0, and then drops all but the last `keep_last`.

        >>> for step in range(3):
        ...     version = session.append("recent", [step], keep_last=2)
        >>> print(session.load("recent"))
        [1 2]
        """
        rule = {"keep_last": keep_last, **_names.labels(attrs, ttl)}
        return _names.write(self, name, rows, if_version, kind="KIND_APPEND", **rule)

    @outlives_restarts
    def accumulate(
        self,
        name: str | Group,
        array: Storable | None = None,
        alpha: complex = 1,
        *,
        if_version: Versions = None,
        attrs: Attrs = None,
        ttl: float | None = None,
    ) -> Any:
        """Adds `alpha * array` to what a name holds, with no update lost between sessions."""
        rule = {"alpha": alpha.real, "alpha_imag": alpha.imag, **_names.labels(attrs, ttl)}
        return _names.write(self, name, array, if_version, kind="KIND_ACCUMULATE", **rule)

    @outlives_restarts
    def assign(
        self,
        name: str | Mapping[str, Any],
        index: Any = None,
        values: Storable | None = None,
        if_version: Versions = None,
    ) -> Any:
        """Does `name[index] = values` atomically, at that part's cost, and returns the version.

        The index is integers, slices and `...`, as `np.s_` gives them, or an array of row numbers
        or of a bool for each row. The values broadcast, and convert to the name's dtype. A group is
        a dict of names and values with one index for all, or of names and pairs (index, values).
        """
        return _names.assign(self, name, index, values, if_version)

    @outlives_restarts
    def remove_rows(
        self,
        name: str | Sequence[str] | Mapping[str, Any],
        rows: Any = None,
        if_version: Versions = None,
    ) -> Any:
        """Removes rows along axis 0, so that the later ones move up, and returns the version.

        `rows` is an integer, a slice, or an array of row numbers or of a bool for each row. A group
        is a list of names that lose the same rows, or a dict of names and rows.
        """
        return _names.remove_rows(self, name, rows, if_version)

    @outlives_restarts
    def rename(
        self,
        name: str | Mapping[str, str],
        new_name: str | None = None,
        if_version: Versions = None,
    ) -> Any:
        """Moves a name, with its attrs and ttl, over whatever `new_name` held. Copies nothing.

        Returns the new name's version. `if_version` is for the old one. A dict renames a group.
        """
        return _names.rename(self, name, new_name, if_version)

    @overload
    def load(self, name: str, after: int | None = ..., timeout: float | None = ...) -> Array: ...
    @overload
    def load(
        self, name: builtins.list[str], after: After = ..., timeout: float | None = ...
    ) -> builtins.list[Array]: ...
    def load(
        self, name: str | Sequence[str], after: After = None, timeout: float | None = 0
    ) -> Any:
        """What a name holds, or a list of names at one moment. Later changes leave it as it is.

        This reads nothing: an op, a slice or a download reads the part that it touches.

        Waits up to `timeout` seconds, or without end for None, until each name exists at a version
        newer than `after`. In a trace, the program reads the name anew at each call.

        A name that holds a quantized or a sparse matrix gives a Quantized or a sparse.CSR.
        """
        if isinstance(name, str):
            return _names.load(self, [name], after, timeout, time.monotonic())[0]
        return _names.load(self, builtins.list(name), after, timeout, time.monotonic())

    @outlives_restarts
    def load_all(self, prefix: str = "") -> dict[str, Array]:
        """Every name that starts with `prefix`, at one moment, keyed by the rest of the name."""
        return _names.load_all(self, prefix)

    @outlives_restarts
    def call(self, name: str, /, *operands: Any) -> Any:
        """Runs the program that is stored under a name, and returns once it has started.

        Several results come as a tuple, which also gives each by the name that it was traced with.
        """
        return _stored_programs.call(self, name, operands)

    @outlives_restarts
    def list(self, prefix: str = "") -> builtins.list[StoredName]:
        """The stored names that start with `prefix`, in order."""
        names: list[StoredName] = []
        while True:
            page = self._ask("ListTensors", prefix=prefix, after=names[-1] if names else "")
            names.extend(map(StoredName.from_wire, page.tensors))
            if not page.more:
                return names

    @outlives_restarts
    def delete(self, name: str | Sequence[str], if_version: Versions = None) -> None:
        """One name, or all of a list or none. Sessions that have loaded one keep it."""
        names = [name] if isinstance(name, str) else name
        _names.update(self, {each: {"kind": "KIND_DELETE"} for each in names}, if_version)

    @outlives_restarts
    def delete_all(self, prefix: str) -> int:
        """Deletes every name that starts with `prefix`, at one moment, and returns how many."""
        return _names.delete_all(self, prefix)

    @outlives_restarts
    def stats(self) -> dict[str, Any]:
        """This tenant's counters, as in GetStatsResponse; "memory" and "copies" are dicts."""
        self._pipeline.ping()
        response = self._ask("GetStats")
        return {
            **_fields(response, "ops", "busiest"),
            "memory": {each.device: _fields(each, "device") for each in response.memory},
            "copies": {each.direction: _fields(each, "direction") for each in response.copies},
        }

    @outlives_restarts
    def check_finite(self, enabled: bool = True) -> None:
        """Makes later ops fail, with NotFiniteError, if they produce NaN or Inf."""
        self._checks_finite = bool(enabled)
        self._pipeline.send(_wire.command(configure={"check_finite": bool(enabled)}), 0)

    @contextlib.contextmanager
    def profile(self) -> Iterator[Profile]:
        """Times the ops that are queued in the block, and waits for them at its end."""
        profile, pipeline = Profile(), latest(self)._pipeline
        pipeline.send(_wire.command(configure={"start_profile": True}), 0)
        stop = _wire.command(stop_profile={})
        try:
            yield profile
        except BaseException:
            with contextlib.suppress(ConnectionError):
                pipeline.send(stop, 0)
            raise
        profile._fill(pipeline.request(stop).profile)

    def _ask(self, method: str, **fields: Any) -> Any:
        return self._pipeline.persist(lambda: self._connection.channel.ask(method, **fields))

    def _device_name(self, device: Device | str | None) -> str:
        known = self._connection.devices
        if device is None:
            return known[0]
        if isinstance(device, Device) and latest(device.session) is not latest(self):
            raise InvalidArgumentError(f"device {device} belongs to another session")
        for name in known:
            if str(device) in (name, name.partition(":")[0]):
                return name
        raise InvalidArgumentError(f"the daemon has no device {device!r}, only {', '.join(known)}")

    def _check_own(self, array: Array) -> None:
        if array._session is not self:
            if latest(array._session) is latest(self):
                raise DisconnectedError(
                    "the array was lost with its session, before the daemon restarted; "
                    "put or load it again"
                )
            raise InvalidArgumentError(
                "the arrays belong to different sessions; store one there and load it here"
            )

    def _call(
        self, op: str, operands: Sequence[Argument], settings: Attributes = ()
    ) -> builtins.list[Array]:
        if (trace := current_trace()) is not None:
            return trace.record(op, operands, settings)
        device = "cpu"
        # The values are kept until the command is queued, in case another thread assigns.
        values, handles, scalars = [], [], b""
        types: builtins.list[TensorType | None] = []
        for operand in operands:
            if isinstance(operand, Array):
                if operand._session is not self:
                    self._check_own(operand)
                value = operand._value
                if value.device != "cpu":
                    device = value.device
                values.append(value)
                types.append(value.type)
                handles.append(value.handle)
            else:
                header, scalar_type = scalar_header(len(types), operand.dtype)
                scalars += header + operand.tobytes()
                types.append(scalar_type)

        key = (op, settings, len(handles), len(scalars), *types)
        known = self._plans.get(key)
        if known is None:
            plan = self._planner.plan(op, settings, types)
            known = plan, frame_for("op", len(plan[0]), len(handles), len(plan[1]), len(scalars))
            self._plans.offer(key, known)
        (callee, planned, weight, deferrable), frame = known
        pipeline = self._pipeline
        results, made = [], []
        for result_type, result_weight in planned:
            made.append(handle := next(self._handles))
            results.append(Array(self, Value(pipeline, handle, device, result_type, result_weight)))
        pipeline.send(frame.command(callee, handles, made, scalars), weight, deferrable and made[0])
        return results

    def _call_checked(
        self,
        callee: bytes,
        x: Value,
        result_type: TensorType,
        values: Value | HostArray | None,
        *indices: Value,
    ) -> Value:
        """Takes part of x, or assigns values to that part. The caller has checked the call.

        A loop names a new part at each call, so no plan is made or kept for it.
        """
        handles, scalars, device = [x.handle], b"", x.device
        if isinstance(values, Value):
            handles.append(values.handle)
            device = max(device, values.device)
        elif values is not None:
            scalars = scalar_header(1, values.dtype)[0] + values.tobytes()
        for index in indices:
            handles.append(index.handle)
            device = max(device, index.device)
        handle = next(self._handles)
        weight = result_type.nbytes if result_type[1] else 0
        result = Value(self._pipeline, handle, device, result_type, weight)
        frame = frame_for("op", len(callee), len(handles), 1, len(scalars))
        self._pipeline.send(frame.command(callee, handles, (handle,), scalars), 0, handle)
        return result


def _fields(message: Any, *skipped: str) -> dict[str, Any]:
    return {
        name: getattr(message, name)
        for name in message.DESCRIPTOR.fields_by_name
        if name not in skipped
    }
