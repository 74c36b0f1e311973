from functools import partial

import torch
import torch.nn.functional as F

import voxops
from voxops._demo.street import proposals
from voxops.ops.points.voxel_query import voxel_query
from voxops.reference.points.voxel_query import _voxel_query

from ...case import Case, size_of
from ...entry import Entry
from ...gpu_cases import POINTS_AND_BOXES, GpuCase
from ...sensors import Sensors

# Voxel R-CNN's third stage on KITTI.
_SIZE, _RANGE, _SHAPE = (0.2, 0.2, 0.4), (0, -40, -3, 70.4, 40, 1), (1, 10, 400, 352)


def _case(sensors: Sensors, device: str = "cpu") -> Case:
    """A lattice of 6 x 6 x 6 centres in each of 100 proposals."""
    size, lowest = torch.tensor(_SIZE), torch.tensor(_RANGE[:3])
    voxels = voxops.unique_voxels(voxops.voxel_coords(sensors.front_scan, _SIZE, _RANGE))[0]
    table = torch.full(_SHAPE, -1, dtype=torch.int32)
    table[0].index_put_(voxels.flip(1).unbind(1), torch.arange(len(voxels), dtype=torch.int32))
    boxes = proposals(sensors.front_scan, 100, 0)[:, None]
    steps = (torch.ones(6, 6, 6).nonzero() + 0.5) / 6 - torch.tensor([0.5, 0.5, 0])
    centers = (boxes[..., :3] + steps * boxes[..., 3:6]).flatten(0, 1)
    cells = F.pad(((centers - lowest) / size).floor().int().flip(1), (1, 0))
    points = (voxels + 0.5) * size + lowest
    points, centers, cells, table = (t.to(device) for t in (points, centers, cells, table))
    ours, peer = (
        partial(query, points, centers, cells, table, 0.8, (4, 4, 4), 16)
        for query in (voxel_query, _voxel_query)
    )
    return Case(ours, peer, "voxops.reference", size_of([points, centers, cells]))


ENTRY = Entry(
    headline={"voxel_query voxelrcnn": _case},
    on_gpu={"voxel_query": GpuCase(lambda gpu: _case(gpu.sensors, gpu.device), POINTS_AND_BOXES)},
)
