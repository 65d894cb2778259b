"""Declaring our functions as NumPy's counterparts, and finding the rest of NumPy's names."""

import contextvars
import functools
import inspect
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from tensoryard._arrays._array import Array, Device
from tensoryard._errors import DTypeError
from tensoryard._sessions._connecting import current_session
from tensoryard.numpy._fallback import run_in_numpy
from tensoryard.numpy._ndarray import ndarray
from tensoryard.numpy._protocols import is_foreign
from tensoryard.numpy._registry import OURS

Function = Callable[..., Any]

#: These read or write this machine's files or memory, so it is no surprise that bytes move.
TRANSFERS = frozenset({
    "frombuffer", "fromfile", "fromiter", "fromregex", "fromstring", "genfromtxt", "load",
    "loadtxt", "save", "savetxt", "savez", "savez_compressed",
})  # fmt: skip

# NumPy's functions of these names call their operand's own method. That of a pandas or an xarray
# object has rules of its own, such as leaving NaN out, and gives such an object back.
_CALL_METHODS = frozenset({
    "all", "amax", "amin", "any", "argmax", "argmin", "argsort", "around", "clip", "cumprod",
    "cumsum", "imag", "max", "mean", "min", "prod", "real", "repeat", "round", "searchsorted",
    "squeeze", "std", "sum", "swapaxes", "take", "transpose", "var",
})  # fmt: skip

# While one of our functions runs, the first of its operands that is in a daemon.
_anchor: contextvars.ContextVar[ndarray | Array | None] = contextvars.ContextVar(
    "anchor", default=None
)


def device_for(asked: Device | str | None = None) -> Device:
    """Where a new array goes: where it is asked to, or beside the operands, or to the default."""
    if isinstance(asked, Device):
        return asked
    anchor = _anchor.get()
    if anchor is not None and asked is None:
        return anchor.device
    session = current_session() if anchor is None else anchor.device.session
    return Device(session, session._device_name(asked))


def _first_resident(arguments: Sequence[Any]) -> ndarray | Array | None:
    for each in arguments:
        if isinstance(each, (ndarray, Array)):
            return each
        if type(each) in (list, tuple) and (found := _first_resident(each[:4])) is not None:
            return found
    return None


def mirror_of(module: ModuleType) -> Callable[..., Function]:
    """Makes a function the counterpart of the one with its name in a module of NumPy.

    NumPy runs any call that has an argument which ours lacks, or a dtype that the daemon refuses.
    So a function must raise DTypeError, if at all, before it writes to anything.

    Where one definition serves several of NumPy's functions, each is declared with its `name`.
    """

    def declare(function: Function, name: str = "") -> Function:
        name = function.__name__ = function.__qualname__ = name or function.__name__
        reference = getattr(module, name, None)
        parameters = inspect.getfullargspec(function)
        keywords_taken = frozenset((*parameters.args, *parameters.kwonlyargs))
        calls_method = module is np and name in _CALL_METHODS
        most_arguments = 1 << 30 if parameters.varargs else len(parameters.args)

        @functools.wraps(function)
        def mirrored(*arguments: Any, **keywords: Any) -> Any:
            if keywords and not keywords.keys() <= keywords_taken:
                # We have no subclasses to keep, and `like` only chose this function.
                keywords.pop("subok", None)
                keywords.pop("like", None)
            if calls_method and arguments and is_foreign(arguments[0]):
                return reference(*arguments, **keywords)  # type: ignore[misc]
            is_taken = parameters.varkw or keywords.keys() <= keywords_taken
            if (is_taken and len(arguments) <= most_arguments) or reference is None:
                anchor = _first_resident(arguments)
                token = None if anchor is None else _anchor.set(anchor)
                try:
                    return function(*arguments, **keywords)
                except DTypeError:
                    if reference is None:
                        raise
                finally:
                    if token is not None:
                        _anchor.reset(token)
            return run_in_numpy(reference, name, arguments, keywords)

        mirrored.__module__ = f"tensoryard.{module.__name__}"
        notes = inspect.getdoc(function)
        theirs = f"NumPy's own text:\n\n{inspect.getdoc(reference)}" if reference else None
        summary = f"{module.__name__}.{name}, in the daemon."
        mirrored.__doc__ = "\n\n".join(filter(None, (summary, notes, theirs)))
        OURS[reference or f"{module.__name__}.{name}"] = mirrored
        return mirrored

    return declare


mirror = mirror_of(np)


def counterpart(module: ModuleType, name: str) -> Any:
    """What a name of one of NumPy's modules means in ours.

    That is our function if we have one, and NumPy's with transfers around it if we do not. Dtypes,
    constants, classes and modules are NumPy's own.
    """
    if ours := OURS.get(f"{module.__name__}.{name}"):
        return ours
    if name.startswith("_") or not hasattr(module, name):
        raise AttributeError(f"module 'tensoryard.{module.__name__}' has no attribute {name!r}")
    theirs = getattr(module, name)
    if not callable(theirs):
        return theirs
    if theirs in OURS or isinstance(theirs, type):
        return OURS.get(theirs, theirs)
    return by_numpy(theirs, name, is_expected=name in TRANSFERS)


def by_numpy(function: Function, name: str, is_expected: bool = False) -> Function:
    @functools.wraps(function, updated=())
    def transferring(*arguments: Any, **keywords: Any) -> Any:
        return run_in_numpy(function, name, arguments, keywords, is_expected)

    return transferring
