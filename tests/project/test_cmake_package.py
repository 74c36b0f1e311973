import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build" / "release"


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.skipif(not (BUILD / "libvoxops.a").exists(), reason="needs ./dev build")
def test_the_example_builds_against_an_installed_copy(tmp_path):
    prefix, example = tmp_path / "prefix", tmp_path / "example"
    run("cmake", "--install", BUILD, "--component", "cpp", "--prefix", prefix)
    run(
        "cmake",
        "-S",
        ROOT / "examples" / "cpp",
        "-B",
        example,
        "-GNinja",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    )
    run("cmake", "--build", example)
    assert run(example / "sample") == "14 14.5\n"
