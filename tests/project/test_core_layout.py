"""The core's layout: who may include whom, and which namespace a file is in."""

import re
from pathlib import Path, PurePosixPath

import pytest

ROOT = Path(__file__).parents[2]
SOURCES = {
    PurePosixPath(path.relative_to(ROOT / "src").as_posix()): path.read_text()
    for path in (ROOT / "src").rglob("*")
    if path.suffix in (".h", ".cc", ".cu")
}
OPERATORS = {path.parent.name: path.parent for path in SOURCES if path.match("ops/*/*/*")}

# A folder may include itself, and those of a lower level.
LEVELS = {"base": 0, "tensor": 1, "cpu": 2, "cuda": 2, "primitives": 3, "geometry": 4}
LEVELS |= {"geometry/boxes": 5, "geometry/bvh": 6, "ops": 7, "bindings": 9}
OPERATOR_LEVEL = 8


def folder_of(path):
    """A key of LEVELS, or an operator's folder. An operator's public header counts as its own."""
    if path.parts[0] == "voxops":
        return str(OPERATORS.get(path.stem, "base"))
    folder = str(path.parent)
    return folder if folder in LEVELS or path.parts[0] == "ops" else path.parts[0]


def may_include(path, included):
    own, other = folder_of(path), folder_of(included)
    return own == other or LEVELS.get(other, OPERATOR_LEVEL) < LEVELS.get(own, OPERATOR_LEVEL)


def test_includes_keep_the_layers():
    includes = [
        (path, PurePosixPath(name))
        for path, text in SOURCES.items()
        for name in re.findall(r'#include "(\w+/.+)"', text)
    ]
    assert len(includes) > len(SOURCES)
    assert [f"{a} includes {b}" for a, b in includes if not may_include(a, b)] == []


@pytest.mark.parametrize(
    ("path", "included"),
    [
        ("base/check.h", "tensor/table.h"),
        ("cuda/copy.cu", "cpu/copy_matrix.h"),
        ("geometry/boxes/prisms-inl.h", "geometry/bvh/bvh.h"),
        ("geometry/boxes/overlap-inl.h", "voxops/box_iou.h"),
        ("primitives/cells/cell.h", "ops/front_end.h"),
        ("ops/points/group_points/cuda.cu", "ops/pooling/lift_splat/kernels.h"),
        ("ops/points/knn/knn.cc", "bindings/bind.h"),
    ],
)
def test_the_layers_refuse_what_they_should(path, included):
    assert not may_include(PurePosixPath(path), PurePosixPath(included))


def test_namespaces_follow_folders():
    def is_right(path, namespace):
        if namespace == "voxops":  # where what include/ declares is defined, and one alias
            return path.stem in (path.parent.name, "context", "lanes")
        names = re.sub(r"inline |::(HWY_NAMESPACE|one_lane)$", "", namespace).split("::")
        return tuple(names[1:]) == (("bindings",) if "bindings" in path.parts else path.parts[:-1])

    wrong = [
        f"{path} opens {namespace}"
        for path, text in SOURCES.items()
        for namespace in re.findall(r"^namespace (voxops.*) \{", text, re.MULTILINE)
        if not is_right(path, namespace)
    ]
    assert wrong == []


@pytest.mark.parametrize("name", sorted(OPERATORS))
def test_each_public_function_is_fuzzed_and_handles_empty_arguments(name):
    header = (ROOT / "include" / "voxops" / f"{name}.h").read_text()
    functions = re.findall(r"^void (\w+)\(", header, re.MULTILINE)
    calls = (ROOT / "tests" / "fuzz" / "calls" / f"{name}.cc").read_text()
    assert sorted(re.findall(r'EntryPoint \w+\(\s*"(\w+)"', calls)) == sorted(functions)
    assert "needs_kernel(" in SOURCES[OPERATORS[name] / f"{name}.cc"]
    assert (ROOT / "tests" / OPERATORS[name].parent.name / f"{name}_test.cc").exists()
