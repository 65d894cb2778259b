"""Dask: worker processes on loopback."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

import distributed


def nothing() -> None:
    return None


@contextlib.contextmanager
def connect(workers: int = 1, threads: int | None = None) -> Iterator[Any]:
    with (
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
            silence_logs=logging.ERROR,
        ) as cluster,
        distributed.Client(cluster, direct_to_workers=True) as client,
    ):
        yield client
