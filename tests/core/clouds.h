// Points on a lattice, so that every type holds them, distances are exact, and many tie.
#pragma once

#include <algorithm>
#include <cmath>

#include "array.h"

namespace voxops::test {

// Quarters in [0, 4), and a NaN in the third row if there is one.
inline Array on_lattice(DType dtype, const Dims& shape, unsigned seed = 0) {
  const auto steps = Array::uniform(DType::kInt32, shape, 0, 16, seed);
  Array values(dtype, shape);
  for (int64_t i = 0; i < values.size(); ++i) {
    values.set(i, i == 2 * shape[shape.rank() - 1] ? std::nan("") : steps[i] / 4);
  }
  return values;
}

inline double squared_distance(const Array& a, int64_t i, const Array& b, int64_t j) {
  double sum = 0;
  for (int axis = 0; axis < 3; ++axis) sum += std::pow(a[3 * i + axis] - b[3 * j + axis], 2);
  return sum;
}

// The intersection over union of two of `boxes`, (N, 7), whose yaws are zero.
inline double upright_iou(const Array& boxes, int64_t i, int64_t j, int axes) {
  double shared = 1, first = 1, second = 1;
  for (int axis = 0; axis < axes; ++axis) {
    const double a = boxes[7 * i + 3 + axis], b = boxes[7 * j + 3 + axis];
    const double length = (a + b) / 2 - std::abs(boxes[7 * i + axis] - boxes[7 * j + axis]);
    shared *= length > 0 ? std::min({length, a, b}) : 0;
    first *= a;
    second *= b;
  }
  return shared > 0 ? shared / (first + second - shared) : 0;
}

inline Array upright_boxes(DType dtype, const Dims& shape, unsigned seed = 0) {
  Array boxes = on_lattice(dtype, shape, seed);
  for (int64_t yaw = 6; yaw < boxes.size(); yaw += 7) boxes.set(yaw, 0);
  return boxes;
}

}  // namespace voxops::test
