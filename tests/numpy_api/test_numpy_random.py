"""The distributions of tensoryard.numpy.random, against SciPy's. The seeds are fixed."""

import pickle

import numpy as np
import pytest
from scipy import stats

import tensoryard as ty
import tensoryard.numpy as tnp

pytestmark = pytest.mark.filterwarnings("error::tensoryard.numpy.FallbackWarning")

COUNT = 20_000


@pytest.fixture
def rng(session):
    return tnp.random.default_rng(7)


@pytest.mark.parametrize(
    ("method", "parameters", "distribution"),
    [
        ("random", (), stats.uniform()),
        ("uniform", (-2, 6), stats.uniform(-2, 8)),
        ("standard_normal", (), stats.norm()),
        ("normal", (3, 0.5), stats.norm(3, 0.5)),
        ("lognormal", (0, 0.5), stats.lognorm(0.5)),
        ("standard_exponential", (), stats.expon()),
        ("exponential", (4,), stats.expon(scale=4)),
    ],
)
def test_continuous_distributions(rng, method, parameters, distribution):
    values = getattr(rng, method)(*parameters, size=(COUNT // 4, 4))
    assert (type(values), values.dtype, values.shape) == (tnp.ndarray, np.float64, (COUNT // 4, 4))
    assert stats.kstest(values.numpy().ravel(), distribution.cdf).pvalue > 1e-4
    assert isinstance(getattr(rng, method)(*parameters), float)


def assert_drawn_with(values, chances):
    counts = np.bincount(np.ravel(np.asarray(values)), minlength=len(chances))
    assert stats.chisquare(counts, np.multiply(chances, counts.sum())).pvalue > 1e-4


def test_integers_and_choices(rng):
    chances = [0.1, 0.2, 0.7]
    assert_drawn_with(rng.integers(2, 6, COUNT, "int8", endpoint=True) - 2, [0.2] * 5)
    assert_drawn_with(rng.choice(4, COUNT), [0.25] * 4)
    assert_drawn_with(rng.choice([10, 11, 12], COUNT, p=chances) - 10, chances)
    assert_drawn_with([rng.choice(3, 2, False, chances)[0].item() for _ in range(200)], chances)
    assert rng.choice(4, 2, False, [0, 0, 1e-310, 1]).tolist() == [3, 2]
    assert sorted(rng.choice(9, 9, replace=False).tolist()) == list(range(9))
    assert rng.choice(tnp.eye(3), (2, 4), axis=1).shape == (3, 2, 4)


def test_a_sample_of_a_vast_population_is_distinct_and_even(rng):
    picks = rng.choice(1 << 50, COUNT, replace=False)
    assert len(tnp.unique(picks)) == COUNT
    assert_drawn_with(picks >> 48, [0.25] * 4)


def test_arrays_of_parameters(rng):
    covariance = [[2, 0.6], [0.6, 1]]
    pairs = rng.multivariate_normal([1, -1], covariance, COUNT)
    np.testing.assert_allclose(tnp.cov(pairs.T).numpy(), covariance, atol=0.06)
    means = rng.normal([0, 10], tnp.asarray([1, 0]), (COUNT, 2)).mean(0)
    np.testing.assert_allclose(means.numpy(), [0, 10], atol=0.03)


def test_shuffles_keep_the_values_and_reach_a_views_source(rng):
    a = tnp.arange(60).reshape(3, 20)
    rng.shuffle(a[1])
    host, lines = a.numpy(), rng.permuted(a, axis=1).numpy()
    assert (host[0].tolist(), sorted(host[1])) == (list(range(20)), list(range(20, 40)))
    assert host[1].tolist() != sorted(host[1])
    assert lines[0].tolist() != list(range(20))
    np.testing.assert_array_equal(np.sort(lines), np.sort(host))


def test_a_seed_gives_the_same_arrays_and_each_draw_new_ones(session):
    def draws(source):
        return [source.random(3).tolist(), source.random(3).tolist(), source.normal()]

    first, again, other = (draws(tnp.random.default_rng(seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert first[0] != first[1]
    tnp.random.seed(5)
    shared = [tnp.random.rand(2, 2).tolist(), tnp.random.randint(9, size=3).tolist()]
    tnp.random.seed(5)
    assert shared == [tnp.random.rand(2, 2).tolist(), tnp.random.randint(9, size=3).tolist()]


def test_other_distributions_are_drawn_by_numpy(rng):
    for source in (rng, tnp.random):
        with pytest.warns(tnp.FallbackWarning, match="poisson"):
            assert abs(source.poisson(3, COUNT).mean() - 3) < 0.1


@pytest.mark.parametrize(
    "call",
    [
        "normal(0, -1, 3)", "integers(5, 5, 3)", "integers(0, 300, 3, 'uint8')", "choice(0, 2)",
        "choice(3, 4, False)", "choice(2, 3, p=[0.5, 0.6])", "uniform([0, 1], 2, 3)",
        "multivariate_normal([0, 0], [[1, 2], [2, 1]], 3, 'raise')",
    ],
)  # fmt: skip
def test_bad_parameters_are_refused_as_in_numpy(rng, call):
    for source in (rng, np.random.default_rng(0)):
        with pytest.raises(ValueError, match=r"\w"):
            eval(f"source.{call}", {"source": source})


def test_scipy_follows_the_seeds(session):
    def draws():
        tnp.random.seed(3)
        rng = pickle.loads(pickle.dumps(tnp.random.default_rng(3)))
        return [np.asarray(stats.norm.rvs(size=2, random_state=x)).tolist() for x in (None, rng)]

    assert draws() == draws()


@pytest.mark.parametrize(
    "call",
    [
        "rng.normal(size=2)", "rng.normal()", "rng.integers(9)", "rng.poisson(50, 2)",
        "rng.choice(99, 2, False)", "rng.choice(9)", "random.rand()", "random.gamma(2)",
    ],
)  # fmt: skip
def test_a_program_does_not_freeze_a_draw(rng, call):
    with pytest.raises(ty.TraceError, match="repeat one draw"):
        ty.compile(lambda x: x + eval(call, {"rng": rng, "random": tnp.random}))(tnp.zeros(2))
