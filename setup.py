"""Compiles the protocol into the package, and lists its extras. All else is in pyproject.toml."""

import shutil
from pathlib import Path

from grpc_tools import protoc
from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithProtocol(build_py):  # type: ignore[misc]
    def run(self) -> None:
        super().run()
        package = Path("python" if self.editable_mode else self.build_lib, "tensoryard")
        shutil.copy("VERSION", package)
        output = f"--descriptor_set_out={package / 'protocol.binpb'}"
        files = ["tensoryard/v1/service.proto", "tensoryard/v1/program.proto"]
        if protoc.main(["protoc", "-Iproto", "--include_imports", output, *files]):
            raise RuntimeError("protoc failed")


# They are here because the server's version must be this one's.
SERVER = f"tensoryard-server=={Path('VERSION').read_text().strip()}"
NVIDIA = [
    "nvidia-cublas==13.*",
    "nvidia-cuda-nvrtc==13.*",
    "nvidia-cufft==12.*",
    "nvidia-cusolver==12.*",
]
EXTRAS = {
    "server": [SERVER],
    "cuda": [SERVER, *NVIDIA],
    # We use a Dask worker's internals, so the bound moves only after tests/cluster has passed.
    "dask": ["dask[array,distributed]>=2026.8,<2026.9"],
}

setup(
    cmdclass={"build_py": BuildWithProtocol},
    extras_require=EXTRAS,
    # ./dev builds into build/, and setuptools would mix its files in.
    options={"build": {"build_base": "build/python"}},
)
