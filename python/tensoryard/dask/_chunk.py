"""A tensor in a worker's daemon that passes for a NumPy array, which is what Dask computes with."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from tensoryard._arrays._array import Array
from tensoryard._dtypes import DType, HostArray
from tensoryard._errors import DisconnectedError, Error
from tensoryard._functions._creation import astype
from tensoryard._functions._manipulation import concat
from tensoryard.dask import _functions, _pairing, _refusals
from tensoryard.dask._references import Reference


def _method(function: Any) -> Any:
    return lambda self, *arguments, **options: function(self, *arguments, **options)


class Chunk(NDArrayOperatorsMixin):
    """One chunk of a Dask array. Its tensor is freed with it, and `array` is that tensor."""

    __array_priority__ = 2000

    def __init__(self, array: Array) -> None:
        # Waiting lets Dask time the task, and blame it for its errors.
        array._wait()
        self.array = array

    def __repr__(self) -> str:
        return f"<Chunk of {self.array._describe()} at {self.array._session.address}>"

    def __reduce__(self) -> Any:
        return _arrive, (Reference.to(self.array),)

    def __sizeof__(self) -> int:
        """What Dask takes for its size."""
        return self.nbytes

    def __dask_tokenize__(self) -> object:
        return Reference.to(self.array)[:3]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> DType:
        return self.array.dtype

    ndim = property(operator.attrgetter("array.ndim"))
    size = property(operator.attrgetter("array.size"))
    itemsize = property(operator.attrgetter("array.dtype.itemsize"))
    T = property(np.transpose)
    real = property(np.real)
    imag = property(np.imag)

    @property
    def nbytes(self) -> int:
        return self.array.nbytes

    def __len__(self) -> int:
        return len(self.array)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        with _pairing.rescheduled_if_lost():
            return self.array.__array__(dtype, copy)

    def __bool__(self) -> bool:
        return bool(self.__array__())

    def __float__(self) -> float:
        return float(self.__array__())

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: Any, out: Any = None, **options: Any
    ) -> Any:
        ours = _functions.for_ufunc(ufunc) if method == "__call__" else None
        if ours is None:
            return NotImplemented
        result = compute(ours, *operands, **options)
        if out is None:
            return result
        out[0][...] = result
        return out[0]

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        ours = _functions.FUNCTIONS.get(function)
        return NotImplemented if ours is None else compute(ours, *arguments, **options)

    def __getitem__(self, key: Any) -> Any:
        return compute(_part, self, key)

    def __setitem__(self, key: Any, values: Any) -> None:
        self.array = compute(_assigned, self, key, values).array

    def astype(self, dtype: DTypeLike, *, copy: bool = True, casting: str = "unsafe") -> Any:
        return compute(astype, self, dtype)

    def copy(self) -> Any:
        return compute(copy.copy, self)

    def reshape(self, *shape: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, (axes[0] if len(axes) == 1 else axes) or None)

    all = _method(np.all)
    any = _method(np.any)
    conj = _method(np.conjugate)
    dot = _method(np.dot)
    max = _method(np.max)
    mean = _method(np.mean)
    min = _method(np.min)
    prod = _method(np.prod)
    ravel = _method(np.ravel)
    squeeze = _method(np.squeeze)
    sum = _method(np.sum)


def _part(array: Array, key: Any) -> Array:
    part = array[key]
    # A view would keep the whole in memory, while Dask counted only the part.
    return concat([part[None]])[0] if 2 * part.size <= array.size else part


def _assigned(array: Array, key: Any, values: Any) -> Array:
    changed = copy.copy(array)
    changed[key] = values
    return changed


def compute(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Calls `function` with arrays in this worker's daemon for chunks and for NumPy's arrays."""
    pairing = _pairing.for_task()

    def resident(value: Any) -> Any:
        if isinstance(value, Chunk):
            return pairing.adopt(value.array)
        if isinstance(value, np.ndarray):
            return pairing.session.put(value)
        return type(value)(map(resident, value)) if type(value) in (list, tuple) else value

    def chunked(value: Any) -> Any:
        if isinstance(value, Array):
            return Chunk(value)
        return tuple(map(chunked, value)) if isinstance(value, tuple) else value

    with _pairing.rescheduled_if_lost():
        named = {name: resident(value) for name, value in options.items()}
        return chunked(function(*resident(arguments), **named))


def _arrive(reference: Reference) -> Chunk | HostArray | None:
    """Copies at once, while the sender still holds the chunk. A client gets a NumPy array."""
    for pairing in _pairing.in_this_process.values():
        try:
            return Chunk(pairing.copy(reference))
        except DisconnectedError:
            raise
        except Error as error:
            _refusals.report(error)
            return None
    return reference.download(_pairing.client_options)
