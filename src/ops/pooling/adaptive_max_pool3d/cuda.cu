// The forward pass. A group of lanes shares a window, and merges what they found by shuffles.
#include "ops/pooling/adaptive_max_pool3d/kernels.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>

#include "base/divisor.h"
#include "cuda/elements.h"
#include "cuda/launch.h"
#include "ops/pooling/adaptive_max_pool3d/wins-inl.h"

namespace voxops::ops::pooling::adaptive_max_pool3d {
namespace {

using namespace HWY_NAMESPACE;

// With fewer voxels than this, a lane would spend most of its time on index arithmetic.
constexpr int64_t kVoxelsPerLane = 16;

// Axes are N, C, z, y and x.
template <class T, class Offset>
struct Pooling {
  const T* input;
  T* output;
  int64_t* indices;
  std::array<Offset, 5> size;
  std::array<Offset, 5> stride;
  std::array<Divisor, 5> pooled;
  Offset outputs;
  bool channels_first;  // otherwise neighbouring groups take neighbouring channels
  LaneGroups groups;
};

template <class R, class Offset>
struct Best {
  R value;
  Offset index;
};

template <class T, class Offset>
__device__ std::array<Offset, 5> coords_of(const Pooling<T, Offset>& p, Offset item) {
  std::array<Offset, 5> coords;
  const auto take = [&](int axis) {
    coords[axis] = static_cast<Offset>(item % p.pooled[axis]);
    item = static_cast<Offset>(item / p.pooled[axis]);
  };
  if (!p.channels_first) take(1);
  for (int axis = 4; axis >= 2; --axis) take(axis);
  if (p.channels_first) take(1);
  coords[0] = item;
  return coords;
}

// The best of this lane's voxels, which are every `lanes`-th of the window.
template <class T, class Offset>
__device__ Best<Real<T>, Offset> scan(const Pooling<T, Offset>& p,
                                      const std::array<Offset, 5>& coords) {
  std::array<Offset, 5> extent;
  Offset corner = coords[0] * p.stride[0] + coords[1] * p.stride[1], first = 0;
  for (int axis = 2; axis < 5; ++axis) {
    const Offset scaled = coords[axis] * p.size[axis], scaled_last = scaled + p.size[axis] - 1;
    const auto begin = static_cast<Offset>(scaled / p.pooled[axis]);
    extent[axis] = static_cast<Offset>(scaled_last / p.pooled[axis]) + 1 - begin;
    corner += begin * p.stride[axis];
    first = first * p.size[axis] + begin;
  }
  // (x, y, z) and its step are digits in the window's mixed radix, so the loop need not divide.
  const auto digits = [&](unsigned count) {  // at most kWarp, so any larger radix is as good
    const auto radix = [&](int axis) {
      return static_cast<unsigned>(hn::Min<Offset>(extent[axis], kWarp + 1));
    };
    const unsigned lines = count / radix(4);
    return std::array{static_cast<Offset>(count % radix(4)), static_cast<Offset>(lines % radix(3)),
                      static_cast<Offset>(lines / radix(3))};
  };
  const auto step = digits(p.groups.lanes());
  auto at = digits(p.groups.lane());
  Best<Real<T>, Offset> best{-std::numeric_limits<Real<T>>::infinity(), first};
  const Offset voxels = p.groups.share_of(extent[2] * extent[3] * extent[4]);
#pragma unroll 4
  for (Offset i = 0; i < voxels; ++i) {
    const auto value =
        widen(p.input[corner + at[2] * p.stride[2] + at[1] * p.stride[3] + at[0] * p.stride[4]]);
    if (later_wins(value, best.value)) {
      best = {value, first + (at[2] * p.size[3] + at[1]) * p.size[4] + at[0]};
    }
    for (int digit = 0; digit < 3; ++digit) at[digit] += step[digit];
    for (int digit = 0; digit < 2; ++digit) {
      const bool carry = at[digit] >= extent[4 - digit];
      at[digit] -= carry ? extent[4 - digit] : 0;
      at[digit + 1] += carry ? 1 : 0;
    }
  }
  return best;
}

template <class T, class Offset>
__global__ void pool_windows(const __grid_constant__ Pooling<T, Offset> p) {
  for_each_task(p.groups.tasks(p.outputs), [&](int64_t task) {
    // Spare groups repeat the last output, because a shuffle needs the whole warp.
    const auto item = static_cast<Offset>(task * p.groups.per_block() + p.groups.group());
    const auto coords = coords_of(p, hn::Min<Offset>(item, p.outputs - 1));
    auto best = scan(p, coords);
    for (int distance = p.groups.lanes() / 2; distance > 0; distance /= 2) {
      const decltype(best) other{__shfl_xor_sync(kWholeWarp, best.value, distance),
                                 __shfl_xor_sync(kWholeWarp, best.index, distance)};
      if (wins(other.value, best.value, other.index < best.index)) best = other;
    }
    if (item >= p.outputs || p.groups.lane() != 0) return;
    Offset output = 0;
    for (int axis = 0; axis < 5; ++axis) {
      output = output * static_cast<Offset>(p.pooled[axis].value()) + coords[axis];
    }
    p.output[output] = narrow<T>(best.value);
    p.indices[output] = best.index;
  });
}

template <class T, class Offset>
void pool_as(const ConstView& input, const View& output, const View& indices,
             const Context& context) {
  const int64_t outputs = Table(output, 1).elements();
  const bool channels_last = input.shape[1] >= kWarp / 4 && input.strides[1] == 1;
  // Along channels one lane already reads coalesced, and more only help to fill the device.
  const int64_t per_lane = channels_last ? 16 * kVoxelsPerLane : kVoxelsPerLane;
  const LaneGroups groups(ConstTable(input, 1).elements() / outputs / per_lane);
  Pooling<T, Offset> p{static_cast<const T*>(input.data),
                       static_cast<T*>(output.data),
                       static_cast<int64_t*>(indices.data),
                       {},
                       {},
                       {},
                       static_cast<Offset>(outputs),
                       !channels_last,
                       groups};
  for (int axis = 0; axis < 5; ++axis) {
    p.size[axis] = static_cast<Offset>(input.shape[axis]);
    p.stride[axis] = static_cast<Offset>(input.strides[axis]);
    p.pooled[axis] = Divisor(output.shape[axis]);
  }
  launch(context, pool_windows<T, Offset>, groups.tasks(outputs), p);
}

}  // namespace

void pool_on_cuda(const ConstView& input, const View& output, const View& indices,
                  const Context& context) {
  int64_t largest =
      std::max({max_offset(input), ConstTable(input, 1).rows(), Table(output, 1).elements()});
  for (int axis = 2; axis < 5; ++axis) {
    largest = std::max(largest, input.shape[axis] * output.shape[axis]);
  }
  with_float_type(input.dtype, [&]<class T>(T) {
    const auto pool = fits_32_bits(largest) ? pool_as<T, int32_t> : pool_as<T, int64_t>;
    pool(input, output, indices, context);
  });
}

}  // namespace voxops::ops::pooling::adaptive_max_pool3d
