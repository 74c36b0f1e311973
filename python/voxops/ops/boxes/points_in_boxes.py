from typing import Any

import torch
from torch import Tensor

from ... import _core, reference
from ..._checks import FLOAT_TYPES, ORIGINS, Check
from ..._inputs import Lengths, as_batch_of_one, comparable, first_columns
from ..._runtime import as_output, to_dlpack
from ..._torch.dispatch import Kernel
from ..._torch.library import define
from ..._widening import widened
from ...reference._common.inside import is_inside
from ...reference._common.pairs import xyz_planes
from ...reference._common.stacks import own_rows
from ...reference.boxes.points_in_boxes import _first_box
from .._stacks import Stacks

_check, _check_mask = Check("points_in_boxes"), Check("points_in_boxes_mask")
_stacks = Stacks(_check, points="lengths", boxes="box_lengths")


def points_in_boxes(
    points: Tensor,
    boxes: Tensor,
    *,
    origin: str = "bottom",
    lengths: Lengths | None = None,
    box_lengths: Lengths | None = None,
) -> Tensor:
    """The first box that holds each point, or -1. Side faces are open, top and bottom closed.

    Args:
        points: (B, N, 3 or more), or one cloud without the B, which the others then lack too.
        boxes: (B, M, 7 or more), holding (x, y, z, dx, dy, dz, yaw). Extra columns are ignored.
        origin: What a box's z is: "bottom" or "center".
        lengths: (B,), the sizes of the clouds that are stacked in `points`, which then has no B.
        box_lengths: The same for `boxes`. Results are rows of that stack.

    Returns:
        (B, N) int64.
    """
    _check.tensors(points=points, boxes=boxes)
    if lengths is None and box_lengths is None:
        return _call(_first, *_for_kernel(_check, points, boxes, origin))
    sizes = _stacks.lengths((points, boxes), (lengths, box_lengths))
    points, boxes, origin = _for_kernel(_check, points, boxes, origin)
    first: Tensor = _stacked(points, boxes, *sizes, origin)
    return first


def points_in_boxes_mask(points: Tensor, boxes: Tensor, *, origin: str = "bottom") -> Tensor:
    """Whether each point is in each box, as (B, N, M) bool. See `points_in_boxes`."""
    _check_mask.tensors(points=points, boxes=boxes)
    return _call(_mask, *_for_kernel(_check_mask, points, boxes, origin))


def _for_kernel(
    check: Check, points: Tensor, boxes: Tensor, origin: str
) -> tuple[Tensor, Tensor, str]:
    check.points(points, extras=True)
    check.beside_points("boxes", boxes, points, 7, extras=True)
    points, boxes = first_columns(points, 3), first_columns(boxes, 7)
    if points.dtype != boxes.dtype:
        check.floats(points=points, boxes=boxes)
        points, boxes = comparable(points, boxes)
    return points, boxes, check.choice("origin", origin, ORIGINS)


def _call(op: Kernel, points: Tensor, boxes: Tensor, origin: str) -> Tensor:
    args = points, boxes, origin
    output: Tensor = op(*args) if points.ndim == 3 else as_batch_of_one(op, *args)
    return output


def _mask_for_onnx(points: Tensor, boxes: Tensor, origin: str) -> Tensor:
    boxes = widened(boxes.detach())
    yaw = boxes[..., 6:].double()
    cos = 1 - 2 * (yaw / 2).sin().square()  # runtimes long had a float64 Sin, but no such Cos
    boxes = torch.cat([boxes[..., :6], cos.to(boxes.dtype), yaw.sin().to(boxes.dtype)], -1)
    return is_inside(xyz_planes(points), boxes, origin).transpose(1, 2)


def _define(name: str, check: Check, dtype: torch.dtype, onnx: Kernel) -> Kernel:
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

    return define(
        f"{name}(Tensor points, Tensor boxes, str origin) -> Tensor",
        allocate=allocate,
        native=native,
        portable=lambda points, boxes, origin: getattr(reference, name)(
            points, boxes, origin=origin
        ),
        onnx=onnx,
    )


_first = _define(
    "points_in_boxes", _check, torch.int64, lambda *args: _first_box(_mask_for_onnx(*args))
)
_mask = _define("points_in_boxes_mask", _check_mask, torch.bool, _mask_for_onnx)


def _allocate_stacked(points: Tensor, boxes: Tensor, *rest: Any) -> Tensor:
    _stacks.check_shapes((points, boxes), rest[:2])
    _check.dtype("points", points, FLOAT_TYPES)
    return points.new_empty(points.shape[0], dtype=torch.int64)


def _native_stacked(*args: Any) -> Tensor:
    first = _allocate_stacked(*args)
    inputs = _stacks.for_core(args[:2], args[2:4])
    _core.points_in_boxes_stacked(*inputs, ORIGINS[args[4]], as_output(first))
    return first


def _portable_stacked(
    points: Tensor, boxes: Tensor, lengths: Tensor, box_lengths: Tensor, origin: str
) -> Tensor:
    _stacks.check_values((points, boxes), (lengths, box_lengths))
    return reference.points_in_boxes(
        points, boxes, origin=origin, lengths=lengths, box_lengths=box_lengths
    )


def _stacked_for_onnx(
    points: Tensor, boxes: Tensor, lengths: Tensor, box_lengths: Tensor, origin: str
) -> Tensor:
    own, _ = own_rows(boxes, box_lengths, points, lengths)
    return _first_box(_mask_for_onnx(points[None], boxes[None], origin)[0] & own)


_stacked = define(
    "points_in_boxes_stacked(Tensor points, Tensor boxes, Tensor lengths, Tensor box_lengths,"
    " str origin) -> Tensor",
    allocate=_allocate_stacked,
    native=_native_stacked,
    portable=_portable_stacked,
    onnx=_stacked_for_onnx,
    batched=False,
)
