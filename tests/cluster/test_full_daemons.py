"""A chunk that a daemon has no room for fails the tasks that wait for it there, and no more."""

import dask
import distributed
import numpy as np
import pytest
from clusters import cluster_of

import tensoryard.dask as td
from harness import assert_same, eventually

ROWS = np.arange(2 << 20, dtype=np.float64).reshape(2, -1)


@pytest.fixture(scope="module", params=[True, False], ids=["directly", "through the workers"])
def shared_cluster(request):
    """Each daemon has room for one of the rows."""
    with cluster_of(2, "--memory-limit=12MiB", peers=request.param) as cluster:
        yield cluster


def on(cluster, worker, function, *arguments, **options):
    return cluster.client.submit(function, *arguments, workers=[worker], pure=False, **options)


def rows_of(cluster):
    """Each in the daemon of its number."""
    futures = distributed.futures_of(cluster.spread(ROWS, 2))
    return sorted(futures, key=lambda future: future.key)


def copies_of(cluster, futures):
    return [len(holders) for holders in cluster.client.who_has(futures).values()]


def assert_refused(future):
    # Once raised, the error that Dask keeps would keep this test's futures.
    error = future.exception(timeout=20)
    assert isinstance(error, MemoryError)
    assert "12 MiB memory limit" in str(error)


def test_the_chunks_stay_usable_where_they_lie(cluster):
    x = cluster.spread(ROWS, 2)
    rows = distributed.futures_of(x)
    for worker in (0, 1):
        assert_refused(on(cluster, worker, np.vstack, rows, retries=worker))
        assert copies_of(cluster, rows) == [1, 1]
    assert td.to_numpy(x.sum()) == ROWS.sum()
    assert_same(td.to_numpy(x), ROWS)


def test_the_chunk_arrives_once_there_is_room(cluster):
    wanted, in_the_way = rows_of(cluster)
    total = on(cluster, 1, np.sum, wanted)
    assert_refused(total)
    in_the_way.release()
    eventually(lambda: cluster.used()[1] == 0)
    total.retry()
    assert total.result(timeout=20) == ROWS[0].sum()


def test_a_task_that_only_passes_it_on_fails_too(cluster):
    rows = rows_of(cluster)
    wrapped = on(cluster, 0, lambda row: {"rows": [row]}, rows[0])
    assert_refused(on(cluster, 1, lambda same: same, wrapped))


def test_what_travels_with_it_still_arrives(cluster):
    rows = rows_of(cluster)
    small, plain = on(cluster, 0, lambda row: row[0, :4], rows[0]), on(cluster, 0, str, 7)
    distributed.wait([small, plain])
    # The first task has the three inputs asked for in one message.
    with dask.annotate(priority=1):
        together = dask.delayed(lambda *inputs: None)(rows[0], small, plain)
    apart = [dask.delayed(lambda part: float(part.sum()))(small), dask.delayed(int)(plain)]
    refused, *others = cluster.client.compute([together, *apart], workers=[1], optimize_graph=False)
    assert_refused(refused)
    assert cluster.client.gather(others) == [6, 7]


def test_dask_is_told_when_a_copy_that_it_orders_fails(cluster):
    """As for rebalancing, after which it would drop the original."""

    async def failed_to_copy(key, dask_scheduler):
        source, target = (dask_scheduler.aliases[name] for name in (0, 1))
        return list(await dask_scheduler.gather_on_worker(target, {key: [source]}))

    rows = rows_of(cluster)
    assert cluster.client.run_on_scheduler(failed_to_copy, rows[0].key) == [rows[0].key]
    assert copies_of(cluster, rows) == [1, 1]
    assert "Traceback" in str(cluster.client.get_worker_logs())
    assert on(cluster, 1, int, on(cluster, 0, str, 7)).result(timeout=20) == 7
