"""How NumPy and the Array API find our functions, given one of our arrays."""

import sys
from types import ModuleType
from typing import Any

import numpy as np

from tensoryard._arrays._array import Array
from tensoryard.numpy._fallback import run_in_numpy
from tensoryard.numpy._registry import OURS
from tensoryard.numpy._surface import NUMBERS


class Protocols:
    __slots__ = ()

    def __array_namespace__(self: Any, *, api_version: str | None = None) -> ModuleType:
        self._tensor().__array_namespace__(api_version=api_version)
        return sys.modules[__package__]

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        # This is how `numpy.float64(2) * array` arrives, so it must be quick.
        is_plain = method == "__call__" and not keywords and type(inputs[0]) in NUMBERS
        if is_plain and inputs[-1] is self and ufunc in OURS:
            return OURS[ufunc].apply(*inputs)
        if any(map(is_foreign, (*inputs, *keywords.get("out", ())))):
            return NotImplemented
        if ufunc in OURS:
            return getattr(OURS[ufunc], method)(*inputs, **keywords)
        return run_in_numpy(getattr(ufunc, method), ufunc.__name__, inputs, keywords)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if not all(issubclass(each, (Protocols, np.ndarray, Array)) for each in types):
            return NotImplemented
        if function in OURS:
            return OURS[function](*arguments, **keywords)
        return run_in_numpy(function, function.__name__, arguments, keywords)


def is_foreign(operand: Any) -> bool:
    """Whether it is another library's container, such as pandas', which handles ufuncs itself."""
    if isinstance(operand, (Protocols, Array)):
        return False
    plain = np.ndarray.__array_ufunc__
    return getattr(type(operand), "__array_ufunc__", plain) is not plain
