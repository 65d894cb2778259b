"""The ways to get an array's values into this process, all of which wait."""

import operator
from typing import Any

import numpy as np

from tensoryard._arrays import _dlpack, _printing
from tensoryard._dtypes import HostArray
from tensoryard._errors import DTypeError, Error, InvalidArgumentError
from tensoryard.numpy._registry import OURS


class Values:
    __slots__ = ()

    def numpy(self: Any) -> Any:
        """Waits for the value, and copies it into a new NumPy array."""
        return self._read().numpy()

    def __array__(self: Any, dtype: Any = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise InvalidArgumentError("an array in the daemon cannot be read without a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self: Any) -> tuple[int, int]:
        return _dlpack.CPU

    def __dlpack__(
        self: Any,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        export = self._read().__dlpack__
        return export(stream=stream, max_version=max_version, dl_device=dl_device, copy=copy)

    def tolist(self: Any) -> Any:
        """The values as nested lists of Python numbers."""
        return self.numpy().tolist()

    def tobytes(self: Any, order: Any = "C") -> Any:
        """The values' bytes."""
        return self.numpy().tobytes(order)

    def __bytes__(self: Any) -> Any:
        return self.tobytes()

    def tofile(self: Any, *arguments: Any, **keywords: Any) -> None:
        """Writes the values to a file of this machine."""
        self.numpy().tofile(*arguments, **keywords)

    def item(self: Any, *index: Any) -> Any:
        """One element as a Python number: the only one, or that at a flat or a full index."""
        if not index:
            if self.size != 1:
                raise InvalidArgumentError(f"an array of shape {self.shape} is not a single value")
            return self._only().item()
        if len(index) == 1 and not isinstance(index[0], tuple):
            return self.flat[index[0]].item()
        return self[index[0] if len(index) == 1 else index].item()

    def _only(self: Any) -> Any:
        """The value of an array that has one element, as a NumPy scalar."""
        return self[(0,) * self.ndim]._only()

    def _as_number(self: Any) -> Any:
        if self.ndim != 0:
            raise DTypeError(f"only 0-dimensional arrays are numbers, got shape {self.shape}")
        return self._only()

    def __bool__(self: Any) -> bool:
        if self.size != 1:
            raise InvalidArgumentError(
                f"The truth value of an array with {self.size} elements is ambiguous. "
                "Use a.any() or a.all()"
            )
        return bool(self._only())

    def __float__(self: Any) -> float:
        return float(self._as_number().item())

    def __int__(self: Any) -> int:
        return int(self._as_number().item())

    def __complex__(self: Any) -> complex:
        return complex(self._as_number().item())

    def __index__(self: Any) -> int:
        if self.dtype.kind not in "iu":
            raise DTypeError(f"only integers are indices, got {self.dtype}")
        return operator.index(self._as_number())

    def __round__(self: Any, ndigits: int | None = None) -> Any:
        return round(self._as_number(), ndigits)

    def __contains__(self: Any, value: Any) -> bool:
        return bool(OURS[np.any](self == value))

    def __str__(self: Any) -> str:
        return _text(self, as_repr=False)

    def __repr__(self: Any) -> str:
        return _text(self, as_repr=True)

    def __format__(self: Any, specification: str) -> str:
        if self.ndim == 0 and specification:
            return format(self._only(), specification)
        return object.__format__(self, specification)


def _text(x: Any, as_repr: bool) -> str:
    """It never raises: if the values cannot be read, it says why."""

    def fetch(key: tuple[slice, ...]) -> Any:
        return x[(*key, ...)].numpy()

    try:
        with x.device.session._pipeline.leaving_errors_for_sync():
            if type(x).__hash__ is not None:
                return repr(x._only()) if as_repr else str(x._only())
            prefix = "array(" if as_repr else None
            return _printing.text_of(x.shape, x.dtype, fetch, prefix=prefix)
    except Error as error:
        return f"<tensoryard.numpy.ndarray dtype={x.dtype}, no value: {error}>"
