"""What released versions wrote still opens. Their files are never regenerated."""

import pickle
from importlib import import_module
from pathlib import Path

import pytest
import torch

import toy_mmcv
import voxops
from voxops._demo.files import read_labels
from voxops.compat import mx_driving

STORED = Path(__file__).parents[1] / "stored" / "0.1.0"


def test_the_schemas_are_the_released_ones():
    """A new operator adds its lines to the second file. No line may change."""
    files = STORED / "schemas.txt", STORED.parent / "later_schemas.txt"
    schemas = torch._C._jit_get_all_schemas()
    registered = {str(schema) for schema in schemas if schema.name.startswith("voxops::")}
    assert {line for file in files for line in file.read_text().splitlines()} == registered


def test_a_saved_plan():
    saved = torch.load(STORED / "splat_plan.pt")
    assert type(saved["plan"]) is voxops.SplatPlan
    torch.testing.assert_close(
        saved["plan"], voxops.splat_plan(saved["coords"], saved["grid_size"])
    )


def test_saved_sparse_plans():
    saved = torch.load(STORED.parent / "sparse_plans.pt")
    for name, window in (
        ("regular", {"stride": 2, "padding": 1}),
        ("submanifold", {"submanifold": True}),
    ):
        assert type(saved[name]) is voxops.SparsePlan
        torch.testing.assert_close(
            saved[name], voxops.sparse_plan(saved["coords"], (5, 4), 3, **window)
        )


def test_an_exported_program():
    """It calls every operator that was public when it was stored."""
    call = torch.load(STORED / "program_call.pt")
    program = torch.export.load(STORED / "program.pt2").module()
    torch.testing.assert_close(program(*call["inputs"]), call["results"])


def test_pickled_modules():
    modules = torch.load(STORED / "modules.pt", weights_only=False)
    points, boxes = torch.rand(1, 30, 3) * 4, torch.rand(1, 2, 7) * 4
    layer, pool = modules["voxelization"], modules["pool"]
    assert (type(layer), layer.layout) == (mx_driving.Voxelization, "ZYX")
    grid = layer.voxel_size, layer.point_cloud_range
    voxels, coords, _ = voxops.voxelize(points[0], *grid, layer.max_num_points, layer.max_voxels[0])
    torch.testing.assert_close(layer(points[0])[1:3], (voxels, coords.flip(-1).int()))
    pooled, _ = voxops.roipoint_pool3d(points, points, boxes, pool.num_sampled_points)
    torch.testing.assert_close(pool(points, points, boxes)[0], pooled)
    assert modules.search.func is voxops.knn


def test_pickled_functions_under_their_old_module_paths():
    """A dictionary from each public name to what it named."""
    functions = pickle.loads((STORED / "functions.pkl").read_bytes())
    assert {"voxops.knn", "voxops.reference.knn", "voxops.compat.mx_driving.knn"} <= set(functions)
    for name, function in functions.items():
        module, _, attribute = name.rpartition(".")
        assert function is getattr(import_module(module), attribute), name


def test_pickled_replacements_of_mmcv_functions(tmp_path):
    with toy_mmcv.on_path(tmp_path), voxops.compat.install():
        functions = pickle.loads((STORED / "mmcv_functions.pkl").read_bytes())
        assert functions == {name: getattr(import_module("mmcv.ops"), name) for name in functions}
        assert functions["furthest_point_sample"](torch.eye(3)[None], 2).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    "module", [voxops, voxops.nn, voxops.reference, mx_driving], ids=lambda m: m.__name__
)
def test_new_pickles_name_only_the_public_module(module):
    for value in filter(callable, (getattr(module, name) for name in module.__all__)):
        assert pickle.dumps(value, 0).startswith(f"c{module.__name__}\n".encode())
        assert pickle.loads(pickle.dumps(value)) is value


def test_the_demos_boxes_file():
    labels = read_labels(STORED / "boxes.json")
    assert labels.boxes.tolist() == [[1, 2, -1.5, 4, 2, 1.5, 0.25]]
    assert (labels.origin, labels.published_counts) == ("center", [7])
