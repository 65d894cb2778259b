"""Random histories of changes, snapshots, evictions and restarts, beside NumPy."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from name_model import NameModel

import tensoryard as ty
from harness import Daemon, eventually, simulated_gpu, used_bytes

LOW = {"TENSORYARD_LOW_THRESHOLDS": "1"}


def options_for(kind, folder):
    if kind == "gpu":
        return simulated_gpu(folder, **LOW)
    return {"env": {**os.environ, **(LOW if kind == "low" else {})}}


@pytest.mark.timeout(1200)
@pytest.mark.parametrize(
    ("kind", "most_bytes"),
    [
        pytest.param("low", 60_000, marks=pytest.mark.sanitized),
        pytest.param("usual", 3 << 20, marks=pytest.mark.sanitized),
        ("gpu", 400_000),
    ],
)
def test_in_memory(tmp_path, at_length, kind, most_bytes):
    with Daemon(**options_for(kind, tmp_path)) as daemon, ty.connect(daemon.unix) as session:
        for seed in range(at_length(3, 100)):
            model = NameModel(seed, most_bytes)
            for _ in range(200):
                model.step(session)
            model.check(session)
            session.delete_all("")
            eventually(lambda: used_bytes(session) == 0)


@pytest.mark.timeout(1200)
@pytest.mark.parametrize(
    ("kind", "most_bytes", "limit"),
    [
        pytest.param("low", 60_000, 1 << 20, marks=pytest.mark.sanitized),
        pytest.param("usual", 3 << 20, 20 << 20, marks=pytest.mark.sanitized),
        ("gpu", 400_000, 8 << 20),
    ],
)
def test_on_disk(tmp_path, at_length, kind, most_bytes, limit):
    model = NameModel(7, most_bytes)
    flags = [f"--data-dir={tmp_path}/data", f"--memory-limit={limit}"]
    for _ in range(at_length(4, 150)):
        with Daemon(*flags, **options_for(kind, tmp_path)) as daemon:
            with ty.connect(daemon.unix) as session:
                for _ in range(120):
                    model.step(session)
                    if model.rng.random() < 0.05:
                        # This fits only once the names have left memory.
                        session.put(np.empty(limit - 2 * most_bytes, np.uint8), device="cpu")
                model.check(session)
            daemon.kill()


@pytest.mark.sanitized
@pytest.mark.parametrize("durable", [False, True])
def test_readers_see_whole_versions_while_rows_move_under_them(tmp_path, durable, at_length):
    """Every version has rows that count up from its first, and a column of zeros in pairs."""
    columns, rounds = 2048, at_length(150, 3000)

    def write(session):
        for step in range(64, 64 + rounds):
            session.append("x", np.full((1, columns), step), keep_last=min(step, 150))
            session.assign("x", np.s_[-7, :2], [step, -step])
        session.store("done", 1)

    def read(session):
        weights = session.put(np.r_[0, 0, np.ones(columns - 2, np.int64)])
        while not session.list("done"):
            x = session.load("x")
            rows = (x @ weights).numpy() // (columns - 2)
            np.testing.assert_array_equal(np.diff(rows), 1)
            pairs = ty.sum(x[:, :2], axis=1).numpy()
            assert ((pairs == 0) | (pairs == 2 * rows)).all()

    def run(work):
        with ty.connect(daemon.unix) as session:
            work(session)

    with Daemon(*[f"--data-dir={tmp_path}"] * durable) as daemon, ThreadPoolExecutor(3) as pool:
        with ty.connect(daemon.unix) as session:
            session.store("x", np.repeat(np.arange(64), columns).reshape(64, columns))
        list(pool.map(run, [write, read, read]))
