"""An Array's methods give what NumPy's do, and NumPy's functions still give NumPy's arrays."""

import numpy as np
import pytest

import tensoryard as ty
from harness import assert_same, epsilon, sample, used_bytes

ANY_DTYPE = [
    "a.sum()", "a.sum(1)", "a.sum((0, 2), None, None, True)", "a.sum(dtype=np.complex128)",
    "a[0].prod(axis=-1)", "a.mean()", "a.mean(0, keepdims=True)", "a.var()", "a.var(1, ddof=1)",
    "a.std(axis=(0, 1))", "a.std(ddof=2)", "a.any()", "a.any(1)", "a.all(0, keepdims=True)",
    "a.cumsum()", "a.cumsum(1)", "a.cumprod(0)", "a[0, 0].cumprod()", "a[0, 0, 0, ...].cumsum()",
    "a.reshape(6, 4)", "a.reshape((-1, 3))", "a.reshape(-1)", "a.reshape([4, 6], order='F')",
    "a.reshape(np.array([2, 12]))", "a[:1, 0, 0].reshape(())", "a.reshape(24, copy=True)",
    "a.ravel()", "a.ravel('F')", "a.T.flatten()", "a.flatten(order='F')", "a.copy()",
    "a[::-1, 1].copy()", "a.transpose()", "a.transpose(None)", "a.transpose(1, 0, 2)",
    "a.transpose((2, 0, -2))", "a[0, 0].transpose(0)", "a.swapaxes(0, -1)", "a.swapaxes(1, 1)",
    "a[:1, :, None].squeeze()", "a[:1, :1].squeeze(1)", "a.squeeze()", "a.astype(complex)",
    "a.astype('bool')", "a.astype(a.dtype, casting='no', copy=False)", "a.conj()", "a.conjugate()",
    "a.real", "a.imag", "a.dot(a[0, 0])", "a.dot(a[0].T)", "a.dot(a.mT)", "a[0, 0].dot(a.mT)",
    "a[0, 0].dot(a[0, 1])", "a.dot(a[0, 0, 0])", "a.take([0, 23, -1])", "a.take(5)", "a.take([])",
    "a.take(1, axis=1)", "a.take([[0, 1], [2, 0]], -2)", "a.take([True, False], 2)",
    "a.take([-9, 9], 1, mode='wrap')", "a.take([-9, 9], 1, mode='clip')", "a.repeat(2)",
    "a.repeat([1, 0, 2], axis=1)", "a.repeat(np.int64(2), 0)", "a.nonzero()[1]", "a.diagonal()",
    "a.diagonal(1, 2, 1)", "a.diagonal(offset=-1, axis1=-1, axis2=0)", "a.trace()",
    "a.trace(1, 1, 2)",
]  # fmt: skip
ORDERED = [
    "a.min()", "a.max(1)", "a.max((0, 1), keepdims=True)", "a.argmax()", "a.argmin(1)",
    "a.argmax(-1, keepdims=True)", "a.argsort(kind='stable')", "a.argsort(0, 'stable')",
    "a.argsort(None, stable=True)", "a.clip(0.25, 0.5)", "a.clip(max=a[0])", "a.clip(1, 0)",
    "a.mean(dtype=np.float32)", "a.var(0, np.float64)", "a.cumsum(0, float)",
    "a.take(a.argmax(0), mode='wrap')", "a.take(a.argmax())", "a.dot(2.5 * a[0, 0])",
]  # fmt: skip
NUMERIC = ["a.round()", "a.round(2)", "(a * 7).round(-1)"]
CASES = {
    ty.float64: ANY_DTYPE + ORDERED + NUMERIC,
    ty.float32: ANY_DTYPE + ORDERED + NUMERIC,
    ty.int16: [*ANY_DTYPE, *ORDERED, *NUMERIC, "a.clip(-10**6, 3)", "a.clip(3, 10**6)"],
    ty.complex128: ANY_DTYPE + NUMERIC,
    # NumPy takes the conjugate of bools as int8.
    ty.bool: [each for each in ANY_DTYPE + ORDERED if "conj" not in each],
}


@pytest.mark.parametrize("dtype", CASES, ids=str)
def test_the_methods_give_numpys_results(session, dtype):
    x = sample(dtype, (2, 3, 4))
    a = session.put(x)
    for code in CASES[dtype]:
        ours, theirs = (eval(code, {"a": each, "np": np}) for each in (a, x))
        assert isinstance(ours, ty.Array), code
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), code
        tolerance = 16 * max(epsilon(dtype), epsilon(theirs.dtype))
        np.testing.assert_allclose(ours.numpy(), theirs, tolerance, tolerance, err_msg=code)
    assert (a.tolist(), a[0, 0, 0].tolist()) == (x.tolist(), x[0, 0, 0].tolist())
    assert a.itemsize == x.itemsize


@pytest.mark.parametrize("dtype", [ty.float16, ty.float32, ty.float64], ids=str)
def test_rounding_has_numpys_bits(session, dtype):
    x = (np.arange(-999, 1000) / 200).astype(dtype)
    for decimals in (-1, 0, 1, 2):
        assert_same(session.put(x).round(decimals), x.round(decimals))
    assert session.put(np.array([1.26], ty.bfloat16)).round(1).dtype == ty.bfloat16


def test_sort_and_fill_change_the_array(session):
    x = sample(ty.float64, (3, 4))
    a = session.put(x)
    assert a.sort(axis=0) is None
    x.sort(axis=0)
    assert_same(a, x)
    assert_same(a[:, 0].searchsorted(x, "right"), x[:, 0].searchsorted(x, "right"))
    a.fill(3)
    assert_same(a, np.full((3, 4), 3.0))


def test_out_receives_the_result(session):
    a, out = ty.ones((2, 3)), ty.zeros(3, dtype=ty.float32)
    assert a.sum(0, out=out) is out
    assert_same(out, np.full(3, 2, np.float32))
    assert a.clip(2, 5, out=a) is a
    assert_same(a, np.full((2, 3), 2.0))


def test_a_copy_of_a_view_does_not_hold_its_source(session):
    part = session.put(np.ones(1 << 17))[:4].copy()
    session.sync()
    assert used_bytes(session) < 1 << 16
    assert part.tolist() == [1] * 4


@pytest.mark.parametrize(
    ("code", "error", "words"),
    [
        ("a.swapaxes(0, 2)", IndexError, "axis 2 is out of range"),
        ("a.take([6])", IndexError, "index 6"),
        ("a.take([0.5])", IndexError, "integers"),
        ("a.take([0], mode='mirror')", ValueError, "'mirror'"),
        ("a.reshape()", TypeError, "needs a shape"),
        ("a.reshape(4)", ValueError, "4"),
        ("a.ravel('Z')", ValueError, "'Z'"),
        ("a.astype(int, casting='safe')", TypeError, "float64 to int64"),
        ("a.diagonal(0, 1, -1)", ValueError, "must differ"),
        ("a.sum(out=a)", ValueError, "does not fit"),
        ("a.sum(out=a.numpy())", TypeError, "got ndarray"),
    ],
)
def test_a_wrong_argument_is_named(session, code, error, words):
    with pytest.raises(error, match=words) as raised:
        eval(code, {"a": ty.ones((2, 3))})
    assert isinstance(raised.value, ty.Error)


def test_the_methods_work_in_a_trace(session):
    def standardized(a, k):
        centred = (a - a.mean(0)) / a.std(0, ddof=1)
        return centred.clip(-1, 1).T.reshape(-1).cumsum().round(3) * k.real + k.imag

    x = sample(ty.float32, (5, 3))
    ours = ty.compile(standardized)(session.put(x), 2.0)
    assert ours.dtype == ty.float32
    np.testing.assert_allclose(ours.numpy(), standardized(x, 2.0), atol=1e-6)


NUMPY_CALLS = [
    *(f"np.{name}(a)" for name in [
        "sum", "prod", "mean", "std", "var", "min", "max", "amin", "amax", "any", "all", "argmax",
        "argmin", "cumsum", "cumprod", "transpose", "squeeze", "ravel", "round", "around", "real",
        "imag", "conj", "copy", "argsort", "sort", "diagonal", "trace", "nonzero", "ptp", "median",
        "nansum", "nanmean", "nanmax", "nanstd", "average", "argwhere", "flatnonzero", "isreal",
        "angle", "unique", "count_nonzero", "linalg.norm", "ma.sum", "ma.mean", "shape", "size",
    ]),
    "np.sum(a, axis=0, keepdims=True)", "np.sum(a, where=np.eye(3, dtype=bool), initial=2)",
    "np.mean(a, 1, out=np.empty(3))", "np.std(a, ddof=1)", "np.reshape(a, -1)", "np.round(a, 2)",
    "np.clip(a, 0, 1)", "np.take(a, [1, 2])", "np.repeat(a, 2)", "np.swapaxes(a, 0, 1)",
    "np.moveaxis(a, 0, 1)", "np.dot(a, a)", "np.searchsorted(a[0], 0)",
]  # fmt: skip


def test_numpys_functions_still_give_numpys_results(session):
    x = sample(ty.float64, (3, 3))
    a = session.put(x)
    for code in NUMPY_CALLS:
        ours, theirs = (eval(code, {"a": each, "np": np}) for each in (a, x))
        assert type(ours) is type(theirs), code
        assert not isinstance(ours, tuple) or type(ours[0]) is type(theirs[0]), code
        np.testing.assert_array_equal(ours, theirs, err_msg=code)
    # A function of ours that NumPy calls back has the methods.
    assert np.fromfunction(lambda i: i + float(a.max()), (1,)) == x.max()


def test_dask_still_takes_an_array_as_a_source_of_numpy_chunks(session):
    da = pytest.importorskip("dask.array")
    x = sample(ty.float64, (4, 4))
    total = (
        da.from_array(session.put(x), chunks=2, name=False).sum(axis=0).compute(scheduler="sync")
    )
    assert type(total) is np.ndarray
    np.testing.assert_allclose(total, x.sum(axis=0))
