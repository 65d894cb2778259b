"""Run by ./dev install: installs the build with every library that it needs but glibc and NVIDIA's.

The result can be moved, and runs with an empty environment. The libraries go in lib/tensoryard,
where no other program finds them.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parent.parent / "build"
ENVIRONMENT = Path(os.environ["CONDA_PREFIX"])
# Compiled in, so that no library shows them.
HEADER_ONLY = {"cli11", "nlohmann_json"}
# As SQLite's packages put it.
PUBLIC_DOMAIN = {"blessing", "Unlicense"}
# Where pip puts NVIDIA's libraries, as seen from the server wheel, and where its installers do.
CUDA_LIBRARIES = "$ORIGIN/../../nvidia/cu13/lib:/usr/local/cuda/lib64"


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def libraries_of(programs: list[Path]) -> dict[str, Path]:
    """By the name that they are loaded as."""
    lines = (line.split() for line in run("ldd", *programs).splitlines() if " => /" in line)
    found = {words[0]: Path(words[2]).resolve() for words in lines}
    return {name: path for name, path in found.items() if path.is_relative_to(ENVIRONMENT)}


def copy_licences(libraries: list[Path], to: Path) -> None:
    files = {str(path.relative_to(ENVIRONMENT)) for path in libraries}
    packages: dict[str, Any] = {}
    for record in sorted(ENVIRONMENT.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        packages[package["name"]] = package
    index = ["Built by conda-forge, whose recipe for each package names its source.\n"]
    for name, package in packages.items():
        if name not in HEADER_ONLY and files.isdisjoint(package["files"]):
            continue
        texts = Path(package["extracted_package_dir"], "info/licenses")
        if texts.is_dir():
            shutil.copytree(texts, to / name)
        else:
            (to / name).mkdir(parents=True)
            for file in package["files"]:
                if file.startswith("share/licenses/"):
                    shutil.copy(ENVIRONMENT / file, to / name)
        if not any((to / name).iterdir()) and package["license"] not in PUBLIC_DOMAIN:
            raise SystemExit(
                f"install: found no licence for {name}; was the package cache cleaned?"
            )
        index.append(f"{name} {package['version']}: {package['license']}")
    (to / "INDEX.txt").write_text("\n".join(index) + "\n")


def stage(top: Path, extra_programs: list[str]) -> None:
    run("cmake", "--install", BUILD, "--prefix", top)
    for name in extra_programs:
        shutil.copy(BUILD / "bin" / name, top / "bin")
    ours = [*top.glob("bin/*"), *(path for path in top.glob("lib/*.so*") if not path.is_symlink())]
    libraries = libraries_of([BUILD / path.relative_to(top) for path in ours])
    private = top / "lib/tensoryard"
    private.mkdir()
    for name, path in libraries.items():
        shutil.copyfile(path, private / name)
    run("strip", "--strip-unneeded", *ours, *private.iterdir())
    for path in ours:
        search = "$ORIGIN/../lib/tensoryard" + f":{CUDA_LIBRARIES}" * ("cuda" in path.name)
        # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH. conda's libraries already look
        # beside themselves.
        run("patchelf", "--force-rpath", "--set-rpath", search, path)
    # Programs that link the C client search this folder, and so meet none of our other libraries.
    (private / "runtime").mkdir()
    for name in ("libstdc++.so.6", "libgcc_s.so.1"):
        (private / "runtime" / name).symlink_to(f"../{name}")
    shutil.copytree(ENVIRONMENT / "include/absl", top / "include/tensoryard/third_party/absl")
    copy_licences(list(libraries.values()), top / "share/doc/tensoryard/third_party")


def move_into(prefix: Path, top: Path) -> None:
    """Replaces whole files, so that a daemon that is running keeps its own."""
    for path in sorted(top.rglob("*")):
        target = prefix / path.relative_to(top)
        if path.is_dir():
            target.mkdir(exist_ok=True)
        else:
            target.unlink(missing_ok=True)
            shutil.move(path, target)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev install", description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("--with-program", action="append", default=[], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    try:
        arguments.prefix.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=BUILD) as top:
            stage(Path(top), arguments.with_program)
            move_into(arguments.prefix, Path(top))
    except OSError as error:
        raise SystemExit(f"install: {error}") from None


if __name__ == "__main__":
    main()
