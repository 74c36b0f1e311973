import torch
from torch import Tensor

from ... import _core
from ..._checks import ORIGINS, Check
from ..._inputs import comparable, first_columns
from ..._runtime import as_output, to_dlpack
from ..._torch.library import define
from ...reference.boxes.box_iou import _overlap

_MEASURES = {"iou": 0, "iof": 1, "area": 2}

_check_bev, _check_3d = Check("box_iou_bev"), Check("box_iou3d")


def box_iou_bev(a: Tensor, b: Tensor, *, aligned: bool = False) -> Tensor:
    """The intersection over union of rotated boxes, seen from above. It has no gradient.

    A box that is not finite, or has a size of zero or less, overlaps nothing.

    Args:
        a: (Na, 7), holding (x, y, z, dx, dy, dz, yaw), or (Na, 5), holding (x, y, dx, dy, yaw).
            Columns after the seventh are ignored.
        b: (Nb, 7) or (Nb, 5), likewise.
        aligned: Whether to compare only `a[i]` with `b[i]`.

    Returns:
        (Na, Nb), or (N,) when aligned, in the type that the two promote to.
    """
    return overlap_bev(a, b, "iou", aligned)


def box_iou3d(a: Tensor, b: Tensor, *, origin: str = "bottom", aligned: bool = False) -> Tensor:
    """As `box_iou_bev`, of the volumes of (N, 7) boxes whose z is their "bottom" or "center"."""
    a, b = _for_kernel(_check_3d, a, b, aligned, bev=False)
    origin = _check_3d.choice("origin", origin, ORIGINS)
    iou: Tensor = _volumes(a.detach(), b.detach(), origin, _check_3d.flag("aligned", aligned))
    return iou


def overlap_bev(a: Tensor, b: Tensor, measure: str, aligned: bool = False) -> Tensor:
    """The shared area over the union ("iou"), over `a`'s ("iof"), or as it is ("area")."""
    a, b = _for_kernel(_check_bev, a, b, aligned, bev=True)
    measure = _check_bev.choice("measure", measure, _MEASURES)
    overlap: Tensor = _areas(a.detach(), b.detach(), measure, _check_bev.flag("aligned", aligned))
    return overlap


def _for_kernel(
    check: Check, a: Tensor, b: Tensor, aligned: bool, *, bev: bool
) -> tuple[Tensor, Tensor]:
    check.tensors(a=a, b=b)
    check.box_list("a", a, bev=bev)
    check.box_list("b", b, bev=bev)
    if a.shape[1] > 7 or b.shape[1] > 7:
        _check_pairing(check, a, b, check.flag("aligned", aligned))
        a, b = first_columns(a, 7), first_columns(b, 7)
    if a.dtype != b.dtype:
        check.floats(a=a, b=b)
        a, b = comparable(a, b)
    return a, b


def _check_pairing(check: Check, a: Tensor, b: Tensor, aligned: bool) -> None:
    if aligned and a.shape[0] != b.shape[0]:
        check.bad_shape("b", b, f"(N, {b.shape[1]})", N=a.shape[0])


def _allocate(
    check: Check, columns: tuple[int, ...], a: Tensor, b: Tensor, aligned: bool
) -> Tensor:
    check.boxes("a", a, columns)
    check.boxes("b", b, columns)
    check.same_compute_type("b", b, a)
    _check_pairing(check, a, b, aligned)
    shape = a.shape[:1] if aligned else (a.shape[0], b.shape[0])
    return a.new_empty(shape, dtype=torch.promote_types(a.dtype, b.dtype))


def _allocate_areas(a: Tensor, b: Tensor, measure: str, aligned: bool) -> Tensor:
    return _allocate(_check_bev, (5, 7), a, b, aligned)


def _native_areas(a: Tensor, b: Tensor, measure: str, aligned: bool) -> Tensor:
    output = _allocate_areas(a, b, measure, aligned)
    _core.box_iou_bev(to_dlpack(a), to_dlpack(b), _MEASURES[measure], as_output(output))
    return output


_areas = define(
    "box_iou_bev(Tensor a, Tensor b, str measure, bool aligned) -> Tensor",
    allocate=_allocate_areas,
    native=_native_areas,
    portable=lambda a, b, measure, aligned: _overlap(a, b, measure, None, aligned),
    autocast_to_float32=("a", "b"),
    batched=False,
)


def _allocate_volumes(a: Tensor, b: Tensor, origin: str, aligned: bool) -> Tensor:
    return _allocate(_check_3d, (7,), a, b, aligned)


def _native_volumes(a: Tensor, b: Tensor, origin: str, aligned: bool) -> Tensor:
    output = _allocate_volumes(a, b, origin, aligned)
    _core.box_iou3d(to_dlpack(a), to_dlpack(b), ORIGINS[origin], as_output(output))
    return output


_volumes = define(
    "box_iou3d(Tensor a, Tensor b, str origin, bool aligned) -> Tensor",
    allocate=_allocate_volumes,
    native=_native_volumes,
    portable=lambda a, b, origin, aligned: _overlap(a, b, "iou", origin, aligned),
    autocast_to_float32=("a", "b"),
    batched=False,
)
