// Greedy NMS in rounds of boxes, best first. The device compares a round's boxes with each other,
// one warp resolves the round in order, and the boxes that it keeps then suppress all later ones.
// Memory stays linear in the number of boxes.
#include "base/scratch.h"
#include "cuda/launch.h"
#include "geometry/boxes/cuda_prisms.h"
#include "ops/boxes/nms_bev/kernels.h"

namespace voxops::ops::boxes::nms_bev {
namespace {

using namespace geometry::boxes::HWY_NAMESPACE;

constexpr int64_t kRound = int64_t{kWarp} * kWarp;  // a lane holds a word of bits

// Each array is indexed by rank.
struct RankedBoxes {
  const uint64_t* order;
  Prism<double>* prisms;
  int64_t* labels;
  unsigned* suppressed;        // 1 or 0
  unsigned* suppression_bits;  // for each box of the round, a bit for each that it would suppress

  __device__ bool suppresses(const Job& job, int64_t better, int64_t worse) const {
    if (labels[better] != labels[worse]) return false;
    const Prism<double> a = prisms[better], b = prisms[worse];
    const PrismOverlap overlap(a, b);
    return overlap.area_bound() > 0 &&
           job.exceeds_threshold(overlap.measure(OverlapMeasure::kOverUnion));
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
    boxes.prisms[rank] = read_prism(job.boxes, index, std::nullopt);
    boxes.labels[rank] = Row(job.labels, 0, index).read_index(0);
    boxes.suppressed[rank] = 0;
  });
}

__global__ void compare_within(const __grid_constant__ Job job, RankedBoxes boxes, Range round) {
  for_each_item(round.size() * kWarp, [&](int64_t word) {
    const int64_t better = round.begin + word / kWarp, first = round.begin + word % kWarp * kWarp;
    unsigned bits = 0;
    for (int64_t worse = hn::Max(first, better + 1);
         worse < hn::Min(first + kWarp, round.end) && boxes.suppressed[better] == 0; ++worse) {
      if (boxes.suppresses(job, better, worse)) bits |= 1U << (worse - first);
    }
    boxes.suppression_bits[word] = bits;
  });
}

// For one warp.
__global__ void resolve_round(const __grid_constant__ Job job, RankedBoxes boxes, Range round) {
  if (thread_in_block() >= kWarp) return;
  const int lane = thread_in_block();
  int64_t count = *job.count;
  unsigned suppressed = 0;
  for (int64_t i = 0, first = round.begin + int64_t{lane} * kWarp;
       i < kWarp && first + i < round.end; ++i) {
    suppressed |= boxes.suppressed[first + i] << i;
  }
  for (int64_t i = 0; i < round.size(); ++i) {
    const unsigned suppression_bits = boxes.suppression_bits[i * kWarp + lane];
    const bool own = lane == i / kWarp;
    const bool kept = __ballot_sync(kWholeWarp, own && (suppressed >> i % kWarp & 1) == 0) != 0;
    if (own) boxes.suppressed[round.begin + i] = kept ? 0 : 1;
    if (!kept) continue;
    if (own) job.kept[count] = static_cast<int64_t>(boxes.order[round.begin + i]);
    ++count;
    suppressed |= suppression_bits;
  }
  if (lane == 0) *job.count = count;
}

// A warp takes a later box.
__global__ void suppress_later(const __grid_constant__ Job job, RankedBoxes boxes, Range round,
                               LaneGroups groups) {
  groups.for_each(job.boxes.rows() - round.end, [&](int64_t i) {
    for (int64_t better = round.begin + groups.lane(); better < round.end;
         better += groups.lanes()) {
      if (boxes.suppressed[better] == 0 && boxes.suppresses(job, better, round.end + i)) {
        return store_relaxed(boxes.suppressed + round.end + i, 1U);
      }
    }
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

  const Scratch<Prism<double>> prisms(context, count);
  const Scratch<int64_t> labels(context, count);
  const Scratch<unsigned> suppressed(context, count),
      suppression_bits(context, std::min(count, kRound) * kWarp);
  const RankedBoxes boxes{sort_buffers.row(3), prisms.data(), labels.data(), suppressed.data(),
                          suppression_bits.data()};
  launch(context, gather_by_rank, blocks_for(count), job, boxes);
  const LaneGroups warps(kWarp);
  for_each_piece({0, count}, kRound, [&](Range round) {
    launch(context, compare_within, blocks_for(round.size() * kWarp), job, boxes, round);
    launch(context, resolve_round, 1, job, boxes, round);
    launch(context, suppress_later, warps.tasks(count - round.end), job, boxes, round, warps);
  });
}

}  // namespace voxops::ops::boxes::nms_bev
