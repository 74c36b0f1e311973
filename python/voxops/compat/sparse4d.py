"""For Sparse4D and SparseDrive, which import their extension relatively, out of our reach."""

from torch import Tensor

from .._checks import Check as _Check
from ..ops.sampling.deformable_aggregation import deformable_aggregation as _aggregate

__all__ = ["DeformableAggregationFunction"]


class DeformableAggregationFunction:
    """Has only the `apply` of their `autograd.Function`."""

    @staticmethod
    def apply(
        mc_ms_feat: Tensor,
        spatial_shape: Tensor,
        scale_start_index: Tensor,
        sampling_location: Tensor,
        weights: Tensor,
    ) -> Tensor:
        """`voxops.deformable_aggregation`, in float32."""
        check = _Check("deformable_aggregation")
        check.tensors(mc_ms_feat=mc_ms_feat, sampling_location=sampling_location, weights=weights)
        check.tensors(spatial_shape=spatial_shape, scale_start_index=scale_start_index)
        tables = spatial_shape.long(), scale_start_index.long()
        return _aggregate(mc_ms_feat.float(), *tables, sampling_location.float(), weights.float())
