"""A worker's session with its daemon."""

import contextlib
from collections.abc import Iterator
from typing import Any

import distributed

from tensoryard._arrays._array import Array
from tensoryard._errors import DisconnectedError, Error, InvalidArgumentError
from tensoryard._sessions._connecting import connect
from tensoryard.dask._references import Reference

# By worker's id. There are several only where workers are threads of one process.
in_this_process: dict[str, "Pairing"] = {}
# How a process with no worker reaches the daemons.
client_options: dict[str, Any] = {}


class Pairing:
    def __init__(self, address: str | None, options: dict[str, Any]) -> None:
        self.session = connect(address, **options)
        self._options = options

    def send_releases(self) -> bool:
        """Small ones otherwise wait for the next task. Returns whether the session still lives."""
        try:
            self.session._pipeline.flush()
        except DisconnectedError:
            return False
        return True

    def copy(self, reference: Reference) -> Array:
        return reference.copy_to(self.session, self._options)

    def adopt(self, array: Array) -> Array:
        return array if array._session is self.session else self.copy(Reference.to(array))


def _running_worker() -> Any:
    try:
        return distributed.get_worker()
    except ValueError:
        return None


def for_task() -> Pairing:
    """That of the worker whose task is running."""
    worker = _running_worker()
    if worker is not None and worker.id in in_this_process:
        return in_this_process[worker.id]
    if worker is not None and worker.status != distributed.Status.running:
        raise distributed.Reschedule
    raise InvalidArgumentError(
        "this is not a task on a Dask worker that has a daemon; call tensoryard.dask.attach first"
    )


@contextlib.contextmanager
def rescheduled_if_lost() -> Iterator[None]:
    """The task is not at fault when a daemon goes: its worker closes, and another runs it."""
    try:
        yield
    except Error as error:
        if isinstance(error, DisconnectedError) and _running_worker() is not None:
            raise distributed.Reschedule from None
        # Dask pickles an error with its context, and gRPC's cannot be.
        error.__context__ = None
        raise
