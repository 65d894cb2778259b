"""What an array's `flags` and `flat` give."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from tensoryard._errors import InvalidArgumentError
from tensoryard.numpy import _layout
from tensoryard.numpy._registry import OURS

if TYPE_CHECKING:
    from tensoryard.numpy._ndarray import ndarray

_LETTERS = {"c": "c_contiguous", "f": "f_contiguous", "w": "writeable", "o": "owndata"}


class Flags:
    """How the array would lie in NumPy's memory, which decides whether `reshape` gives a view."""

    aligned = True

    def __init__(self, array: ndarray) -> None:
        self._array = array

    def _layout(self) -> _layout.Layout:
        array = self._array
        if array._order is None:
            # A part of a complex array steps over the other part.
            return 0, array.shape, tuple([each // array.itemsize for each in array.strides])
        stored = _layout.dense(tuple([array.shape[axis] for axis in array._order]))
        return _layout.permuted(stored, _layout.inverse(array._order))

    @property
    def c_contiguous(self) -> bool:
        return _layout.is_row_major(self._layout())

    contiguous = c_contiguous

    @property
    def f_contiguous(self) -> bool:
        return _layout.is_column_major(self._layout())

    @property
    def fnc(self) -> bool:
        return self.f_contiguous and not self.c_contiguous

    @property
    def forc(self) -> bool:
        return self.f_contiguous or self.c_contiguous

    def lies_in(self, order: str) -> bool:
        """Whether it needs no copy to have the order "C", "F", "A" or "K"."""
        wanted = {"C": "c_contiguous", "F": "f_contiguous"}.get(order.upper())
        return wanted is None or getattr(self, wanted)

    @property
    def owndata(self) -> bool:
        return self._array.base is None

    @property
    def writeable(self) -> bool:
        return self._array._writeable

    @writeable.setter
    def writeable(self, allowed: bool) -> None:
        base = self._array.base
        if allowed and base is not None and not base._writeable:
            raise InvalidArgumentError("a view of a read-only array cannot be made writeable")
        self._array._writeable = bool(allowed)

    def __getitem__(self, name: str) -> bool:
        return bool(getattr(self, _LETTERS.get(name.lower(), name.lower())))

    def __setitem__(self, name: str, value: bool) -> None:
        setattr(self, _LETTERS.get(name.lower(), name.lower()), value)

    def __repr__(self) -> str:
        return "".join(f"  {name.upper()} : {self[name]}\n" for name in _LETTERS.values())


class FlatIterator:
    """The elements in row-major order, to go over, index or assign to."""

    def __init__(self, array: ndarray) -> None:
        self.base = array
        self.index = 0

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[ndarray]:
        return self

    def __next__(self) -> ndarray:
        if self.index == len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.base.ravel().__array__(dtype, copy)

    def copy(self) -> ndarray:
        return self.base.flatten()  # type: ignore[no-any-return]

    def __getitem__(self, key: Any) -> ndarray:
        if type(key) is int and self.base.ndim > 1:
            return self.base[np.unravel_index(range(len(self))[key], self.base.shape)]
        return self.base.ravel()[key].copy()  # type: ignore[no-any-return]

    def __setitem__(self, key: Any, values: Any) -> None:
        """The values repeat as often as is needed."""
        line = self.base.ravel()
        given = OURS[np.asarray](values, line.dtype, device=line.device)
        line[key] = given if given.ndim == 0 else OURS[np.resize](given, line[key].shape)
        if line._array is not self.base._array:
            self.base[...] = line.reshape(self.base.shape)
