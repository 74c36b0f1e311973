"""The package's layout: who may import whom, and where an operator's files go."""

import ast
import importlib.util
from pathlib import Path

import pytest

import voxops

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "python" / "voxops"

# Each may import only those before it, and the private modules at the top of the package.
LAYERS = ["_torch", "reference", "ops", "nn", "compat", "_records", "_selftest", "_launcher"]


def name_of(path):
    """The parts of a module's name, after `voxops`."""
    return tuple(p for p in path.relative_to(PACKAGE).with_suffix("").parts if p != "__init__")


MODULES = {name_of(path): path for path in PACKAGE.rglob("*.py")}


def imports_of(path):
    """The package's modules that a file imports, anywhere in it."""
    package = ".".join(path.relative_to(PACKAGE.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_text())):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{source}.{alias.name}" for alias in node.names]
        for top, *parts in (name.split(".") for name in names):
            if top == "voxops":
                yield tuple(parts) if tuple(parts) in MODULES else tuple(parts[:-1])


def is_operator(module):
    """ops/<family>/<op>.py or its reference. What operators share starts with an underscore."""
    private = any(part.startswith("_") for part in module[1:])
    return len(module) == 3 and module[0] in ("ops", "reference") and not private


def broken_rule(module, imported):
    layer, other = (name[0] if name else None for name in (module, imported))
    if layer in LAYERS and other in LAYERS and LAYERS.index(other) > LAYERS.index(layer):
        return "a layer imports only those below it"
    if (
        layer == other == "compat"
        and len(module) > 1
        and imported[1:2] not in (module[1:2], ("_common",))
    ):
        return "no adapter imports another"
    if layer in ("ops", "reference") and len(module) > 1 and is_operator(imported):
        own_reference = (layer, other) == ("ops", "reference") and imported[1:] == module[1:]
        return None if own_reference else "no operator imports another"
    return None


def test_imports_keep_the_rules():
    broken = {
        f"{'.'.join(module)} imports {'.'.join(imported)}, but {rule}"
        for module, path in MODULES.items()
        for imported in imports_of(path)
        if (rule := broken_rule(module, imported))
    }
    assert broken == set()


@pytest.mark.parametrize(
    ("module", "imported"),
    [
        ("compat.mx_driving.point", "compat._mmcv.points"),
        ("compat._common.points", "compat.mx_driving"),
        ("ops.points.knn", "ops.points.group_points"),
        ("ops.points._gather", "ops.points.knn"),
        ("ops.boxes.nms_bev", "reference.boxes.box_iou"),
        ("reference.boxes.nms_bev", "reference.boxes.box_iou"),
        ("ops.sparse.sparse_conv", "nn._sites"),
        ("nn._tensor", "compat._common.sparse"),
        ("_torch.library", "ops.points.knn"),
    ],
)
def test_the_rules_refuse_what_they_should(module, imported):
    assert broken_rule(tuple(module.split(".")), tuple(imported.split(".")))


def test_imports_are_found_in_each_form():
    found = set(imports_of(MODULES["ops", "points", "knn"]))
    assert {("reference",), ("_torch", "library"), ("ops", "points", "_gather")} <= found


def test_each_operator_has_its_files():
    operators = [module[1:] for module in MODULES if is_operator(module) and module[0] == "ops"]
    assert operators
    expected = [
        path
        for family, name in operators
        for path in (
            PACKAGE / "reference" / family / f"{name}.py",
            PACKAGE / "_records" / family / f"{name}.py",
            ROOT / "tests" / family / f"test_{name}.py",
            ROOT / "benchmarks" / "cases" / family / f"{name}.py",
        )
    ]
    assert [path for path in expected if not path.exists()] == []


def test_each_public_module_of_compat_says_which_names_are_public():
    public = [m for m in MODULES if m[:1] == ("compat",) and not any(p[0] == "_" for p in m)]
    modules = [importlib.import_module(".".join(["voxops", *name])) for name in public]
    assert modules
    assert [module.__name__ for module in modules if "__all__" not in vars(module)] == []


@pytest.mark.parametrize(
    ("package", "names"),
    [(voxops, {"nn"}), (voxops.compat.mx_driving, {"modules", "ops", "patcher", "spconv"})],
)
def test_a_star_import_leaves_other_libraries_modules_alone(package, names):
    assert names <= vars(package).keys()
    assert names.isdisjoint(package.__all__)
