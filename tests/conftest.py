import contextlib
import gc
import os

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

import tensoryard as ty
from harness import Daemon, eventually, simulated_gpu, used_bytes, with_real_gpu
from raw_client import RawClient

# Every program that a test starts checks its own invariants.
os.environ["TENSORYARD_ASSERTIONS"] = "1"

# Only the shared daemons and the C++ tests use a real GPU. The other daemons are started to have
# their limits, names or sockets tested, and those tests count on the CPU.
os.environ["CUDA_VISIBLE_DEVICES"] = ""

# NumPy's idle threads would spin on the cores that the daemons and the other worker need. This
# limits only the references: the daemons are other processes.
threadpool_limits(1)

LIMITS = ("--memory-limit=1GiB", "--gpu-memory-limit=1GiB")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--slow",
        action="store_true",
        help="also run the very large tests, and the long ones in full",
    )


def pytest_xdist_auto_num_workers(config):
    """Few, because each daemon uses every core. The very large tests need the memory alone."""
    return 0 if config.getoption("--slow") else 2


def pytest_collection_modifyitems(items):
    """The C++ suites take longest, and at the end they would leave the other worker idle."""
    items.sort(key=lambda item: item.path.name != "test_native.py")


def pytest_runtest_setup(item):
    if "slow" in item.keywords and not item.config.getoption("--slow"):
        pytest.skip("needs --slow")


@pytest.fixture
def at_length(request):
    """Picks between a test's size in CI and its size with --slow."""
    return lambda short, full: full if request.config.getoption("--slow") else short


@pytest.fixture(scope="session")
def shared_daemon():
    with Daemon(*LIMITS, env=with_real_gpu()) as daemon:
        yield daemon


@pytest.fixture(scope="session")
def cpu_daemon():
    with Daemon(*LIMITS) as daemon:
        yield daemon


@pytest.fixture(scope="session")
def low_daemon():
    """Its size thresholds are so low that small arrays take the paths of large ones."""
    environment = with_real_gpu(TENSORYARD_LOW_THRESHOLDS="1")
    with Daemon(*LIMITS, "--threads=3", env=environment) as daemon:
        yield daemon


@pytest.fixture(scope="session")
def gpu_daemon(tmp_path_factory):
    """Its GPU is simulated, and its thresholds are low."""
    options = simulated_gpu(tmp_path_factory.mktemp("gpu"), TENSORYARD_LOW_THRESHOLDS="1")
    with Daemon("--memory-limit=1GiB", "--device=cuda:0", **options) as daemon:
        yield daemon


@pytest.fixture
def daemon(request):
    """Fails the test if, once its names are deleted, it has left anything in the daemon."""
    daemon = request.getfixturevalue(
        "cpu_daemon" if "on_cpu" in request.keywords else "shared_daemon"
    )
    yield daemon
    with ty.connect(daemon.tcp) as session:
        for name in session.list():
            session.delete(name)
        if session.stats()["sessions"] > 1:
            gc.collect()
        eventually(lambda: session.stats()["sessions"] == 1 and used_bytes(session) == 0)


@pytest.fixture
def session(daemon):
    with ty.connect(daemon.tcp) as session:
        yield session


@pytest.fixture(params=["direct", "grpcio"])
def either_stream(request):
    """New sessions run as on the daemon's own machine, and then as from any other."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "grpcio":
            patch.setattr("tensoryard._transport._delivery.open_directly", lambda *_: None)
        yield


@pytest.fixture
def round_trips(session, monkeypatch):
    """A list that grows by one for each request that waits for the daemon."""
    seen, request = [], session._pipeline.request
    monkeypatch.setattr(session._pipeline, "request", lambda x: seen.append(x) or request(x))
    return seen


@pytest.fixture(params=["daemon", "low_daemon", "gpu_daemon"])
def anywhere(request):
    """A session on each of the ordinary paths, the paths of large arrays, and the GPU's."""
    with ty.connect(request.getfixturevalue(request.param).unix) as session:
        yield session


@pytest.fixture
def raw(daemon):
    with contextlib.closing(RawClient(daemon.unix)) as client:
        yield client
