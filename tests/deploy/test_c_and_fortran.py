"""C and Fortran programs, built as their users build them."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest

import tensoryard as ty
from harness import ROOT, Daemon, assert_same, built_c_flags, code_block

VERSION = (ROOT / "VERSION").read_text().strip()
SOURCES = ROOT / "tests/client"
STRICT = ["-pedantic", "-Wall", "-Wextra", "-Werror", "-g"]
FORTRAN = ["gfortran", "-std=f2018", *STRICT, "-Wno-compare-reals", "-fcheck=all,no-array-temps"]
ASAN = "-fsanitize=address"


def run(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def pkg_config(prefix, *questions):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    return shlex.split(run("pkg-config", *questions, "tensoryard", env=environment))


@pytest.fixture(scope="module")
def build_fortran(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fortran")
    run(*FORTRAN, "-c", *pkg_config(prefix, "--variable=fortran_source"), cwd=folder)

    def build(source, *flags):
        libraries = pkg_config(prefix, "--libs")
        run(*FORTRAN, *flags, source, "tensoryard.o", *libraries, "-o", source.stem, cwd=folder)
        return folder / source.stem

    return build


@pytest.fixture
def prepared(session):
    scaled = ty.compile(lambda matrix, factor: ty.sum(matrix * factor))
    session.store("scaled", scaled.trace(session.put(np.ones((2, 2), np.float32)), 1.0))
    session.store("from_python", np.arange(6.0).reshape(2, 3))
    return session


def check_c_program(flags, folder, daemon, session):
    program = folder / "c_client"
    run(
        "gcc",
        "-std=c99",
        *STRICT,
        "-O1",
        ASAN,
        SOURCES / "c_client.c",
        *flags,
        "-lm",
        "-o",
        program,
    )
    for address in (daemon.unix, daemon.tcp):
        assert run(program, address, env={}) == f"{VERSION}\n"
    assert_same(session.load("from_c"), np.array([[1.0, 2, 3], [4, 5, 6]]))


def test_a_c_program_builds_with_pkg_config(prefix, tmp_path, daemon, prepared):
    check_c_program(pkg_config(prefix, "--cflags", "--libs"), tmp_path, daemon, prepared)


@pytest.mark.sanitized
def test_a_c_program_runs_on_the_library_of_this_build(tmp_path, daemon, prepared):
    check_c_program(built_c_flags(), tmp_path, daemon, prepared)


def test_the_library_exports_just_what_the_header_declares(prefix):
    listed = run("nm", "--dynamic", "--defined-only", prefix / "lib/libtensoryard.so")
    header = re.sub(r"/\*.*?\*/", "", (prefix / "include/tensoryard.h").read_text(), flags=re.S)
    assert set(listed.split()[2::3]) == set(re.findall(r"\b(ty_\w+)\(", header))


def test_the_module_has_the_headers_constants(prefix):
    header, module = (
        dict(re.findall(r"\b(TY_\w+) = (\d+)", (prefix / "include" / name).read_text()))
        for name in ("tensoryard.h", "tensoryard.f90")
    )
    assert len(header) == 41
    assert module == {**header, "TY_MAX_RANK": "32"}


def test_a_fortran_program_agrees_with_python(build_fortran, daemon, prepared):
    program = build_fortran(
        SOURCES / "fortran_client.f90", ASAN, "-ffpe-trap=invalid,zero,overflow"
    )
    assert run(program, daemon.unix, env={}) == "passed\n"
    held = prepared.load_all("f/")
    u = 10.0 * np.arange(6)[:, None] + np.arange(-1, 6)
    inner = u[1:5, 2:5]
    assert_same(held["inner"], inner)
    assert_same(held["backwards"], u[4:0:-2])
    assert_same(held["transposed"], inner.T)
    assert_same(held["history"], np.stack([inner, 2 * inner, 3 * inner, inner]))
    assert_same(held["mask"], np.array([True, False, True]))
    assert_same(held["scalar"], np.float32(2.5))
    assert_same(held["none"], np.empty((0, 3), np.float32))
    counted = np.arange(1, 49, dtype=np.int32)
    assert_same(held["seven"], counted.reshape((2, 1, 3, 2, 2, 1, 2), order="F")[:, :, ::-2])
    assert_same(held["eight"], counted[:12].reshape((2, 1, 1, 1, 1, 1, 2, 3), order="F"))
    kinds = prepared.load_all("f/kinds/")
    assert len(kinds) == 8
    for dtype, array in kinds.items():
        assert_same(array, np.array([1, -2], dtype))


def test_a_large_fortran_transfer_makes_no_copy(build_fortran, daemon):
    program = build_fortran(SOURCES / "large_put.f90")
    for address in (daemon.unix, daemon.tcp):
        extra = [int(kibibytes) for kibibytes in run(program, address).split()]
        assert len(extra) == 3
        assert max(extra) < 64 << 10


def test_the_fortran_example_runs_over_tls_and_stops_on_an_error(build_fortran, tmp_path):
    (tmp_path / "manual.f90").write_text(code_block("docs/c-and-fortran.md", "use tensoryard"))
    program = build_fortran(tmp_path / "manual.f90")
    certificate = (
        "openssl req -x509 -newkey rsa:2048 -noenc -days 1 -subj /CN=yard -keyout server.key"
    )
    run(
        *certificate.split(),
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-out",
        "server.crt",
        cwd=tmp_path,
    )
    (tmp_path / "tokens").write_text("solver solver-token\n")
    flags = [f"--tls-cert={tmp_path}/server.crt", f"--tls-key={tmp_path}/server.key"]
    with Daemon(*flags, f"--token-file={tmp_path}/tokens") as daemon:
        settings = {"TENSORYARD_SERVER": daemon.tcp, "TENSORYARD_TLS_CA": f"{tmp_path}/server.crt"}
        printed = run(program, env={**settings, "TENSORYARD_TOKEN": "solver-token"})
        refused = subprocess.run(program, env=settings, capture_output=True, text=True, check=False)
    assert printed.split() == ["3.0", "6.0"]
    assert refused.returncode != 0
    assert re.search("ERROR STOP tensoryard: .*token", refused.stderr)


def test_a_cmake_project_links_both_beside_the_systems_cpp_library(prefix, tmp_path, daemon):
    (tmp_path / "manual.c").write_text(code_block("docs/c-and-fortran.md", "<tensoryard.h>"))
    (tmp_path / "manual.f90").write_text(code_block("docs/c-and-fortran.md", "use tensoryard"))
    (tmp_path / "older.cc").write_text("#include <string>\nstd::string text(100, 'x');\n")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(outside C CXX Fortran)\n"
        "add_executable(app manual.c older.cc)\nadd_executable(solver manual.f90)\n"
        + code_block("docs/c-and-fortran.md", "find_package")
    )
    compilers = {"C": "gcc", "CXX": "g++", "Fortran": "gfortran"}
    flags = [
        f"-DCMAKE_{language}_COMPILER={shutil.which(name, path=os.defpath) or name}"
        for language, name in compilers.items()
    ]
    run("cmake", "-S.", "-Bbuild", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", *flags, cwd=tmp_path)
    run("cmake", "--build", tmp_path / "build")
    settings = {"TENSORYARD_SERVER": daemon.tcp}
    assert run(tmp_path / "build/app", env=settings) == "9.508 0.773\n"
    assert run(tmp_path / "build/solver", env=settings).split() == ["3.0", "6.0"]


MALLOC_PROBE = """
#include <malloc.h>
#include <stdio.h>
#include <tensoryard.h>
int main(int argc, char** argv) {
  ty_session* session;
  const ty_option asking[] = {{"tune_malloc", ty_boolean(1)}, {0}};
  if (ty_connect(argv[1], argc > 2 ? asking : NULL, &session) != TY_OK) return 1;
  const int before = mallinfo().hblks;
  printf("%d", malloc(16 << 20) != NULL && mallinfo().hblks > before);
}
"""


def test_the_c_client_leaves_malloc_alone_unless_asked(prefix, tmp_path):
    (tmp_path / "probe.c").write_text(MALLOC_PROBE)
    flags = pkg_config(prefix, "--cflags", "--libs")
    run("gcc", "-w", "probe.c", *flags, "-o", "probe", cwd=tmp_path)
    with Daemon() as own:
        maps_large_blocks = [
            run(tmp_path / "probe", own.unix, *ask, env={}) for ask in ([], ["tune"])
        ]
    assert maps_large_blocks == ["1", "0"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("mpifort"), reason="needs MPI's mpifort and mpirun")
def test_an_analyst_follows_the_heat_solvers_ranks(prefix, tmp_path, daemon, session):
    sources = [*pkg_config(prefix, "--variable=fortran_source"), ROOT / "examples/heat_solver.f90"]
    run("mpifort", "-O2", *sources, *pkg_config(prefix, "--libs"), "-o", "solver", cwd=tmp_path)
    settings = {
        **os.environ,
        "TENSORYARD_SERVER": daemon.unix,
        # Open MPI otherwise refuses root, and more ranks than cores. The ranks use no network.
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_btl": "^tcp",
    }
    follow = [sys.executable, ROOT / "examples/follow_heat.py"]
    with subprocess.Popen(follow, env=settings, stdout=subprocess.PIPE, text=True) as analyst:
        run("mpirun", "-n", 3, tmp_path / "solver", env=settings, timeout=200)
        printed = analyst.communicate(timeout=90)[0].splitlines()

    i, j = np.ogrid[1:121, 1:201]
    u, frames = np.pad(100 * np.exp(-((i - 30) ** 2 + (j - 70) ** 2) / 200), 1), []
    for _ in range(1000):
        u = np.pad(
            0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]), 1
        )
        frames.append(u[1:-1, 1:-1])
    np.testing.assert_allclose(session.load("heat/history"), frames[24::25], rtol=1e-11)
    hottest = np.unravel_index(u.argmax(), u.shape)
    assert len(printed) == 40
    assert printed[-1] == f"frame 40: {u.max():.3f} K at u({hottest[0]}, {hottest[1]})"
