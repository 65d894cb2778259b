"""What ./dev install and ./dev package give must work with no checkout and no environment."""

import os
import shutil
import subprocess
import venv
from pathlib import Path

import pytest

from harness import ROOT

VERSION = (ROOT / "VERSION").read_text().strip()
PROGRAM = (
    "import tensoryard as ty; print(ty.__version__, float(ty.dot(*[ty.local().put([3, 4])] * 2)))"
)


def run(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def assert_runs_the_main_job(top, before=()):
    digits = top / "share/tensoryard/examples/digits.csv"
    command = [*before, top / "bin/tensoryard", "--local", "svd", "--values-only", digits]
    assert "2193.1" in run(*command, env={}, cwd="/")


def test_the_programs_run_from_anywhere_on_their_own_libraries(prefix):
    assert_runs_the_main_job(prefix)
    for program in ("tensoryard", "tensoryard-server"):
        assert run(prefix / "bin" / program, "--version", env={}) == f"{program} {VERSION}\n"
        loaded = run("ldd", prefix / "bin" / program)
        outside = {
            line.split()[0]
            for line in loaded.splitlines()
            if "=>" in line and str(prefix) not in line
        }
        assert {name.partition(".")[0] for name in outside} <= {
            "libc",
            "libm",
            "libdl",
            "libpthread",
            "librt",
        }


def test_the_licences_are_inside(prefix):
    third_party = prefix / "share/doc/tensoryard/third_party"
    for package in ("libgrpc", "libopenblas", "libstdcxx", "cli11"):
        assert package in (third_party / "INDEX.txt").read_text()
        assert any((third_party / package).iterdir())


def test_an_outside_cmake_project_links_the_client_and_runs(prefix, tmp_path):
    compiler = shutil.which("g++", path=os.defpath) or "g++"
    source = ROOT / "tests/deploy/outside_project"
    flags = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CXX_COMPILER={compiler}"]
    run("cmake", "-S", source, "-B", tmp_path, "-G", "Ninja", *flags)
    run("cmake", "--build", tmp_path)
    printed = run(tmp_path / "outside", env={"PATH": str(prefix / "bin")})
    assert printed == "float64 (2,): 4\nINVALID_ARGUMENT"


def test_bash_completes_commands_options_and_values(prefix):
    def complete(*words):
        script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
        script += '_tensoryard "$1"; echo ${COMPREPLY[@]}'
        source = prefix / "share/bash-completion/completions/tensoryard"
        return run("bash", "-c", script, source, prefix / "bin/tensoryard", *words).split()

    assert complete("--local", "co") == ["concat", "convert", "compress"]
    assert complete("svd", "a.csv", "--ran") == ["--rank"]
    assert complete("convert", "--dtype", "bf") == ["bfloat16"]
    assert complete("svd", "") == []


@pytest.fixture(scope="module")
def from_a_clone(tmp_path_factory):
    """The last commit's packages and prefix, whose clone is gone."""
    folder = tmp_path_factory.mktemp("packages")
    clone = folder / "clone"
    run("git", "clone", "--quiet", ROOT.as_uri(), clone)
    run(clone / "dev", "package")
    run(clone / "dev", "install", folder / "prefix")
    (clone / "dist").rename(folder / "dist")
    shutil.rmtree(clone)
    (folder / "unpacked").mkdir()
    run(
        "tar",
        "-xf",
        folder / f"dist/tensoryard-{VERSION}-linux-x86_64.tar.zst",
        "-C",
        folder / "unpacked",
    )
    return folder


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_the_tarball_and_the_prefix_outlive_their_clone(from_a_clone):
    (top,) = (from_a_clone / "unpacked").iterdir()
    assert_runs_the_main_job(top)
    assert_runs_the_main_job(from_a_clone / "prefix")


@pytest.mark.slow
@pytest.mark.timeout(1500)
@pytest.mark.skipif(os.getuid() != 0 or not shutil.which("debootstrap"), reason="needs debootstrap")
def test_the_tarball_runs_in_a_bare_debian_root(from_a_clone, tmp_path):
    run("debootstrap", "--variant=minbase", "bookworm", tmp_path)
    shutil.copytree(next((from_a_clone / "unpacked").iterdir()), tmp_path / "opt/tensoryard")
    enter = [shutil.which("unshare"), "--fork", "--pid", "--mount-proc", f"--root={tmp_path}"]
    assert_runs_the_main_job(Path("/opt/tensoryard"), enter)


@pytest.mark.slow
@pytest.mark.timeout(1500)
@pytest.mark.parametrize("source", ["*-any.whl", "*.tar.gz", "git"])
def test_the_python_package_works_in_a_clean_environment(from_a_clone, tmp_path, source):
    venv.create(tmp_path, with_pip=True)
    package = (
        f"git+{ROOT.as_uri()}" if source == "git" else next(from_a_clone.glob(f"dist/{source}"))
    )
    run(tmp_path / "bin/pip", "install", "--quiet", package, env={**os.environ, "PYTHONPATH": ""})
    path = {"PATH": str(from_a_clone / "prefix/bin")}
    assert run(tmp_path / "bin/python", "-c", PROGRAM, env=path, cwd="/") == f"{VERSION} 25.0\n"
