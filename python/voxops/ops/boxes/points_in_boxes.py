import torch
from torch import Tensor

from ... import _core, reference
from ..._checks import ORIGINS, Check
from ..._inputs import as_batch_of_one, comparable, first_columns
from ..._runtime import as_output, to_dlpack
from ..._torch.dispatch import Kernel
from ..._torch.library import define


def points_in_boxes(points: Tensor, boxes: Tensor, *, origin: str = "bottom") -> Tensor:
    """The first box that holds each point, or -1. Side faces are open, top and bottom closed.

    Args:
        points: (B, N, 3 or more), or one cloud without the B, which the others then lack too.
        boxes: (B, M, 7 or more), holding (x, y, z, dx, dy, dz, yaw). Extra columns are ignored.
        origin: What a box's z is: "bottom" or "center".

    Returns:
        (B, N) int64.
    """
    first: Tensor = _first(points, boxes, origin)
    return first


def points_in_boxes_mask(points: Tensor, boxes: Tensor, *, origin: str = "bottom") -> Tensor:
    """Whether each point is in each box, as (B, N, M) bool. See `points_in_boxes`."""
    mask: Tensor = _mask(points, boxes, origin)
    return mask


def _define(name: str, dtype: torch.dtype) -> Kernel:
    check = Check(name)

    def allocate(points: Tensor, boxes: Tensor, origin: str) -> Tensor:
        check.cloud_with("boxes", points, boxes, 7)
        each = boxes.shape[1:2] if dtype == torch.bool else ()
        return points.new_empty((*points.shape[:2], *each), dtype=dtype)

    def native(points: Tensor, boxes: Tensor, origin: str) -> Tensor:
        output = allocate(points, boxes, origin)
        getattr(_core, name)(
            to_dlpack(points), to_dlpack(boxes), ORIGINS[origin], as_output(output)
        )
        return output

    op = define(
        f"{name}(Tensor points, Tensor boxes, str origin) -> Tensor",
        allocate=allocate,
        native=native,
        portable=lambda points, boxes, origin: getattr(reference, name)(
            points, boxes, origin=origin
        ),
    )

    def call(points: Tensor, boxes: Tensor, origin: str) -> object:
        check.tensors(points=points, boxes=boxes)
        origin = check.choice("origin", origin, ORIGINS)
        check.points(points, extras=True)
        check.beside_points("boxes", boxes, points, 7, extras=True)
        points, boxes = first_columns(points, 3), first_columns(boxes, 7)
        if points.dtype != boxes.dtype:
            check.floats(points=points, boxes=boxes)
            points, boxes = comparable(points, boxes)
        if points.ndim == 2:
            return as_batch_of_one(op, points, boxes, origin)
        return op(points, boxes, origin)

    return call


_first = _define("points_in_boxes", torch.int64)
_mask = _define("points_in_boxes_mask", torch.bool)
