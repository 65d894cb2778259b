"""What a scalar does as a number: its operators, its hash, and Python's protocols for numbers."""

import operator
from typing import Any

from tensoryard._arrays._array import Device
from tensoryard.numpy._surface import ARITHMETIC, COMPARISONS, NUMBERS, Method, binary, reflected
from tensoryard.numpy._values import Values


class Number:
    __slots__ = ()

    # The value as a NumPy scalar, or None while only the daemon has it.
    _number: Any
    # Set whenever the number is. One that began as a number gets an Array only on first use.
    _device: Device

    @classmethod
    def _known(cls, number: Any, device: Device) -> Any:
        """A scalar whose value is a NumPy scalar that this process has."""
        made: Any = object.__new__(cls)
        made._number = number
        made._device = device
        made._array = None
        made._dtype = number.dtype
        return made

    def __bool__(self: Any) -> bool:
        return bool(self._only() if self._number is None else self._number)

    def __index__(self: Any) -> int:
        return Values.__index__(self) if self.dtype.kind not in "iu" else int(self._only())

    def __hash__(self: Any) -> int:
        return hash(self._only())

    def __trunc__(self: Any) -> int:
        return int(self)

    @property
    def numerator(self: Any) -> int:
        return operator.index(self)

    denominator = 1

    def as_integer_ratio(self: Any) -> Any:
        """The value as an exact fraction."""
        return self.item().as_integer_ratio()

    def is_integer(self: Any) -> bool:
        """Whether the value is a whole number."""
        return bool(self._only().is_integer())


def _on_numbers(compute: Method, in_daemon: Method, is_reflected: bool) -> Method:
    def method(self: Any, other: Any, /) -> Any:
        if (own := self._number) is not None:
            kind = type(other)
            number = other._number if kind is type(self) else other if kind in NUMBERS else None
            if number is not None:
                outcome = compute(number, own) if is_reflected else compute(own, number)
                return self._known(outcome, self._device)
        if compute is operator.mul and isinstance(other, (list, tuple)):
            # Python then repeats the sequence, as it does for NumPy's integers.
            return NotImplemented
        return in_daemon(self, other)

    return method


for _name, (_ufunc, _compute) in (ARITHMETIC | COMPARISONS).items():
    setattr(Number, f"__{_name}__", _on_numbers(_compute, binary(_ufunc), False))
    if _name in ARITHMETIC:
        setattr(Number, f"__r{_name}__", _on_numbers(_compute, reflected(_ufunc), True))
        setattr(Number, f"__i{_name}__", getattr(Number, f"__{_name}__"))
