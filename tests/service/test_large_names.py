"""Names that do not fit in memory, and what touching part of a name costs."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tensoryard as ty
from harness import Daemon, assert_same, eventually, sample, simulated_gpu, status_bytes, used_bytes
from op_samples import required_settings

MIB = 1 << 20


def io_bytes(daemon, field):
    lines = Path(f"/proc/{daemon.process.pid}/io").read_text().splitlines()
    return int(dict(line.split(": ") for line in lines)[field])


def append_in_parts(session, name, array, parts=16):
    for rows in np.array_split(array, parts):
        session.append(name, rows)


@pytest.fixture(scope="module", params=["cpu", "gpu"])
def cramped(request, tmp_path_factory):
    """A session whose names may be many times its memory limit."""
    folder = tmp_path_factory.mktemp("cramped")
    options = simulated_gpu(folder) if request.param == "gpu" else {}
    with (
        Daemon(f"--data-dir={folder}/data", "--memory-limit=4MiB", **options) as daemon,
        ty.connect(daemon.unix) as session,
    ):
        yield session


SHAPES = {"tall": (16000, 130), "wide": (40, 50_000), "cube": (50, 200, 210), "long": (2_100_000,)}


@pytest.fixture(scope="module")
def large(cramped):
    arrays = {name: sample(ty.float64, shape) + 3 for name, shape in SHAPES.items()}
    arrays["half"] = sample(ty.float16, (40_000, 200))
    arrays["whole"] = sample(ty.int16, (40_000, 200))
    arrays["complex"] = sample(ty.complex64, (16000, 130))
    for name, array in arrays.items():
        append_in_parts(cramped, name, array)
    return arrays


def assert_close(actual, expected, dtype, size_of_terms=None):
    scale = np.abs(expected if size_of_terms is None else size_of_terms).max()
    bound = 0 if dtype.kind in "biu" else 20 * float(np.finfo(dtype).eps) * scale
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=0, atol=bound)


def widened(array):
    return array.astype({"f": np.float64, "c": np.complex128}.get(array.dtype.kind, np.int64))


def extended(array):
    """NumPy does not always sum pairwise, so as a reference it needs more digits than we do."""
    return array.astype(np.longdouble) if array.dtype == np.float64 else widened(array)


@pytest.mark.parametrize("name", [*SHAPES, "half"])
def test_any_view_downloads(cramped, large, name):
    ours, theirs = cramped.load(name), large[name]
    rows = np.random.default_rng(0).integers(len(theirs), size=4)
    for index in [..., -1, np.s_[::-3], np.s_[..., 5], np.s_[..., ::7], np.s_[3:-3], rows]:
        assert_same(ours[index], theirs[index])
    assert_same(ty.permute_dims(ours, tuple(range(ours.ndim))[::-1]), theirs.T)
    assert_same(ty.take(ours, cramped.put([7, 2]), axis=-1), theirs[..., [7, 2]])


@pytest.mark.parametrize("name", [*SHAPES, "half", "whole", "complex"])
@pytest.mark.parametrize(
    "program",
    [
        *[f"xp.{op}(a)" for op in ["sum", "mean", "var", "linalg.vector_norm", "count_nonzero"]],
        *[f"xp.{op}(a, axis=0)" for op in ["sum", "std", "any"]],
        *[f"xp.{op}(a, axis=-1)" for op in ["mean", "var", "linalg.vector_norm"]],
        *[
            f"xp.{op}(xp.real(a), axis={axis})"
            for op in ["argmax", "min"]
            for axis in [None, 0, -1]
        ],
        "xp.sum(a[::-1][1:] != a[::-1][:-1], axis=0)",
        "xp.max(xp.abs(a - a[0]))",
    ],
)
def test_reductions_stream(cramped, large, name, program):
    theirs = large[name]
    exact = theirs.astype(np.result_type(theirs, np.longdouble))
    expected = eval(program, {"xp": np, "a": theirs if "a[0]" in program else exact})
    actual = eval(program, {"xp": ty, "a": cramped.load(name)})
    assert_close(actual, expected, actual.dtype)


def test_sums_and_products_keep_their_range_from_part_to_part(cramped):
    values = np.ones(1_500_000)
    values[[0, 1, -2, -1]] = 1e308, 1e308, 1e-308, 1e-308
    append_in_parts(cramped, "factors", values)
    assert float(ty.prod(cramped.load("factors"))) == pytest.approx(1, rel=1e-12)
    cramped.assign("factors", np.s_[-2:], -1e308)
    terms = cramped.load("factors")
    assert float(ty.sum(terms)) == len(values) - 4
    assert abs(float(terms @ ty.broadcast_to(cramped.put(1.0), terms.shape))) <= len(values)


@pytest.mark.parametrize("name", ["tall", "wide", "half", "whole", "complex"])
@pytest.mark.parametrize("program", ["a @ x", "y @ a", "a @ X", "Y.T @ a", "a.T @ Y", "a[::2] @ x"])
def test_products_stream(cramped, large, name, program):
    a = large[name]
    right, left = sample(a.dtype, (a.shape[1], 2), 1), sample(a.dtype, (len(a), 2), 2)
    small = {"x": right[:, 0], "X": right, "y": left[:, 0], "Y": left}
    used = {key: value for key, value in small.items() if key in program}
    expected = eval(program, {key: extended(value) for key, value in {**used, "a": a}.items()})
    ours = {key: cramped.put(value) for key, value in used.items()}
    actual = eval(program, {**ours, "a": cramped.load(name)})
    if name == "whole":
        expected = expected.astype(a.dtype)
    # Rounding errors of n terms add up like a random walk.
    terms = a.size // max(np.shape(expected))
    assert_close(actual, expected, a.dtype, np.abs(expected).max() + 4 * terms**0.5)


def test_products_of_a_name_with_itself_and_with_factors_stream(cramped, large):
    tall, wide, long, cube = cramped.load(["tall", "wide", "long", "cube"])
    x = sample(ty.float64, 130)
    assert_close(tall.T @ tall, large["tall"].T @ large["tall"], x.dtype)
    # cuBLAS may add the 50,000 terms in any order, which only whole numbers are indifferent to.
    if str(wide.device) == "cpu":
        assert_close(wide @ wide.T, extended(large["wide"]) @ large["wide"].T, x.dtype)
    whole = np.round(100 * large["wide"])
    append_in_parts(cramped, "rounded", whole)
    rounded = cramped.load("rounded")
    assert_same(rounded @ rounded.T, whole @ whole.T)
    assert_close(long @ long, large["long"] @ large["long"], x.dtype)
    assert_close(cube[..., :130] @ cramped.put(x), large["cube"][..., :130] @ x, x.dtype)
    scaled = ty.gemv(tall, cramped.put(x), tall[:, 0], alpha=2, beta=-1)
    assert_close(scaled, 2 * large["tall"] @ x - large["tall"][:, 0], x.dtype)


@pytest.mark.parametrize(
    ("cramped", "dtype"),
    [("cpu", ty.float32), ("cpu", ty.float64), ("cpu", ty.complex64), ("gpu", ty.float32)],
    indirect=["cramped"],
    ids=str,
)
@pytest.mark.parametrize("shape", [(2500, 1200), (30_000, 100), (100, 30_000)], ids=str)
def test_truncated_svd_streams(cramped, dtype, shape):
    strengths = np.array([100, 10, 1])
    left, right = (np.linalg.qr(widened(sample(dtype, (n, 3), n)))[0] for n in shape)
    a = ((left * strengths) @ right.T.conj() + 1e-5 * sample(dtype, shape)).astype(dtype)
    cramped.delete_all("modes")
    append_in_parts(cramped, "modes", a, parts=25)
    u, s, vh = map(np.asarray, ty.linalg.truncated_svd(cramped.load("modes"), 2, oversamples=10))
    bound = 200 * np.finfo(dtype).eps
    np.testing.assert_allclose(s, strengths[:2], rtol=1e-4)
    np.testing.assert_allclose(u.T.conj() @ u, np.eye(2), atol=bound)
    np.testing.assert_allclose(vh @ vh.T.conj(), np.eye(2), atol=bound)
    np.testing.assert_allclose(widened(a) @ vh.T.conj(), u * s, atol=bound)
    np.testing.assert_allclose(u.T.conj() @ widened(a), s[:, None] * vh, atol=100 * bound)


def test_an_op_that_needs_it_all_says_so_and_spoils_nothing(cramped, large):
    with pytest.raises(MemoryError, match=r"sort.*memory limit is 4 MiB"):
        ty.sort(cramped.load("long")).numpy()
    assert_same(ty.sort(cramped.load("long")[-1000:]), np.sort(large["long"][-1000:]))


def test_changes_and_copies_stream(cramped, large):
    expected = large["tall"].copy()
    cramped.store("changed", cramped.load("tall"))
    cramped.assign("changed", np.s_[:, 3], cramped.load("tall")[::-1, 0])
    expected[:, 3] = large["tall"][::-1, 0]
    cramped.remove_rows("changed", np.s_[::3])
    cramped.append("changed", cramped.load("tall"))
    expected = np.concatenate([np.delete(expected, np.s_[::3], axis=0), large["tall"]])
    assert_same(cramped.load("changed"), expected)


def test_a_field_larger_than_memory_starts_as_a_broadcast(cramped):
    cramped.store("field", ty.broadcast_to(cramped.put(np.float32(7)), (3000, 1000)))
    cramped.assign("field", np.s_[5:8, 100:200], 1)
    assert float(ty.sum(cramped.load("field"))) == 7 * 3000 * 1000 - 6 * 300


def test_the_cli_exports_and_a_program_searches_a_name_that_does_not_fit(cramped, large, tmp_path):
    command = ["tensoryard", "--server", cramped.address, "get", "tall", "-o", tmp_path / "a.npy"]
    subprocess.run(command, check=True)
    assert_same(np.load(tmp_path / "a.npy"), large["tall"])
    query = cramped.put(large["tall"][123] - 3)
    nearest = ty.compile(lambda q: ty.argmin(ty.sum((cramped.load("tall") - 3 - q) ** 2, axis=1)))
    assert int(nearest(query)) == 123


@pytest.mark.sanitized
def test_a_download_over_tcp_reads_the_blocks_that_it_touches(tmp_path):
    array = sample(ty.float32, (32, 1 << 18))
    with ty.local(data_dir=tmp_path) as session:
        session.store("x", array)
    with Daemon(f"--data-dir={tmp_path}") as daemon, ty.connect(daemon.tcp) as session:
        for index, most in [(np.s_[:0], 0), (np.s_[-1, :9], 1), (np.s_[:, 5], 32), ([3, 30], 32)]:
            before = io_bytes(daemon, "rchar")
            assert_same(session.load("x")[index], array[index])
            assert io_bytes(daemon, "rchar") - before <= (most + 1) * (64 << 10)
        assert_same(session.load("x"), array)


@pytest.mark.parametrize("mebibytes", [24, 27, 31])
def test_a_name_that_nearly_fills_memory_makes_way_for_results(tmp_path, mebibytes):
    array = sample(ty.float32, (1024 * mebibytes, 256))
    with ty.local(data_dir=tmp_path, memory_limit="32MiB", device="cpu") as session:
        for program in ["a[np.arange(0, len(a), 4)]", "xp.sort(a[::4], axis=1)"]:
            session.store("x", array)
            ours = eval(program, {"xp": ty, "np": np, "a": session.load("x")})
            assert_same(ours, eval(program, {"xp": np, "np": np, "a": array}))
            del ours
        session.store("x", array)
        x = session.load("x")
        assert_close(ty.matmul(x.T, x, dtype=ty.float64), widened(array).T @ array, ty.float64)


def test_a_name_stays_in_memory_for_readers_who_lag_behind_its_writer(tmp_path):
    with ty.local(data_dir=tmp_path) as session:
        session.store("x", np.ones((1024, 1024)))
    with (
        Daemon(f"--data-dir={tmp_path}", "--device=cpu") as daemon,
        ty.connect(daemon.unix) as session,
    ):
        for step in range(12):
            x = session.load("x")
            session.append("x", np.ones((1, 1024)))
            assert float(ty.sum(x)) == (1024 + step) * 1024
        assert io_bytes(daemon, "rchar") < 4 * x.nbytes


def test_assigning_a_column_takes_no_heap_for_each_row():
    with Daemon("--device=cpu") as daemon, ty.connect(daemon.unix) as session:
        session.store("x", np.zeros((200_000, 130), np.float32))
        before = status_bytes(daemon.process.pid, "VmHWM")
        session.assign("x", np.s_[:, 3], 2.0)
        assert float(ty.sum(session.load("x"))) == 400_000
        charged = session.stats()["memory"]["cpu"]["peak_bytes"] - 200_000 * 520
        assert status_bytes(daemon.process.pid, "VmHWM") - before < charged + 24 * MIB


def copied_bytes(session, direction="host_to_host"):
    return session.stats()["copies"][direction]["bytes"]


@pytest.mark.parametrize("durable", [False, True])
def test_a_row_costs_a_row_while_snapshots_are_held(tmp_path, durable):
    expected = sample(ty.float32, (2048, 4096))
    flags = ["--device=cpu", *[f"--data-dir={tmp_path}"] * durable]
    with Daemon(*flags) as daemon, ty.connect(daemon.tcp) as session:
        session.store("x", expected)
        first, ones = session.load("x"), session.put(np.ones(4096, np.float32))
        before, written = copied_bytes(session), io_bytes(daemon, "wchar")
        for step in range(20):
            session.append("x", np.full((1, 4096), step, np.float32))
            assert float((session.load("x") @ ones)[-1]) == step * 4096
            session.assign("x", -1, -step)
            assert float((session.load("x") @ ones)[-1]) == -step * 4096
        for step in range(20):
            session.assign("x", 50 * step, step)
            assert float(session.load("x")[50 * step, 7]) == step
        assert copied_bytes(session) - before < expected.nbytes / 8
        assert io_bytes(daemon, "wchar") - written < 4 * MIB
        assert session.stats()["memory"]["cpu"]["peak_bytes"] < 1.1 * expected.nbytes
        assert_same(first, expected)


def test_without_a_directory_a_name_grows_to_the_limit_and_keep_last_frees():
    rows = np.ones((1, MIB // 8))
    with ty.local(memory_limit="64MiB", device="cpu") as session:
        for _ in range(60):
            session.append("log", rows)
        assert float(ty.sum(session.load("log"))) == 60 * rows.size
        assert_same(ty.argsort(session.load("log")[:, 0]), np.arange(60))
        with pytest.raises(MemoryError):
            session.append("log", np.ones((5, MIB // 8)))
        session.append("log", rows, keep_last=10)
        held = session.load("log")
        # The window slides far past the snapshot, and only those two take memory.
        for step in range(300):
            session.append("log", rows * step, keep_last=10)
        eventually(lambda: used_bytes(session) <= 21 * MIB)
        assert_same(held, np.repeat(rows, 10, axis=0))
        assert_same(session.load("log")[:, -1], np.arange(290.0, 300))


def test_on_a_gpu_a_change_uploads_only_its_rows(tmp_path):
    expected = sample(ty.float32, (2000, 256))
    with (
        Daemon("--device=cuda:0", **simulated_gpu(tmp_path)) as daemon,
        ty.connect(daemon.tcp) as session,
    ):
        session.store("x", expected)
        ones = session.put(np.ones(256, np.float32))
        (session.load("x") @ ones).numpy()
        before = copied_bytes(session, "host_to_device")
        for step in range(10):
            row = np.full((1, 256), step, np.float32)
            session.append("x", row, keep_last=2005)
            session.assign("x", 100, row)
            session.remove_rows("x", [7] if step % 2 else [])
            expected = np.concatenate([expected, row])[-2005:]
            expected[100] = row
            expected = np.delete(expected, [7] if step % 2 else [], axis=0)
            sums = session.load("x") @ ones
            assert sums.device.name == "cuda:0"
            np.testing.assert_allclose(sums, expected.sum(axis=1), atol=1e-3)
        assert copied_bytes(session, "host_to_device") - before == 20 * row.nbytes


@pytest.mark.parametrize("gpu", [False, True])
def test_every_op_gives_for_a_name_what_it_gives_for_an_array(tmp_path, gpu):
    low = {"TENSORYARD_LOW_THRESHOLDS": "1"}
    options = simulated_gpu(tmp_path, **low) if gpu else {"env": {**os.environ, **low}}
    square = sample(ty.float64, (6, 6))
    arrays = [square @ square.T, square[0], np.array([2, 0, 1, 5, 4, 3]), np.arange(21.0)]

    def outcome(op, operands):
        try:
            results = ty.call(op.name, *operands, **required_settings(op, 6))
            return [
                np.asarray(each) for each in (results if isinstance(results, tuple) else [results])
            ]
        except (ValueError, TypeError, IndexError) as error:
            return str(error)

    with (
        Daemon(f"--data-dir={tmp_path}/data", **options) as daemon,
        ty.connect(daemon.tcp) as session,
    ):
        for number, array in enumerate(arrays):
            append_in_parts(session, str(number), array, parts=2)
        loaded, plain = session.load(["0", "1", "2", "3"]), [session.put(x) for x in arrays]
        ran = set()
        for op in session._ask("ListOps").ops:
            for picks in [
                (0, 0, 0),
                (1, 1, 1),
                (0, 1, 1),
                (0, 2, 2),
                (2, 1, 1),
                (3, 1, 1),
                (1, 3, 1),
            ]:
                chosen = picks[: len(op.operands)] + (1,) * (len(op.operands) - 3)
                ours, theirs = (outcome(op, [each[i] for i in chosen]) for each in (loaded, plain))
                if isinstance(theirs, str):
                    assert ours == theirs
                    continue
                ran.add(op.name)
                for actual, expected in zip(ours, theirs, strict=True):
                    assert_same(actual, expected)
        assert len(ran) > 120
