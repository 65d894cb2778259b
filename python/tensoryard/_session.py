"""Sessions, and the two ways to open one."""

from __future__ import annotations

import builtins
import contextvars
import itertools
import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tensoryard import _dlpack, _process, _wire
from tensoryard._array import Array, Device
from tensoryard._connection import Connection
from tensoryard._daemon import Daemon
from tensoryard._dtypes import DType, HostArray, TensorType, as_dtype
from tensoryard._errors import InvalidArgumentError
from tensoryard._plans import Attributes, Plan

_DEFAULT_ADDRESS = "127.0.0.1:7433"
# Tensors up to this size ride in the Run stream.
_INLINE_BYTES = 64 << 10
_MAX_PLANS = 4096
_MAX_RANK = 32
_SYNC = _wire.command(sync={})

_entered: contextvars.ContextVar[tuple[Session, ...]] = contextvars.ContextVar(
    "tensoryard", default=()
)


class StoredName(str):
    """A name, with what is stored under it."""

    dtype: DType
    shape: tuple[int, ...]
    device: str
    version: int


class Session:
    """One ordered stream of work in a daemon, from connect() or local(). Thread-safe.

    Wrong shapes and dtypes raise at the call; wrong values at the first read, store or sync.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._pipeline = connection.pipeline
        self._handles = itertools.count(1)
        self._plans: dict[object, Plan] = {}

    def __del__(self) -> None:
        self._connection.close_in_background()

    def __enter__(self) -> Session:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(tuple(session for session in _entered.get() if session is not self))
        self.close()

    def __repr__(self) -> str:
        return f"<tensoryard.Session at {self.address}>"

    def close(self) -> None:
        """Cancels queued work and frees every array. Stored tensors stay."""
        self._connection.close()

    @property
    def address(self) -> str:
        return self._connection.address

    @property
    def devices(self) -> tuple[Device, ...]:
        """The default one first."""
        return tuple(Device(self, name) for name in self._connection.devices)

    def put(self, array: ArrayLike, device: Device | str | None = None) -> Array:
        """Copies an array of any layout or byte order to the daemon. It may be reused on return.

        Takes whatever np.asarray does, ml_dtypes' floats, and anything that speaks DLPack.
        """
        where = self._device_name(device)
        if isinstance(array, Array) and array._session is self:
            return array if device is None else array.to_device(where)
        host = _to_host(array)
        if host.nbytes > _INLINE_BYTES and host.flags.f_contiguous and not host.flags.c_contiguous:
            # Sent as it lies; the daemon's transposes are free.
            return self.put(host.T, where).T

        known = TensorType(as_dtype(host.dtype), host.shape)
        result = Array(self, next(self._handles), where, known, host.nbytes)
        place = {"handle": result._handle, "device": where}
        if host.nbytes <= _INLINE_BYTES:
            tensor = {**known.to_wire(), "data": host.astype(known.dtype, copy=False).tobytes()}
            self._pipeline.send(_wire.command(write={**place, "tensor": tensor}), host.nbytes)
        else:
            self._pipeline.send(_wire.command(declare_upload={**place, "type": known.to_wire()}), 0)
            target = {"session": self._pipeline.flush(), "handle": result._handle}
            self._connection.transfers.upload(target, host)
        return result

    def sync(self) -> None:
        """Waits for all queued work, and raises its first error that no call has raised yet."""
        self._pipeline.request(_SYNC)

    def store(self, name: str, array: Array | ArrayLike) -> int:
        """Keeps an array under a name, beyond this session, and returns its version."""
        value = array if isinstance(array, Array) else self.put(array)
        self._check_own(value)
        command = _wire.command(store={"name": name, "handle": value._handle})
        return int(self._pipeline.request(command).stored.version)

    def load(self, name: str) -> Array:
        """What a name holds now. Later stores do not change the array."""
        # Made first, so that the handle is released however the request ends.
        array = Array(self, next(self._handles), "", None, 0)
        command = _wire.command(load={"name": name, "handle": array._handle})
        stored = self._pipeline.request(command).stored
        array._type = TensorType.from_wire(stored.type)
        array._device, array._weight, array.version = stored.device, array.nbytes, stored.version
        return array

    def list(self, prefix: str = "") -> builtins.list[StoredName]:
        """The stored names that start with `prefix`, in order."""
        names: list[StoredName] = []
        while True:
            page = self._ask("ListTensors", prefix=prefix, after=names[-1] if names else "")
            for stored in page.tensors:
                name = StoredName(stored.name)
                name.dtype, name.shape = TensorType.from_wire(stored.type)
                name.device, name.version = stored.device, stored.version
                names.append(name)
            if not page.more:
                return names

    def delete(self, name: str) -> None:
        self._ask("DeleteTensor", name=name)

    def stats(self) -> dict[str, Any]:
        """The daemon's counters, as in GetStatsResponse, with "memory" keyed by device."""
        # Reading nothing shows that all we have sent has arrived, without waiting for it to run.
        self._pipeline.request(_wire.command(infer={"name": "convert", "operands": [{}]}))
        response = self._ask("GetStats")
        memory = {entry.device: _fields(entry, skip="device") for entry in response.memory}
        return {"memory": memory, **_fields(response, skip="memory")}

    def _ask(self, method: str, **fields: Any) -> Any:
        self._pipeline.check_open()
        return self._connection.channel.ask(method, **fields)

    def _device_name(self, device: Device | str | None) -> str:
        known = self._connection.devices
        if device is None:
            return known[0]
        if isinstance(device, Device) and device.session is not self:
            raise InvalidArgumentError(f"device {device} belongs to another session")
        for name in known:
            if str(device) in (name, name.partition(":")[0]):
                return name
        raise InvalidArgumentError(f"the daemon has no device {device!r}, only {', '.join(known)}")

    def _check_own(self, array: Array) -> None:
        if array._session is not self:
            raise InvalidArgumentError(
                "the arrays belong to different sessions; store one there and load it here"
            )

    def _call(
        self, op: str, operands: Sequence[Array], settings: Attributes = ()
    ) -> builtins.list[Array]:
        device = "cpu"
        types, handles = [], []
        for operand in operands:
            if operand._session is not self:
                self._check_own(operand)
            if operand._device != "cpu":
                device = operand._device
            types.append(operand._type)
            handles.append(operand._handle)

        key = (op, settings, *types)
        plan = self._plans.get(key)
        if plan is None:
            if len(self._plans) >= _MAX_PLANS:
                self._plans.clear()
            plan = self._plans[key] = Plan(self._pipeline, op, settings, types)
        results = [Array(self, next(self._handles), device, *result) for result in plan.results]
        self._pipeline.send(plan.command(handles, [r._handle for r in results]), plan.weight)
        return results


def _to_host(array: Any) -> HostArray:
    if isinstance(array, np.ma.MaskedArray):
        raise InvalidArgumentError("a masked array would lose its mask; pass its .filled()")
    speaks_dlpack = hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray | Array)
    host = _dlpack.to_numpy(array) if speaks_dlpack else np.asarray(array)
    if host.ndim > _MAX_RANK:
        raise InvalidArgumentError(f"rank {host.ndim} is above the limit of {_MAX_RANK}")
    return host


def _fields(message: Any, skip: str) -> dict[str, Any]:
    return {
        name: getattr(message, name) for name in message.DESCRIPTOR.fields_by_name if name != skip
    }


def connect(
    address: str | None = None, token: str | None = None, *, shared_memory: bool = True
) -> Session:
    """Opens a session at HOST:PORT or unix:PATH; by default TENSORYARD_SERVER, or this machine.

    `token`, or TENSORYARD_TOKEN, is sent as a bearer token. Over a Unix socket, large arrays move
    through shared memory where that works, unless `shared_memory` is false.
    """
    address = address or os.environ.get("TENSORYARD_SERVER") or _DEFAULT_ADDRESS
    return Session(Connection(address, token or os.environ.get("TENSORYARD_TOKEN"), shared_memory))


def local(
    *, device: str = "auto", memory_limit: int | str | None = None, threads: int | None = None
) -> Session:
    """Starts the tensoryard-server on PATH for this session alone. It stops with the session."""
    _process.prepare_to_connect()
    flags = {"device": device, "memory-limit": memory_limit, "threads": threads}
    daemon = Daemon([f"--{flag}={value}" for flag, value in flags.items() if value is not None])
    try:
        return Session(Connection(daemon.address, token=None, shared_memory=True, daemon=daemon))
    except BaseException:
        daemon.stop()
        raise


_default: Session | None = None
_default_lock = threading.Lock()


def current_session() -> Session:
    """The innermost `with` session, or else one shared session at TENSORYARD_SERVER."""
    global _default
    if entered := _entered.get():
        return entered[-1]
    if not os.environ.get("TENSORYARD_SERVER"):
        raise InvalidArgumentError(
            "there is no current session: pass device=, use `with tensoryard.connect(...)`, "
            "or set TENSORYARD_SERVER"
        )
    with _default_lock:
        _default = _default or connect()
        return _default
