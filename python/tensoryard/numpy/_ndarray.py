"""NumPy's mutable arrays and views, over the daemon's immutable tensors.

An array and its views share one `Array`, which every write points to a new tensor. A view adds a
layout, which says which of that tensor's elements are its own.
"""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Callable, Iterator
from numbers import Complex, Integral, Real
from typing import Any

import numpy as np

from tensoryard._arrays import _indexing
from tensoryard._arrays._array import Argument, Array, Device
from tensoryard._arrays._keys import host_indices
from tensoryard._arrays._value import TrueCount, Value
from tensoryard._dtypes import DType, HostArray, as_assigned
from tensoryard._errors import DTypeError, InvalidArgumentError
from tensoryard._programs._tracing import current_trace
from tensoryard._programs._trees import StandIn
from tensoryard.numpy import _layout, _one_key, _strided
from tensoryard.numpy._elements import ElementCache
from tensoryard.numpy._fallback import run_in_numpy
from tensoryard.numpy._layout import Layout, Order, Shape
from tensoryard.numpy._number import Number
from tensoryard.numpy._parts import Flags, FlatIterator
from tensoryard.numpy._protocols import Protocols
from tensoryard.numpy._registry import OURS, native_dtype
from tensoryard.numpy._surface import (
    NUMBERS,
    Surface,
)
from tensoryard.numpy._values import Values

_new = object.__new__


class ndarray(Surface, Values, Protocols, StandIn):  # noqa: N801
    """An array in the daemon that behaves as NumPy's does, views and writes included.

    Operations are queued and return at once. `numpy()`, `print` and `float` wait for the value.
    """

    __slots__ = (
        "__weakref__", "_array", "_cache", "_dtype", "_layout", "_order", "_place", "_trues",
        "_writeable", "base",
    )  # fmt: skip

    _array: Array
    # None if this is all of `_array`, as most results are and stay.
    _layout: Layout | None
    # The same layout, or once it has been asked for, that of all of `_array`.
    _place: Layout | None
    # While there is no layout, how NumPy would have laid the elements out. The tensor is
    # rearranged so only when something depends on it, since that would interrupt fusion.
    _order: Order
    # Blocks of elements that loops have read. Views use their base's, and have none of their own.
    _cache: ElementCache | None
    # Set on a view that has been used as a mask: the handle of its tensor then, and its count.
    _trues: tuple[int, TrueCount]
    _writeable: bool
    #: The array that this is a view of, or None.
    base: ndarray | None
    _dtype: DType

    __array_priority__ = 1001
    __hash__ = None  # type: ignore[assignment]

    def __new__(cls, shape: Any, dtype: Any = float, *, order: str | None = None) -> Any:
        return OURS[np.empty](shape, dtype, order or "C")

    def __class_getitem__(cls, parameters: Any) -> Any:
        return cls

    # Reading and writing.

    def _read(self) -> Array:
        """The present value, to be used at once. It may be the Array that writes rebind."""
        array, layout = self._array, self._layout
        if layout is not None:
            return array if _strided.is_all_of(array, layout) else _strided.read(array, layout)
        if self._order is not None and current_trace() is not None:
            # A program holds on to this Array, which must then never be rearranged.
            self._order = None
        return array

    def _read_as_key(self) -> Array:
        """Each read of a view is a new value, so those of a mask are given one count to share."""
        if self._layout is None or self._dtype.kind != "b" or current_trace() is not None:
            return self._read()
        with self._array._session._assigning:
            handle, read = self._array._value.handle, self._read()
            if getattr(self, "_trues", (0,))[0] != handle:
                self._trues = handle, TrueCount()
            if read is not self._array:
                read._value.trues = self._trues[1]
        return read

    def _snapshot(self) -> Array:
        array = self._read()
        if array is not self._array:
            return array
        return Array(array._session, array._value) if current_trace() is None else array.__copy__()

    def _copied(self) -> Array:
        """The present value, in memory of its own if this is only part of a tensor.

        A part that shared the tensor's memory would make the next write to that copy all of it.
        """
        layout = self._layout
        if layout is None or _layout.covers(layout, self._array._full_type()[1]):
            return self._snapshot()
        return self._read()._apply("copy")

    def _where(self) -> Layout:
        """Which of the tensor's elements are ours. This first puts them in NumPy's order."""
        if self._order is not None:
            self._rearrange()
        self._place = self._layout or _layout.dense(self.shape)
        return self._place

    def _rearrange(self) -> None:
        with self._array._session._assigning:
            order, self._order = self._order, None
            if order is not None and current_trace() is None:
                moved = self._array._apply("permute_dims", axes=order)
                layout = _layout.permuted(_layout.dense(moved.shape), _layout.inverse(order))
                self._array, self._layout = moved, layout

    def _memory_order(self) -> Order:
        return self._order if self._layout is None else _layout.order_of(*self._layout[1:])

    def _viewed(self, layout: Layout, writeable: bool = True) -> ndarray:
        """`layout` derives from `_where()`."""
        view = _new(type(self))
        view._array = self._array
        view._layout = view._place = layout
        view._order = None
        view._writeable = writeable and self._writeable
        view.base = self if self.base is None else self.base
        view._dtype = self._dtype
        return view

    def _check_writeable(self) -> None:
        if not self._writeable:
            raise InvalidArgumentError("assignment destination is read-only")

    def _write(self, layout: Layout, values: ndarray | HostArray) -> None:
        """The values have at most the layout's rank. Any on the host are one of our own dtype."""
        whole = self._array
        if not isinstance(values, ndarray):
            if layout[1] or current_trace() is not None:
                self._write_part(layout, values)
            else:
                self._elements().write_element(whole, layout[0], values)
            return
        shape = values.shape
        if shape != layout[1]:
            _layout.check_fits(shape, layout[1])
        elif shape and layout[0] == 0 and _layout.covers(layout, whole._full_type()[1]):
            _strided.replace(whole, values._copied())
            return
        given = values._read()
        if given._value.device != whole._value.device:
            given = given.to_device(whole._value.device)
        self._write_part(layout, given)

    def _write_part(self, layout: Layout, values: Argument) -> None:
        cache = (self if self.base is None else self.base)._cache
        if cache is None or current_trace() is not None:
            _strided.write(self._array, layout, values)
        else:
            cache.write_part(self._array, layout, values)

    def _is_counted_like(self, other: ndarray) -> bool:
        """Whether a trace knows that both have one shape, which depends on the data."""
        mine, theirs = (getattr(each._array._value, "other_shape", None) for each in (self, other))
        return mine is not None and mine == theirs and self._writeable

    def _take_result(self, values: ndarray) -> None:
        """Becomes an operation's result, which nothing else refers to."""
        if type(values) is type(self) is ndarray and self._is_counted_like(values):
            _strided.replace(self._array, values._array)
            return
        shape = values.shape
        if not (type(self) is ndarray and self._writeable and values._layout is None and shape):
            self[...] = values
        elif self._layout is None and self.shape == shape:
            _strided.replace(self._array, values._array)
        else:
            self._write(self._place or self._where(), values)

    def _elements(self) -> ElementCache:
        owner = self if self.base is None else self.base
        if owner._cache is None:
            owner._cache = ElementCache(self._array)
        return owner._cache

    def _element(self, layout: Layout) -> ndarray:
        if current_trace() is None:
            cache = (self if self.base is None else self.base)._cache or self._elements()
            if (number := cache.read(self._array, layout[0])) is not None:
                return known(number, cache.device)
        return result(_strided.read(self._array, layout))

    def __getitem__(self, key: Any) -> ndarray:
        items = key if type(key) is tuple else (key,)
        layout = _layout.indexed(self._place or self._where(), items)
        if layout is None:
            if type(key) is ndarray and (picked := _one_key.read(self, key)) is not None:
                return result(picked)
            if key is items and (picked := _one_key.read_among_others(self, items)) is not None:
                return result(picked)
            items = tuple(map(_index_item, items))
            layout = _layout.indexed(self._where(), items)
        if layout is None:
            picked = _indexing.read(self._read(), items, waits=True)
            return holding(picked) if any(each is Ellipsis for each in items) else result(picked)
        if layout[1] or Ellipsis in items:
            return self._viewed(layout)
        return self._element(layout)

    def __setitem__(self, key: Any, value: Any) -> None:
        if not self._writeable:
            self._check_writeable()
        items = key if type(key) is tuple else (key,)
        layout = _layout.indexed(self._place or self._where(), items)
        if layout is None:
            items = tuple(map(_index_item, items))
            layout = _layout.indexed(self._where(), items)
        if layout is None:
            self._scatter(key, items, self._assignable(value))
        elif type(value) is scalar:
            self._write(layout, self._assignable(value))
        # `a[1:] += 1` ends by assigning a view to itself.
        elif not (
            type(value) is type(self) and value._layout == layout and value._array is self._array
        ):
            values = self._assignable(value)
            extra = len(values.shape) - len(layout[1])
            if extra > 0 and values.shape[:extra] == (1,) * extra:
                values = values.reshape(values.shape[extra:])
            self._write(layout, values)

    def _assignable(self, value: Any) -> Any:
        """Values that the daemon converts to our dtype as NumPy would. A number stays here."""
        if type(value) is scalar and value._number is not None:
            value = value._number
        if type(value) in NUMBERS:
            return as_assigned(value, self._dtype)
        if not isinstance(value, ndarray):
            return OURS[np.asarray](value, self.dtype, device=self.device)
        if value._array._session is not self._array._session:
            self._array._session._check_own(value._array)
        if value._dtype is not self._dtype and value.dtype.kind == "c":
            return value.astype(self.dtype)
        return value

    def _is_part(self) -> bool:
        """Whether this is a view that has only some of its tensor's elements, or another order."""
        if self._layout is None or type(self) is not ndarray:
            return False
        return not _layout.covers(self._layout, self._array._full_type()[1])

    def _scatter(self, key: Any, items: tuple[Any, ...], values: ndarray | HostArray) -> None:
        given: Argument = values  # type: ignore[assignment]
        if isinstance(values, ndarray):
            # A part of our own tensor would keep that from being changed in place.
            given = values._copied() if values._array is self._array else values._read()
        session = self._array._session
        with session._assigning:
            if self._is_part():
                view = self._array, self._where()
                whole = _indexing.scattered_through(self._read(), view, items, given)
                if whole is not None:
                    _strided.replace(self._array, whole)
                    return
            is_one_key = type(key) is ndarray and isinstance(given, Array) and given.ndim == 1
            changed = _one_key.replaced(self, key, given) if is_one_key else None  # type: ignore[arg-type]
            if changed is None:
                changed = Array(session, _indexing.replaced(self._read(), items, given))
            self._write(self._where(), holding(changed))

    def _tensor(self) -> Array:
        """The Array that it is all or part of."""
        return self._array

    # What tensoryard.compile and the loops need.

    def _unwrap(self) -> tuple[Array, tuple[Any, ...]]:
        if self._order is not None:
            # A program holds on to the Array, which must then never be rearranged.
            self._order = None
        return (self._tensor() if self._layout is None else _WritingBack(self)), ()

    @classmethod
    def _rewrap(cls, *array_and_settings: Any) -> ndarray:
        array = array_and_settings[0]
        return (result if cls is scalar else holding)(array)

    # Attributes.

    @property
    def shape(self) -> Shape:
        if (layout := self._layout) is not None:
            return layout[1]
        value: Any = self._array._value
        return self._array.shape if value.is_traced else value.type[1]

    @shape.setter
    def shape(self, shape: Any) -> None:
        layout = _layout.reshaped(self._where(), _layout.stand_in(self.shape).reshape(shape).shape)
        if layout is None:
            raise AttributeError(f"the shape {shape} needs a copy of this view; use reshape()")
        self._layout = self._place = layout

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def ndim(self) -> int:
        layout = self._layout
        return len(self._array._full_type()[1] if layout is None else layout[1])

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def strides(self) -> Shape:
        """In bytes, as NumPy would have them."""
        return tuple([stride * self._tensor().dtype.itemsize for stride in self._where()[2]])

    @property
    def flags(self) -> Flags:
        return Flags(self)

    @property
    def device(self) -> Device:
        return self._array.device

    @property
    def T(self) -> ndarray:  # noqa: N802
        offset, shape, strides = self._where()
        return self._viewed((offset, shape[::-1], strides[::-1])) if shape else self

    @property
    def mT(self) -> ndarray:  # noqa: N802
        return OURS[np.matrix_transpose](self)  # type: ignore[no-any-return]

    @property
    def flat(self) -> FlatIterator:
        return FlatIterator(self)

    @flat.setter
    def flat(self, values: Any) -> None:
        FlatIterator(self)[:] = values

    @property
    def real(self) -> ndarray:
        return OURS[np.real](self)  # type: ignore[no-any-return]

    @real.setter
    def real(self, values: Any) -> None:
        self.real[...] = values

    @property
    def imag(self) -> ndarray:
        return OURS[np.imag](self)  # type: ignore[no-any-return]

    @imag.setter
    def imag(self, values: Any) -> None:
        self.imag[...] = values

    def setflags(self, write: bool | None = None) -> None:
        """Makes this array read-only, or writeable again."""
        if write is not None:
            self.flags.writeable = write

    # Copies.

    def _order_for(self, order: str | None) -> Order:
        """The axis order of a copy, for one of NumPy's letters."""
        letter = (order or "K").upper()
        if letter not in ("C", "F", "A", "K"):
            raise InvalidArgumentError(f"order must be one of 'C', 'F', 'A', or 'K', got {order!r}")
        if letter == "K":
            return self._memory_order()
        is_column_major = letter == "F" or (letter == "A" and self.flags.fnc)
        return tuple(range(self.ndim))[::-1] if is_column_major and self.ndim > 1 else None

    def copy(self, order: str = "C") -> ndarray:
        """An independent array. It takes no memory until one of the two is written to."""
        wanted = self._order_for(order)
        return holding(self._copied(), wanted)

    def __copy__(self) -> ndarray:
        return self.copy("K")

    def __deepcopy__(self, memo: object) -> ndarray:
        return self.copy("K")

    def __reduce__(self) -> Any:
        """Pickles the values. Loading puts them in the current session."""
        return OURS[np.asarray], (self.numpy(),)

    def astype(
        self,
        dtype: Any,
        order: str = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Any:
        """The values in another dtype. One that the daemon lacks gives a NumPy array."""
        dtype = np.dtype(dtype)
        if not np.can_cast(self.dtype, dtype, casting):
            raise DTypeError(f"cannot cast {self.dtype} to {dtype} under the rule {casting!r}")
        wanted = self._order_for(order)
        if dtype == self.dtype:
            is_fine = not copy and (order == "K" or self.flags.lies_in(order))
            return self if is_fine else self.copy(order)
        try:
            dtype = native_dtype(dtype)
        except DTypeError:
            return run_in_numpy(np.ndarray.astype, "astype", (self, dtype), {})
        values = self._read()
        if self.dtype.kind == "c" and dtype.kind == "b":
            values = values._with("not_equal", np.zeros((), self.dtype))
        elif self.dtype.kind == "c" and dtype.kind != "c":
            message = "Casting complex values to real discards the imaginary part"
            warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=2)
            values = values._apply("real")
        converted = values._apply("convert", dtype=dtype)
        return result(converted) if type(self) is scalar else holding(converted, wanted)

    def view(self, dtype: Any = None, type: Any = None) -> Any:
        """Another view of all of it. Its bytes as another dtype are a read-only copy."""
        if dtype is None or dtype is ndarray or dtype is np.ndarray or self.dtype == dtype:
            return self[...]
        try:
            made = self._as(dtype)
        except DTypeError:
            return run_in_numpy(np.ndarray.view, "view", (self, dtype), {})
        if isinstance(self, scalar):
            return made[()]
        made._writeable = False
        return made

    def _as(self, dtype: Any) -> ndarray:
        """A new array that has the same bytes."""
        if not (dtype := np.dtype(dtype)).isnative:
            raise DTypeError(f"the daemon has no {dtype}")
        return holding(self._read()._apply("reinterpret", dtype=native_dtype(dtype)))

    def to_device(self, device: Device | str, /, *, stream: None = None) -> ndarray:
        """Itself if it is on that device, and otherwise a copy there."""
        return OURS[np.asarray](self, device=device)  # type: ignore[no-any-return]

    def __len__(self) -> int:
        if not (shape := self.shape):
            raise DTypeError("len() of unsized object")
        return shape[0]

    def __iter__(self) -> Iterator[ndarray]:
        if self.ndim == 0:
            raise DTypeError("iteration over a 0-d array")
        return map(self.__getitem__, range(len(self)))


class scalar(Number, ndarray):  # type: ignore[misc]  # noqa: N801
    """One element or total, where NumPy gives a scalar: it is hashable, and `x += 1` rebinds x.

    Once its value is known here, arithmetic with other known numbers is done here.
    """

    __slots__ = ("_device", "_number")

    def _tensor(self) -> Array:
        if self._array is None:
            session, name = self._device
            array = session.put(self._number, name)
            if current_trace() is not None:
                return array
            self._array = array
        return self._array

    def _read(self) -> Array:
        return self._tensor() if self._array is None else self._array

    def _snapshot(self) -> Array:
        return holding(self._tensor())._snapshot()

    def _memory_order(self) -> Order:
        return None

    def _where(self) -> Layout:
        return 0, (), ()

    def _viewed(self, layout: Layout, writeable: bool = True) -> ndarray:
        return holding(self._snapshot())._viewed(layout, writeable)

    def _element(self, layout: Layout) -> ndarray:
        return self

    def __setitem__(self, key: Any, value: Any) -> None:
        """The Array API lets any array be assigned to. The scalar's source does not change."""
        changed = holding(self._snapshot())
        changed[key] = value
        self._array, self._number = changed._array, None

    def copy(self, order: str = "C") -> ndarray:
        if self._number is None:
            return result(self._snapshot())
        return known(self._number, self.device)

    def _only(self) -> Any:
        if self._number is None:
            self._device = self._array.device
            self._number = self._array.numpy()[()]
        return self._number

    _as_number = _only

    def numpy(self) -> HostArray:
        return np.asarray(self._only())

    def __reduce__(self) -> Any:
        return operator.getitem, (self[...], ())

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` asks for. Libraries check their parameters for `numbers.Real`."""
        return _KINDS_OF_NUMBER.get(self._dtype.kind, scalar)

    # These are the same for every scalar, which saves setting them in each.
    _layout = _place = _order = base = None
    _writeable = True
    shape = ()
    ndim = 0
    size = 1

    @property
    def device(self) -> Device:
        return self._device if self._array is None else self._array.device


_KINDS_OF_NUMBER: dict[str, type] = {
    kind: abstract.register(type("scalar", (scalar,), {"__slots__": ()}))
    for kind, abstract in zip("iufc", (Integral, Integral, Real, Complex), strict=True)
}


class _WritingBack(Array):
    """A view's value as a compiled function's operand. Assignments to it reach the view."""

    __slots__ = ("_view",)

    def __init__(self, view: ndarray) -> None:
        part = view._read()
        super().__init__(part._session, part._value)
        self._view = view

    def _become(self, value: Value) -> None:
        super()._become(value)
        self._view[...] = holding(Array(self._session, value))


def holding(array: Array, order: Order = None) -> ndarray:
    """A new array, which takes over an Array that nothing else will assign to."""
    made = _new(ndarray)
    made._array = array
    made._order = order
    made._layout = made._place = made._cache = made.base = None
    made._writeable = True
    made._dtype = (array._value.type or array._wait())[0]
    return made


def result(array: Array, order: Order = None) -> ndarray:
    """As holding, but gives a scalar for rank 0, as NumPy's functions do."""
    dtype, shape = array._value.type or array._wait()
    if shape:
        return holding(array, order)
    made = _new(scalar)
    made._array = array
    made._number = None
    made._dtype = dtype
    return made


known: Callable[[Any, Device], ndarray] = scalar._known


def _index_item(item: Any) -> Any:
    """An integer scalar becomes an int, since it then gives a view. Arrays become Arrays."""
    if type(item) is scalar and item.dtype.kind in "iu":
        if item._number is not None or not item._array._value.is_traced:
            return int(item._only())
    elif hasattr(item, "__index__") and not isinstance(item, (ndarray, Array, np.ndarray, bool)):
        return operator.index(item)
    elif isinstance(item, (list, tuple)) and item:
        return OURS[np.asarray](item)._read() if holds_ours(item) else host_indices(item)
    return item._read_as_key() if isinstance(item, ndarray) else item


def holds_ours(nested: list[Any] | tuple[Any, ...]) -> bool:
    """Whether any item, at any depth, is in the daemon."""
    kinds = set(map(type, nested))
    if kinds <= NUMBERS:
        return False
    if any(issubclass(kind, (ndarray, Array)) for kind in kinds):
        return True
    return any(holds_ours(each) for each in nested if isinstance(each, (list, tuple)))
