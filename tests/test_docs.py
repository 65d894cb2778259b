"""What the README, the docs and the examples say must run as it is typed."""

import json
import os
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest

import tensoryard as ty
from harness import CODECS, ROOT, Daemon, code_block

ADDRESS = "127.0.0.1:7433"


def grpcurl(page, daemon):
    """The messages that the page's one grpcurl command prints."""
    command = code_block(page, "grpcurl").replace("./dev exec ", "").replace(ADDRESS, daemon.tcp)
    printed = subprocess.check_output(command, shell=True, text=True)
    return json.loads("[" + printed.replace("}\n{", "},{") + "]")


def test_the_readmes_grpcurl_call(daemon):
    assert [chunk["values"] for chunk in grpcurl("README.md", daemon)] == [[32]]


def test_one_grpcurl_line_solves_a_system(daemon):
    assert [chunk["values"] for chunk in grpcurl("docs/protocol.md", daemon)] == [[1, 0.5]]


def test_a_function_is_compiled_stored_from_python_and_called_with_grpcurl(daemon):
    for marker, printed in [("power_iteration", "5.0\n"), ("search.trace", "[1 2]\n")]:
        code = code_block("docs/programs.md", marker).replace(ADDRESS, daemon.tcp)
        assert subprocess.check_output([sys.executable, "-c", code], text=True) == printed
    values, indices = grpcurl("docs/programs.md", daemon)
    assert (indices["name"], indices["values"]) == ("indices", [1, 2])
    np.testing.assert_allclose(values["values"], [1, 0.8], rtol=1e-6)


def test_the_example_of_names(daemon):
    code = code_block("docs/names.md", "run/field").replace(ADDRESS, daemon.tcp)
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == (
        "[3 4]\n['count', 'field', 'history', 'sum'] {'units': 'm/s'}\n"
    )


def test_the_example_of_quantized_matrices(daemon):
    code = code_block("docs/quantized.md", "ty.quantize").replace(ADDRESS, daemon.tcp)
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == (
        "(1000, 384) 432000\n[7] [7 8]\n"
    )


def test_the_example_of_hdf5(daemon, tmp_path):
    with h5py.File(tmp_path / "run.h5", "w") as file:
        file["u"] = [1, 2, 3]
    code = code_block("docs/files.md", "read_into").replace(ADDRESS, daemon.tcp)
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    with h5py.File(tmp_path / "run.h5") as file:
        assert file["squares"][()].tolist() == [1, 4, 9]


def test_the_example_of_sparse_matrices(daemon):
    code = code_block("docs/sparse.md", "ty.sparse.csr").replace(ADDRESS, daemon.tcp)
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == (
        "(100000, 100000) 100000 [2. 1.]\n[1.  0.5]\n"
    )


def test_the_readmes_python_example():
    code = code_block("README.md", "import tensoryard")
    assert len(code.splitlines()) <= 10
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=ROOT, text=True
    ).splitlines()
    digits = np.loadtxt(ROOT / "examples/digits.csv", delimiter=",")
    np.testing.assert_allclose(
        np.array(printed[0].strip("[]").split(), float), np.linalg.svdvals(digits)[:3]
    )
    assert printed[1] == "(1797, 10) float16"


@pytest.mark.parametrize("beside", ["", f":{ROOT}/python"], ids=["alone", "beside the package"])
def test_the_client_that_uses_only_generated_stubs(daemon, tmp_path, beside):
    protos = sorted(map(str, (ROOT / "proto").rglob("*.proto")))
    plugin = f"--plugin=protoc-gen-grpc_python={shutil.which('grpc_python_plugin')}"
    outputs = [f"--python_out={tmp_path}", f"--grpc_python_out={tmp_path}"]
    subprocess.run(["protoc", f"-I{ROOT / 'proto'}", *outputs, plugin, *protos], check=True)
    printed = subprocess.check_output(
        [sys.executable, ROOT / "examples/stubs_only.py", daemon.unix],
        env={**os.environ, "PYTHONPATH": f"{tmp_path}{beside}"},
        text=True,
    )
    assert printed == "largest singular values: [500.0, 499.0, 498.0]\n"


def example(name, daemon):
    return subprocess.check_output(
        [sys.executable, ROOT / "examples" / name, daemon.tcp], text=True
    )


def test_the_analyst_finds_the_modes_of_a_history_larger_than_memory(tmp_path):
    with Daemon(f"--data-dir={tmp_path}", "--memory-limit=14MiB") as daemon:
        printed = example("follow_snapshots.py", daemon)
        assert printed.endswith("after 480 snapshots, 54 MiB: 3 modes\n")
        with ty.connect(daemon.tcp) as session:
            history, strengths = map(np.asarray, session.load(["history", "strengths"]))
    x, t = np.linspace(0, np.pi, 15_000), np.arange(480)[:, None] / 4
    assert np.abs(history - sum(np.sin(n * x) * np.cos(n * t) / n for n in (1, 2, 3))).max() < 0.1
    squares = np.linalg.eigvalsh(history @ history.T)
    np.testing.assert_allclose(strengths[:3], np.sqrt(squares[:-4:-1]))


def test_federated_averaging_converges_on_a_tenth_of_the_bytes(daemon):
    error, compression = (
        float(line.split()[-1]) for line in example("federated_averaging.py", daemon).splitlines()
    )
    assert error < 0.01
    assert compression > 10


def test_conjugate_gradient_solves_the_poisson_equation(daemon):
    steps, error = (
        float(line.split()[-1]) for line in example("conjugate_gradient.py", daemon).splitlines()
    )
    assert steps < 1000
    assert error < 1e-6


def test_the_search_service_finds_each_querys_source(daemon):
    assert example("embedding_search.py", daemon) == "32 of 32 queries found their source first\n"


def test_the_reference_is_the_registrys():
    written = subprocess.check_output([sys.executable, ROOT / "tools/op_reference.py"], text=True)
    assert (ROOT / "docs/reference.md").read_text() == written


def test_every_codec_is_documented():
    compression = (ROOT / "docs/compression.md").read_text()
    assert all(f"`{codec}`" in compression for codec in CODECS)


def test_the_example_of_numpy_code(daemon):
    code = code_block("docs/numpy.md", "grid").replace(ADDRESS, daemon.tcp)
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[5. 1. 2.] 2.0\n"


def test_the_table_of_coverage_is_current():
    page = (ROOT / "docs/numpy-coverage.md").read_text()
    if f"NumPy {np.__version__.rpartition('.')[0]}." not in page:
        pytest.skip("the page was written for another release of NumPy, which has other names")
    tool = ROOT / "tools/numpy_coverage.py"
    assert page == subprocess.check_output([sys.executable, tool], text=True)


def test_the_notebook_goes_from_a_file_to_a_plot(tmp_path):
    cells = json.loads((ROOT / "examples/digits.ipynb").read_text())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    strict = "import warnings, tensoryard.numpy as np\n"
    strict += "warnings.simplefilter('error', np.FallbackWarning)\n"
    drawn = f"\nfigure.savefig({str(tmp_path / 'plot.png')!r})\nprint(left.lines[0].get_ydata()[9])"
    printed = subprocess.check_output(
        [sys.executable, "-c", strict + code + drawn],
        cwd=ROOT / "examples",
        env={**os.environ, "MPLBACKEND": "agg"},
        text=True,
    ).splitlines()
    digits = np.loadtxt(ROOT / "examples/digits.csv", delimiter=",")
    squares = np.linalg.svdvals(digits - digits.mean(0)) ** 2
    share = squares[:10].sum() / squares.sum()
    assert printed[0] == f"(1797, 64) {np.median(digits.sum(1))}"
    assert f"{share:.1%}" in printed[1]
    np.testing.assert_allclose(float(printed[2]), share)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
