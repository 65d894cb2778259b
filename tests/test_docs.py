"""What the README, the docs and the examples say must run as it is typed."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np

from harness import CODECS, ROOT


def readme_block(containing):
    blocks = re.findall(r"```\w*\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    (block,) = [block for block in blocks if containing in block]
    return block


def test_the_readmes_grpcurl_call(daemon):
    command = (
        readme_block("grpcurl").replace("./dev exec ", "").replace("127.0.0.1:7433", daemon.tcp)
    )
    assert json.loads(subprocess.check_output(command, shell=True))["values"] == [32]


def test_the_readmes_python_example():
    code = readme_block("import tensoryard")
    assert len(code.splitlines()) <= 10
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=ROOT, text=True
    ).splitlines()
    digits = np.loadtxt(ROOT / "examples/digits.csv", delimiter=",")
    np.testing.assert_allclose(
        np.array(printed[0].strip("[]").split(), float), np.linalg.svdvals(digits)[:3]
    )
    assert printed[1] == "(1797, 10) float16"


def test_the_client_that_uses_only_generated_stubs(daemon, tmp_path):
    protos = sorted(map(str, (ROOT / "proto").rglob("*.proto")))
    plugin = f"--plugin=protoc-gen-grpc_python={shutil.which('grpc_python_plugin')}"
    outputs = [f"--python_out={tmp_path}", f"--grpc_python_out={tmp_path}"]
    subprocess.run(["protoc", f"-I{ROOT / 'proto'}", *outputs, plugin, *protos], check=True)
    printed = subprocess.check_output(
        [sys.executable, ROOT / "examples/stubs_only.py", daemon.unix],
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        text=True,
    )
    assert printed == "largest singular values: [500.0, 499.0, 498.0]\n"


def example(name, daemon):
    return subprocess.check_output(
        [sys.executable, ROOT / "examples" / name, daemon.tcp], text=True
    )


def test_the_analyst_finds_the_simulations_modes(daemon, session):
    assert example("follow_snapshots.py", daemon).endswith("after 120 snapshots: 3 modes\n")
    snapshots, strengths = session.load(["snapshots", "strengths"])
    assert snapshots.shape == (96, 4096)
    np.testing.assert_allclose(strengths[:3], np.linalg.svdvals(snapshots.numpy())[:3])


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
