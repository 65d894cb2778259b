"""Dask clusters on loopback, with a daemon for each worker."""

import contextlib
import logging
import tempfile
from typing import NamedTuple

import dask.array as da
import distributed

import tensoryard as ty
import tensoryard.dask as td
from harness import Daemon, used_bytes


class Cluster(NamedTuple):
    client: distributed.Client
    daemons: list[Daemon]
    addresses: list[str]
    # With the daemons that the workers use.
    sessions: list[ty.Session]

    def total(self, counter):
        return sum(session.stats()[counter] for session in self.sessions)

    def used(self):
        return [used_bytes(session) for session in self.sessions]

    def spread(self, matrix, chunks):
        """Resident, with its blocks of rows dealt to the workers in turn."""
        rows = len(matrix) // chunks
        names = range(len(self.daemons))

        def block(i):
            part = self.client.scatter(matrix[i * rows :][:rows], [i % len(names)], hash=False)
            return da.from_delayed(part, (rows, *matrix.shape[1:]), matrix.dtype)

        x = td.from_dask(da.concatenate([block(i) for i in range(chunks)])).persist()
        distributed.wait(x)
        return x


@contextlib.contextmanager
def workers(count, **options):
    with (
        distributed.LocalCluster(
            n_workers=count,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            **{"memory_limit": 0, **options},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@contextlib.contextmanager
def cluster_of(count, *flags, peers=True, connect=None, **options):
    with tempfile.TemporaryDirectory(prefix="ty-") as folder, contextlib.ExitStack() as stack:
        addresses = [f"unix:{folder}/{i}" for i in range(count)]
        listed = [f"--peer={address}" for address in addresses if peers]
        daemons = [
            stack.enter_context(Daemon("--device=cpu", "--threads=1", *flags, *listed, at=address))
            for address in addresses
        ]
        token = (connect or {}).get("token")
        sessions = [stack.enter_context(ty.connect(address, token)) for address in addresses]
        client = stack.enter_context(workers(count, **options))
        td.attach(client, addresses, **connect or {})
        yield Cluster(client, daemons, addresses, sessions)
