#include "ops/sampling/grid_sample3d/source.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "cpu/copy_matrix.h"
#include "cpu/stream.h"
#include "cpu/thresholds.h"
#include "tensor/table.h"

namespace voxops::ops::sampling::grid_sample3d {
namespace {

using namespace cpu;

int64_t voxels_of(const ConstView& input) {
  return input.shape[2] * input.shape[3] * input.shape[4];
}

bool offsets_fit_int32(const ConstView& input) {
  return max_offset(slice(slice(input, 0, {0, 1}), 1, {0, 1})) <=
         std::numeric_limits<int32_t>::max();
}

// A copy that stays in cache costs no more than reading along rows does.
bool could_save_a_large_copy(const ConstView& input) {
  const ConstTable table(input, 1);
  return table.bytes() / table.batches() > 2 * thresholds.cached_bytes_per_thread &&
         table.is_planar() && offsets_fit_int32(input);
}

}  // namespace

Source::Strategy Source::choose(const ConstView& input, int64_t taps,
                                const std::function<bool()>& grid_follows_rows) {
  if (input.shape[1] >= kMinBlock) {
    if (input.strides[1] == 1) return Strategy::kInPlace;
    if (worth_repacking(taps, voxels_of(input))) {
      return could_save_a_large_copy(input) && grid_follows_rows() ? Strategy::kAlongRows
                                                                   : Strategy::kRepack;
    }
  }
  return offsets_fit_int32(input) ? Strategy::kAcrossSamples : Strategy::kPerChannel;
}

Source::Source(const ConstView& input, int64_t taps, const std::function<bool()>& grid_follows_rows,
               const Team& team, const Context& context)
    : input_(input),
      team_(team),
      strategy_(choose(input, taps, grid_follows_rows)),
      channels_{input.shape[1], kMaxBlock},
      batches_per_pass_(input.shape[0]),
      packed_(context, 0) {
  if (strategy_ == Strategy::kPerChannel) {
    channels_.step = 1;
  } else if (strategy_ == Strategy::kAlongRows) {
    channels_.step = 2;  // more would evict each other, as they often share the caches' sets
  } else if (strategy_ != Strategy::kAcrossSamples) {
    channels_.step =
        std::min(kMaxBlock, static_cast<int64_t>(std::bit_floor<uint64_t>(channels_.total)));
  }
  blocks_per_pass_ = blocks();
  if (strategy_ != Strategy::kRepack) return;

  const int64_t block_bytes = voxels_of(input) * channels_.step * size_of(input.dtype);
  // A pass is as much as is likely to be still cached when it is sampled, and at least one block.
  const int64_t fitting =
      std::max<int64_t>(1, thresholds.cached_bytes_per_thread * team.size() / block_bytes);
  batches_per_pass_ = std::clamp<int64_t>(fitting / blocks(), 1, input.shape[0]);
  blocks_per_pass_ = std::min(fitting, blocks());
  packed_ = Scratch<std::byte>(context, batches_per_pass_ * blocks_per_pass_, block_bytes);
}

int64_t Source::width_of(Range channels) const {
  switch (strategy_) {
    case Strategy::kAlongRows:
    case Strategy::kAcrossSamples: return 0;
    case Strategy::kPerChannel: return 1;
    default: return width_holding(std::max(channels.size(), kMinBlock));
  }
}

void* Source::packed(const Pass& pass, int64_t batch, int64_t index) const {
  return packed_.row((batch - pass.batches.begin) * blocks_per_pass_ + index - pass.blocks.begin);
}

Block Source::block(const Pass& pass, int64_t batch, int64_t index) const {
  const Range channels = channels_[index];
  const int64_t width = width_of(channels);
  const Xyz size = spatial(input_.shape);
  if (strategy_ == Strategy::kRepack) {
    const Xyz stride{width, width * size[0], width * size[0] * size[1]};
    return {packed(pass, batch, index), input_.dtype, size, stride, 1, channels, width};
  }
  const int64_t first = width == 0 ? channels.begin : channels.end - width;
  const void* data =
      advance(input_.data, input_.dtype, batch * input_.strides[0] + first * input_.strides[1]);
  // An axis of one voxel may have any stride, and a block of channels prefetches one step along it.
  Xyz stride = spatial(input_.strides);
  for (int axis = 0; axis < 3; ++axis) stride[axis] *= width == 0 || size[axis] > 1 ? 1 : 0;
  return {data, input_.dtype, size, stride, input_.strides[1], channels, width};
}

void Source::repack(const Pass& pass) const {
  const ConstTable table(input_, 1);
  const Pieces stretches{table.rows(), 2048};
  const int64_t block_bytes = table.rows() * channels_.step * size_of(input_.dtype);
  const auto copy = worth_streaming(block_bytes) ? stream_matrix : copy_matrix;
  const int64_t per_batch = pass.blocks.size() * stretches.count();
  team_.for_each(pass.batches.size() * per_batch, [&](int64_t task, int /*thread*/) {
    const int64_t batch = pass.batches.begin + task / per_batch;
    const int64_t index = pass.blocks.begin + task % per_batch / stretches.count();
    const Range voxels = stretches[task % stretches.count()];
    const Range channels = channels_[index];
    const int64_t width = width_of(channels);
    const Matrix to{packed(pass, batch, index), input_.dtype, width, 1};
    table.for_each_run(batch, voxels, [&](ConstMatrix from, Range run) {
      copy(from.from(0, channels.end - width), to.from(run.begin, 0), run.size(), width);
    });
  });
}

}  // namespace voxops::ops::sampling::grid_sample3d
