// A task owns a piece of a cloud: it builds a BVH of it, and searches that for each box in order.
#include <algorithm>
#include <bit>
#include <memory>
#include <span>

#include "base/scratch.h"
#include "cpu/isa.h"
#include "cpu/table_io.h"
#include "cpu/team.h"
#include "geometry/bvh/active_mask.h"
#include "ops/boxes/points_in_boxes/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/boxes/points_in_boxes/cpu.cc"
#include <hwy/foreach_target.h>

#include "geometry/bvh/node-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::boxes::points_in_boxes::HWY_NAMESPACE {
namespace {

using namespace geometry::bvh::HWY_NAMESPACE;

// Calls `search(tree, active, boxes, row)`, where `row` is the index of the tree's first point
// across the whole batch. Every point starts active.
template <class R, class Search>
void for_each_tree(const Scene& scene, int64_t longest, const Context& context,
                   const Search& search) {
  const int64_t batches = scene.points.batches(), points = scene.points.rows(),
                count = scene.boxes.rows();
  const Scratch<std::byte> storage(context, batches * count * sizeof(Box<R>));
  auto* boxes = reinterpret_cast<Box<R>*>(storage.data());
  Team(context, 64 * batches * count).for_each(batches * count, [&](int64_t i, int /*thread*/) {
    std::construct_at(boxes + i, read_row<R, 7>(scene.boxes, i / count, i % count), scene.origin);
  });

  const Team team(context, batches * points * std::min<int64_t>(4 + count, 32));
  const auto pieces =
      Pieces::at_most(std::max(ceil_div(team.size(), batches), ceil_div(points, longest)), points);

  const int64_t threads = std::min<int64_t>(team.size(), batches * pieces.count());
  const Scratch<std::byte> trees(context, threads, Bvh<R>::bytes(pieces.step));
  const Scratch<std::byte> workspace(context, threads,
                                     Bvh<R>::sort_workspace_bytes(pieces.step, count));
  const Scratch<uint16_t> words(context, threads, ActiveMask::words(BvhShape(pieces.step)));
  team.for_each(batches * pieces.count(), [&](int64_t task, int thread) {
    const int64_t batch = task / pieces.count();
    const Range rows = pieces[task % pieces.count()];
    Bvh<R> tree(trees.row(thread), rows.size());
    const std::span<const Box<R>> own(boxes + batch * count, count);
    const auto box = [own](int64_t i) { return own[i]; };
    build_for_searches(tree, scene.points, batch, rows, count, box, workspace.row(thread));
    ActiveMask active(tree, words.row(thread));
    for (int64_t leaf = 0; leaf < tree.leaves(); ++leaf) {
      active.set(leaf, bits_below(tree.ids() + leaf * kFanout, kNoPoint));
    }
    search(tree, active, own, batch * points + rows.begin);
  });
}

// Calls `visit(leaf, bits)` with the active points that are inside the box.
template <class R, class Visit>
HWY_INLINE void find_inside(const Bvh<R>& tree, const ActiveMask& active, const Box<R> box,
                            const Visit& visit) {
  if (holds_no_point(box)) return;
  tree.search(
      [&](int level, int64_t index) HWY_ATTR {
        return bits_touching(tree.node(level, index), box) & active.children(level, index);
      },
      [&](int64_t leaf) HWY_ATTR {
        if (const uint32_t bits = bits_inside(tree, leaf, box) & active.points(leaf)) {
          visit(leaf, bits);
        }
        return true;
      });
}

template <class R, class T>
HWY_INLINE void mark(const Bvh<R>& tree, int64_t leaf, uint32_t bits, T* to, int64_t stride,
                     T value) {
  const int32_t* ids = tree.ids() + leaf * kFanout;
  for (; bits != 0; bits &= bits - 1) to[ids[std::countr_zero(bits)] * stride] = value;
}

template <class R>
void find_first(const Scene& scene, int64_t* first, const Context& context) {
  for_each_tree<R>(scene, 1 << 20, context,
                   [&](const auto& tree, ActiveMask& active, auto boxes, int64_t row) HWY_ATTR {
                     std::fill_n(first + row, tree.points(), -1);
                     for (int64_t box = 0; box < std::ssize(boxes); ++box) {
                       find_inside(tree, active, boxes[box], [&](int64_t leaf, uint32_t bits) {
                         mark(tree, leaf, bits, first + row, 1, box);
                         active.set(leaf, active.points(leaf) & ~bits);
                       });
                     }
                   });
}

template <class R>
void fill_mask(const Scene& scene, bool* mask, const Context& context) {
  const int64_t count = scene.boxes.rows();
  const int64_t cached_rows = std::clamp<int64_t>((1 << 19) / count, 1024, 1 << 14);
  for_each_tree<R>(scene, cached_rows, context,
                   [&](const auto& tree, const ActiveMask& active, auto boxes, int64_t row)
                       HWY_ATTR {
                         std::fill_n(mask + row * count, tree.points() * count, false);
                         for (int64_t box = 0; box < count; ++box) {
                           find_inside(tree, active, boxes[box], [&](int64_t leaf, uint32_t bits) {
                             mark(tree, leaf, bits, mask + row * count + box, count, true);
                           });
                         }
                       });
}

}  // namespace
}  // namespace voxops::ops::boxes::points_in_boxes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::boxes::points_in_boxes {

void first_on_cpu(const Scene& scene, int64_t* first, const Context& context) {
  with_real_type(scene.points.dtype(),
                 [&]<class R>(R) { VOXOPS_DISPATCH(find_first<R>)(scene, first, context); });
}

void mask_on_cpu(const Scene& scene, bool* mask, const Context& context) {
  with_real_type(scene.points.dtype(),
                 [&]<class R>(R) { VOXOPS_DISPATCH(fill_mask<R>)(scene, mask, context); });
}

}  // namespace voxops::ops::boxes::points_in_boxes
#endif
