"""Slow checks, each in new virtual environments outside the checkout. `./dev interop` runs them."""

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

    def run(self, *arguments, cwd=None):
        """Runs Python, and returns what it printed."""
        result = subprocess.run(
            [self.python, *arguments], cwd=cwd or self.folder, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def install(self, *requirements):
        self.run("-m", "pip", "install", "--quiet", *requirements)


@pytest.fixture
def environment(tmp_path):
    yield Environment(tmp_path / "venv")
    shutil.rmtree(tmp_path / "venv")  # torch takes gigabytes


@pytest.fixture(scope="session")
def builder(tmp_path_factory):
    """Has no torch."""
    builder = Environment(tmp_path_factory.mktemp("builder"))
    builder.install("build")
    return builder


@pytest.fixture(scope="session")
def wheel(builder):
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
