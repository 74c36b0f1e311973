"""Slow checks, each in new virtual environments outside the checkout. `./dev interop` runs them."""

import os
import shutil
import subprocess
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


class Environment:
    def __init__(self, folder):
        venv.create(folder, with_pip=True, symlinks=True)
        self.folder, self.python = folder, folder / "bin" / "python"

    def attempt(self, *arguments, cwd=None):
        """Runs Python, which may fail."""
        return subprocess.run(
            [self.python, *arguments], cwd=cwd or self.folder, capture_output=True, text=True
        )

    def run(self, *arguments, cwd=None):
        """Runs Python, and returns what it printed."""
        result = self.attempt(*arguments, cwd=cwd)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def install(self, *requirements):
        self.run("-m", "pip", "install", "--quiet", *requirements)


def short_lived(folder):
    yield Environment(folder)
    shutil.rmtree(folder)  # torch takes gigabytes


@pytest.fixture
def environment(tmp_path):
    yield from short_lived(tmp_path / "venv")


@pytest.fixture(scope="module")
def shared_environment(tmp_path_factory):
    """One for all of a file's tests."""
    yield from short_lived(tmp_path_factory.mktemp("venv"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real scans, whose terms keep them out of this repository."""
    folder = Path(os.environ.get("VOXOPS_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not (folder / "kitti.bin").exists():
        pytest.skip("no real scans: set VOXOPS_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def builder(tmp_path_factory):
    """Has no torch."""
    builder = Environment(tmp_path_factory.mktemp("builder"))
    builder.install("build")
    return builder


@pytest.fixture(scope="session")
def wheel(request):
    """Built here, which takes many minutes, unless VOXOPS_WHEEL names a ready one."""
    if ready := os.environ.get("VOXOPS_WHEEL"):
        return Path(ready).resolve(strict=True)
    builder = request.getfixturevalue("builder")
    builder.run("-m", "build", "--wheel", "--outdir", "dist", ROOT)
    return next(builder.folder.glob("dist/*.whl"))


@pytest.fixture(scope="session")
def sdist(builder):
    builder.run("-m", "build", "--sdist", "--outdir", "dist", ROOT)
    return next(builder.folder.glob("dist/*.tar.gz"))


@pytest.fixture
def repository():
    """What is committed."""
    return f"git+{ROOT.as_uri()}"
