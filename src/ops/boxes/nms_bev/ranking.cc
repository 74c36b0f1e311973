#include "ops/boxes/nms_bev/ranking.h"

#include "cpu/dense_planes.h"
#include "ops/boxes/nms_bev/kernels.h"

namespace voxops::ops::boxes::nms_bev {

using primitives::sort::sorted_by_key;

Scratch<Keyed> sort_by_score(const ConstTable& scores, const Context& context) {
  return with_real_type(scores.dtype(), [&]<class R>(R) {
    const cpu::DensePlanes<R> values(scores, false, context);
    return sorted_by_key(
        scores.rows(), [&](int64_t i) { return Keyed{rank_key(values.data()[i]), i}; }, context);
  });
}

Scratch<Keyed> rank_boxes(const ConstTable& labels, const Keyed* by_score, const Context& context) {
  constexpr int kBoxesAtATime = 2048;
  const Scratch<uint64_t> batches(context, labels.rows());
  const Scratch<Labelled> grouped = group_by_label(labels, by_score, context);
  for (int64_t i = 0; i < labels.rows(); ++i) {
    batches[grouped[i].place] = grouped[i].label_slots[0] / kBoxesAtATime;
  }
  const auto item = [&](int64_t place) { return Keyed{batches[place], by_score[place].value}; };
  return sorted_by_key(labels.rows(), item, context);
}

Scratch<Labelled> group_by_label(const ConstTable& labels, const Keyed* order,
                                 const Context& context) {
  const int64_t count = labels.rows();
  const Scratch<int64_t> buffer(context, count);
  const std::span values = cpu::indices_as_int64(labels, 0, {0, count}, buffer.data());
  const auto item = [&](int64_t place) {
    return Keyed{static_cast<uint64_t>(values[order[place].value]), place};
  };
  const Scratch<Keyed> sorted = sorted_by_key(count, item, context);
  Scratch<Labelled> grouped(context, count);
  for (int32_t begin = 0, end = 0; begin < count; begin = end) {
    while (end < count && sorted[end].key == sorted[begin].key) ++end;
    for (int64_t i = begin; i < end; ++i) grouped[i] = {sorted[i].value, {begin, end}};
  }
  return grouped;
}

}  // namespace voxops::ops::boxes::nms_bev
