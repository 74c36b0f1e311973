"""What `install()` does to mmcv, and when."""

import importlib.util
import pickle
import sys
from importlib import import_module
from types import ModuleType

import pytest
import torch
from torch._subclasses import FakeTensorMode

import toy_mmcv
from voxops.compat import install

LINE = torch.tensor([[[0.0, 0, 0], [1, 0, 0], [5, 0, 0]]])
SAMPLES = [[0, 2]]
SQUARES = torch.tensor([[0.0, 0, 1, 1]] * 2), torch.tensor([0.1, 0.9]), 0.5, 0


@pytest.fixture
def lite(tmp_path):
    with toy_mmcv.on_path(tmp_path):
        yield


@pytest.fixture
def full(tmp_path):
    with toy_mmcv.on_path(tmp_path, cuda_version="12.8"):
        yield


@pytest.mark.usefixtures("full")
@pytest.mark.parametrize("earlier", ["sys", "mmcv", "mmcv._ext", "mmcv.ops", "toy_detector"])
def test_any_import_order_works_and_is_undone(earlier):
    import_module(earlier)
    finders = list(sys.meta_path)
    with install():
        detector, ops = import_module("toy_detector"), import_module("mmcv.ops")
        pool, boxes = ops.RoIPointPool3d(1), torch.tensor([[[5.0, 0, 0, 1, 1, 1, 0]]])
        for sample in (detector.sample, ops.furthest_point_sample):
            assert sample(LINE, 2).tolist() == SAMPLES
        assert ops.nms(*SQUARES).tolist() == [1]
        assert pool(LINE, LINE, boxes)[0].flatten().tolist() == [5, 0, 0] * 2
    assert detector.sample is ops.furthest_point_sample
    assert {detector.sample(LINE, 2), ops.nms(*SQUARES), pool(LINE, LINE, boxes)} == {"theirs"}
    assert sys.meta_path == finders


@pytest.mark.usefixtures("full")
def test_mmcv_is_not_imported_for_a_user_who_never_does():
    with install():
        assert "mmcv" not in sys.modules
        import_module("mmcv")
        assert not {"mmcv.ops", "mmcv._ext"} & set(sys.modules)
    assert import_module("toy_detector").sample(LINE, 2) == "theirs"


def test_a_missing_mmcv_stays_missing():
    with install(), pytest.raises(ModuleNotFoundError, match="'mmcv'"):
        import_module("mmcv.ops")


@pytest.mark.usefixtures("lite")
def test_mmcv_lite_works_only_while_installed():
    with pytest.raises(ModuleNotFoundError, match=r"mmcv\._ext"):
        import_module("toy_detector")
    for _ in range(2):
        with install():
            detector, ops = import_module("toy_detector"), import_module("mmcv.ops")
            assert detector.sample(LINE, 2).tolist() == SAMPLES
            assert ops.nms(*SQUARES).tolist() == [1]
            assert importlib.util.find_spec("mmcv._ext")  # how MMEngine looks for a full mmcv
        assert importlib.util.find_spec("mmcv._ext") is None
        for call in (detector.sample, ops.nms):
            with pytest.raises(NotImplementedError, match=r"install\(\), which was removed"):
                call()


@pytest.mark.usefixtures("lite")
def test_an_operator_we_lack_says_so_when_called():
    with install():
        roi_align = import_module("mmcv.ops").roi_align
        advice = "roi_align is not provided by voxops.*install a compiled mmcv.*-m voxops info"
        with pytest.raises(NotImplementedError, match=advice):
            roi_align(LINE)


@pytest.mark.usefixtures("full")
def test_a_full_mmcv_keeps_its_other_operators():
    with install():
        ops = import_module("mmcv.ops")
        assert ops.roi_align(LINE) == "theirs"
        for config in (None, {"type": "soft_nms"}, {"type": print}):
            assert ops.batched_nms(*SQUARES[:2], torch.zeros(2), config) == "theirs"


@pytest.mark.parametrize(
    ("cuda_version", "device", "is_theirs"),
    [
        ("12.8", "cuda", True),
        ("12.8", "cpu", False),
        ("not available", "cuda", False),
        ("not available", "meta", True),
        (None, "cuda", False),
        (None, "meta", False),
    ],
)
def test_a_full_mmcv_keeps_the_devices_it_was_built_for(tmp_path, cuda_version, device, is_theirs):
    with toy_mmcv.on_path(tmp_path, cuda_version), install(), FakeTensorMode():
        points = torch.empty(1, 9, 3, device=device)
        result = import_module("mmcv.ops").furthest_point_sample(points_xyz=points, num_points=4)
    assert result == "theirs" if is_theirs else result.shape == (1, 4)


def test_a_build_may_lack_operators(tmp_path):
    with toy_mmcv.on_path(tmp_path, without=["knn", "iou3d"]), install():
        assert import_module("toy_detector").sample(LINE, 2).tolist() == SAMPLES
        assert not hasattr(import_module("mmcv.ops"), "knn")


@pytest.mark.usefixtures("full")
def test_the_change_lasts_until_its_last_handle_goes():
    with install():
        detector = import_module("toy_detector")
        install().remove()
        assert detector.sample(LINE, 2).tolist() == SAMPLES


@pytest.mark.usefixtures("lite")
def test_replacements_can_be_pickled():
    with install():
        sample = import_module("toy_detector").sample
        assert pickle.loads(pickle.dumps(sample)) is sample


@pytest.mark.usefixtures("full")
def test_lazy_modules_are_not_woken(monkeypatch):
    asked = []

    class Lazy(ModuleType):
        def __getattribute__(self, name):
            asked.append(name)
            return super().__getattribute__(name)

    import_module("mmcv.ops")
    monkeypatch.setitem(sys.modules, "lazy", Lazy("lazy"))
    install().remove()
    assert asked == []
