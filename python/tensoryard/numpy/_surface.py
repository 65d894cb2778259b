"""The operators and methods of an ndarray that are other spellings of a function."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tensoryard._arrays._array import Array
from tensoryard.numpy._registry import OURS

Method = Callable[..., Any]

#: Python's and NumPy's own numbers, of the dtypes that the daemon has.
NUMBERS = frozenset({bool, int, float, complex, *(np.dtype(c).type for c in "?bhilqBHILQefdFD")})
_OPERANDS = NUMBERS | {Array, np.ndarray, np.memmap, list, tuple, range}

#: Each binary operator's name, its ufunc, and what it does to numbers.
ARITHMETIC: dict[str, tuple[np.ufunc, Method]] = {
    "add": (np.add, operator.add),
    "sub": (np.subtract, operator.sub),
    "mul": (np.multiply, operator.mul),
    "truediv": (np.divide, operator.truediv),
    "floordiv": (np.floor_divide, operator.floordiv),
    "mod": (np.remainder, operator.mod),
    "pow": (np.power, operator.pow),
    "lshift": (np.left_shift, operator.lshift),
    "rshift": (np.right_shift, operator.rshift),
    "and": (np.bitwise_and, operator.and_),
    "or": (np.bitwise_or, operator.or_),
    "xor": (np.bitwise_xor, operator.xor),
}
COMPARISONS: dict[str, tuple[np.ufunc, Method]] = {
    "eq": (np.equal, operator.eq),
    "ne": (np.not_equal, operator.ne),
    "lt": (np.less, operator.lt),
    "le": (np.less_equal, operator.le),
    "gt": (np.greater, operator.gt),
    "ge": (np.greater_equal, operator.ge),
}


def _takes(other: object) -> bool:
    """Other libraries' containers, such as xarray's, get to do the operation themselves."""
    return isinstance(other, (Surface, np.generic, int, float, complex))


def binary(ufunc: np.ufunc) -> Method:
    def method(self: Any, other: Any, /) -> Any:
        is_taken = type(other) is type(self) or type(other) in _OPERANDS or _takes(other)
        return OURS[ufunc].apply(self, other) if is_taken else NotImplemented

    return method


def reflected(ufunc: np.ufunc) -> Method:
    def method(self: Any, other: Any, /) -> Any:
        is_taken = type(other) in _OPERANDS or _takes(other)
        return OURS[ufunc].apply(other, self) if is_taken else NotImplemented

    return method


def _equality(ufunc: np.ufunc) -> Method:
    compared = binary(ufunc)

    def method(self: Any, other: Any, /) -> Any:
        if other is None or isinstance(other, (str, bytes)):
            return OURS[np.full_like](self, ufunc is np.not_equal, bool)[()]
        return compared(self, other)

    return method


def _power() -> Method:
    general = binary(np.power)

    def method(self: Any, other: Any, /) -> Any:
        # NumPy takes this power of an array as a square root, which differs for -0 and -inf.
        is_root = type(other) is float and other == 0.5 and self.dtype.kind == "f" and self.ndim
        return OURS[np.sqrt].apply(self) if is_root else general(self, other)

    return method


def _in_place(ufunc: np.ufunc) -> Method:
    def method(self: Any, other: Any, /) -> Any:
        return OURS[ufunc].update(self, other)

    return method


def _unary(ufunc: np.ufunc) -> Method:
    def method(self: Any, /) -> Any:
        return OURS[ufunc].apply(self)

    return method


def _method(function: Method) -> Method:
    def method(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return OURS[function](self, *arguments, **keywords)

    method.__name__ = function.__name__
    method.__doc__ = f"As the function {function.__name__}, with this array as its first argument."
    return method


def _one_or_many(arguments: tuple[Any, ...]) -> Any:
    return arguments[0] if len(arguments) == 1 else arguments


class Surface:
    __slots__ = ()

    __abs__ = _unary(np.absolute)
    __invert__ = _unary(np.invert)
    __neg__ = _unary(np.negative)
    __pos__ = _unary(np.positive)

    __eq__ = _equality(np.equal)
    __ne__ = _equality(np.not_equal)
    __lt__ = binary(np.less)
    __le__ = binary(np.less_equal)
    __gt__ = binary(np.greater)
    __ge__ = binary(np.greater_equal)

    __add__ = binary(np.add)
    __radd__ = reflected(np.add)
    __iadd__ = _in_place(np.add)
    __sub__ = binary(np.subtract)
    __rsub__ = reflected(np.subtract)
    __isub__ = _in_place(np.subtract)
    __mul__ = binary(np.multiply)
    __rmul__ = reflected(np.multiply)
    __imul__ = _in_place(np.multiply)
    __truediv__ = binary(np.divide)
    __rtruediv__ = reflected(np.divide)
    __itruediv__ = _in_place(np.divide)
    __floordiv__ = binary(np.floor_divide)
    __rfloordiv__ = reflected(np.floor_divide)
    __ifloordiv__ = _in_place(np.floor_divide)
    __mod__ = binary(np.remainder)
    __rmod__ = reflected(np.remainder)
    __imod__ = _in_place(np.remainder)
    __divmod__ = binary(np.divmod)
    __rdivmod__ = reflected(np.divmod)
    __pow__ = _power()
    __rpow__ = reflected(np.power)
    __ipow__ = _in_place(np.power)
    __matmul__ = binary(np.matmul)
    __rmatmul__ = reflected(np.matmul)
    __imatmul__ = _in_place(np.matmul)
    __lshift__ = binary(np.left_shift)
    __rlshift__ = reflected(np.left_shift)
    __ilshift__ = _in_place(np.left_shift)
    __rshift__ = binary(np.right_shift)
    __rrshift__ = reflected(np.right_shift)
    __irshift__ = _in_place(np.right_shift)
    __and__ = binary(np.bitwise_and)
    __rand__ = reflected(np.bitwise_and)
    __iand__ = _in_place(np.bitwise_and)
    __or__ = binary(np.bitwise_or)
    __ror__ = reflected(np.bitwise_or)
    __ior__ = _in_place(np.bitwise_or)
    __xor__ = binary(np.bitwise_xor)
    __rxor__ = reflected(np.bitwise_xor)
    __ixor__ = _in_place(np.bitwise_xor)

    all = _method(np.all)
    any = _method(np.any)
    argmax = _method(np.argmax)
    argmin = _method(np.argmin)
    argpartition = _method(np.argpartition)
    argsort = _method(np.argsort)
    choose = _method(np.choose)
    clip = _method(np.clip)
    cumprod = _method(np.cumprod)
    cumsum = _method(np.cumsum)
    diagonal = _method(np.diagonal)
    dot = _method(np.dot)
    max = _method(np.max)
    mean = _method(np.mean)
    min = _method(np.min)
    nonzero = _method(np.nonzero)
    prod = _method(np.prod)
    put = _method(np.put)
    ravel = _method(np.ravel)
    repeat = _method(np.repeat)
    round = _method(np.round)
    searchsorted = _method(np.searchsorted)
    squeeze = _method(np.squeeze)
    std = _method(np.std)
    sum = _method(np.sum)
    swapaxes = _method(np.swapaxes)
    take = _method(np.take)
    trace = _method(np.trace)
    var = _method(np.var)

    def conjugate(self: Any) -> Any:
        """The complex conjugate. A real array gives itself."""
        return OURS[np.conjugate].apply(self) if self.dtype.kind == "c" else self

    conj = conjugate

    def compress(self, condition: Any, axis: int | None = None, out: Any = None) -> Any:
        """The slices along an axis for which the condition holds."""
        return OURS[np.compress](condition, self, axis, out)

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Any:
        """The same elements in another shape, as a view where strides allow."""
        return OURS[np.reshape](self, _one_or_many(shape), order=order, copy=copy)

    def transpose(self, *axes: Any) -> Any:
        """A view with the axes in this order, or by default reversed."""
        return OURS[np.transpose](self, _one_or_many(axes) if axes else None)

    def flatten(self: Any, order: str = "C") -> Any:
        """A copy, as a vector."""
        return self.ravel(order).copy()

    def fill(self: Any, value: Any) -> None:
        """Sets every element to the value."""
        self[...] = value

    def sort(self: Any, axis: int = -1, *arguments: Any, **keywords: Any) -> None:
        """Sorts in place."""
        self[...] = OURS[np.sort](self, operator.index(axis), *arguments, **keywords)

    def partition(self: Any, kth: Any, axis: int = -1, *arguments: Any, **keywords: Any) -> None:
        """Partitions in place."""
        self[...] = OURS[np.partition](self, kth, operator.index(axis), *arguments, **keywords)
