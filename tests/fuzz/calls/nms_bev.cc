#include "voxops/nms_bev.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

void call_nms_bev(Trial& t) {
  const int64_t count = t.size(1200);
  const auto boxes = draw_boxes(t, t.float_type(), count, true);
  const auto scores = t.input(t.float_type(), {count}, {}, Reads::kSome);
  const auto labels = t.input(t.index_type(), {count}, below(3), Reads::kSome);
  const double threshold = t.number({0.1, 0, 0.5, 0.7, 1});
  const auto kept = t.output(kInt64, {count}), total = t.output(kInt64, {1});
  t.call([&](const Context& c) { nms_bev(boxes, scores, labels, threshold, kept, total, c); });
}

const EntryPoint kNmsBev("nms_bev", call_nms_bev);

}  // namespace
}  // namespace voxops::fuzz
