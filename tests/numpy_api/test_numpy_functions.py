"""Each function of tensoryard.numpy beside NumPy's own."""

import builtins
import inspect
import itertools
import warnings

import numpy as np
import pytest
from numpy_calls import CALLS, REFUSED, operands

import tensoryard as ty
import tensoryard.numpy as tnp
from tensoryard.numpy._registry import OURS

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.filterwarnings("error::tensoryard.numpy.FallbackWarning"),
]

FUNCTIONS = {theirs: ours for theirs, ours in OURS.items() if not isinstance(ours, tnp.ufunc)}
UFUNCS = {theirs.__name__: ours for theirs, ours in OURS.items() if theirs not in FUNCTIONS}


class Names(dict):
    """A call's operands, made on first use, and then a namespace's names."""

    def __init__(self, namespace):
        self._namespace, self._samples = namespace, operands()

    def __missing__(self, name):
        if name in self._samples:
            return self.setdefault(name, self._namespace.asarray(self._samples[name]))
        if name in ("bool", "bytes", "int", "float") or not hasattr(self._namespace, name):
            return getattr(builtins, name)
        return getattr(self._namespace, name)


def assert_alike(ours, theirs, roundings=200):
    if isinstance(theirs, (tuple, list)):
        assert isinstance(ours, tuple if isinstance(theirs, tuple) else list)
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair, roundings)
    elif not isinstance(theirs, (np.ndarray, np.generic)):
        assert ours == theirs
    else:
        assert isinstance(ours, (tnp.ndarray, np.generic))
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert tnp.isscalar(ours) == np.isscalar(theirs)
        if theirs.dtype.kind in "biu":
            np.testing.assert_array_equal(np.asarray(ours), theirs)
            return
        bound = float(np.finfo(theirs.dtype).eps) * (roundings if theirs.itemsize > 2 else 4)
        scale = np.abs(theirs, where=np.isfinite(theirs), out=np.zeros(theirs.shape)).max(initial=0)
        np.testing.assert_allclose(np.asarray(ours), theirs, rtol=bound, atol=bound * min(scale, 1))


def assert_same_operands(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name in theirs:
        assert_alike(ours[name], theirs[name])


@pytest.mark.parametrize("family", CALLS)
@pytest.mark.parametrize("served_by", ["daemon", "gpu_daemon"])
def test_calls_give_numpys_results(request, served_by, family):
    failures = []
    with ty.connect(request.getfixturevalue(served_by).unix):
        for call in CALLS[family]:
            ours, theirs = Names(tnp), Names(np)
            expected = eval(call, {}, theirs)
            try:
                assert_alike(eval(call, {}, ours), expected)
                assert_same_operands(ours, theirs)
            except Exception as error:
                failures.append(f"{call}: {error!r:.400}")
    assert not failures, "\n".join(failures)


def test_bad_calls_raise_numpys_errors_and_change_nothing(session):
    kinds = (np.linalg.LinAlgError, IndexError, ValueError, TypeError, ArithmeticError, Exception)
    failures = []
    for call in REFUSED:
        ours, theirs = Names(tnp), Names(np)
        with pytest.raises(kinds) as expected:
            eval(call, {}, theirs)
        try:
            eval(call, {}, ours)
            failures.append(f"{call}: no error")
        except Exception as error:
            if not isinstance(error, next(each for each in kinds if expected.errisinstance(each))):
                failures.append(f"{call}: {error!r}, and not {expected.value!r}")
        assert_same_operands(ours, theirs)
    session.sync()
    assert not failures, "\n".join(failures)


def test_every_function_has_a_call():
    def named_by(call):
        path = compile(call, "", "eval").co_names
        modules = [tnp, tnp.linalg, tnp.fft, tnp.lib.stride_tricks]
        chosen = [each for each in modules[1:] if each.__name__.rpartition(".")[2] in path]
        names = [name for name in path if name != "bytes"]
        return [getattr(each, name, None) for each in chosen or [tnp] for name in names]

    called = [each for calls in CALLS.values() for call in calls for each in named_by(call)]
    called.append(tnp.nditer)  # It runs in NumPy, and has a test of its own.
    assert [
        each.__name__ for each in FUNCTIONS.values() if not any(each is c for c in called)
    ] == []


def test_arguments_have_numpys_names_and_places():
    for theirs, ours in FUNCTIONS.items():
        # The Array API names the bounds of clip otherwise, and ours takes both spellings.
        if theirs in (np.clip, np.nditer) or isinstance(theirs, str):
            continue
        own, wanted = (inspect.signature(each).parameters.values() for each in (ours, theirs))
        for mine, its in zip(own, wanted, strict=False):
            if mine.kind is not mine.KEYWORD_ONLY and its.kind is its.POSITIONAL_OR_KEYWORD:
                assert mine.name == its.name, ours.__name__


def samples_of(dtype):
    rng = np.random.default_rng(3)
    if dtype.kind in "fc":
        values = [*rng.normal(size=9) * 3, 0.5, 2.5, -1.0, 0.0, np.nan, np.inf, -np.inf]
        return np.array(values if dtype.kind == "f" else rng.normal(size=(16, 2)) @ [1, 1j], dtype)
    return rng.integers(0 if dtype.kind in "bu" else -6, 2 if dtype.kind == "b" else 7, 16).astype(
        dtype
    )


def runs_in_numpy(name, dtypes):
    return name in ("spacing", "isnat") or (name == "nextafter" and dtypes[0].itemsize <= 2)


@pytest.mark.filterwarnings("error::tensoryard.numpy.FallbackWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "name", ["less", "less_equal", "greater", "greater_equal", "maximum", "minimum", "fmax", "fmin"]
)
def test_complex_numbers_are_ordered_as_in_numpy(session, name):
    parts = [-np.inf, -1, 0, 2, np.inf, np.nan]
    z = np.array(list(itertools.product(parts, parts))).view(complex)
    found = getattr(tnp, name)(tnp.asarray(z), z.T).numpy()
    expected = getattr(np, name)(z, z.T)
    np.testing.assert_array_equal([found.real, found.imag], [expected.real, expected.imag])


@pytest.mark.parametrize("name", sorted(name for name, f in UFUNCS.items() if not f.signature))
def test_ufuncs_promote_and_compute_as_numpys(session, name):
    samples = [samples_of(np.dtype(code)) for code in "?bBilLefdFD"]
    pairs = [(x, session.put(x), y, session.put(y)) for x in samples for y in [x[::-1]]]
    ours, theirs = UFUNCS[name], getattr(np, name)
    firsts = [(x, tnp.asarray(own)) for x, own, _, _ in pairs]
    seconds = [(y, tnp.asarray(own)) for _, _, y, own in pairs] + [(n, n) for n in (2, 1.5, 2j)]
    taken = 0
    for chosen in itertools.product(*[firsts, seconds][: theirs.nin]):
        hosts, residents = zip(*chosen, strict=True)
        try:
            expected = theirs(*hosts)
        except TypeError:
            with pytest.raises(TypeError), warnings.catch_warnings(action="ignore"):
                ours(*residents)
            continue
        except ValueError:
            continue  # An integer's negative power, which the daemon reports at the first read.
        is_exempt = runs_in_numpy(name, [np.asarray(x).dtype for x in hosts])
        with warnings.catch_warnings():
            if is_exempt:
                warnings.simplefilter("ignore", tnp.FallbackWarning)
            actual = ours(*residents)
        # docs/numpy.md gives the special values for which we follow the Array API standard.
        is_ordinary = np.isfinite(hosts[0]) & np.isfinite(hosts[-1])
        if name == "reciprocal":
            is_ordinary &= hosts[0] != 0
        is_mixed = name == "power" and np.result_type(*hosts).kind == "c"
        keep = is_ordinary if name in ("floor_divide", "divmod", "reciprocal") or is_mixed else ...
        outcomes = zip(actual, expected, strict=True) if theirs.nout > 1 else [(actual, expected)]
        for got, wanted in outcomes:
            try:
                assert_alike(got[keep], wanted[keep], 64)
            except AssertionError as error:
                pytest.fail(f"{[np.asarray(x).dtype for x in hosts]}: {error}")
        taken += 1
    assert taken or name == "isnat"


def test_nan_to_num_in_place_changes_an_array_of_rank_0_but_no_scalar(session):
    array, number = tnp.asarray(np.nan), tnp.asarray([np.nan]).sum()
    assert tnp.nan_to_num(array, copy=False) == tnp.nan_to_num(number, copy=False) == 0
    assert array == 0
    assert tnp.isnan(number)


@pytest.mark.parametrize("code", "efd")
def test_frexp_and_ldexp_are_exact_over_the_whole_range(session, code):
    rng, limits = np.random.default_rng(0), np.finfo(code)
    x = np.frombuffer(rng.bytes(4000 * limits.bits // 8), code).copy()
    x[:1000] = rng.integers(-999, 999, 1000) * limits.smallest_subnormal
    x[:6] = 0, -0.0, np.inf, -np.inf, limits.max, limits.tiny
    exponents = rng.integers(-3 * limits.maxexp, 3 * limits.maxexp, len(x))
    exponents[::2] = limits.minexp - np.frexp(x[::2])[1] - rng.integers(0, limits.nmant + 3, 2000)
    found = *tnp.frexp(tnp.asarray(x)), tnp.ldexp(tnp.asarray(x), exponents)
    for ours, theirs in zip(found, (*np.frexp(x), np.ldexp(x, exponents)), strict=True):
        np.testing.assert_array_equal(ours.numpy(), theirs, strict=True)
        assert (np.signbit(ours.numpy()) == np.signbit(theirs))[~np.isnan(theirs)].all()


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin"])
def test_complex_extremes_go_by_the_real_part_and_then_the_imaginary(session, name, axis):
    rng = np.random.default_rng(0)
    for chance_of_nan in (0, 0.03):
        parts = rng.choice([-np.inf, -1, 0, 2, np.inf], (5, 3, 7, 2))
        parts[rng.random(parts.shape) < chance_of_nan] = np.nan
        z = parts.view(complex)[..., 0]
        for keepdims in (False, True):
            ours = getattr(tnp, name)(tnp.asarray(z), axis, keepdims=keepdims).numpy()
            theirs = getattr(np, name)(z, axis, keepdims=keepdims)
            for part in (np.real, np.imag):
                np.testing.assert_array_equal(part(ours), part(theirs), strict=True)


@pytest.mark.parametrize("kth", [0, 3, -1, -4, [1, 4], [-2, -5], [0, -1], 150])
@pytest.mark.parametrize(("shape", "axis"), [((70_000,), 0), ((220, 330), 1), ((330, 9, 25), 0)])
def test_argpartition_of_long_lines_is_a_permutation_that_partitions(session, shape, axis, kth):
    rng = np.random.default_rng(0)
    values = rng.integers(0, shape[axis], shape).astype(float)
    values.flat[rng.integers(0, values.size, 3)] = np.nan
    # Some of the indices that belong at either end lie at the front already.
    np.moveaxis(values, axis, 0)[1], np.moveaxis(values, axis, 0)[2] = -1, np.inf
    order = np.moveaxis(np.asarray(tnp.argpartition(tnp.asarray(values), kth, axis)), axis, -1)
    assert (np.sort(order) == np.arange(shape[axis])).all()
    parted = np.nan_to_num(np.take_along_axis(np.moveaxis(values, axis, -1), order, -1), nan=np.inf)
    for k in np.ravel(kth):
        assert (parted[..., :k] <= parted[..., k, None]).all()
        assert (parted[..., k:] >= parted[..., k, None]).all()


@pytest.mark.parametrize("blank", [0, 3, 10, 70])
def test_unique_wide_rows_whichever_column_first_tells_them_apart(session, blank):
    rng = np.random.default_rng(0)
    kinds = rng.integers(0, 50, (40, 80)).astype(float)
    kinds[:, :blank] = 1
    rows = kinds[rng.integers(0, len(kinds), 200)]
    with_nan = rows.copy()
    with_nan[::7, 0] = np.nan
    for x in (rows, rows.astype(np.uint8), with_nan):
        found = tnp.unique(tnp.asarray(x), True, True, True, axis=0)
        for ours, theirs in zip(found, np.unique(x, True, True, True, axis=0), strict=True):
            np.testing.assert_array_equal(ours, theirs)
