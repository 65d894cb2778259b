"""Runs the C++ test programs, a device at a time so that an absent one shows as a skip."""

import json
import shutil
import subprocess

import pytest

from harness import with_real_gpu

DEVICES = ["cpu", "cpu_avx2", "cpu_portable", "simulated_cuda", "cuda"]


@pytest.mark.parametrize(
    ("program", "pattern"),
    [
        *(("engine_test", f"*/{device}") for device in DEVICES),
        ("engine_test", "-" + ":".join(f"*/{device}" for device in DEVICES)),
        pytest.param("client_test", "*", marks=pytest.mark.sanitized),
        ("nvrtc_test", "*"),
    ],
    ids=[*DEVICES, "host", "client", "nvrtc"],
)
def test_native(program, pattern, tmp_path):
    if program == "nvrtc_test" and not shutil.which(program):
        pytest.skip("built without a CUDA toolkit")
    run_native(program, pattern, tmp_path)


@pytest.mark.parametrize("device", ["simulated_cuda", "cuda"])
def test_the_gpu_with_low_thresholds(device, tmp_path, monkeypatch):
    monkeypatch.setenv("TENSORYARD_LOW_THRESHOLDS", "1")
    run_native("engine_test", f"*GpuPaths.*/{device}:*Compiled.A*/{device}-*Deep*", tmp_path)


def run_native(program, pattern, tmp_path):
    report = tmp_path / "report.json"
    flags = [f"--gtest_filter={pattern}", f"--gtest_output=json:{report}", "--gtest_brief=1"]
    assert subprocess.run([program, *flags], env=with_real_gpu(), check=False).returncode == 0
    suites = json.loads(report.read_text())["testsuites"]
    tests = [test for suite in suites for test in suite["testsuite"]]
    assert tests
    if all(test["result"] == "SKIPPED" for test in tests):
        pytest.skip(f"{len(tests)} tests: {tests[0]['skipped'][0]['message'].splitlines()[1]}")
