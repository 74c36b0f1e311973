"""DrivingSDK's patcher, on toy packages."""

import atexit
import importlib.util
import math
import sys
import textwrap
from importlib import import_module
from types import SimpleNamespace

import pytest
import torch

from voxops.compat.mx_driving import patcher as p
from voxops.compat.mx_driving.patcher.patch import with_imports

TOYS = {"toy", "absent", "mmcv", "mmdet", "mmdet3d", "mmengine", "nuscenes", "pyquaternion"}


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    """Writes a package, by its dotted name. All are forgotten after the test."""

    def forget():
        return {
            name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] in TOYS
        }

    def write(name, source=""):
        folder = tmp_path
        for part in name.split("."):
            (folder := folder / part).mkdir(exist_ok=True)
            (folder / "__init__.py").touch()
        (folder / "__init__.py").write_text(textwrap.dedent(source))
        importlib.invalidate_caches()

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    hidden = forget()
    write("toy", "calls = []; table = {'key': 1}")
    write("toy.maths", "def double(x): return 2 * x\nclass Layer: run = staticmethod(double)")
    yield write
    forget()
    sys.modules.update(hidden)


def recording(label, **arguments):
    def patch(module, options):
        import_module("toy").calls.append((label, module.__name__, options))

    patch.__name__ = label
    return p.Patch(patch, **arguments)


def test_old_patches_run_once_by_module_then_by_priority():
    builder = p.PatcherBuilder().add_module_patch("toy.maths", recording("late", priority=2))
    builder.add_module_patch("toy", recording("index", options={"a": 1}), recording("off"))
    builder.add_module_patch("toy.maths", recording("early", priority=1)).disable_patches("off")
    patcher = builder.build()
    assert not patcher.is_applied
    with patcher:
        patcher.apply()
    assert patcher.is_applied
    # "index" is the model's own, though a built-in patch has that name.
    expected = [("early", "toy.maths", {}), ("late", "toy.maths", {}), ("index", "toy", {"a": 1})]
    assert import_module("toy").calls == expected


def test_failures_are_logged_and_the_rest_still_run(caplog):
    builder = p.PatcherBuilder().add_module_patch("absent", recording("lost"))
    builder.add_module_patch("absent", recording("quiet", patch_failure_warning=False))
    failing = p.Patch(lambda toy, _: toy.nothing), p.Patch(lambda toy, _: 1 / 0)
    builder.add_module_patch("toy", *failing, recording("last")).build().apply()
    assert import_module("toy").calls == [("last", "toy", {})]
    assert [record.levelname for record in caplog.records] == ["WARNING", "WARNING", "ERROR"]
    assert "lost: No module named 'absent'" in caplog.text
    assert "ZeroDivisionError" in caplog.text


def test_atomic_patches_set_only_what_exists():
    p.Patcher().add(
        p.AtomicPatch(
            "toy.maths.double", "math.sqrt", aliases=["toy.no.such", "toy.maths.Layer.run"]
        ),
        p.AtomicPatch("toy.table.key", 5, replacement_wrapper=lambda x: x + 1),
        p.AtomicPatch("toy.table.key", target_wrapper=lambda x: x * 10),
        p.AtomicPatch("toy.table.key", 0, precheck=lambda target: target != "toy.table.key"),
        p.AtomicPatch("toy.table.other", 5),
        p.AtomicPatch("toy.new", 5),
        p.AtomicPatch("toy.calls", "toy.no_such_replacement"),
    ).apply()
    toy = import_module("toy")
    assert toy.maths.double is toy.maths.Layer.run is math.sqrt
    assert (toy.table, toy.calls, hasattr(toy, "new")) == ({"key": 60}, [], False)


def test_a_runtime_check_chooses_for_each_call():
    p.AtomicPatch(
        "toy.maths.Layer.run", lambda x: 1 / (x - 1), runtime_check=lambda x: x > 0
    ).apply()
    layer = import_module("toy.maths").Layer()
    assert [layer.run(3), layer.run(-3), layer.run("a")] == [0.5, -6, "aa"]
    with pytest.raises(ZeroDivisionError):  # the replacement's own error is not hidden
        layer.run(1)


class Setting(p.Patch):
    conflicts_with = ("stream",)

    @classmethod
    def patches(cls, options=None):
        return [p.AtomicPatch("toy.table.key", options["value"])]


def test_a_conflict_changes_nothing_until_one_is_disabled():
    patcher = p.Patcher().add(p.Stream).add(Setting, options={"value": 7})
    with pytest.raises(ValueError, match="'Setting' conflicts with 'stream'"):
        patcher.apply()
    assert import_module("toy").table == {"key": 1}
    with patcher.disable(p.Stream).disallow_internal_format():
        assert import_module("toy").table == {"key": 7}
    p.Patcher().add(Setting, options={"value": 8}).disable("toy.table.key").apply()
    assert import_module("toy").table == {"key": 7}


def test_skipped_imports(write):
    write("toy", "from .compiled.inner import kernel")
    p.Patcher().skip_import("toy.compiled", "absent.inner", "math")
    assert "toy" not in sys.modules
    toy = import_module("toy")
    assert toy.kernel(1, a=2) is None
    assert not toy.compiled
    assert import_module("toy.maths").double(1) == 2
    assert list(import_module("absent").inner.anything.deeper) == []
    assert not hasattr(toy.compiled, "_private")
    assert importlib.util.find_spec("absent").name == "absent"
    assert sys.modules["math"] is math


def test_skipping_a_member_of_an_imported_module_leaves_it():
    from toy import maths

    p.Patcher().skip_import("toy.maths", "toy.maths.double", "toy.maths.triple")
    assert maths.double(2) == 4
    assert maths.triple(2) is None


def test_replaced_and_injected_imports(write):
    write("toy.ops", "from .compiled import double, extra\n__all__ = ('double',)")
    write("toy.ops.compiled", "raise ImportError")
    patcher = p.Patcher().replace_import("toy.ops.compiled", "toy.maths", exports={"extra": 3})
    patcher.replace_import("absent.inner", value=4).replace_import("math", pi=3)
    patcher.inject_import("toy.maths", "Layer", "toy.ops").inject_import("toy.no", "X", "toy.ops")
    ops = sys.modules["toy.ops"]
    assert (ops.double(2), ops.compiled.extra, ops.compiled.__name__) == (4, 3, "toy.ops.compiled")
    assert not hasattr(sys.modules["toy.maths"], "extra")
    assert (ops.__all__, ops.Layer.run(1)) == (("double", "Layer"), 2)
    assert (import_module("absent").inner.value, import_module("math").pi) == (4, math.pi)


def test_with_imports_binds_names_at_the_first_call(caplog):
    class Model:
        @with_imports("toy.maths", ("toy", "table"), "absent", "functools", "@functools.cache")
        @staticmethod
        def run(x, *, more=1):
            return [maths.double(x) + table["key"] + more]  # noqa: F821

    assert "toy" not in sys.modules
    assert Model().run(3) == [8]
    assert Model.run(3) is Model.run(3)
    assert "maths" not in globals()
    assert caplog.text.count("run goes without absent") == 1


def test_numpy_aliases_come_back_before_other_patches(monkeypatch):
    seen = []

    class Reading(p.Patch):
        @classmethod
        def patches(cls, options=None):
            seen.append(import_module("numpy").float)
            return []

    builder = p.PatcherBuilder().add_module_patch("toy", p.Patch(lambda *_: Reading.patches()))
    old = builder.add_module_patch("numpy", p.Patch(p.numpy_type)).build()
    for patcher in (old, p.Patcher().add(Reading, p.NumpyCompat)):
        with monkeypatch.context() as during:
            during.setitem(sys.modules, "numpy", numpy := type(sys)("numpy"))
            numpy.bool = "its own"
            patcher.apply()
        assert (numpy.bool, numpy.int) == ("its own", int)
    assert seen == [float, float]


def test_the_defaults_mend_mmcv_1(write, caplog):
    write("mmcv.parallel._functions", "def _get_stream(device): return device.type, device.index")
    write("mmcv.parallel.distributed", "class MMDistributedDataParallel: pass")
    builder = p.PatcherBuilder()
    for module, patches in p.default_patcher_builder._patches.items():
        builder.add_module_patch(module, *patches)
    builder.disable_patches("numpy_type").build().apply()
    parallel = import_module("mmcv.parallel")
    assert parallel._functions._get_stream(1) == ("cuda", 1)
    model = parallel.distributed.MMDistributedDataParallel()
    model.module, model.device_ids = lambda x, y: (x, y), None
    assert model._run_ddp_forward(1, y=2) == (1, 2)
    model.device_ids, model.to_kwargs = [5], lambda args, kwargs, device: ([(device,)], [kwargs])
    assert model._run_ddp_forward(1, y=2) == (5, 2)
    assert caplog.records == []


def test_nuscenes_boxes_take_the_old_convention(write):
    write("mmdet3d.datasets.nuscenes_dataset", "output_to_nusc_box = None")
    write("nuscenes.utils.data_classes", "def Box(*args, **kwargs): return args, kwargs")
    write("pyquaternion", "def Quaternion(axis, radians): return axis, radians")
    p.nuscenes_dataset(import_module("mmdet3d"), {})
    rows = torch.arange(9.0)[None]
    boxes = SimpleNamespace(
        tensor=rows, gravity_center=rows[:, :3], dims=rows[:, 3:6], yaw=rows[:, 6]
    )
    detection = {
        "boxes_3d": boxes,
        "scores_3d": torch.tensor([0.5]),
        "labels_3d": torch.tensor([2]),
    }
    convert = import_module("mmdet3d.datasets.nuscenes_dataset").output_to_nusc_box
    [((center, sizes, turn), rest)] = convert(detection)
    assert (list(center), list(sizes)) == ([0, 1, 2], [3, 4, 5])
    assert turn == ((0, 0, 1), pytest.approx(-6 - math.pi / 2))
    assert rest == {"label": 2, "score": 0.5, "velocity": (7, 8, 0)}
    assert convert(detection, with_velocity=False)[0][1]["velocity"] == (0, 0, 0)


def test_mmcv_claims_a_version_only_while_mmdet_is_imported(write):
    write("mmcv", "__version__ = '2.2.0'")
    write("mmdet", "import mmcv; seen = mmcv.__version__")
    write("mmdet3d", "raise ImportError")
    p.patch_mmcv_version("2.1.0")
    assert (sys.modules["mmdet"].seen, sys.modules["mmcv"].__version__) == ("2.1.0", "2.2.0")


RUNNER = """
    class Runner:
        iter = hooks = 0
        def call_hook(self, fn_name, **kwargs):
            self.hooks += 1
        def train(self):
            while self.iter < 9:
                self.call_hook("before_train_iter")
                self.call_hook("after_train_iter", outputs=None)
                self.iter += 1
    BaseRunner = Runner
"""


@pytest.mark.parametrize(
    ("module", "make"),
    [
        ("mmcv.runner", lambda: p.PatcherBuilder().brake_at(3).build()),
        ("mmengine.runner", lambda: p.Patcher().brake_at(3)),
    ],
)
def test_the_brake_exits_after_that_many_steps(write, module, make):
    write(module, RUNNER)
    runner = import_module(module).Runner()
    with make(), pytest.raises(SystemExit) as stop:
        runner.train()
    assert (stop.value.code, runner.hooks) == (0, 6)


def test_profiling_writes_a_trace_even_at_the_brake(write, tmp_path, monkeypatch):
    write("mmengine.runner", RUNNER)
    monkeypatch.setattr(atexit, "register", (at_exit := []).append)
    patcher = p.Patcher().brake_at(3).with_profiling(str(tmp_path / "traces"), skip_first=0)
    with patcher, pytest.raises(SystemExit):
        import_module("mmengine.runner").Runner().train()
    monkeypatch.undo()
    at_exit[-1]()
    [trace] = (tmp_path / "traces").iterdir()
    assert "ProfilerStep#2" in trace.read_text()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: p.Patcher().add(p.index), TypeError, "a Patch class or an AtomicPatch"),
        (lambda: p.PatcherBuilder().add_module_patch("toy", p.index), TypeError, "Patch.func"),
        (lambda: p.AtomicPatch("toy.x"), ValueError, "needs a replacement"),
        (lambda: p.Patcher().with_profiling("x", 3), ValueError, "level must be 0, 1 or 2"),
        (lambda: p.Patcher().add(p.ResNetFP16, p.ResNetMaxPool).apply(), ValueError, "conflicts"),
    ],
)
def test_misuse_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
