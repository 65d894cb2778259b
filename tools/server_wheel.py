"""Run by ./dev package: packs the programs of an installed prefix as the server wheel."""

import argparse
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VERSION = (ROOT / "VERSION").read_text().strip()

METADATA = f"""\
Metadata-Version: 2.4
Name: tensoryard-server
Version: {VERSION}
Summary: The daemon and the command line of tensoryard, a gRPC tensor compute server
License-Expression: Apache-2.0
License-File: LICENSE
Requires-Python: >=3.10
"""
ENTRY_POINTS = """\
[console_scripts]
tensoryard = tensoryard_server:run_cli
tensoryard-server = tensoryard_server:run_server
"""


def platform_tag(binaries: list[Path]) -> str:
    """The manylinux tag of the oldest glibc that has all the symbols which they need."""
    headers = subprocess.check_output(["objdump", "--private-headers", *binaries], text=True)
    minor = max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers)))
    return f"manylinux_2_{minor}_{platform.machine()}"


def stage(prefix: Path, top: Path) -> None:
    package = top / "tensoryard_server"
    unwanted = shutil.ignore_patterns("__pycache__", "runtime")
    shutil.copytree(ROOT / "deploy/pip/tensoryard_server", package, ignore=unwanted)
    for folder in ("bin", "lib/tensoryard"):
        shutil.copytree(prefix / folder, package / folder, ignore=unwanted)
    for module in prefix.glob("lib/libtensoryard_cuda.so"):
        shutil.copy(module, package / "lib")
    binaries = [*package.glob("bin/*"), *package.rglob("*.so*")]

    about = top / f"tensoryard_server-{VERSION}.dist-info"
    shutil.copytree(prefix / "share/doc/tensoryard/third_party", about / "licenses/third_party")
    shutil.copy(ROOT / "LICENSE", about / "licenses")
    (about / "METADATA").write_text(METADATA)
    (about / "entry_points.txt").write_text(ENTRY_POINTS)
    (about / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-{platform_tag(binaries)}\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("folder", type=Path, help="where the wheel goes")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as top:
        stage(arguments.prefix, Path(top))
        pack = [sys.executable, "-m", "wheel", "pack", top, f"--dest-dir={arguments.folder}"]
        subprocess.run(pack, check=True)


if __name__ == "__main__":
    main()
