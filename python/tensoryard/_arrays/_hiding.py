"""Keeping names from those who should not find them."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)


def public_names(module_name: str) -> Callable[[], list[str]]:
    """A module's `__dir__`, which leaves out its helpers and what it imports for its own use."""

    def names() -> list[str]:
        members = vars(sys.modules[module_name])
        public = members.get("__all__") or [name for name in members if not name.startswith("_")]
        return sorted([*public, *(name for name in members if name.startswith("__"))])

    return names


class _HiddenFromNumPy:
    """A method or a property that NumPy's own modules do not find on an instance."""

    def __init__(self, name: str, member: Any) -> None:
        self._name = name
        self._bind = member.__get__
        self.__doc__ = member.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        caller = sys._getframe().f_back
        module = caller.f_globals.get("__name__") if caller else None
        if instance is not None and type(module) is str and module.startswith("numpy."):
            raise AttributeError(f"{module} cannot use {self._name}; pass it the array's .numpy()")
        return self._bind(instance, owner)


def hidden_from_numpy(cls: _Class) -> _Class:
    """Makes NumPy's functions ignore the public members that a class defines.

    `np.sum(x)` calls `x.sum` if there is one, and so would return our array and not NumPy's. Many
    other functions do likewise. Finding no such method, they convert x and give NumPy's results.

    `__array_function__` could do the same, but Dask and others take it as a promise that NumPy's
    functions keep the type, and then stop converting.
    """
    for name, member in list(vars(cls).items()):
        if not name.startswith("_"):
            setattr(cls, name, _HiddenFromNumPy(name, member))
    return cls
