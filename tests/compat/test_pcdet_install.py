"""What `install()` adds to a checkout of OpenPCDet, and what it leaves alone."""

import sys
from importlib import import_module
from types import SimpleNamespace

import pytest

import toy_pcdet
from toy_pcdet import EXTENSIONS, ROTATED_IOUS, file_of
from voxops.compat import install
from voxops.compat._common.kitti_iou import rotate_iou_gpu_eval

ENTRIES = {
    "bev_pool": "bev_pool_forward bev_pool_backward",
    "ingroup": "forward",
    "iou": """boxes_overlap_bev_gpu boxes_aligned_overlap_bev_gpu paired_boxes_overlap_bev_gpu
        boxes_iou_bev_gpu boxes_iou_bev_cpu boxes_aligned_iou_bev_cpu nms_gpu nms_normal_gpu""",
    "batch": """ball_query_wrapper farthest_point_sampling_wrapper three_nn_wrapper
        gather_points_wrapper gather_points_grad_wrapper group_points_wrapper
        group_points_grad_wrapper three_interpolate_wrapper three_interpolate_grad_wrapper""",
    "stack": """ball_query_wrapper voxel_query_wrapper farthest_point_sampling_wrapper
        stack_farthest_point_sampling_wrapper group_points_wrapper group_points_grad_wrapper
        three_nn_wrapper three_interpolate_wrapper three_interpolate_grad_wrapper
        query_stacked_local_neighbor_idxs_wrapper_stack vector_pool_wrapper
        query_three_nn_by_stacked_local_idxs_wrapper_stack vector_pool_grad_wrapper""",
    "roiaware": "forward backward points_in_boxes_gpu points_in_boxes_cpu",
    "roipoint": "forward",
}


@pytest.fixture
def checkout(tmp_path):
    with toy_pcdet.on_path(tmp_path):
        yield tmp_path


def test_a_plain_checkout_has_every_entry_until_removed(checkout):
    with pytest.raises(ModuleNotFoundError, match=r"pcdet\.version"):
        import_module("pcdet")
    finders = list(sys.meta_path)
    with install():
        assert import_module("pcdet").__version__ == "0.6.0"
        for key, name in EXTENSIONS.items():
            public = {entry for entry in vars(import_module(name)) if not entry.startswith("_")}
            assert public == set(ENTRIES[key].split())
    assert sys.meta_path == finders
    for name in ("pcdet.version", *EXTENSIONS.values()):
        with pytest.raises(ModuleNotFoundError):
            import_module(name)


def test_what_setup_has_built_keeps_its_job(checkout):
    file_of(checkout, "pcdet.version").write_text("__version__ = '0.6.0+abc'")
    file_of(checkout, EXTENSIONS["iou"]).write_text("nms_gpu = 'compiled'")
    with install():
        assert import_module("pcdet").__version__ == "0.6.0+abc"
        assert import_module(EXTENSIONS["iou"]).nms_gpu == "compiled"
        assert callable(import_module(EXTENSIONS["roipoint"]).forward)


@pytest.mark.parametrize("name", ROTATED_IOUS)
@pytest.mark.parametrize("has_gpu", [False, True])
def test_an_evaluator_keeps_its_kernel_if_numba_has_a_gpu(checkout, monkeypatch, name, has_gpu):
    monkeypatch.setitem(sys.modules, "numba.cuda", SimpleNamespace(is_available=lambda: has_gpu))
    with install():
        names = vars(import_module(name))
    assert ("IS_ORIGINAL" in names) == has_gpu
    assert names.get("rotate_iou_gpu_eval") is (None if has_gpu else rotate_iou_gpu_eval)


def test_pcdet_itself_is_never_made_up():
    with install(), pytest.raises(ModuleNotFoundError, match="'pcdet'"):
        import_module("pcdet.version")
