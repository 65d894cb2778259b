"""A tensor in the daemon."""

from __future__ import annotations

import asyncio
import math
import operator
import struct
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tensoryard._arrays import _dlpack, _indexing, _iteration, _printing, _slicing
from tensoryard._arrays._methods import Methods
from tensoryard._arrays._operators import Operators
from tensoryard._arrays._reducing_methods import ReducingMethods
from tensoryard._arrays._scalars import integers_as, scalar_beside
from tensoryard._arrays._value import Value
from tensoryard._arrays._views import Sources, check_write, view_of
from tensoryard._dtypes import DType, HostArray, TensorType, is_ours
from tensoryard._errors import DTypeError, InvalidArgumentError
from tensoryard._programs import _tracing
from tensoryard._sessions._attributes import attributes_from
from tensoryard._transport import _wire

if TYPE_CHECKING:
    from tensoryard._sessions._session import Session

# Tensors up to this size come back in the Run stream.
_INLINE_READ_BYTES = 256 << 10
_API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


def _read_template(max_bytes: int) -> bytes:
    """A Read command that lacks only its last 8 bytes, the handle."""
    fields = _wire.encode("Read", max_bytes=max_bytes) + _wire.encode("Read", handle=1)
    return _wire.command_header("read", len(fields)) + fields[:-8]


_READ_TYPE = _read_template(0)
_READ_VALUE = _read_template(_INLINE_READ_BYTES)
_pack_handle = struct.Struct("<Q").pack


def _take_reply(value: Value, reply: Any) -> HostArray | None:
    """Notes the type that a Read found, and returns the elements if they came with it."""
    if reply.HasField("type"):
        value.type = TensorType.from_wire(reply.type)
        return None
    dtype, shape = value.type = value.type or TensorType.from_wire(reply.tensor)
    return np.ndarray(shape, dtype, bytearray(reply.tensor.data))


class Device(NamedTuple):
    """One of a session's devices: "cpu" or "cuda:N"."""

    session: Session
    name: str

    def __str__(self) -> str:
        return self.name


class Array(Operators, Methods, ReducingMethods):
    """A tensor in the daemon, which frees it when this object is collected.

    Operations on it are queued and return at once. Reading or printing it waits.

    >>> a = session.put([[1.0, 2.0], [3.0, 4.0]])
    >>> (a @ a).sum(axis=0)
    Array([22., 32.], device='cpu')
    >>> f"{a.mean():.2f}"
    '2.50'
    """

    __slots__ = ("__weakref__", "_row", "_session", "_sources", "_value", "version")

    # Makes `numpy_array + array` ours to compute.
    __array_priority__ = 1000

    def __init__(self, session: Session, value: Value) -> None:
        self._session = session
        self._value = value
        #: Of the stored tensor, if this was loaded from one.
        self.version: int | None = None
        # Set if this is a view, so that a write to it can warn.
        self._sources: Sources | None = None
        # Set if this is an item of an iteration, whose values come with its neighbours'.
        self._row: _iteration.Row | None = None

    def __copy__(self) -> Array:
        """Another handle on the same memory, until one of the two is assigned to."""
        return self._apply("convert")

    def __deepcopy__(self, memo: object) -> Array:
        return self.__copy__()

    def __reduce__(self) -> Any:
        raise TypeError("an Array belongs to its session; store it, or pickle its .numpy()")

    def __repr__(self) -> str:
        return self._text("Array(")

    def __str__(self) -> str:
        return self._text(None)

    def __format__(self, specification: str) -> str:
        # The text of a Python number in a trace needs its value.
        if not specification and not self._value.is_weak:
            return str(self)
        if self.ndim > 0:
            raise DTypeError(
                f"only a scalar takes the format {specification!r}, not {self._describe()}"
            )
        return format(self.item(), specification)

    def _describe(self, remark: str = "") -> str:
        """What is known without asking the daemon, for a message that must not wait."""
        value = self._value
        known = value.fixed_type if isinstance(value, _tracing.Slot) else value.type
        text = f"shape={known.shape}, dtype={known.dtype}" if known else "shape not yet known"
        return f"<tensoryard.Array {text}, device={value.device}{remark}>"

    def _text(self, prefix: str | None) -> str:
        """The values, or why there are none. Debuggers and logs call this, so it never raises."""
        session, value = self._session, self._value
        if value.is_traced:
            return self._describe(", traced")
        # Another thread may assign to this array between one corner and the next.
        snapshot = Array(session, value)
        snapshot._row = self._row
        try:
            with session._pipeline.leaving_errors_for_sync():
                dtype, shape = snapshot._full_type()
                extras = [f"device={value.device!r}"]
                return _printing.text_of(
                    shape, dtype, snapshot._fetch, prefix=prefix, extras=extras
                )
        except Exception as error:
            return self._describe(f", unreadable: {type(error).__name__}: {error}")

    def _full_type(self) -> TensorType:
        return self._value.type or self._wait()

    def _wait(self) -> TensorType:
        """Returns once the value exists, or raises the error in its place."""
        value = self._value
        reply = self._session._pipeline.request(_READ_TYPE + _pack_handle(value.handle))
        value.type = TensorType.from_wire(reply.type)
        return value.type

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis. Waits only where it depends on the data, as a blob's does."""
        if self._value.is_traced:
            self._value.note_shape_read()
        return self._full_type().shape

    @property
    def dtype(self) -> DType:
        """The type of the elements, as a NumPy dtype."""
        return self._full_type().dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._full_type().shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes that a dense copy would take."""
        return self.size * self.dtype.itemsize

    @property
    def device(self) -> Device:
        """Where ops on this array run."""
        return Device(self._session, self._value.device)

    def numpy(self) -> HostArray:
        """Waits for the value, and copies it into a new NumPy array.

        >>> ty.arange(3).numpy()
        array([0, 1, 2])
        """
        if (row := self._row) is not None and (fetched := row.read()) is not None:
            return fetched
        value = self._value
        if value.type is not None and value.type.nbytes > _INLINE_READ_BYTES:
            return self._download(value)
        reply = self._session._pipeline.request(_READ_VALUE + _pack_handle(value.handle))
        inline = _take_reply(value, reply)
        return self._download(value) if inline is None else inline

    async def numpy_async(self) -> HostArray:
        """As numpy(), without blocking the event loop."""
        value = self._value
        reply = await self._session._pipeline.request_async(
            _READ_VALUE + _pack_handle(value.handle)
        )
        inline = _take_reply(value, reply)
        return await asyncio.to_thread(self._download, value) if inline is None else inline

    def read_into(self, target: Any) -> None:
        """Copies the values into a target of the same shape, a block at a time.

        The target is anything with a shape, a dtype and assignment to slices, such as an array of
        NumPy, h5py, Zarr or netCDF4, or an np.memmap. Its dtype must hold these values, except that
        floats may be rounded. If this fails on the way, the target is partly written.

        >>> target = np.zeros(3)
        >>> ty.arange(3).read_into(target)
        >>> target
        array([0., 1., 2.])
        """
        # Another thread may assign to this array between one block and the next.
        snapshot = Array(self._session, self._value)
        _slicing.fill(target, snapshot._wait(), snapshot._fetch)

    def _fetch(self, key: tuple[slice, ...]) -> HostArray:
        """The values of one part, given by a slice within each axis. No trace records this."""
        if key == tuple(slice(0, extent) for extent in self._full_type().shape):
            return self.numpy()
        return Array(self._session, _indexing.part_of(self._session, self._value, key)).numpy()

    def _download(self, value: Value) -> HostArray:
        source = {"session": self._session._pipeline.flush(), "handle": value.handle}
        return self._session._connection.transfers.download(source, value.type or self._wait())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise InvalidArgumentError("an array in the daemon cannot be read without a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        """Where __dlpack__ puts its copy."""
        return _dlpack.CPU

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy is False:
            raise BufferError("an array in the daemon cannot be exported without a copy")
        asked = {"stream": stream, "max_version": max_version, "dl_device": dl_device}
        options = {name: value for name, value in asked.items() if value is not None}
        return _dlpack.to_capsule(self.numpy(), **options)

    def item(self) -> Any:
        """The one element, as a Python scalar.

        >>> ty.asarray([2.5]).item()
        2.5
        """
        if self.size != 1:
            raise InvalidArgumentError(f"an array of shape {self.shape} is not a single value")
        return self.numpy().item()

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __round__(self, ndigits: int | None = None) -> Any:
        """A scalar gives a Python number, and any other array an Array."""
        return round(self.item(), ndigits) if self.ndim == 0 else self.round(ndigits or 0)

    def __index__(self) -> int:
        if self.shape != () or self.dtype.kind not in "iu":
            raise DTypeError(f"only an integer scalar is an index, not {self._describe()}")
        return operator.index(self.item())

    def __len__(self) -> int:
        if self.ndim == 0:
            raise DTypeError("a scalar has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return _iteration.items(self, range(len(self)))

    def __contains__(self, value: Any) -> bool:
        matches = self == value
        return bool(matches.any() if isinstance(matches, Array) else matches)

    def __reversed__(self) -> Iterator[Array]:
        return _iteration.items(self, range(len(self))[::-1])

    def __getitem__(self, key: Any) -> Array:
        """NumPy's indexing. Integers, slices, None and `...` give a view."""
        return _indexing.read(self, key)

    def __setitem__(self, key: Any, values: Array | ArrayLike) -> None:
        """Rebinds this object. Slices taken earlier, and stored names, do not change.

        Nor does the source of a view, so a write to one warns while that source is in use.
        """
        if self._sources is not None:
            check_write(self, 1)
        if type(values) in (float, list, tuple, range) and self.dtype.kind in "iu":
            values = integers_as(self.dtype, values)
        argument = self._argument(values)
        self._session._pipeline.check_open()
        with self._session._assigning:
            self._become(_indexing.replaced(self, key, argument))

    def __array_namespace__(self, *, api_version: str | None = None) -> ModuleType:
        if api_version not in (None, *_API_VERSIONS):
            raise InvalidArgumentError(f"api_version {api_version!r} is not among {_API_VERSIONS}")
        return sys.modules["tensoryard"]

    @property
    def T(self) -> Array:  # noqa: N802
        """A view with the axes reversed."""
        return view_of(self, self._apply("permute_dims"))

    @property
    def mT(self) -> Array:  # noqa: N802
        """A view with the last two axes exchanged."""
        return view_of(self, self._apply("permute_dims", axes=[*range(self.ndim - 2), -1, -2]))

    def to_device(self, device: Device | str, /, *, stream: None = None) -> Array:
        """The same values on another of the session's devices, such as "cpu" or "cuda:0".

        >>> print(ty.ones(2).to_device("cpu").device)
        cpu
        """
        name = self._session._device_name(device)
        if name == self._value.device:
            return self
        moved = self._apply("to_device", device=name)
        moved._value.device = name
        return moved

    def _apply(self, op: str, **settings: Any) -> Array:
        return self._session._call(op, (self,), attributes_from(settings))[0]

    def _argument(self, other: Array | ArrayLike, op: str = "") -> Argument:
        """Another operand of `op`. A scalar stays here, to travel inside the op's command."""
        if isinstance(other, Array):
            return other
        if isinstance(other, np.generic) or (type(other) is np.ndarray and other.ndim == 0):
            if is_ours(other.dtype):
                return np.asarray(other)
        elif isinstance(other, (int, float, complex)):
            return scalar_beside(self._full_type()[0], other, op)
        return self._session.put(other, device=self._value.device)

    def _beside(self, other: Array | ArrayLike, op: str = "") -> Array:
        """Another operand of `op`, put on this array's device if it is not in the daemon yet."""
        argument = self._argument(other, op)
        if isinstance(argument, Array):
            return argument
        return self._session.put(argument, device=self._value.device)

    def _with(self, op: str, *others: Argument, **settings: Any) -> Array:
        return self._session._call(op, (self, *others), attributes_from(settings))[0]

    def _become(self, value: Value) -> None:
        """Takes a new value. The caller has held `Session._assigning` since it read ours."""
        if value.is_traced:
            _tracing.check_assignable(self._value, value)
        # The op that replaces the old value can reuse its memory, so its release is no reason to
        # send the batch.
        self._value.weight = 0
        self._row = None
        self._value, self.version = value, None


# An operand of a command: an array, or a scalar of one of our dtypes, as an array of rank 0.
Argument = Array | HostArray
