// Tiles of samples with their taps, which the forward pass and the grid's gradient run over blocks.
#if defined(VOXOPS_GRID_SAMPLE3D_LOCATED_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_GRID_SAMPLE3D_LOCATED_INL_H
#undef VOXOPS_GRID_SAMPLE3D_LOCATED_INL_H
#else
#define VOXOPS_GRID_SAMPLE3D_LOCATED_INL_H
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numbers>
#include <span>

#include "base/scratch.h"
#include "cpu/table_io.h"
#include "cpu/team.h"
#include "ops/sampling/grid_sample3d/across_channels-inl.h"
#include "ops/sampling/grid_sample3d/across_samples-inl.h"
#include "ops/sampling/grid_sample3d/along_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE {

struct Job {
  const ConstView& input;
  ConstTable grid;
  Sampling sampling;
};

// A tile of samples, located once and then run over any number of blocks.
template <class R, int K, bool kSlopes>
class Tile {
 public:
  Tile(const Job& job, int64_t batch, Range samples, bool along_rows) : samples_(samples) {
    const Xyz size = spatial(job.input.shape);
    Columns<R, 3> coordinates;
    read_tile(job.grid, batch, samples, {0, 3}, coordinates.matrix());
    prefetch_next_rows(job.grid, batch, samples);
    locate_xyz<kSlopes>(coordinates, samples.size(), size, job.sampling, taps_);
    if constexpr (K < 4) has_streaks_ = along_rows && streaks_.find(taps_, samples.size(), size);
  }

  Range samples() const { return samples_; }
  const Taps<R, K>& taps() const { return taps_; }

  // How many loads each tap takes, along rows.
  int64_t loads() const { return has_streaks_ ? streaks_.count() : samples_.size(); }

  // Returns each of `results` as samples x `block.channels`. For slopes along rows, `meanwhile`
  // takes a step for each vector of samples.
  std::array<ConstMatrix, kResults<kSlopes>> sample(const Block& block,
                                                    Results<R, kSlopes>& results,
                                                    const Lookahead& meanwhile = {}) const {
    with_float_type(block.dtype, [&]<class T>(T) {
      if constexpr (std::is_same_v<Real<T>, R>) fill<T>(block, results, meanwhile);
    });
    std::array<ConstMatrix, kResults<kSlopes>> matrices;
    for (int r = 0; r < kResults<kSlopes>; ++r) {
      const Matrix rows{&results[r], kDType<R>, block.width, 1};
      matrices[r] = block.width == 0 ? results[r].matrix()
                                     : rows.from(0, block.width - block.channels.size());
    }
    return matrices;
  }

 private:
  template <class T>
  void fill(const Block& block, Results<R, kSlopes>& results, const Lookahead& meanwhile) const {
    const int64_t count = samples_.size();
    if constexpr (K < 4) {
      if (has_streaks_) {
        return sample_along_rows<T, kSlopes>(block, taps_, streaks_, count, results, meanwhile);
      }
    }
    if (block.width == 0) return sample_across_samples<T, kSlopes>(block, taps_, count, results);
    with_block_width(block.width, [&]<int64_t kWidth>() {
      sample_across_channels<T, kWidth, kSlopes>(block, taps_, count, results);
    });
  }

  Taps<R, K> taps_;
  Streaks<R, std::min(K, 2)> streaks_;
  Range samples_;
  bool has_streaks_ = false;
};

// Judges by a few tiles. Reading along rows pays while a new streak starts at most once in about a
// dozen samples, as it does for a turn of up to about 4 degrees.
template <class R, int K>
bool follows_rows(const Job& job) {
  constexpr int64_t kProbes = 16, kSamplesPerBreak = 12;
  const Pieces tiles{job.grid.rows(), kTile};
  int64_t loads = 0, samples = 0;
  for (int64_t probe = 1; probe <= kProbes; ++probe) {
    // Steps of the golden ratio cover the grid evenly, and do not line up with its rows.
    const double place = std::fmod(static_cast<double>(probe) * std::numbers::phi, 1);
    const Range own = tiles[static_cast<int64_t>(place * static_cast<double>(tiles.count()))];
    loads += Tile<R, K, false>(job, probe % job.grid.batches(), own, true).loads();
    samples += own.size();
  }
  return loads <= samples / kLanes<hn::ScalableTag<R>> + samples / kSamplesPerBreak;
}

// The consecutive tiles that a task takes through each block in turn. Along rows there are many, so
// that a block is read in long stretches.
template <class R, int K, bool kSlopes>
class Spans {
 public:
  using Own = Tile<R, K, kSlopes>;

  Spans(const Job& job, const Source& source, const Team& team, const Context& context)
      : job_(job),
        along_rows_(source.is_along_rows()),
        spans_{job.grid.rows(), (along_rows_ ? kTilesAlongRows : 1) * kTile},
        storage_(context, team.size(), tiles_each() * sizeof(Own)) {}

  int64_t count() const { return spans_.count(); }
  int64_t tiles_each() const { return spans_.step / kTile; }

  // They last until this thread's next call.
  std::span<const Own> locate(int64_t batch, int64_t span, int thread) const {
    Own* const first = reinterpret_cast<Own*>(storage_.row(thread));
    Own* next = first;
    for_each_piece(spans_[span], kTile, [&](Range samples) {
      std::construct_at(next++, job_, batch, samples, along_rows_);
    });
    return {first, next};
  }

 private:
  static constexpr int64_t kTilesAlongRows = 8;

  const Job& job_;
  bool along_rows_;
  Pieces spans_;
  Scratch<std::byte> storage_;
};

template <class R, int K>
Source source_for(const Job& job, const Team& team, const Context& context) {
  return {job.input, job.grid.rows() * K * K * K, [&] { return K < 4 && follows_rows<R, K>(job); },
          team, context};
}

}  // namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
