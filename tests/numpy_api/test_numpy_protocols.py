"""How tensoryard.numpy's arrays get on with Python, NumPy, other libraries and the rest of ours."""

import copy
import numbers
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tensoryard as ty
import tensoryard.numpy as tnp
from harness import assert_same, run_python, sample

pytestmark = pytest.mark.filterwarnings("error::tensoryard.numpy.FallbackWarning")


@pytest.fixture
def no_downloads(monkeypatch):
    """Makes any read of more than a few elements fail, until it is undone."""
    read = ty.Array.numpy

    def checked(array):
        assert array.size <= 36, f"{array.shape} was downloaded"
        return read(array)

    monkeypatch.setattr(ty.Array, "numpy", checked)
    return monkeypatch


def test_numpys_own_functions_stay_in_the_daemon(session, no_downloads):
    host = sample(ty.float64, (300, 200))
    a = tnp.asarray(host)
    results = [
        np.sum(a), np.exp(a).mean(), (host + a).max(), np.linalg.norm(np.concatenate([a, host])),
        np.add.reduce(a, None), (np.float32(2) * a)[1, 2], np.median(np.where(a > 0, a, host)),
    ]  # fmt: skip
    assert all(isinstance(each, tnp.ndarray) for each in results)
    expected = [
        host.sum(), np.exp(host).mean(), (2 * host).max(), np.linalg.norm([host, host]),
        host.sum(), 2 * host[1, 2], np.median(host),
    ]  # fmt: skip
    np.testing.assert_allclose([float(each) for each in results], expected, rtol=1e-10)
    assert (np.shape(a), np.result_type(a, 1j)) == ((300, 200), np.complex128)


def test_a_numpy_array_that_is_written_to_gets_the_values(session):
    host, ours = np.ones(3), tnp.arange(3.0)
    host += ours
    tnp.copyto(ours, host)
    np.multiply(ours, 2, out=host)
    assert (type(host), host.tolist()) == (np.ndarray, [2, 4, 6])


def test_xarray_stays_in_the_daemon(session, no_downloads):
    host = sample(ty.float64, (50, 40))
    host[3, 4] = np.nan

    def analysis(values):
        field = xr.DataArray(values, dims=("t", "x"), coords={"t": np.arange(50)})
        anomaly = field - field.mean("t")
        smooth = anomaly.rolling(t=3).mean().where(field > 0).fillna(0).sel(t=slice(5, 30))
        return xr.concat([smooth, np.sin(smooth)], "t").transpose().std("t").cumsum("x").data

    ours = analysis(tnp.asarray(host))
    assert isinstance(ours, tnp.ndarray)
    no_downloads.undo()
    np.testing.assert_allclose(ours.numpy(), analysis(host), rtol=1e-10)


def test_what_the_daemon_lacks_runs_in_numpy_and_says_so(session):
    host = np.arange(1.0, 101.0)
    a = tnp.asarray(host)
    for call, name in [(tnp.i0, "i0"), (np.i0, "i0"), (tnp.spacing, "spacing")]:
        pattern = f"^{name} ran in NumPy.* 800 bytes were downloaded and 800 uploaded"
        with pytest.warns(tnp.FallbackWarning, match=pattern) as caught:
            made = call(a)
        assert (type(made), caught[0].filename) == (tnp.ndarray, __file__)
        np.testing.assert_array_equal(made.numpy(), getattr(np, name)(host))


def test_a_function_that_runs_in_numpy_still_writes_to_its_operands(session):
    a = tnp.arange(6.0)
    with pytest.warns(tnp.FallbackWarning):
        np.negative.at(a[2:], [0, 1, 1])
    with pytest.warns(tnp.FallbackWarning):
        out = np.subtract.accumulate(tnp.ones(2), out=a[:2])
    assert (a.tolist(), out.base is a) == ([1, 0, -2, 3, 4, 5], True)


def test_a_view_as_another_dtype_refuses_writes_that_would_be_lost(session):
    bits = tnp.arange(6.0).view(np.int64)
    with pytest.raises(ValueError, match="read-only"):
        bits[0] = 1


def test_dtypes_that_the_daemon_lacks_stay_in_numpy(session):
    words = tnp.sort(tnp.array(["b", "a"]))
    assert (type(words), words.tolist()) == (np.ndarray, ["a", "b"])
    assert tnp.arange("2026-01", "2026-03", dtype="datetime64[M]").dtype.kind == "M"
    assert tnp.zeros(2, [("x", float)]).dtype.names == ("x",)


def test_files_are_read_and_written_without_a_warning(session, tmp_path):
    tnp.save(tmp_path / "a.npy", tnp.eye(2))
    loaded = tnp.load(tmp_path / "a.npy")
    assert (type(loaded), loaded.tolist()) == (tnp.ndarray, [[1, 0], [0, 1]])


def test_every_public_name_of_numpy_is_there():
    namespace = {}
    exec("from tensoryard.numpy import *\nfrom tensoryard.numpy.linalg import norm", namespace)
    assert (namespace["float32"], namespace["sum"]) == (np.float32, tnp.sum)
    for ours, theirs in [
        (tnp, np),
        (tnp.linalg, np.linalg),
        (tnp.fft, np.fft),
        (tnp.random, np.random),
    ]:
        assert [name for name in dir(ours) if name.startswith("_")] == []
        missing = {name for name in theirs.__all__ if name in vars(theirs)} - set(dir(ours))
        assert {name for name in missing if not name.startswith("_")} == set()
        assert all(hasattr(ours, name) for name in dir(ours))
    with pytest.raises(AttributeError, match=r"tensoryard.numpy.*summ"):
        tnp.summ  # noqa: B018


@pytest.mark.parametrize("shape", [(), (0, 2), (5,), (3, 4), (2000,), (40, 50, 3)])
@pytest.mark.parametrize("dtype", [ty.bool, ty.int32, ty.float64, ty.complex64])
def test_arrays_print_as_numpys_do(session, dtype, shape):
    host = sample(dtype, shape)
    ours = tnp.asarray(host)
    assert (str(ours.T), repr(ours.T)) == (str(host.T), repr(host.T))


def test_an_array_that_has_no_value_still_prints(daemon):
    with ty.connect(daemon.tcp):
        failed = tnp.ones(3)[tnp.asarray([7])]
        assert "7" in repr(failed)
        kept = tnp.ones(3)
    assert "no value" in str(kept)


def test_scalars_behave_as_numbers(session):
    a = tnp.asarray([1.5, 2.5, 4.0])
    first, total = a[0], a.sum()
    a[0] = 9
    same = total
    total += 1
    assert (first, same, total) == (1.5, 8, 9)
    assert (f"{first:.2f}", str(total), repr(first)) == ("1.50", "9.0", "np.float64(1.5)")
    assert (round(a[1]), {8: "x"}[same], "abc"[a.argmin()], list(range(a.size - a.argmax()))) == (
        2, "x", "b", [0, 1, 2],
    )  # fmt: skip
    assert first.__array_namespace__() is (first * 2).__array_namespace__() is tnp


def test_arrays_pickle_and_copy_by_value(session):
    a = tnp.arange(6).reshape(2, 3)
    copies = [pickle.loads(pickle.dumps(a.T)), copy.copy(a.T), copy.deepcopy([a.T])[0]]
    number, function = pickle.loads(pickle.dumps((a.sum(), tnp.add)))
    a[...] = 0
    for each in copies:
        assert (type(each), each.tolist()) == (tnp.ndarray, [[0, 3], [1, 4], [2, 5]])
    assert (number, tnp.isscalar(number), function) == (15, True, tnp.add)


def test_a_fitted_model_is_saved_and_used_by_another_process(daemon, tmp_path):
    setup = f"""
import pickle, sklearn, sklearn.linear_model, tensoryard.numpy as np
sklearn.set_config(array_api_dispatch=True)
path = {str(tmp_path / "model")!r}
"""
    fit = """
x = np.random.default_rng(0).normal(size=(50, 2))
model = sklearn.linear_model.Ridge(0, solver="svd").fit(x, x @ [2.0, -1.0] + 3)
pickle.dump(model, open(path, "wb"))
"""
    use = """
y = pickle.load(open(path, "rb")).predict(np.eye(2))
assert isinstance(y, np.ndarray) and np.allclose(y, [5, 2])
"""
    for code in (fit, use):
        run_python(setup + code, TENSORYARD_SERVER=daemon.tcp, SCIPY_ARRAY_API="1")


def test_the_two_namespaces_share_arrays_without_moving_them(session, no_downloads):
    a = tnp.arange(100.0).reshape(10, 10)
    session.store("grid", a.T)
    plain, loaded = ty.asarray(a), tnp.asarray(session.load("grid"))
    a[0] = loaded[0] = -1
    assert type(plain) is type(ty.sum(a)) is ty.Array
    assert type(plain + a) is type(a * plain) is tnp.ndarray
    assert (plain[0, 1].item(), session.load("grid")[0, 1].item(), loaded[1, 0]) == (1, 10, 1)
    assert ty.top_k(a[5], 1).values.item() == plain[a > 58][0].item() == 59


def test_new_arrays_go_beside_the_operands_when_no_session_is_current(daemon):
    session = ty.connect(daemon.tcp)
    a = tnp.asarray(session.put(np.arange(4.0)))
    assert tnp.interp(tnp.pad(a, 1), [0, 3], [0, 6]).tolist() == [0, 0, 2, 4, 6, 0]
    with pytest.raises(ValueError, match="no current session"):
        tnp.zeros(3)
    session.close()


def test_a_compiled_function_keeps_numpys_views(session):
    def relax(np, u, weights, steps):
        for _ in range(steps):
            inner = u[1:-1].T
            inner += np.diff(u, 2, axis=0).T * weights[0]
        return u.sum(), np.sort(u)[0]

    weights, host = tnp.asarray([0.25]), sample(ty.float64, (6, 8))
    compiled = ty.compile(lambda u: relax(tnp, u, weights, 3))
    ours = tnp.asarray(host)
    for part, weight in [(np.s_[:], 0.25), (np.s_[:, ::-1], 0.1), (np.s_[...], 0.2)]:
        weights[0] = weight
        total, row = compiled(ours if part is ... else ours[part])
        expected = relax(np, host[part], [weight], 3)
        assert (type(row), tnp.isscalar(total)) == (tnp.ndarray, True)
        np.testing.assert_allclose([total.item(), *row.tolist()], [expected[0], *expected[1]])
        np.testing.assert_allclose([float(x) for x in ours.flat], host.ravel())


def test_a_trace_names_a_function_that_only_numpy_runs(session):
    with pytest.raises(ty.TraceError, match=r"subtract\.reduce has to run in NumPy, but .* traced"):
        ty.compile(lambda a: tnp.subtract.reduce(a))(tnp.arange(3.0))


def test_a_compiled_function_updates_through_masks_and_reduces_segments(session):
    def work(np, a):
        m = a > 0
        a[m] += 1
        a[~m] -= a[~m].mean()
        np.maximum.at(a, np.arange(9) % 2, a[::-1].copy())
        functions = np.add, np.minimum, np.multiply, np.fmax
        return [f.reduceat(a, i) for f in functions for i in ([0, 2, 7], [0, 4], [5, 1, 3])]

    host = sample(ty.float64, 9)
    ours = tnp.asarray(host)
    for pair in zip(ty.compile(lambda a: work(tnp, a))(ours), work(np, host), strict=True):
        np.testing.assert_allclose(*pair)
    np.testing.assert_allclose(ours, host)


def test_an_extreme_is_taken_before_a_value_wraps(session):
    a = tnp.zeros(1, np.int8)
    with pytest.warns(tnp.FallbackWarning):
        tnp.maximum.at(a, [0, 0], tnp.asarray([5, 200], np.uint8))
    assert a.tolist() == [-56]


def test_loops_in_the_daemon_take_these_arrays(session):
    def body(i, state):
        total, a = state
        a[i] = a[i - 1] * 2 + i
        return total + a[i], a

    total, a = ty.fori_loop(1, 5, body, (0.0, tnp.ones(5, "float32")))
    assert (float(total), a.tolist(), a.dtype) == (72, [1, 3, 8, 19, 42], np.float32)
    halved = ty.while_loop(lambda x: x.max() > 1, lambda x: x / 2, a)
    assert ty.cond(halved.sum() > 1, lambda x: x[-1:], lambda x: x[:1], halved) == 42 / 64


def test_narrow_floats_keep_their_dtype(session):
    host = sample(ty.bfloat16, (4, 5))
    a = tnp.asarray(host)
    with warnings.catch_warnings(action="ignore"):
        for ours, theirs in [(a + a, host + host), (a * 2, host * 2), (a[1:].T, host[1:].T)]:
            assert (ours.dtype, ours.tobytes()) == (theirs.dtype, theirs.tobytes())
    assert a.sum(0).dtype == ty.bfloat16


def test_labelled_containers_keep_their_own_rules(session):
    series = pd.Series([1.0, np.nan, 3.0], index=[2, 1, 0])
    assert (tnp.mean(series), tnp.argmax(series), tnp.amax(series)) == (2, 2, 3)
    pd.testing.assert_series_equal(tnp.log(series), np.log(series))
    pd.testing.assert_series_equal(tnp.add(tnp.arange(3), series), np.arange(3) + series)
    field = xr.DataArray(tnp.asarray([[1.0, 2], [3, 4]]), dims=("y", "x"))
    difference = tnp.abs(field.T) - field
    assert (type(difference.data), difference.data.tolist()) == (tnp.ndarray, [[0, 0], [0, 0]])
    assert type(tnp.asarray(series)) is type(tnp.concatenate([series, series])) is tnp.ndarray


def test_scalars_are_numbers_of_their_kind(session):
    whole, real = tnp.arange(3).sum(), tnp.ones(3)[0]
    assert isinstance(whole, numbers.Integral)
    assert isinstance(real, numbers.Real)
    assert not isinstance(real, numbers.Integral)
    assert not isinstance(tnp.ones(3), numbers.Number)


def test_writes_that_numpy_would_make_elsewhere_are_not_lost(session):
    rows = tnp.arange(40).reshape(20, 2)
    with pytest.warns(tnp.FallbackWarning):
        tnp.random.RandomState(0).shuffle(rows)
    expected = np.arange(40).reshape(20, 2)
    np.random.RandomState(0).shuffle(expected)
    tnp.testing.assert_equal(rows, expected)
    with pytest.raises(AssertionError):
        tnp.testing.assert_equal(rows, expected + 1)
    with pytest.raises(TypeError, match="nditer cannot write"):
        tnp.nditer(rows, op_flags=["readwrite"])
    with pytest.warns(tnp.FallbackWarning, match="nditer"):
        assert sum(tnp.nditer(rows)) == 780
    host = np.array([np.nan, 1])
    tnp.nan_to_num(host, copy=False)
    assert host.tolist() == [0, 1]
    with pytest.raises(AttributeError):
        rows.dtype = np.float64


def test_the_other_byte_order_is_numpys_to_hold(session):
    with pytest.warns(tnp.FallbackWarning):
        assert tnp.arange(2).astype(">i2").tobytes() == b"\0\0\0\1"
    assert tnp.asarray(np.arange(2, dtype=">i2")).tolist() == [0, 1]


def test_multi_dot_takes_a_vector_first(session):
    with session:
        # The product of two of these would be beyond the daemon's memory limit.
        a = tnp.broadcast_to(tnp.ones(20_000), (20_000, 20_000))
        for chain in ([a, a, a[0]], [a[0], a, a]):
            assert_same(tnp.linalg.multi_dot(chain).numpy(), np.full(20_000, 4e8))


def test_contractions_of_windows_that_must_be_copied(session):
    images, kernels = (np.random.default_rng(0).integers(0, 9, (n, 2, 9, 3 * n)) for n in (4, 1))
    kernels = kernels.reshape(3, 2, 3, 3)

    def convolved(xp):
        windows = xp.lib.stride_tricks.sliding_window_view(xp.asarray(images), (3, 3), (2, 3))
        return (
            xp.einsum("nchwij,ocij->nohw", windows, kernels),
            xp.einsum("ocij,nchwij->cnohw", kernels, windows),
            xp.tensordot(windows, kernels, ((1, 4, 5), (1, 2, 3))),
            xp.tensordot(kernels, windows, ((1, 2, 3), (1, 4, 5))),
        )

    with session:
        for found, expected in zip(convolved(tnp), convolved(np), strict=True):
            assert_same(found.numpy(), expected)


def test_the_power_of_a_half_is_a_square_root(session):
    x = np.array([-np.inf, -0.0, 2, np.inf], np.float32)
    with session, np.errstate(invalid="ignore"):
        found = (tnp.asarray(x) ** 0.5).numpy()
        np.testing.assert_array_equal(found, x**0.5, strict=True)
        assert np.signbit(found[1])


def test_a_compiled_interpolation_takes_any_lengths(session):
    x, knots = np.linspace(-1, 6, 15), np.arange(5.0)
    with session:
        squares = ty.compile(lambda x, knots: tnp.interp(x, knots, knots**2))
        session.store("squares", squares.trace(np.zeros(4), np.arange(3.0)))
        found = session.call("squares", x, knots).numpy()
    np.testing.assert_array_equal(found, np.interp(x, knots, knots**2), strict=True)
