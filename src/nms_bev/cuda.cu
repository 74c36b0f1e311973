// Boxes come up in rounds, best first. The device compares a round's boxes with each other; a warp
// settles them; and those that are kept then suppress all later boxes. Memory stays linear.
#include "geometry/cuda_prisms.h"
#include "nms_bev/kernels.h"
#include "runtime/cuda/launch.h"
#include "runtime/scratch.h"

namespace voxops::cuda {
namespace {

using suppression::Job;

constexpr int64_t kRound = int64_t{kWarp} * kWarp;  // a lane holds a word of bits

// By rank.
struct Field {
  const uint64_t* order;
  Prism<double>* prisms;
  int64_t* labels;
  unsigned* beaten;  // 1 or 0
  unsigned* beats;   // for each box of the round, a bit for each that it would suppress

  __device__ bool suppresses(const Job& job, int64_t better, int64_t worse) const {
    if (labels[better] != labels[worse]) return false;
    const Prism<double> a = prisms[better], b = prisms[worse];
    const PrismOverlap overlap(a, b);
    return overlap.most_area() > 0 && job.is_too_much(overlap.measure(OverlapMeasure::kOverUnion));
  }
};

__global__ void list_scores(const __grid_constant__ ConstTable scores, uint64_t* keys,
                            uint64_t* indices) {
  for_each_item(scores.rows(), [&](int64_t i) {
    keys[i] = suppression::rank_key(Row(scores, 0, i).read_as_double(0));
    indices[i] = i;
  });
}

__global__ void line_up(const __grid_constant__ Job job, Field field) {
  for_each_item(job.boxes.rows(), [&](int64_t rank) {
    const auto index = static_cast<int64_t>(field.order[rank]);
    field.prisms[rank] = read_prism(job.boxes, index, std::nullopt);
    field.labels[rank] = Row(job.labels, 0, index).read_index(0);
    field.beaten[rank] = 0;
  });
}

__global__ void compare_within(const __grid_constant__ Job job, Field field, Range round) {
  for_each_item(round.size() * kWarp, [&](int64_t word) {
    const int64_t better = round.begin + word / kWarp, first = round.begin + word % kWarp * kWarp;
    unsigned bits = 0;
    for (int64_t worse = hn::Max(first, better + 1);
         worse < hn::Min(first + kWarp, round.end) && field.beaten[better] == 0; ++worse) {
      if (field.suppresses(job, better, worse)) bits |= 1U << (worse - first);
    }
    field.beats[word] = bits;
  });
}

// For one warp.
__global__ void settle(const __grid_constant__ Job job, Field field, Range round) {
  if (thread_in_block() >= kWarp) return;
  const int lane = thread_in_block();
  int64_t count = *job.count;
  unsigned beaten = 0;
  for (int64_t i = 0, first = round.begin + int64_t{lane} * kWarp;
       i < kWarp && first + i < round.end; ++i) {
    beaten |= field.beaten[first + i] << i;
  }
  for (int64_t i = 0; i < round.size(); ++i) {
    const unsigned beats = field.beats[i * kWarp + lane];
    const bool own = lane == i / kWarp;
    const bool kept = __ballot_sync(kWholeWarp, own && (beaten >> i % kWarp & 1) == 0) != 0;
    if (own) field.beaten[round.begin + i] = kept ? 0 : 1;
    if (!kept) continue;
    if (own) job.kept[count] = static_cast<int64_t>(field.order[round.begin + i]);
    ++count;
    beaten |= beats;
  }
  if (lane == 0) *job.count = count;
}

// A warp takes a later box.
__global__ void suppress_later(const __grid_constant__ Job job, Field field, Range round,
                               Groups groups) {
  groups.for_each(job.boxes.rows() - round.end, [&](int64_t i) {
    for (int64_t better = round.begin + groups.lane(); better < round.end;
         better += groups.lanes()) {
      if (field.beaten[better] == 0 && field.suppresses(job, better, round.end + i)) {
        return store_relaxed(field.beaten + round.end + i, 1U);
      }
    }
  });
}

void suppress(const Job& job, const Context& context) {
  const int64_t count = job.boxes.rows();
  clear_bytes(context, job.count, sizeof(int64_t));
  if (count == 0) return;
  const Scratch<uint64_t> lists(context, 4, count);
  launch(context, list_scores, blocks_for(count), job.scores, lists.row(0), lists.row(1));
  sort_pairs(context, lists.row(0), lists.row(1), count, 64, lists.row(2), lists.row(3));

  const Scratch<Prism<double>> prisms(context, count);
  const Scratch<int64_t> labels(context, count);
  const Scratch<unsigned> beaten(context, count), beats(context, std::min(count, kRound) * kWarp);
  const Field field{lists.row(3), prisms.data(), labels.data(), beaten.data(), beats.data()};
  launch(context, line_up, blocks_for(count), job, field);
  const Groups warps(kWarp);
  for_each_piece({0, count}, kRound, [&](Range round) {
    launch(context, compare_within, blocks_for(round.size() * kWarp), job, field, round);
    launch(context, settle, 1, job, field, round);
    launch(context, suppress_later, warps.tasks(count - round.end), job, field, round, warps);
  });
}

}  // namespace
}  // namespace voxops::cuda

namespace voxops {

void suppression::suppress_on_cuda(const Job& job, const Context& context) {
  cuda::suppress(job, context);
}

}  // namespace voxops
