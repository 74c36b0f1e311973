// The sums. A group of lanes takes an output, kWidth channels to a lane.
#include <bit>
#include <cmath>

#include "cuda/copy.h"
#include "primitives/bilinear/cuda_samples.h"

namespace voxops::primitives::bilinear {
namespace {

__global__ void read_maps(const __grid_constant__ MapTables tables, Divisor samples_each,
                          Divisor count, Sizes sizes, Map* maps) {
  for_each_item(sizes.samples, [&](int64_t sample) {
    const int64_t index = sample / samples_each % count;
    const Row shape(tables.shapes, 0, index);
    maps[sample] = UncheckedMap{Row(tables.starts, 0, index).read_index(0), shape.read_index(0),
                                shape.read_index(1)}
                       .within(sizes.rows);
  });
}

template <class T, int kWidth>
__global__ void sum_samples(const __grid_constant__ Samples<Real<T>> samples, Pixels<T> all_pixels,
                            LaneGroups lanes, T* sums) {
  using R = Real<T>;
  const Sizes& n = samples.sizes;
  lanes.for_each_in_step(samples.outputs(), [&](int64_t output, bool is_own) {
    const SumIndex sum = samples.sum(output / samples.groups);
    const int64_t group = output % samples.groups;
    for (int64_t first = 0; first < n.width; first += int64_t{lanes.lanes()} * kWidth) {
      const int64_t wanted = first + int64_t{lanes.lane()} * kWidth;
      const int64_t column = hn::Min(wanted, n.width - kWidth);
      const auto pixels = all_pixels.of(sum, group * n.width + column);
      std::array<R, kWidth> totals{};
      samples.for_each_sample(sum.all, group, lanes, [&](const Taps<R>& taps) {
        const auto packs = load_corners<kWidth>(pixels, taps.rows);
        for (int i = 0; i < 4 * kWidth; ++i) {
          const int corner = i / kWidth, c = i % kWidth;
          totals[c] = std::fma(taps.weights[corner], widen(packs[corner].values[c]), totals[c]);
        }
      });
      if (!is_own || column != wanted) continue;
      Pack<T, kWidth> rounded;
      for (int c = 0; c < kWidth; ++c) rounded.values[c] = narrow<T>(totals[c]);
      store_pack(sums + output * n.width + column, rounded);
    }
  });
}

}  // namespace

DeviceMaps::DeviceMaps(const Job& job, const Context& context)
    : job_(job), maps_(context, std::holds_alternative<Map>(job.maps) ? 0 : job.sizes.samples) {
  if (const auto* tables = std::get_if<MapTables>(&job.maps)) {
    launch(context, read_maps, blocks_for(job.sizes.samples), *tables,
           Divisor(tables->samples_each), Divisor(tables->starts.rows()), job.sizes, maps_.data());
  }
}

void sum_on_cuda(const Job& job, void* sums, const Context& context) {
  const DeviceMaps maps(job, context);
  const DenseRows rows(job.rows, context);
  const bool packed =
      is_packed(rows.table(), job.sizes) && std::bit_cast<uintptr_t>(sums) % kPackBytes == 0;
  with_float_type(job.rows.dtype(), [&]<class T>(T) {
    const auto samples = maps.samples<Real<T>>();
    const LaneGroups lanes(job.sizes.width / (packed ? kPacked<T> : 1));
    launch(context, packed ? sum_samples<T, kPacked<T>> : sum_samples<T, 1>,
           lanes.tasks(samples.outputs()), samples, Pixels<T>(rows.table(), job.sizes), lanes,
           static_cast<T*>(sums));
  });
}

}  // namespace voxops::primitives::bilinear
