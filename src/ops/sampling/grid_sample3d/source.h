// Decides how the input is read, and repacks it channels-last where that pays.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "base/dtype.h"
#include "base/range.h"
#include "base/scratch.h"
#include "cpu/team.h"
#include "ops/sampling/grid_sample3d/geometry.h"
#include "ops/sampling/grid_sample3d/tiles.h"

namespace voxops::ops::sampling::grid_sample3d {

// Some channels of one batch element.
struct Block {
  const void* data;
  DType dtype;
  Xyz size;
  Xyz stride;
  int64_t channel_stride;
  Range channels;
  // If not 0, this many channels are adjacent at `data`, and `channels` are the last of them: a
  // partial last block overlaps the one before it.
  int64_t width;
};

// The blocks that are ready to be read at one time.
struct Pass {
  Range batches;
  Range blocks;
};

class Source {
 public:
  // Each channel of `input` is going to be read `taps` times. `grid_follows_rows` is asked only if
  // that could save a copy.
  Source(const ConstView& input, int64_t taps, const std::function<bool()>& grid_follows_rows,
         const cpu::Team& team, const Context& context);

  bool is_along_rows() const { return strategy_ == Strategy::kAlongRows; }

  int64_t blocks() const { return channels_.count(); }
  bool splits_channels() const { return blocks_per_pass_ < blocks(); }

  template <class Visit>
  void for_each_pass(const Visit& visit) const {
    const Pieces batches{input_.shape[0], batches_per_pass_};
    const Pieces blocks{channels_.count(), blocks_per_pass_};
    for (int64_t i = 0; i < batches.count() * blocks.count(); ++i) {
      const Pass pass{batches[i / blocks.count()], blocks[i % blocks.count()]};
      if (strategy_ == Strategy::kRepack) repack(pass);
      visit(pass);
    }
  }

  Block block(const Pass& pass, int64_t batch, int64_t index) const;

 private:
  enum class Strategy : uint8_t {
    kInPlace,        // channels-last already
    kRepack,         // made channels-last, a pass at a time
    kAlongRows,      // read in place, with one load for a streak of samples
    kAcrossSamples,  // read in place, a lane per sample
    kPerChannel,     // a channel at a time, for volumes too large for kAcrossSamples
  };

  static Strategy choose(const ConstView& input, int64_t taps,
                         const std::function<bool()>& grid_follows_rows);
  int64_t width_of(Range channels) const;
  void* packed(const Pass& pass, int64_t batch, int64_t index) const;
  void repack(const Pass& pass) const;

  ConstView input_;
  const cpu::Team& team_;
  Strategy strategy_;
  Pieces channels_;
  int64_t batches_per_pass_;
  int64_t blocks_per_pass_;
  Scratch<std::byte> packed_;
};

}  // namespace voxops::ops::sampling::grid_sample3d
