import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from data_files import chunk_files
from operated import OperatedDaemon

import tensoryard as ty
from harness import assert_same, eventually, serve

ROW = np.ones((1, 1 << 18), np.uint8)
MIB = np.ones((4, 1 << 18), np.uint8)


def limited(folder, quota="2MiB"):
    return OperatedDaemon(
        folder, f"--data-dir={folder}/data", config=f'disk-quota = ["ann={quota}"]'
    )


def test_every_way_to_grow_stops_at_the_quota_and_loses_nothing(tmp_path):
    with limited(tmp_path) as daemon, daemon.connect("ann") as ann, daemon.connect("bob") as bob:
        ann.store({"a": MIB, "b": MIB})
        for grow in [
            lambda: ann.store("c", 1),
            lambda: ann.store("c", np.empty(0)),
            lambda: ann.append("a", ROW),
            lambda: ann.accumulate("c", ROW),
            lambda: ann.store("a", MIB, attrs={"note": "x"}),
            lambda: ann.store({"a": ROW, "c": MIB}),
            lambda: ann.store("c", ty.broadcast_to(ann.put(1.0), (1 << 40,))),
        ]:
            with pytest.raises(ty.StorageError, match="2 MiB of the 2 MiB disk quota is in use"):
                grow()
        assert [(name, name.version) for name in ann.list()] == [("a", 1), ("b", 1)]
        assert len(chunk_files(tmp_path / "data")) == 2
        bob.store("large", np.tile(MIB, 4))
        assert (bob.stats()["disk_used_bytes"], bob.stats()["disk_quota_bytes"]) == (4 << 20, 0)
        assert daemon.metrics()['tenant_disk_limit_bytes{tenant="ann"}'] == 2 << 20
    with limited(tmp_path) as daemon, daemon.connect("ann") as ann:
        assert ann.stats()["disk_used_bytes"] == 2 << 20
        assert_same(ann.load("a"), MIB)


def test_changes_that_take_no_more_room_work_even_above_the_quota(tmp_path):
    with limited(tmp_path) as daemon, daemon.connect("ann") as ann:
        ann.store({"a": MIB, "b": MIB})
        daemon.reload(config='disk-quota = ["ann=1MiB"]')
        ann.store("a", 2 * MIB)
        ann.append("a", ROW, keep_last=4)
        ann.assign("a", 0, 5)
        ann.accumulate("a", MIB)
        ann.rename("a", "c")
        ann.remove_rows("c", [0])
        assert ann.stats()["disk_used_bytes"] == 7 << 18
        ann.delete("b")
        ann.append("c", ROW)
        assert ann.stats()["disk_used_bytes"] == 1 << 20


def test_writers_at_once_cannot_pass_the_quota_together(tmp_path):
    def write(number):
        with contextlib.suppress(ty.StorageError), daemon.connect("ann") as session:
            session.store(f"x{number}", ROW)

    with limited(tmp_path) as daemon, ThreadPoolExecutor(8) as pool, daemon.connect("ann") as ann:
        list(pool.map(write, range(24)))
        assert len(ann.list()) == 8


def test_snapshots_of_old_versions_cannot_fill_the_disk(tmp_path):
    def hoard():
        for _ in range(20):
            ann.store("a", MIB)
            held.append(ann.load("a"))

    with limited(tmp_path) as daemon, daemon.connect("ann") as ann:
        held = []
        with pytest.raises(ty.StorageError, match="snapshots keep 5 MiB"):
            hoard()
        ann.delete("a")
        held.clear()
        ann.sync()
        eventually(lambda: not chunk_files(tmp_path / "data"))
        ann.store("a", MIB)


def test_a_disk_quota_needs_a_data_directory():
    result = serve("--disk-quota=default=1GiB")
    assert result.returncode == 2
    assert "needs --data-dir" in result.stderr
