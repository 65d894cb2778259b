"""Python's operators, as ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tensoryard._arrays._views import check_write
from tensoryard._errors import DTypeError, InvalidArgumentError
from tensoryard._programs._trees import Wrapper

if TYPE_CHECKING:
    from tensoryard._arrays._array import Array

    _Binary = Callable[[Any, Array | ArrayLike], Array]

# ml_dtypes' floats are of kinds "V" and "f".
_KIND_ORDER = {"b": 0, "u": 1, "i": 2, "V": 3, "f": 3, "c": 4}


def checked_power(result: Array, exponent: Array | ArrayLike) -> Array:
    """Waits for an integer's negative power, which is nearly always an error, to raise it now."""
    is_known = not isinstance(exponent, Operators) and not result._value.is_traced
    if is_known and result.dtype.kind == "i" and np.any(np.less(exponent, 0)):
        result._wait()
    return result


def _unary(op: str) -> Callable[[Any], Array]:
    def method(self: Array, /) -> Array:
        return self._session._call(op, (self,))[0]

    return method


def _binary(op: str) -> _Binary:
    def method(self: Array, other: Array | ArrayLike, /) -> Array:
        if other is None or isinstance(other, (str, Wrapper)):
            return NotImplemented  # type: ignore[no-any-return]
        result = self._session._call(op, (self, self._argument(other, op)))[0]
        return checked_power(result, other) if op == "pow" else result

    return method


def _reflected(op: str) -> _Binary:
    def method(self: Array, other: Array | ArrayLike, /) -> Array:
        return self._session._call(op, (self._argument(other, op), self))[0]

    return method


def _in_place(op: str) -> _Binary:
    def method(self: Array, other: Array | ArrayLike, /) -> Array:
        if self._value.is_weak:
            # It stands for a Python number, which is rebound and not changed.
            return NotImplemented  # type: ignore[no-any-return]
        if self._sources is not None:
            check_write(self, 1, is_operator=True)
        operand = self._argument(other, op)
        dtype, shape = self._full_type()
        self._session._pipeline.check_open()
        with self._session._assigning:
            result = self._session._call(op, (self, operand))[0]
            new_dtype, new_shape = result._full_type()
            if new_shape != shape:
                raise InvalidArgumentError(f"{op}: a result of {new_shape} does not fit in {shape}")
            if new_dtype != dtype:
                if _KIND_ORDER[new_dtype.kind] > _KIND_ORDER[dtype.kind]:
                    raise DTypeError(f"{op}: a result of {new_dtype} does not fit in {dtype}")
                result = result._apply("convert", dtype=dtype)
            self._become((checked_power(result, other) if op == "pow" else result)._value)
        return self

    return method


class Operators:
    __slots__ = ()

    __abs__ = _unary("abs")
    __invert__ = _unary("bitwise_invert")
    __neg__ = _unary("negative")
    __pos__ = _unary("positive")

    __eq__ = _binary("equal")  # type: ignore[assignment]
    __ne__ = _binary("not_equal")  # type: ignore[assignment]
    __lt__ = _binary("less")
    __le__ = _binary("less_equal")
    __gt__ = _binary("greater")
    __ge__ = _binary("greater_equal")

    __add__ = _binary("add")
    __radd__ = _reflected("add")
    __iadd__ = _in_place("add")
    __sub__ = _binary("subtract")
    __rsub__ = _reflected("subtract")
    __isub__ = _in_place("subtract")
    __mul__ = _binary("multiply")
    __rmul__ = _reflected("multiply")
    __imul__ = _in_place("multiply")
    __truediv__ = _binary("divide")
    __rtruediv__ = _reflected("divide")
    __itruediv__ = _in_place("divide")
    __floordiv__ = _binary("floor_divide")
    __rfloordiv__ = _reflected("floor_divide")
    __ifloordiv__ = _in_place("floor_divide")
    __mod__ = _binary("remainder")
    __rmod__ = _reflected("remainder")
    __imod__ = _in_place("remainder")
    __pow__ = _binary("pow")
    __rpow__ = _reflected("pow")
    __ipow__ = _in_place("pow")
    __matmul__ = _binary("matmul")
    __rmatmul__ = _reflected("matmul")
    __imatmul__ = _in_place("matmul")
    __lshift__ = _binary("bitwise_left_shift")
    __rlshift__ = _reflected("bitwise_left_shift")
    __ilshift__ = _in_place("bitwise_left_shift")
    __rshift__ = _binary("bitwise_right_shift")
    __rrshift__ = _reflected("bitwise_right_shift")
    __irshift__ = _in_place("bitwise_right_shift")
    __xor__ = _binary("bitwise_xor")
    __rxor__ = _reflected("bitwise_xor")
    __ixor__ = _in_place("bitwise_xor")
    __and__ = _binary("bitwise_and")
    __rand__ = _reflected("bitwise_and")
    __iand__ = _in_place("bitwise_and")
    __or__ = _binary("bitwise_or")
    __ror__ = _reflected("bitwise_or")
    __ior__ = _in_place("bitwise_or")
