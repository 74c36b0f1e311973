// The samples as CUDA kernels see them. An output is one group of channels of one sum.
#pragma once

#include <array>
#include <cstdint>
#include <variant>

#include "base/divisor.h"
#include "base/scratch.h"
#include "cuda/elements.h"
#include "cuda/launch.h"
#include "primitives/bilinear/corners-inl.h"

namespace voxops::primitives::bilinear {

using namespace HWY_NAMESPACE;

// A sample's four rows, each with its factor times the sample's weight.
template <class R>
struct alignas(kPackBytes) Taps {
  std::array<int32_t, 4> rows;
  std::array<R, 4> weights;
};

constexpr bool touches_a_pixel(const std::array<int32_t, 4>& rows) {
  return (rows[0] & rows[1] & rows[2] & rows[3]) != kOffMap;
}

struct SumIndex {
  int64_t all;  // among all (batch, query, head)
  int64_t batch;
  int64_t in_batch;
  int64_t head;
};

template <class R>
struct Samples {
  Sizes sizes;
  const Map* maps;  // one for each of a sum's samples, or else null, and they all read the next
  Map only_map;
  Rule rule;
  const R* locations;
  const R* weights;
  Divisor sums_per_batch{sizes.queries * sizes.heads};
  Divisor heads{sizes.heads};
  Divisor groups{sizes.groups};
  Divisor sharing{sizes.sharing};
  Divisor locations_per_sum{sizes.locations()};

  constexpr int64_t sums() const { return sizes.batches * sums_per_batch.value(); }
  constexpr int64_t outputs() const { return sums() * sizes.groups; }

  constexpr SumIndex sum(int64_t index) const {
    return {index, index / sums_per_batch, index % sums_per_batch, index % heads};
  }
  constexpr int64_t weight_index(int64_t sum, int64_t sample, int64_t group) const {
    return (sum * sizes.samples + sample) * sizes.groups + group;
  }

  __device__ Map map_of(int64_t sample) const { return maps == nullptr ? only_map : maps[sample]; }

  __device__ Corners<R> locate(int64_t sum, int64_t sample) const {
    const R* xy = locations + 2 * (sum * locations_per_sum.value() + sample / sharing);
    const Map map = map_of(sample);
    return Corners<R>::around(rule, xy[0], xy[1], map.start, map.height, map.width);
  }

  __device__ Taps<R> taps_of(int64_t sum, int64_t sample, int64_t group) const {
    const Corners<R> corners = locate(sum, sample);
    Taps<R> taps{corners.rows, corners.factors()};
    for (R& factor : taps.weights) factor *= weights[weight_index(sum, sample, group)];
    return taps;
  }

  // The whole warp calls this. An output's lanes each locate a different sample, and then all call
  // `visit(taps)` for each of those that touches a pixel.
  template <class Visit>
  __device__ __forceinline__ void for_each_sample(int64_t sum, int64_t group, LaneGroups lanes,
                                                  const Visit& visit) const {
    __shared__ std::array<Taps<R>, kBlock> located;
    const Taps<R>* shared = &located[thread_in_block() - lanes.lane()];
    for (int64_t first = 0; first < sizes.samples; first += lanes.lanes()) {
      const auto count = static_cast<int>(hn::Min<int64_t>(sizes.samples - first, lanes.lanes()));
      if (lanes.lane() < count) {
        located[thread_in_block()] = taps_of(sum, first + lanes.lane(), group);
      }
      __syncwarp();
#pragma unroll 1
      for (int i = 0; i < count; ++i) {
        const Taps<R> taps = shared[i];
        if (touches_a_pixel(taps.rows)) visit(taps);
      }
      __syncwarp();
    }
  }
};

alignas(kPackBytes) __device__ constexpr std::array<std::byte, kPackBytes> kZeros{};

// The rows of all the maps, after `DenseRows`.
template <class T>
class Pixels {
 public:
  Pixels(const ConstTable& table, const Sizes& n)
      : rows_({{table.data(),
                table.dtype(),
                {n.batches, n.rows, n.channels()},
                {table.batch_stride(), n.heads * table.row_stride(), 1}},
               2}),
        head_stride_(table.row_stride()) {}

  // Those of a sum's head, from a column on.
  __device__ PitchedRows<T> of(const SumIndex& sum, int64_t column) const {
    return rows_.from(sum.batch, sum.head * head_stride_ + column);
  }

 private:
  PitchedRows<T> rows_;
  int64_t head_stride_;
};

// Every corner loads, so that no branch keeps the loads from being in flight together.
template <int kWidth, class T>
__device__ __forceinline__ auto load_corners(const PitchedRows<T>& pixels,
                                             const std::array<int32_t, 4>& rows) {
  std::array<Pack<T, kWidth>, 4> packs;
  for (int c = 0; c < 4; ++c) {
    const T* pixel = pixels[rows[c] == kOffMap ? 0U : static_cast<uint32_t>(rows[c])];
    packs[c] = load_pack<kWidth>(rows[c] == kOffMap ? reinterpret_cast<const T*>(&kZeros) : pixel);
  }
  return packs;
}

// Whether every group's channels can be read in whole, aligned packs.
inline bool is_packed(const ConstTable& table, const Sizes& sizes) {
  return cuda::is_packed(table) && sizes.width * size_of(table.dtype()) % kPackBytes == 0;
}

// Holds the map of each of a sum's samples on the device, checked against the rows.
class DeviceMaps {
 public:
  DeviceMaps(const Job& job, const Context& context);

  template <class R>
  Samples<R> samples() const {
    const Map* only = std::get_if<Map>(&job_.maps);
    return {job_.sizes,
            maps_.data(),
            only == nullptr ? Map{} : *only,
            job_.rule,
            static_cast<const R*>(job_.locations),
            static_cast<const R*>(job_.weights)};
  }

 private:
  const Job& job_;
  Scratch<Map> maps_;
};

}  // namespace voxops::primitives::bilinear
