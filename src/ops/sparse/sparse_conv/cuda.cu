// A group of lanes copies one tap of one window, sixteen bytes to a lane where the rows allow.
#include "ops/sparse/sparse_conv/kernels.h"

#include <bit>

#include "cuda/copy.h"
#include "cuda/elements.h"
#include "cuda/launch.h"

namespace voxops::ops::sparse::sparse_conv {
namespace {

using namespace cuda;

template <class T, int kWidth>
__global__ void copy_taps(PitchedRows<T> features, int64_t channels, Rulebook sources, Divisor taps,
                          LaneGroups groups, T* windows) {
  groups.for_each(sources.sites() * sources.taps(), [&](int64_t entry) {
    const int32_t row = sources[entry % taps][entry / taps];
#pragma unroll 1  // counting the turns would take a division
    for (int64_t c = int64_t{groups.lane()} * kWidth; c < channels;
         c += int64_t{groups.lanes()} * kWidth) {
      Pack<T, kWidth> pack{};
      if (sources.names_row(row)) pack = load_pack<kWidth>(features[row] + c);
      store_pack(windows + entry * channels + c, pack);
    }
  });
}

template <class T, int kWidth>
void gather_as(const ConstTable& features, const Rulebook& sources, void* windows,
               const Context& context) {
  const LaneGroups groups(features.columns() / kWidth);
  launch(context, copy_taps<T, kWidth>, groups.tasks(sources.sites() * sources.taps()),
         PitchedRows<T>(features), features.columns(), sources, Divisor(sources.taps()), groups,
         static_cast<T*>(windows));
}

}  // namespace

void gather_on_cuda(const ConstTable& features, const Rulebook& sources, void* windows,
                    const Context& context) {
  const DenseRows rows(features, context);
  const bool packed =
      is_packed(rows.table()) && std::bit_cast<uintptr_t>(windows) % kPackBytes == 0;
  with_float_type(features.dtype(), [&]<class T>(T) {
    const auto gather = packed ? gather_as<Raw<T>, kPacked<T>> : gather_as<Raw<T>, 1>;
    gather(rows.table(), sources, windows, context);
  });
}

}  // namespace voxops::ops::sparse::sparse_conv
