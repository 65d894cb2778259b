"""The namespace: each case is one program, run by us and by NumPy."""

import numpy as np
import pytest

import tensoryard as ty
from harness import assert_same, epsilon, run_python, sample

# x is 5 x 6 x 7, v a vector, and i a vector of indices.
EXACT = """
xp.arange(3, -8, -2); xp.arange(0.5, 3); xp.linspace(1, 2, 5); xp.eye(3, 5, k=1)
xp.full((2, 0), 3); xp.ones_like(x); xp.zeros(3, dtype=xp.int8); xp.tril(x, k=-1); xp.triu(x, k=2)
xp.meshgrid(v, v[:2], v[:3]); xp.meshgrid(v, v[:2], indexing="ij"); xp.broadcast_arrays(x, v)
xp.expand_dims(x, axis=(0, -1)); xp.squeeze(x[:1], axis=0); xp.flip(x); xp.flip(x, axis=1)
xp.moveaxis(x, (0, 1), (-1, 0)); xp.roll(x, 9); xp.roll(x, (1, -2), axis=(0, 2)); xp.tile(x, (2, 1))
xp.stack([x, x[::-1]], axis=2); xp.unstack(x, axis=1); xp.repeat(x, 2); xp.repeat(x, i, axis=2)
xp.take(x, i, axis=1); xp.take_along_axis(x, xp.reshape(i, (1, 1, 7)), axis=1)
xp.all(x, axis=0); xp.any(x, axis=(0, 2), keepdims=True); xp.count_nonzero(x, axis=-1)
xp.nonzero(x); xp.linalg.diagonal(x, offset=-2); xp.matrix_transpose(x); xp.isin(x, x[0])
"""
ORDERED = """
xp.max(x); xp.min(x, axis=(0, 2)); xp.argmax(x); xp.argmin(x, axis=1, keepdims=True)
xp.sort(x, axis=0); xp.argsort(x, axis=1, stable=True); xp.unique_all(x); xp.unique_counts(x)
xp.sort(xp.unique_values(x)); xp.unique_inverse(x); xp.searchsorted(xp.sort(v), x, side="right")
"""
ROUNDED = """
xp.sum(x); xp.sum(x, axis=1); xp.prod(x, axis=(0,)); xp.mean(x, axis=(0, 2)); xp.var(x, axis=0)
xp.std(x, correction=1); xp.cumulative_sum(x, axis=1, include_initial=True); xp.cumulative_prod(v)
xp.diff(x, n=2, axis=1, append=x); xp.vecdot(x, v); xp.tensordot(x, x, axes=((0, 2), (0, 2)))
xp.linalg.outer(v, v); xp.linalg.cross(x[..., :3], v[:3]); xp.linalg.trace(x, offset=1)
xp.linalg.vector_norm(x); xp.linalg.vector_norm(x, axis=1, ord=3); xp.linalg.matrix_norm(x)
xp.linalg.vector_norm(v, ord=-xp.inf); xp.linalg.matrix_norm(x, ord=1, keepdims=True)
xp.linalg.matrix_norm(x, ord="nuc"); xp.linalg.matrix_norm(x, ord=-2)
xp.fft.fft(x); xp.fft.ifft(x, n=67, axis=0, norm="ortho"); xp.fft.fftn(x); xp.fft.hfft(x)
xp.fft.ifftn(x, s=(4, 12), axes=(0, 1)); xp.fft.rfftn(xp.real(x)); xp.fft.irfftn(x)
xp.fft.rfft(xp.real(x), n=1000); xp.fft.irfft(x, n=9); xp.fft.ihfft(xp.real(x), norm="forward")
xp.fft.fftshift(x); xp.fft.ifftshift(x, axes=2); xp.fft.fftfreq(7, d=0.5); xp.fft.rfftfreq(8)
"""


def programs(text):
    return text.strip().replace("\n", "; ").split("; ")


def both(session, program, x):
    operands = {"x": x, "v": x[1, 2], "i": np.array([3, 0, 2, 2, 1, 0, 4])}
    resident = {name: session.put(value) for name, value in operands.items()}
    ours, theirs = eval(program, {"xp": ty, **resident}), eval(program, {"xp": np, **operands})
    return zip(ours, theirs, strict=True) if isinstance(ours, tuple) else [(ours, theirs)]


@pytest.mark.parametrize("program", programs(EXACT))
def test_moving_values(session, program):
    for dtype in (ty.bool, ty.int16, ty.float16, ty.complex128):
        for ours, theirs in both(session, program, sample(dtype, (5, 6, 7))):
            assert_same(ours, theirs)


@pytest.mark.parametrize("program", programs(ORDERED))
def test_ordering_values(session, program):
    for dtype in (ty.int8, ty.uint64, ty.float16, ty.float32, ty.float64):
        for ours, theirs in both(session, program, sample(ty.int8, (5, 6, 7)).astype(dtype)):
            assert_same(ours, theirs)


def sizes_of_terms(program, x, expected):
    """What each element's rounding is relative to: the size of the terms that went into it."""
    if "fft" in program and "shift" not in program and "freq" not in program:
        # Every term of a transform goes into every element.
        return np.sqrt(np.mean(np.abs(expected) ** 2))
    if "ord=-2" in program:
        return np.linalg.matrix_norm(x, ord=2)
    if "diff" in program or "cross" in program:
        return np.abs(expected) + np.abs(x).mean() ** (2 if "cross" in program else 1)
    if any(name in program for name in ("sum", "mean", "dot", "trace")):
        return eval(program, {"xp": np, "x": np.abs(x), "v": np.abs(x[1, 2])})
    return np.abs(expected)


@pytest.mark.parametrize("program", programs(ROUNDED))
def test_computing_values(session, program):
    for dtype in (ty.int32, ty.float32, ty.float64, ty.complex64):
        x = sample(dtype, (5, 6, 7))
        for ours, theirs in both(session, program, x):
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            bound = 16 * epsilon(theirs.dtype) * sizes_of_terms(program, x, theirs)
            assert (np.abs(ours.numpy() - theirs) <= bound).all()


@pytest.mark.parametrize("dtype", [ty.int16, ty.float16, ty.float32, ty.float64], ids=str)
def test_long_lines_with_ties_and_nan(session, dtype):
    x = np.round(100 * sample(ty.float64, 700_001)).astype(dtype)
    if dtype.kind == "f":
        x[[5, 600_000, 77]] = np.nan, -np.nan, np.inf
    a = session.put(x)
    # NumPy's unstable sort misorders float16 on some AVX-512 processors.
    np.testing.assert_array_equal(ty.sort(a), np.sort(x, stable=True))
    assert_same(ty.argsort(a), np.argsort(x, stable=True))
    assert (int(ty.argmax(a)), int(ty.argmin(a))) == (np.argmax(x), np.argmin(x))
    np.testing.assert_array_equal(ty.max(a), x.max())
    for largest in (True, False):
        values, indices = ty.top_k(a[100:600_000], 50, largest=largest)
        expected = np.argsort(x[100:600_000] * (-1 if largest else 1), stable=True)[:50]
        assert_same(indices, expected)
        np.testing.assert_array_equal(values, x[100:][expected])


@pytest.mark.parametrize("dtype", [ty.int8, ty.uint16, ty.int64, ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize("inner", [1, 4])
def test_one_term_anywhere_decides_a_reduction(session, dtype, inner):
    places = [0, 31, 63, 64, 255, 256, 1023, 1024, 4096, 16_383, 16_384, 65_536, 69_990, 70_000]
    x = np.ones((len(places), 70_001, inner), dtype)
    for term in [0, 3, *([np.nan] if dtype.kind == "f" else [])]:
        x[np.arange(len(places)), places, -1] = term
        a = session.put(x)
        for op in ("sum", "prod", "max", "min"):
            np.testing.assert_array_equal(getattr(ty, op)(a, axis=1), getattr(np, op)(x, axis=1))


@pytest.mark.parametrize("columns", [1, 3])
def test_long_sums_are_pairwise_and_the_same_on_any_number_of_threads(columns):
    sums = []
    for threads in (1, 3):
        with ty.local(device="cpu", threads=threads):
            x = ty.random.uniform((1 << 22, columns), seed=5, dtype=ty.float32)
            sums.append(ty.sum(x, axis=0).numpy())
            np.testing.assert_allclose(sums[-1], x.numpy().sum(0, np.float64), rtol=3e-7)
    assert_same(*sums)


def test_norms_do_not_overflow(session):
    for scale in (1e-30, 1e30):
        x = np.array([3, 4], np.float32) * np.float32(scale)
        assert float(ty.linalg.vector_norm(x)) == pytest.approx(5 * scale, rel=1e-6, abs=0)


def test_random_numbers_follow_their_laws_and_their_seeds(session):
    from scipy import stats

    for dtype in (ty.float32, ty.float64):
        assert (
            stats.kstest(ty.random.uniform(50_000, seed=1, dtype=dtype).numpy(), "uniform").pvalue
            > 0.001
        )
        assert (
            stats.kstest(ty.random.normal(50_000, seed=1, dtype=dtype).numpy(), "norm").pvalue
            > 0.001
        )
    assert ty.max(ty.random.uniform(50_000, seed=1, dtype=ty.bfloat16)) < 1
    values, counts = ty.unique_counts(ty.random.integers(-3, 4, 70_000, seed=1))
    assert_same(values, np.arange(-3, 4))
    assert stats.chisquare(counts.numpy()).pvalue > 0.001
    first, again, other = (ty.random.permutation(1000, seed=seed) for seed in (1, 1, 2))
    assert_same(first, again)
    assert_same(ty.sort(other), np.arange(1000))
    assert ty.count_nonzero(first == other) < 10


def test_scikit_learn_runs_on_our_arrays(daemon):
    code = """
import sklearn
from sklearn import datasets, decomposition, discriminant_analysis, linear_model, preprocessing
x, y = datasets.load_wine(return_X_y=True)
models = [
    decomposition.PCA(3, svd_solver="full"),
    decomposition.PCA(3, svd_solver="covariance_eigh"),
    linear_model.Ridge(solver="svd"),
    discriminant_analysis.LinearDiscriminantAnalysis(),
    preprocessing.StandardScaler(),
    preprocessing.MinMaxScaler(),
    preprocessing.MaxAbsScaler(),
    preprocessing.Normalizer(),
]
def use(model, x, y):
    fitted = sklearn.clone(model).fit(x, y)
    return getattr(fitted, "predict_proba", getattr(fitted, "predict", None) or fitted.transform)(x)
for model in models:
    expected = use(model, x, y)
    with sklearn.config_context(array_api_dispatch=True):
        actual = use(model, ty.asarray(x), ty.asarray(y))
    assert isinstance(actual, ty.Array), model
    np.testing.assert_allclose(actual, expected, rtol=1e-7, atol=1e-8, err_msg=str(model))
print(len(models))
"""
    assert run_python(code, SCIPY_ARRAY_API="1", TENSORYARD_SERVER=daemon.tcp) == "8\n"
