"""A transformer's fused operators, in stock PyTorch."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import Check
from ..._widening import widened

# For each layout, the order of axes that gives (B, N, S, D), once H is split into heads.
_ORDERS = {"BNSD": (0, 1, 2, 3), "BSND": (0, 2, 1, 3), "BSH": (0, 2, 1, 3), "SBH": (1, 2, 0, 3)}
_UNLIMITED = 2**31 - 1


def npu_rms_norm(input: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """The result over `gamma`'s axes, and the reciprocal of the root mean square."""
    values = widened(input)
    rstd = (values.square().mean(tuple(range(-gamma.ndim, 0)), keepdim=True) + epsilon).rsqrt()
    return (values * rstd * gamma).to(input.dtype), rstd


def npu_rotary_mul(input: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str = "half") -> Tensor:
    """Rotary embedding by the cosines `r1` and the sines `r2`."""
    if Check("npu_rotary_mul").choice("rotary_mode", rotary_mode, ("half", "interleave")) == "half":
        first, second = input.chunk(2, -1)
        turned = torch.cat([-second, first], -1)
    else:
        turned = torch.stack([-input[..., 1::2], input[..., ::2]], -1).flatten(-2)
    return input * r1 + turned * r2


def npu_fusion_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    input_layout: str,
    pse: Tensor | None = None,
    padding_mask: Tensor | None = None,
    atten_mask: Tensor | None = None,
    scale: float = 1.0,
    keep_prob: float = 1.0,
    pre_tockens: int = _UNLIMITED,
    next_tockens: int = _UNLIMITED,
    inner_precise: int = 0,
    prefix: Sequence[int] | None = None,
    actual_seq_qlen: Sequence[int] | None = None,
    actual_seq_kvlen: Sequence[int] | None = None,
    sparse_mode: int = 0,
    gen_mask_parallel: bool = True,
    sync: bool = False,
) -> tuple[Tensor, None, None, None, None, None, None]:
    """Attention, then six Nones in place of what the original keeps for its backward pass.

    `atten_mask` is set where a key is hidden. With a `sparse_mode` of 2 or 3 it only says that
    attention is causal, from the top left or to the bottom right. In modes 0 and 1 it is all that
    counts: the numbers of tokens only tell the original which tiles it hides.
    """
    check = Check("npu_fusion_attention")
    check.tensors(query=query, key=key, value=value)
    layout = check.choice("input_layout", input_layout, (*_ORDERS, "TND"))
    for name, given in (("pse", pse), ("padding_mask", padding_mask), ("prefix", prefix)):
        if given is not None:
            check.fail(NotImplementedError, name, "be None in voxops", type(given).__name__)
    if sparse_mode not in range(4):
        check.fail(NotImplementedError, "sparse_mode", "be from 0 to 3 in voxops", sparse_mode)
    for name, tensor in (("query", query), ("key", key), ("value", value)):
        if tensor.ndim != len(layout):
            check.bad_shape(name, tensor, f"({', '.join(layout)})")

    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        rows, columns, seen = q.shape[-2], k.shape[-2], None
        if atten_mask is not None and sparse_mode >= 2:
            seen = q.new_ones(rows, columns, dtype=torch.bool)
            seen.tril_(0 if sparse_mode == 2 else columns - rows)
        elif atten_mask is not None:
            seen = (atten_mask[..., :rows, :columns] if layout == "TND" else atten_mask) == 0
        shared = k.shape[1] != q.shape[1]
        return F.scaled_dot_product_attention(
            q, k, v, seen, 1 - keep_prob, scale=scale, enable_gqa=shared
        )

    if layout == "TND":
        queries = _sequences(check, "actual_seq_qlen", actual_seq_qlen, query)
        keys, values = (
            _sequences(check, "actual_seq_kvlen", actual_seq_kvlen, t) for t in (key, value)
        )
        if len(keys) != len(queries):
            check.fail(ValueError, "actual_seq_kvlen", f"have {len(queries)} ends", len(keys))
        output = torch.cat(
            [attend(*qkv)[0].transpose(0, 1) for qkv in zip(queries, keys, values, strict=True)]
        )
    else:
        if layout.endswith("H"):
            if head_num <= 0 or query.shape[2] % head_num != 0:
                check.fail(ValueError, "head_num", f"divide {query.shape[2]} channels", head_num)
            query, key = (t.unflatten(2, (-1, query.shape[2] // head_num)) for t in (query, key))
            value = value.unflatten(2, (key.shape[2], -1))
        order = _ORDERS[layout]
        output = attend(*(t.permute(order) for t in (query, key, value))).movedim(
            (0, 1, 2, 3), order
        )
        output = output.flatten(2) if layout.endswith("H") else output
    return output.contiguous(), None, None, None, None, None, None


def _sequences(check: Check, name: str, ends: Sequence[int] | None, rows: Tensor) -> list[Tensor]:
    """(T, N, D), cut at `ends`, as a (1, N, S, D) for each sequence."""
    sizes = [] if ends is None else [int(end - start) for start, end in pairwise([0, *ends])]
    if not sizes or min(sizes) < 0 or sum(sizes) != len(rows):
        check.fail(ValueError, name, f"rise to {len(rows)} for the layout TND", ends)
    return [part.transpose(0, 1)[None] for part in rows.split(sizes)]
