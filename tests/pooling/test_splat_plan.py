import pickle

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import support as s
import voxops
from grids import coords_around
from voxops import reference, splat_plan


def test_the_layout_is_that_of_plans_already_saved():
    coords = torch.tensor([[1, 0, 0], [2, 0, 0], [0, 0, 0], [1, 0, 0]]).view(1, 1, 2, 1, 2, 3)
    plan = splat_plan(coords, (2, 1, 1))
    assert plan.cell_ends.tolist() == [[[1, 3]]]
    assert plan.cell_entries.view(4, 2).tolist() == [[2, 0], [0, 0], [3, 1], [1, 1]]
    assert plan.pixel_ends.tolist() == [[[[2, 4]]]]
    assert plan.pixel_entries.view(4, 2).tolist() == [[0, 1], [2, 0], [1, -1], [3, 1]]
    assert pickle.dumps(plan, 0).startswith(b"ccopy_reg\n_reconstructor\np0\n(cvoxops\nSplatPlan\n")
    torch.testing.assert_close(pickle.loads(pickle.dumps(plan)), plan)


@s.each_isa
@given(st.data(), s.seeds, s.index_types, st.booleans())
def test_equals_a_stable_sort(data, seed, index_type, keep_z):
    torch.manual_seed(seed)
    size = data.draw(st.tuples(st.integers(0, 40), st.integers(1, 9), st.integers(1, 4)))
    coords = coords_around(size, *data.draw(st.tuples(*[st.integers(0, 6)] * 5))).to(index_type)
    coords[torch.rand(coords.shape) < 0.02] = torch.iinfo(index_type).max // 2 + 1
    plan = splat_plan(s.restrided(data, coords), size, keep_z=keep_z)
    torch.testing.assert_close(plan, reference.splat_plan(coords, size, keep_z=keep_z))


@s.each_isa
@pytest.mark.parametrize(("batches", "size"), [(1, (3, 2, 1)), (3, (130, 70, 5))])
def test_does_not_depend_on_threads(batches, size):
    coords = coords_around(size, batches, 3, 41, 13, 37)
    s.assert_independent_of_threads(lambda: splat_plan(coords, size, keep_z=True))
    torch.testing.assert_close(splat_plan(coords, size), reference.splat_plan(coords, size))


def test_moves_between_devices():
    plan = splat_plan(coords_around((2, 3, 1), 1, 1, 2, 3, 4), (2, 3, 1)).to("meta")
    assert isinstance(plan, voxops.SplatPlan)
    assert all(type(part) is torch.Tensor and part.is_meta for part in plan)


def test_is_saved_alone_and_as_an_exported_programs_input(tmp_path):
    plan = splat_plan(coords_around((2, 3, 1), 1, 1, 2, 3, 4), (2, 3, 1))
    torch.save(plan, tmp_path / "plan.pt")
    inputs = torch.rand(1, 1, 2, 3, 4), torch.rand(1, 1, 5, 3, 4), torch.load(tmp_path / "plan.pt")

    class Splat(torch.nn.Module):
        def forward(self, *inputs):
            return voxops.lift_splat(*inputs)

    torch.export.save(torch.export.export(Splat(), inputs), tmp_path / "splat.pt2")
    loaded = torch.export.load(tmp_path / "splat.pt2").module()
    torch.testing.assert_close(loaded(*inputs), reference.lift_splat(*inputs[:2], plan))


@pytest.mark.parametrize(
    ("coords", "size", "error", "message"),
    [
        (torch.zeros(1, 1, 1, 1, 1, 3), (2, 2, 2), TypeError, "coords must be int32 or int64"),
        (torch.zeros(1, 5, 3).int(), (2, 2, 2), ValueError, r"coords must .*, got \(1, 5, 3\)"),
        (torch.zeros(1, 1, 1, 1, 1, 3).int(), (2, 2), ValueError, "grid_size must have three"),
        (
            torch.zeros(1, 1, 1, 1, 1, 3).int(),
            (2**16, 2**16, 1),
            ValueError,
            "grid_size must count",
        ),
    ],
)
def test_bad_arguments(coords, size, error, message):
    with pytest.raises(error, match=f"^splat_plan: {message}"):
        splat_plan(coords, size)
