"""What pip installs from the two wheels must work with nothing on PATH."""

import os
import re
import signal
import subprocess
import sys
import venv

import pytest

from harness import ROOT, code_block

VERSION = (ROOT / "VERSION").read_text().strip()
OUTSIDE = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


@pytest.fixture(scope="module")
def server_wheel(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    run(sys.executable, ROOT / "tools/server_wheel.py", prefix, folder)
    (wheel,) = folder.iterdir()
    return wheel


def check_the_readme_and_the_cli(folder, before="", **settings):
    options = {"env": {"PATH": "", **settings}, "cwd": ROOT}
    example = before + code_block("README.md", "import tensoryard")
    assert run(folder / "bin/python", "-c", example, **options).endswith("(1797, 10) float16\n")
    svd = ["--local", "svd", "--values-only", "examples/digits.csv"]
    assert "2193.1" in run(folder / "bin/tensoryard", *svd, **options)
    printed = run(folder / "bin/tensoryard-server", "--version", **options)
    assert printed == f"tensoryard-server {VERSION}\n"


def test_the_server_wheel_is_small_and_brings_both_programs(prefix, server_wheel, tmp_path):
    assert re.fullmatch(
        rf"tensoryard_server-{VERSION}-py3-none-manylinux_2_\d+_x86_64\.whl", server_wheel.name
    )
    assert server_wheel.stat().st_size < 60e6
    venv.create(tmp_path, system_site_packages=True, symlinks=True)
    install = ["-m", "pip", "install", "--quiet", "--no-index", server_wheel]
    run(tmp_path / "bin/python", *install, env=OUTSIDE)
    check_the_readme_and_the_cli(tmp_path, PYTHONPATH=str(ROOT / "python"))
    modules = list(tmp_path.glob("lib/*/site-packages/tensoryard_server/lib/*cuda.so"))
    assert len(modules) == len(list(prefix.glob("lib/*cuda.so")))

    # As in a shell, a reader that has gone ends the program quietly.
    unread, written = os.pipe()
    os.close(unread)
    ended = subprocess.run([tmp_path / "bin/tensoryard", "--help"], stdout=written, check=False)
    os.close(written)
    assert ended.returncode == -signal.SIGPIPE


@pytest.fixture(scope="module")
def install(server_wheel, tmp_path_factory):
    """Has pip install an extra of tensoryard from the two wheels, and others from its index."""
    wheels = server_wheel.parent
    run(sys.executable, "-m", "build", "--wheel", "--outdir", wheels, ROOT, env=OUTSIDE)
    client = wheels / f"tensoryard-{VERSION}-py3-none-any.whl"

    def into(folder, extra, *others):
        venv.create(folder, with_pip=True)
        wanted = [f"{client}[{extra}]", server_wheel, *others]
        run(folder / "bin/pip", "install", "--quiet", *wanted, env=OUTSIDE)

    return into


@pytest.mark.slow
@pytest.mark.timeout(1500)
@pytest.mark.parametrize("neighbours", [(), ("torch", "pyarrow")], ids=["alone", "beside others"])
def test_the_two_wheels_work_in_a_clean_environment(install, tmp_path, neighbours):
    install(tmp_path, "server", *neighbours)
    check_the_readme_and_the_cli(tmp_path, "import torch, pyarrow.flight\n" if neighbours else "")


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_the_cuda_module_finds_nvidias_libraries_among_pips_packages(prefix, install, tmp_path):
    if not (prefix / "lib/libtensoryard_cuda.so").exists():
        pytest.skip("built without the CUDA module")
    install(tmp_path, "cuda")
    (packages,) = tmp_path.glob("lib/*/site-packages")
    loaded = run("ldd", "-r", packages / "tensoryard_server/lib/libtensoryard_cuda.so", env={})
    assert "undefined" not in loaded
    for library in ("libcublas", "libcusolver", "libnvrtc"):
        assert re.search(rf"{library}\.so\.\d+ => {packages}/\S*nvidia/", loaded)
    assert list(packages.glob("nvidia/cu13/lib/libcufft.so.12"))
