from .._aliases import missing_attribute
from .._mmcv.points import knn, three_interpolate, three_nn

__all__ = ["knn", "three_interpolate", "three_nn"]

__getattr__ = missing_attribute("mx_driving.common")
