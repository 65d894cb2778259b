import os
import shutil
import subprocess
import venv

import pytest
import tomllib

from harness import ROOT, run_python

PROGRAM = """
import tensoryard as ty
with ty.local() as session:
    blob = ty.compress(ty.concat([session.put([1.0, 2.0])] * 2, axis=0), "bitmap", t=2)
    print(ty.decompress(blob).numpy().tolist(), session.stats()["memory"]["cpu"]["limit_bytes"] > 0)
"""


@pytest.mark.slow
def test_the_package_installs_and_runs_with_the_oldest_dependencies_that_it_claims(tmp_path):
    claimed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns("build", "dist", ".*", "*.binpb"))
    venv.create(tmp_path / "venv", with_pip=True)
    python, clean = tmp_path / "venv/bin/python", {**os.environ, "PYTHONPATH": ""}
    oldest = [requirement.replace(">=", "==") for requirement in claimed]
    subprocess.run([python, "-m", "pip", "install", "-q", source, *oldest], env=clean, check=True)
    printed = subprocess.check_output([python, "-c", PROGRAM], env=clean, cwd=tmp_path, text=True)
    assert printed == "[0.0, 2.0, 0.0, 2.0] True\n"


@pytest.mark.parametrize(
    ("environment", "is_tuned"),
    [
        ({}, True),
        ({"MALLOC_TRIM_THRESHOLD_": "65536"}, False),
        ({"GLIBC_TUNABLES": "glibc.malloc.trim_threshold=65536"}, False),
    ],
)
def test_malloc_is_left_as_whoever_started_the_process_tuned_it(environment, is_tuned):
    code = """
import os, harness
ty._transport._malloc.tune()
before = harness.status_bytes(os.getpid(), "VmRSS")
np.ones(2 << 20)
print(harness.status_bytes(os.getpid(), "VmRSS") - before > 8 << 20)
"""
    assert run_python(code, **environment) == f"{is_tuned}\n"
