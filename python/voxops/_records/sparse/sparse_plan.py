from ... import reference
from ...ops.sparse.sparse_plan import sparse_plan
from ..inputs import SPARSE_GRID, random_sites
from ..record import Record
from ..sample import Arguments


def _inputs(sites: int = 90) -> Arguments:
    window = {"kernel_size": 3, "stride": 2, "padding": 1}
    return {"coords": random_sites(sites), "shape": SPARSE_GRID, **window}


def _submanifold_inputs(sites: int = 90) -> Arguments:
    return _inputs(sites) | {"stride": 1, "submanifold": True}


RECORDS = [
    Record(
        name="sparse_plan",
        function=sparse_plan,
        reference=reference.sparse_plan,
        inputs=_inputs,
        large={"sites": 20_000},
        variants=[{"kernel_size": (2, 1, 3), "stride": (1, 3, 2), "dilation": (3, 1, 2)}],
        sized_by_data=True,
    ),
    Record(
        name="link_sites",
        function=sparse_plan,
        reference=reference.sparse_plan,
        inputs=_submanifold_inputs,
        large={"sites": 20_000},
        variants=[{"kernel_size": (1, 5, 3), "dilation": 2}],
    ),
]
