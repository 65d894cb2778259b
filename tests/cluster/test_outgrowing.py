"""Matrices larger than any daemon, and clusters that lose a part."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import distributed
import numpy as np
import pytest
from clusters import cluster_of, workers

import tensoryard as ty
import tensoryard.dask as td
from harness import Daemon, assert_same, eventually, sample


def assert_same_svd(factors, matrix):
    with ty.local(device="cpu") as large:
        expected = [x.numpy() for x in ty.linalg.svd(large.put(matrix), full_matrices=False)]
    u, s, vh = map(td.to_numpy, factors)
    signs = np.sign(np.sum(vh * expected[2], axis=1))
    np.testing.assert_allclose(s, expected[1], rtol=1e-13)
    np.testing.assert_allclose(u * signs, expected[0], rtol=0, atol=1e-12)
    np.testing.assert_allclose(vh * signs[:, None], expected[2], rtol=0, atol=1e-12)


@pytest.mark.parametrize("peers", [True, False], ids=["directly", "through the workers"])
def test_four_small_daemons_give_the_svd_of_a_large_one(peers):
    chunks, n = 24, 32
    matrix = sample(ty.float64, (chunks * 16384, n)) * np.arange(1, n + 1)
    assert matrix.nbytes == 96 << 20
    # A daemon holds its rows, their bases and its rows of U, until Dask gets round to the bases.
    with cluster_of(4, "--memory-limit=88MiB", peers=peers) as cluster:
        with pytest.raises(MemoryError):
            td.to_numpy(td.from_dask(da.zeros_like(matrix, chunks=-1)))
        x = cluster.spread(matrix, chunks)
        before = cluster.total("bytes_received")
        factors = td.svd(x)
        distributed.wait(factors)
        # Each chunk's n by n factor out, and its rotation back.
        for crossed in (cluster.total("bytes_sent"), cluster.total("bytes_received") - before):
            assert 0 < crossed <= 4 * chunks * n * n * 8
        assert (cluster.total("bytes_pulled") > 0) == peers
        assert_same_svd(factors, matrix)


@pytest.mark.parametrize("victims", ["worker and daemon", "daemon"])
def test_a_run_outlives_a_kill(victims, tmp_path):
    def block(block_id):
        (tmp_path / f"{block_id[0]}-{os.getpid()}").touch()
        time.sleep(0.1)
        return np.random.default_rng(block_id[0]).standard_normal((2000, 16)) * np.arange(1, 17)

    with cluster_of(3, connect={"reconnect_timeout": 0.2}) as cluster:
        pid = cluster.client.run(lambda dask_worker: (dask_worker.name, os.getpid()))
        pid = dict(pid.values())[1]

        def kill():
            eventually(lambda: cluster.sessions[1].stats()["ops_run"] >= 6)
            cluster.daemons[1].kill()
            if "worker" in victims:
                os.kill(pid, signal.SIGKILL)

        x = da.map_blocks(block, chunks=((2000,) * 24, 16), meta=np.empty((0, 0)))
        with ThreadPoolExecutor() as pool:
            killed = pool.submit(kill)
            factors = td.svd(td.from_dask(x))
            assert killed.done()
        killed.result()
        distributed.wait(factors)
        assert len(list(tmp_path.iterdir())) > 24, "nothing had to be computed again"
        assert_same_svd(factors, x.compute())


def test_a_dead_workers_chunks_expire_and_it_comes_back_to_its_daemon():
    with cluster_of(1, connect={"lease": 1}) as cluster:
        ones = td.from_dask(da.ones((512, 512), chunks=256) + 1).persist()
        distributed.wait(ones)
        (pid,) = cluster.client.run(os.getpid).values()
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: cluster.total("bytes_received") == 4 << 20)
        eventually(lambda: cluster.used() == [2 << 20])
        assert td.to_numpy(ones.sum()) == 2 * 512 * 512


def test_chunks_are_not_spilled_from_a_worker_that_seems_full():
    with cluster_of(1, memory_limit="400MiB") as cluster:
        x = td.from_dask(da.ones((40, 1 << 20), chunks=(1, -1))).persist()
        distributed.wait(x)
        assert cluster.used() == [320 << 20]
        assert td.to_numpy(x.sum()) == 40 << 20


def test_workers_may_be_threads_and_attaching_may_fail_first():
    matrix = sample(ty.float32, (64, 48))
    with Daemon() as first, Daemon() as second, workers(2, processes=False) as client:
        x = td.from_dask(da.from_array(matrix, 16))
        with pytest.raises(ValueError, match=r"call tensoryard\.dask\.attach first"):
            td.to_numpy(x)
        with pytest.raises(ValueError, match="has 2 workers"):
            td.attach(client, [first.tcp])
        with pytest.raises(ConnectionError, match="no server at"):
            td.attach(client, [first.tcp, second.unix + "-absent"])
        td.attach(client, {0: first.tcp, 1: second.tcp})
        assert_same(td.to_numpy(x.rechunk((64, 6)) + x[::-1]), matrix + matrix[::-1])
