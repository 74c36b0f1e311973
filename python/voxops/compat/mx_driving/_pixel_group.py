import torch
from torch import Tensor

from ..._checks import Check
from ..._widening import widened
from ...ops.voxels.scatter_reduce import scatter_reduce
from .._common.casts import as_int, as_number
from ._blocks import blocks


@torch.no_grad()
def pixel_group(
    score: Tensor,
    mask: Tensor,
    embedding: Tensor,
    kernel_label: Tensor,
    kernel_contour: Tensor,
    kernel_region_num: int,
    distance_threshold: float,
) -> list[list[float]]:
    """For each label: its pixels' mean score, their number, and each one's x and y, row by row.

    A pixel of `mask` whose label is 0 takes the lowest label whose mean embedding is nearer than
    the threshold. It need not touch that label's pixels, so `kernel_contour` is unused.
    """
    check = Check("pixel_group")
    check.tensors(score=score, mask=mask, embedding=embedding, kernel_label=kernel_label)
    if embedding.ndim != 3:
        check.bad_shape("embedding", embedding, "(H, W, C)")
    for name, image in (("score", score), ("mask", mask), ("kernel_label", kernel_label)):
        check.shape(name, image, embedding.shape[:2])
    regions = check.size("kernel_region_num", as_int(kernel_region_num))
    check.indices("kernel_label", kernel_label, regions)
    limit = check.number("distance_threshold", as_number(distance_threshold)) ** 2

    labels, vectors = (
        kernel_label.flatten().to(torch.int64, copy=True),
        widened(embedding).flatten(0, 1),
    )
    means = scatter_reduce(vectors, labels, regions, reduce="mean")
    is_kernel = labels.bincount(minlength=regions) > 0
    is_kernel[:1] = False
    free = ((labels == 0) & (mask.flatten() != 0)).nonzero()[:, 0]
    for block in blocks(len(free), means.numel()):
        near = is_kernel & ((vectors[free[block], None] - means).square().sum(-1) < limit)
        labels[free[block]] = near.byte().argmax(1)  # the first, or else 0

    pixels = labels.nonzero()[:, 0]
    labels, order = labels[pixels].sort(stable=True)
    pixels, counts = pixels[order], labels.bincount(minlength=regions).tolist()
    scores = scatter_reduce(widened(score).flatten()[pixels], labels, regions, reduce="mean")
    places = torch.stack([pixels % score.shape[1], pixels // score.shape[1]], 1).float().cpu()
    return [
        [mean, float(len(group)), *group.flatten().tolist()]
        for mean, group in zip(scores.tolist(), places.split(counts), strict=True)
    ]
