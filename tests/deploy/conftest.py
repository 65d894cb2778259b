import subprocess

import pytest

from harness import ROOT


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """What ./dev install gives, after a move."""
    folder = tmp_path_factory.mktemp("install")
    subprocess.run([ROOT / "dev", "install", "first"], cwd=folder, check=True)
    return (folder / "first").rename(folder / "moved here")
