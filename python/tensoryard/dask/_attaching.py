"""Pairs a cluster's workers with daemons."""

import asyncio
import gc
import logging.handlers
import math
import os
import queue
from collections.abc import Mapping, Sequence
from typing import Any

import dask
import distributed
from tornado.ioloop import PeriodicCallback

from tensoryard._errors import Error, InvalidArgumentError
from tensoryard.dask import _pairing, _refusals

_PLUGIN = "tensoryard"
_WATCH_MILLISECONDS = 200

_log = logging.getLogger("tensoryard.dask")


class _Plugin(distributed.WorkerPlugin):
    def __init__(self, addresses: dict[Any, str], options: dict[str, Any]) -> None:
        self._addresses = addresses
        self._options = options
        self._has_garbage = False

    def pair(self, dask_worker: Any) -> _pairing.Pairing:
        address = (
            self._addresses.get(dask_worker.name)
            or self._addresses.get(dask_worker.address)
            or os.environ.get("TENSORYARD_SERVER")
        )
        if not address:
            raise InvalidArgumentError(
                f"worker {dask_worker.name!r} has no daemon: name one, or set its TENSORYARD_SERVER"
            )
        return _pairing.Pairing(address, self._options)

    def check(self, dask_worker: Any) -> None:
        with _pairing.rescheduled_if_lost():
            self.pair(dask_worker).session.close()

    async def setup(self, worker: Any) -> None:
        try:
            pairing = await asyncio.to_thread(self.pair, worker)
        except Error:
            # Dask would only log this, and go on giving the worker tasks.
            worker.loop.add_callback(worker.close, reason="tensoryard-absent")
            raise
        _pairing.in_this_process[worker.id] = pairing
        _stop_spilling(worker)
        _keep_log_as_text(worker)
        _refusals.watch_for(worker)

        def keep_house() -> None:
            if self._has_garbage:
                self._has_garbage = False
                gc.collect()
            # Only so does Dask learn that the chunks are gone. A nanny starts the worker again.
            if not pairing.send_releases():
                watch.stop()
                _log.warning(
                    "closing the worker, which has lost its daemon at %s", pairing.session.address
                )
                worker.loop.add_callback(worker.close, nanny=False, reason="tensoryard-lost")

        watch = worker.periodic_callbacks[_PLUGIN] = PeriodicCallback(
            keep_house, _WATCH_MILLISECONDS
        )
        watch.start()

    def transition(self, key: object, start: str, finish: str, **details: Any) -> None:
        # A failed task's traceback holds its chunks in a cycle, and an idle worker never collects.
        if start in ("error", "cancelled"):
            self._has_garbage = True

    async def teardown(self, worker: Any) -> None:
        if pairing := _pairing.in_this_process.pop(worker.id, None):
            worker.periodic_callbacks.pop(_PLUGIN).stop()
            await asyncio.to_thread(pairing.session.close)


def _stop_spilling(worker: Any) -> None:
    """Spilling would write a chunk's reference to disk, and free its tensor."""
    worker.memory_manager.memory_spill_fraction = False
    if hasattr(worker.data, "fast"):
        worker.data.n = math.inf


def _keep_log_as_text(worker: Any) -> None:
    """A worker keeps its log, where the traceback of a broken transfer would hold the chunks."""
    kept = worker._deque_handler
    as_text = logging.handlers.QueueHandler(queue.SimpleQueue()).prepare
    kept.emit = lambda record: kept.deque.append(as_text(record))


def _is_attached(dask_scheduler: Any) -> bool:
    return _PLUGIN in dask_scheduler.worker_plugins


async def _stop_stealing(dask_scheduler: Any) -> None:
    """Stealing a task would drag its chunks to another daemon."""
    if stealing := dask_scheduler.extensions.get("stealing"):
        await stealing.stop()


def _by_worker(client: Any, addresses: Sequence[str]) -> dict[Any, str]:
    names = client.run(lambda dask_worker: dask_worker.name).values()
    if isinstance(addresses, str) or len(addresses) != len(names):
        raise InvalidArgumentError(
            f"the cluster has {len(names)} workers, and needs a list of as many addresses, "
            f"not {addresses!r}"
        )
    ordered = sorted(names, key=lambda name: (isinstance(name, str), name))
    return dict(zip(ordered, addresses, strict=True))


def attach(
    client: Any, addresses: Sequence[str] | Mapping[Any, str] | None = None, **options: Any
) -> None:
    """Pairs each worker of a distributed.Client with a daemon, now and when it restarts.

    `addresses` has one daemon for each worker, in the order of their names, or maps workers' names
    or addresses to daemons. Any other worker uses its own TENSORYARD_SERVER. `options` are those of
    tensoryard.connect. They pass through the scheduler, so a token is better left to each process's
    TENSORYARD_TOKEN.

    This turns off work stealing, spilling and peer-to-peer rechunking.
    """
    if not client.run_on_scheduler(_is_attached):
        if addresses is not None and not isinstance(addresses, Mapping):
            addresses = _by_worker(client, addresses)
        plugin = _Plugin(dict(addresses or {}), options)
        client.run(plugin.check)
        client.run_on_scheduler(_stop_stealing)
        client.register_plugin(plugin, name=_PLUGIN)
    elif addresses is not None:
        raise InvalidArgumentError(
            "the cluster is attached already; leave the addresses out to use it as it is"
        )
    _pairing.client_options.clear()
    _pairing.client_options.update(options)
    # Like spilling, it would put references on disk.
    dask.config.set({"array.rechunk.method": "tasks"})
