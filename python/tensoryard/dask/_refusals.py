"""A chunk that its receiver's daemon refuses, as a full one does, fails the tasks that wait for it.

Left to itself, Dask lets the tasks wait without end when an input fails to arrive. Nor may anything
arrive in the chunk's place: Dask would take that for a copy, and might drop the original.
"""

from contextvars import ContextVar
from typing import Any

from distributed.core import error_message
from distributed.worker_state_machine import FreeKeysEvent, GatherDepSuccessEvent, TaskErredMsg

from tensoryard._errors import BrokenConnectionError, Error

_of_this_fetch: ContextVar[list[Error]] = ContextVar("refusals")


def report(error: Error) -> None:
    """Raises, unless the worker is fetching inputs, and will discard what arrived."""
    refusals = _of_this_fetch.get(None)
    if refusals is None:
        # After any other kind, Dask would use the connection again in the middle of its exchange.
        raise BrokenConnectionError(f"a chunk did not arrive: {error}") from None
    # Without its traceback, which holds other chunks.
    refusals.append(type(error)(*error.args))


def _fail_tasks_that_wait_for(worker: Any, key: Any, error: Error, stimulus_id: str) -> None:
    waiting = [task for task in worker.state.tasks[key].dependents if task.state == "waiting"]
    told = error_message(error)
    for task in waiting:
        message = TaskErredMsg(
            key=task.key,
            run_id=task.run_id,
            exception=told["exception"],
            traceback=told["traceback"],
            exception_text=told["exception_text"],
            traceback_text=told["traceback_text"],
            thread=None,
            startstops=[],
            stimulus_id=stimulus_id,
        )
        worker.batched_send(message.to_dict())
    # Or the worker would ask for the chunk again.
    forgotten = [*(task.key for task in waiting), key]
    worker.handle_stimulus(FreeKeysEvent(keys=forgotten, stimulus_id=stimulus_id))


def watch_for(worker: Any) -> None:
    """Wraps the method by which a worker fetches its tasks' inputs from another."""
    unwatched = worker.gather_dep

    async def gather_dep(source: str, keys: Any, *, total_nbytes: int, stimulus_id: str) -> Any:
        async def fetch(some: Any) -> Any:
            """Dask's outcome, or the first refusal."""
            refusals: list[Error] = []
            token = _of_this_fetch.set(refusals)
            try:
                outcome = await unwatched(source, some, total_nbytes, stimulus_id=stimulus_id)
            finally:
                _of_this_fetch.reset(token)
            return refusals[0] if refusals else outcome

        outcome = await fetch(keys)
        if not isinstance(outcome, Error):
            return outcome
        # A chunk does not know its key, so only fetching them singly tells which is at fault.
        arrived = {}
        for key in keys:
            outcome = await fetch([key])
            if isinstance(outcome, Error):
                _fail_tasks_that_wait_for(worker, key, outcome, stimulus_id)
            elif isinstance(outcome, GatherDepSuccessEvent):
                arrived.update(outcome.data)
        return GatherDepSuccessEvent(
            worker=source, total_nbytes=total_nbytes, data=arrived, stimulus_id=stimulus_id
        )

    worker.gather_dep = gather_dep
