// Which voxels each output covers.
#pragma once

#include <hwy/base.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/range.h"
#include "base/scratch.h"
#include "voxops/view.h"

namespace voxops::ops::pooling::adaptive_max_pool3d {

// One range for each of z, y and x.
using Window = std::array<Range, 3>;

// One axis of the input, and its windows.
struct Axis {
  Axis(const ConstView& input, const View& output, int axis, const Context& context)
      : size(input.shape[axis]),
        stride(input.strides[axis]),
        outputs(output.shape[axis]),
        windows(context, outputs) {
    // Steps through o * size / outputs without the product, which could overflow.
    int64_t quotient = 0;
    int64_t remainder = 0;
    for (int64_t o = 0; o < outputs; ++o) {
      const int64_t begin = quotient;
      remainder += size;
      quotient += remainder / outputs;
      remainder %= outputs;
      windows[o] = {begin, quotient + (remainder > 0 ? 1 : 0)};
      widest = std::max(widest, windows[o].size());
    }
  }

  int64_t size;
  int64_t stride;
  int64_t outputs;
  Scratch<Range> windows;
  int64_t widest = 0;
};

// A call's arguments, as the kernels want them. A plane is one channel of one batch element.
template <class T>
struct Pooling {
  Pooling(const ConstView& from, const View& to, const View& to_indices, const Context& context)
      : input(static_cast<const T*>(from.data)),
        output(static_cast<T*>(to.data)),
        indices(static_cast<int64_t*>(to_indices.data)),
        batches(from.shape[0]),
        channels(from.shape[1]),
        batch_stride(from.strides[0]),
        channel_stride(from.strides[1]),
        z(from, to, 2, context),
        y(from, to, 3, context),
        x(from, to, 4, context) {}

  int64_t planes() const { return batches * channels; }
  int64_t outputs_per_plane() const { return z.outputs * y.outputs * x.outputs; }

  const T* plane(int64_t index) const {
    return input + index / channels * batch_stride + index % channels * channel_stride;
  }

  // Calls `visit(output, plane, window)` for every `step`-th of `outputs`, which count through all
  // planes. `step` is 1, or the length of an output row.
  template <class Visit>
  HWY_INLINE void for_each_window(Range outputs, int64_t step, const Visit& visit) const {
    int64_t ox = outputs.begin % x.outputs;
    int64_t oy = outputs.begin / x.outputs % y.outputs;
    int64_t oz = outputs.begin / x.outputs / y.outputs % z.outputs;
    int64_t index = outputs.begin / outputs_per_plane();
    const T* data = plane(index);
    for (int64_t o = outputs.begin;;) {
      visit(o, data, Window{z.windows[oz], y.windows[oy], x.windows[ox]});
      o += step;
      ox += step;
      if (o >= outputs.end) return;
      if (ox < x.outputs) continue;
      ox = 0;
      if (++oy < y.outputs) continue;
      oy = 0;
      if (++oz < z.outputs) continue;
      oz = 0;
      data = plane(++index);
    }
  }

  const T* input;
  T* output;
  int64_t* indices;
  int64_t batches;
  int64_t channels;
  int64_t batch_stride;
  int64_t channel_stride;
  Axis z;
  Axis y;
  Axis x;
};

}  // namespace voxops::ops::pooling::adaptive_max_pool3d
