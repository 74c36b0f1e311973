from .._common.aliases import missing_attribute
from .._common.points import knn, three_interpolate, three_nn

__all__ = ["knn", "three_interpolate", "three_nn"]

__getattr__ = missing_attribute("mx_driving.common")
