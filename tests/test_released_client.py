"""The released Python client, taken from the repository's history, against today's daemon."""

import shutil
import subprocess

import pytest

from harness import ROOT, run_python

RELEASE = "170f8f2"

PROGRAM = """
assert ty.__file__.startswith(os.environ["PYTHONPATH"])
x = np.random.default_rng(0).standard_normal((300, 400))
with ty.connect(os.environ["ADDRESS"]) as session:
    a = session.put(x)
    for program in [
        "(a * a + a) * 0.5 - a", "xp.sum((a[:20, None] - a) ** 2, axis=-1)", "xp.var(a, axis=0)",
        "xp.argmax(a, axis=1)", "a[a > 1]", "a[[3, 1], 5:]", "xp.sort(a)", "xp.fft.rfft(a)",
        "xp.linalg.svdvals(a)", "xp.linalg.solve(a[:, :300], a)",
        "xp.unique_counts(xp.round(a)).counts",
        "xp.linspace(0, 1, 7)", "xp.arange(2**63, 2**63 + 3, dtype=xp.uint64)", "xp.eye(3, 4, k=1)",
        "xp.cumulative_sum(a, axis=0)", "xp.take_along_axis(a, xp.argsort(a), axis=1)",
    ]:
        ours, theirs = eval(program, {"xp": ty, "a": a}), eval(program, {"xp": np, "a": x})
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9, err_msg=program)
    a[1:, ::2] = x[1:, ::2] = 7
    session.store("kept", a)
    session.append("kept", a[:2])
    np.testing.assert_array_equal(session.load("kept"), np.concatenate([x, x[:2]]))
    np.testing.assert_array_equal(ty.decompress(ty.compress(a)), x)
    try:
        ty.linalg.inv(ty.zeros((2, 2))).numpy()
    except ty.linalg.LinAlgError:
        print(ty.random.normal(2, seed=1).numpy().tolist())
"""


@pytest.fixture(scope="module")
def released_package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    command = ["git", "-C", ROOT, "archive", RELEASE, "VERSION", "python/tensoryard"]
    archive = subprocess.run(command, capture_output=True, check=False)
    if archive.returncode != 0:
        pytest.skip(f"this clone's history does not reach {RELEASE}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    # A build adds these two to the package.
    for path in (folder / "VERSION", ROOT / "tests/fixtures/protocol.binpb"):
        shutil.copy(path, folder / "python/tensoryard")
    return folder / "python"


@pytest.mark.parametrize("transport", ["tcp", "unix"])
def test_the_released_client_works(daemon, released_package, transport):
    address = getattr(daemon, transport)
    output = run_python(f"import os\n{PROGRAM}", PYTHONPATH=str(released_package), ADDRESS=address)
    assert output == "[-0.5112540909508035, -1.1326241915725068]\n"
