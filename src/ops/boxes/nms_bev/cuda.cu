// Greedy NMS in rounds of boxes, best first. The device compares a round's boxes with each other,
// one block resolves the round from the bit masks, and the boxes that it keeps then suppress all
// later ones. Memory stays linear in the number of boxes.
#include <algorithm>
#include <array>
#include <limits>

#include "base/scratch.h"
#include "cuda/compaction.h"
#include "cuda/launch.h"
#include "geometry/boxes/cuda_prisms.h"
#include "ops/boxes/nms_bev/kernels.h"

namespace voxops::ops::boxes::nms_bev {
namespace {

using namespace geometry::boxes::HWY_NAMESPACE;

using Mask = unsigned long long;  // a bit for each of 64 boxes, in the type that atomicOr takes
constexpr int kMaskBits = 64;
constexpr int kMasksPerRound = 16;
constexpr int kRound = kMasksPerRound * kMaskBits;
constexpr int kKeptSlices = 4;
constexpr int kKeptPerSlice = kRound / kKeptSlices;

// What the first, cheap test of a pair needs.
struct Outline {
  Rectangle bounds;
  int64_t label;
  int64_t rank;
};

struct RankedBoxes {
  // Indexed by rank.
  const uint64_t* order;
  Prism<double>* prisms;
  Outline* outlines;
  unsigned* suppressed;  // by an earlier round: 1 or 0

  // For the current round.
  Mask* suppressors;  // (masks, boxes): which better boxes of the round would suppress each
  int64_t* kept;      // how many, and then their ranks

  __device__ Mask& suppressors_of(Range round, int64_t rank, int64_t mask) const {
    return suppressors[mask * round.size() + (rank - round.begin)];
  }

  // A box that is suppressed, or not before `end`, gets one that meets nothing.
  __device__ Outline outline(int64_t rank, int64_t end) const {
    if (rank < end && suppressed[rank] == 0) return outlines[rank];
    return {{{std::numeric_limits<float>::quiet_NaN()}, {}}, 0, rank};
  }
};

__global__ void make_sort_keys(const __grid_constant__ ConstTable scores, uint64_t* keys,
                               uint64_t* indices) {
  for_each_item(scores.rows(), [&](int64_t i) {
    keys[i] = rank_key(Row(scores, 0, i).read_as_double(0));
    indices[i] = i;
  });
}

__global__ void keep_all(const __grid_constant__ Job job, const uint64_t* order) {
  for_each_item(job.boxes.rows(), [&](int64_t rank) {
    job.kept[rank] = static_cast<int64_t>(order[rank]);
    if (rank == 0) *job.count = job.boxes.rows();
  });
}

__global__ void gather_by_rank(const __grid_constant__ Job job, RankedBoxes boxes) {
  for_each_item(job.boxes.rows(), [&](int64_t rank) {
    const auto index = static_cast<int64_t>(boxes.order[rank]);
    const Prism<double> prism = read_prism(job.boxes, index, std::nullopt);
    boxes.prisms[rank] = prism;
    boxes.outlines[rank] = {Rectangle::around(prism), Row(job.labels, 0, index).read_index(0),
                            rank};
    boxes.suppressed[rank] = 0;
  });
}

// The block compares the first kBlock boxes of `worse`, one to a thread, with `count` rivals, whose
// ranks are `rank_of(i)`. It calls `suppress(better, worse)` where they overlap too much.
template <int kMostRivals, class RankOf, class Suppress>
__device__ void compare(const Job& job, const RankedBoxes& boxes, Range worse, int count,
                        const RankOf& rank_of, const Suppress& suppress) {
  __shared__ std::array<Outline, kMostRivals> rivals;
  for (int i = thread_in_block(); i < count; i += kBlock) {
    rivals[i] = boxes.outline(rank_of(i), worse.end);
  }
  const Outline own = boxes.outline(worse.begin + thread_in_block(), worse.end);
  __syncthreads();
  const bool any_left = __any_sync(kWholeWarp, !std::isnan(own.bounds.lowest[0]));
  for_each_passing(
      any_left ? static_cast<unsigned>(count * kWarp) : 0,
      [&](unsigned pair) {
        const Outline rival = rivals[pair / kWarp];
        return meet(rival.bounds, own.bounds) && rival.label == own.label && rival.rank < own.rank;
      },
      [&](unsigned pair) {
        const int64_t better = rivals[pair / kWarp].rank,
                      rank = own.rank - lane_in_warp() + pair % kWarp;
        const Prism<double> a = boxes.prisms[better], b = boxes.prisms[rank];
        const PrismOverlap overlap(a, b);
        if (overlap.area_bound() > 0 &&
            job.exceeds_threshold(overlap.measure(OverlapMeasure::kOverUnion))) {
          suppress(better, rank);
        }
      });
  __syncthreads();
}

// A task fills one mask of each of kBlock boxes.
__global__ void compare_within(const __grid_constant__ Job job, RankedBoxes boxes, Range round) {
  for_each_task(blocks_for(round.size()) * kMasksPerRound, [&](int64_t task) {
    const int64_t mask = task % kMasksPerRound, first = round.begin + mask * kMaskBits;
    const Range worse{round.begin + task / kMasksPerRound * kBlock, round.end};
    if (first >= hn::Min(worse.begin + kBlock, worse.end)) return;
    if (const int64_t rank = worse.begin + thread_in_block(); rank < worse.end) {
      boxes.suppressors_of(round, rank, mask) = 0;
    }
    compare<kMaskBits>(
        job, boxes, worse, kMaskBits, [&](int i) { return first + i; },
        [&](int64_t better, int64_t rank) {
          atomicOr(&boxes.suppressors_of(round, rank, mask), Mask{1} << (better - first));
        });
  });
}

// One of the 64 boxes of a warp, while its round is resolved.
struct Contender {
  bool alive;
  Mask peers;                                // its suppressors among the 64
  std::array<Mask, kMasksPerRound> earlier;  // and among those of each earlier warp
};

// Which of a warp's boxes are kept. Each guess is right for at least one more box than the last, so
// it takes as many as the longest chain of overlaps has links.
__device__ Mask settle(const Contender& low, const Contender& high) {
  for (Mask kept = 0;;) {
    const auto vote = [kept](const Contender& box) -> Mask {
      return __ballot_sync(kWholeWarp, box.alive && (box.peers & kept) == 0);
    };
    const Mask lows = vote(low), guess = lows | vote(high) << kWarp;
    if (guess == kept) return kept;
    kept = guess;
  }
}

// One block, whose warps settle their boxes in turn. All masks are loaded before the first starts.
__global__ void __launch_bounds__(kRound / 2)
    resolve_round(const __grid_constant__ Job job, RankedBoxes boxes, Range round) {
  __shared__ std::array<Mask, kMasksPerRound> kept;
  const int warp = warp_in_block();
  const auto bit_of = [](int half) { return half * kWarp + lane_in_warp(); };
  const int64_t first = round.begin + int64_t{warp} * kMaskBits, kept_before = *job.count;
  std::array<Contender, 2> own{};
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int64_t rank = first + bit_of(half);
    if (rank >= round.end) break;
    own[half].alive = boxes.suppressed[rank] == 0;
    own[half].peers = boxes.suppressors_of(round, rank, warp);
#pragma unroll
    for (int mask = 0; mask < kMasksPerRound; ++mask) {
      if (mask < warp) own[half].earlier[mask] = boxes.suppressors_of(round, rank, mask);
    }
  }

  int count = 0, before_warp = 0;
#pragma unroll
  for (int turn = 0; turn < kMasksPerRound; ++turn) {
    if (int64_t{turn} * kMaskBits >= round.size()) break;
    if (turn == warp) {
      const Mask settled = settle(own[0], own[1]);
      if (lane_in_warp() == 0) kept[turn] = settled;
      before_warp = count;
    }
    __syncthreads();
    count += __popcll(kept[turn]);
    for (Contender& box : own) box.alive = box.alive && (box.earlier[turn] & kept[turn]) == 0;
  }

  for (int half = 0; half < 2 && first < round.end; ++half) {
    const Mask bit = Mask{1} << bit_of(half);
    if ((kept[warp] & bit) == 0) continue;
    const int slot = before_warp + __popcll(kept[warp] & (bit - 1));
    boxes.kept[1 + slot] = first + bit_of(half);
    job.kept[kept_before + slot] = static_cast<int64_t>(boxes.order[first + bit_of(half)]);
  }
  if (thread_in_block() == 0) {
    boxes.kept[0] = count;
    *job.count = kept_before + count;
  }
}

// A task compares kBlock later boxes with a slice of those that the round kept.
__global__ void suppress_later(const __grid_constant__ Job job, RankedBoxes boxes, Range later) {
  for_each_task(blocks_for(later.size()) * kKeptSlices, [&](int64_t task) {
    const int64_t first = task % kKeptSlices * kKeptPerSlice;
    const auto count = static_cast<int>(hn::Min<int64_t>(boxes.kept[0] - first, kKeptPerSlice));
    if (count <= 0) return;
    compare<kKeptPerSlice>(
        job, boxes, {later.begin + task / kKeptSlices * kBlock, later.end}, count,
        [&](int i) { return boxes.kept[1 + first + i]; },
        [&](int64_t /*better*/, int64_t rank) { store_relaxed(boxes.suppressed + rank, 1U); });
  });
}

}  // namespace

void suppress_on_cuda(const Job& job, const Context& context) {
  const int64_t count = job.boxes.rows();
  clear_bytes(context, job.count, sizeof(int64_t));

  const Scratch<uint64_t> sort_buffers(context, 4, count);
  launch(context, make_sort_keys, blocks_for(count), job.scores, sort_buffers.row(0),
         sort_buffers.row(1));
  sort_pairs(context, sort_buffers.row(0), sort_buffers.row(1), count, 64, sort_buffers.row(2),
             sort_buffers.row(3));
  if (job.keeps_all()) {
    return launch(context, keep_all, blocks_for(count), job, sort_buffers.row(3));
  }

  const int64_t largest_round = std::min<int64_t>(count, kRound);
  const Scratch<Prism<double>> prisms(context, count);
  const Scratch<Outline> outlines(context, count);
  const Scratch<unsigned> suppressed(context, count);
  const Scratch<Mask> suppressors(context, ceil_div(largest_round, kMaskBits) * largest_round);
  const Scratch<int64_t> kept(context, 1 + largest_round);
  const RankedBoxes boxes{sort_buffers.row(3), prisms.data(),      outlines.data(),
                          suppressed.data(),   suppressors.data(), kept.data()};
  launch(context, gather_by_rank, blocks_for(count), job, boxes);
  for_each_piece({0, count}, kRound, [&](Range round) {
    const Range later{round.end, count};
    launch(context, compare_within, blocks_for(round.size()) * kMasksPerRound, job, boxes, round);
    launch<kRound / 2>(context, resolve_round, 1, job, boxes, round);
    launch(context, suppress_later, blocks_for(later.size()) * kKeptSlices, job, boxes, later);
  });
}

}  // namespace voxops::ops::boxes::nms_bev
