from .._common.aliases import missing_attribute
from .._common.points import knn, three_interpolate, three_nn
from ._fusions import hypot
from ._neighbor_sums import assign_score_withk
from ._scatter import scatter_mean
from .ops.scatter_max import scatter_max

__all__ = [
    "assign_score_withk",
    "hypot",
    "knn",
    "scatter_max",
    "scatter_mean",
    "three_interpolate",
    "three_nn",
]

__getattr__ = missing_attribute("mx_driving.common")
