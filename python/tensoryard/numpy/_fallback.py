"""Running in NumPy what the daemon cannot run, and saying what that moved."""

import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tensoryard._arrays._array import Array
from tensoryard._dtypes import HostArray, is_ours
from tensoryard._programs._tracing import ValueNeededError
from tensoryard._programs._trees import StandIn
from tensoryard.numpy._registry import OURS

_PACKAGE = os.path.dirname(__file__) + os.sep


class FallbackWarning(UserWarning):
    """A function ran in NumPy, so its operands were downloaded and its results uploaded."""

    __module__ = "tensoryard.numpy"


def _mapped(change: Callable[[Any], Any], tree: Any) -> Any:
    if type(tree) is dict:
        return {key: _mapped(change, each) for key, each in tree.items()}
    if type(tree) in (list, tuple):
        return type(tree)([_mapped(change, each) for each in tree])
    if isinstance(tree, tuple) and hasattr(tree, "_make"):
        return tree._make([_mapped(change, each) for each in tree])
    return change(tree)


class _Transfers:
    """The arrays that one call moves."""

    def __init__(self) -> None:
        self.bytes_down = self.bytes_up = 0
        self._device: Any = None
        # Each of our arrays, the copy that NumPy got, and that copy's bytes at the time.
        self._downloads: dict[int, tuple[Any, HostArray, bytes]] = {}
        self._given_by_caller: set[int] = set()

    def download(self, operand: Any) -> Any:
        if not isinstance(operand, (StandIn, Array)):
            self._given_by_caller.add(id(operand))
            return operand
        ours: Any = operand
        if id(ours) not in self._downloads:
            host = ours.numpy()
            self._downloads[id(ours)] = ours, host, host.tobytes()
            self._device = self._device or ours.device
            self.bytes_down += host.nbytes
        host = self._downloads[id(ours)][1]
        # Of our arrays, only scalars are hashable.
        return host if type(ours).__hash__ is None else host[()]

    def write_back(self) -> None:
        """NumPy may have written to an operand, as it does to `out`."""
        for ours, host, before in self._downloads.values():
            if host.tobytes() != before:
                ours[...] = host
                self.bytes_up += host.nbytes

    def upload(self, outcome: Any) -> Any:
        copies = self._downloads.values()
        for ours, host, _ in copies:
            if outcome is host:
                return ours
        is_number = isinstance(outcome, np.generic) and bool(copies)
        is_array = type(outcome) is np.ndarray and id(outcome) not in self._given_by_caller
        if not (is_number or is_array) or not is_ours(outcome.dtype):
            return outcome
        self.bytes_up += outcome.nbytes
        ours = OURS[np.asarray](outcome, device=self._device)
        # NumPy's result was a view, and a write to ours would not reach the source.
        if is_array and any(np.may_share_memory(outcome, host) for _, host, _ in copies):
            ours.flags.writeable = False
        return ours[()] if is_number else ours


def _depth_of_caller() -> int:
    """The stack level, for a warning, of the first frame outside this package."""
    depth, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        depth, frame = depth + 1, frame.f_back
    return depth


def run_in_numpy(
    function: Callable[..., Any],
    name: str,
    arguments: Sequence[Any],
    keywords: Mapping[str, Any],
    is_expected: bool = False,
) -> Any:
    """Warns if any bytes moved, unless moving them is the function's purpose."""
    transfers = _Transfers()
    try:
        given, named = _mapped(transfers.download, (tuple(arguments), dict(keywords)))
    except ValueNeededError as error:
        raise ValueNeededError(f"{name} has to run in NumPy, but {error}") from None
    outcome = function(*given, **named)
    transfers.write_back()
    outcome = _mapped(transfers.upload, outcome)
    if (transfers.bytes_down or transfers.bytes_up) and not is_expected:
        warnings.warn(
            f"{name} ran in NumPy, not in the daemon: {transfers.bytes_down} bytes were "
            f"downloaded and {transfers.bytes_up} uploaded",
            FallbackWarning,
            stacklevel=_depth_of_caller(),
        )
    return outcome
