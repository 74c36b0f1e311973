// A task owns a piece of a cloud: it builds a tree of it, and searches that for each box in turn.
#include <algorithm>
#include <bit>
#include <memory>
#include <span>

#include "geometry/live_points.h"
#include "points_in_boxes/kernels.h"
#include "runtime/isa.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "points_in_boxes/cpu.cc"
#include <hwy/foreach_target.h>

#include "geometry/fan-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {
namespace {

using holders::Scene;

// Calls `search(tree, live, boxes, row)`, where `row` counts through the batch to the tree's first
// point. Every point starts live.
template <class R, class Search>
void for_each_tree(const Scene& scene, int64_t longest, const Context& context,
                   const Search& search) {
  const int64_t batches = scene.points.batches(), points = scene.points.rows(),
                count = scene.boxes.rows();
  const Scratch<std::byte> storage(context, batches * count * sizeof(Box<R>));
  auto* boxes = reinterpret_cast<Box<R>*>(storage.data());
  Team(context, 64 * batches * count).for_each(batches * count, [&](int64_t i, int /*member*/) {
    std::construct_at(boxes + i, scene.boxes.row<R, 7>(i / count, i % count), scene.origin);
  });

  const Team team(context, batches * points * std::min<int64_t>(4 + count, 32));
  const auto pieces =
      Pieces::at_most(std::max(ceil_div(team.size(), batches), ceil_div(points, longest)), points);

  const int64_t members = std::min<int64_t>(team.size(), batches * pieces.count());
  const Scratch<std::byte> trees(context, members, PointTree<R>::bytes(pieces.step));
  const Scratch<std::byte> room(context, members, PointTree<R>::bytes_to_sort(pieces.step, count));
  const Scratch<uint16_t> words(context, members, LivePoints::words(TreeShape(pieces.step)));
  team.for_each(batches * pieces.count(), [&](int64_t task, int member) {
    const int64_t batch = task / pieces.count();
    const Range rows = pieces[task % pieces.count()];
    PointTree<R> tree(trees.row(member), rows.size());
    const std::span<const Box<R>> own(boxes + batch * count, count);
    const auto box = [own](int64_t i) { return own[i]; };
    build_for(tree, scene.points, batch, rows, count, box, room.row(member));
    LivePoints live(tree, words.row(member));
    for (int64_t leaf = 0; leaf < tree.leaves(); ++leaf) {
      live.set(leaf, bits_below(tree.numbers() + leaf * kFan, kNoPoint));
    }
    search(tree, live, own, batch * points + rows.begin);
  });
}

// Calls `visit(leaf, bits)` with the live points that are inside.
template <class R, class Visit>
HWY_INLINE void find_inside(const PointTree<R>& tree, const LivePoints& live, const Box<R> box,
                            const Visit& visit) {
  if (is_nowhere(box)) return;
  tree.search(
      [&](int level, int64_t index) HWY_ATTR {
        return bits_touching(tree.node(level, index), box) & live.children(level, index);
      },
      [&](int64_t leaf) HWY_ATTR {
        if (const uint32_t bits = bits_inside(tree, leaf, box) & live.points(leaf)) {
          visit(leaf, bits);
        }
        return true;
      });
}

template <class R, class T>
HWY_INLINE void mark(const PointTree<R>& tree, int64_t leaf, uint32_t bits, T* to, int64_t stride,
                     T value) {
  const int32_t* numbers = tree.numbers() + leaf * kFan;
  for (; bits != 0; bits &= bits - 1) to[numbers[std::countr_zero(bits)] * stride] = value;
}

template <class R>
void find_first(const Scene& scene, int64_t* first, const Context& context) {
  for_each_tree<R>(scene, 1 << 20, context,
                   [&](const auto& tree, LivePoints& live, auto boxes, int64_t row) HWY_ATTR {
                     std::fill_n(first + row, tree.points(), -1);
                     for (int64_t box = 0; box < std::ssize(boxes); ++box) {
                       find_inside(tree, live, boxes[box], [&](int64_t leaf, uint32_t bits) {
                         mark(tree, leaf, bits, first + row, 1, box);
                         live.set(leaf, live.points(leaf) & ~bits);
                       });
                     }
                   });
}

template <class R>
void fill_mask(const Scene& scene, bool* mask, const Context& context) {
  const int64_t count = scene.boxes.rows();
  const int64_t cached_rows = std::clamp<int64_t>((1 << 19) / count, 1024, 1 << 14);
  for_each_tree<R>(scene, cached_rows, context,
                   [&](const auto& tree, const LivePoints& live, auto boxes, int64_t row) HWY_ATTR {
                     std::fill_n(mask + row * count, tree.points() * count, false);
                     for (int64_t box = 0; box < count; ++box) {
                       find_inside(tree, live, boxes[box], [&](int64_t leaf, uint32_t bits) {
                         mark(tree, leaf, bits, mask + row * count + box, count, true);
                       });
                     }
                   });
}

}  // namespace
}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops {

void holders::first_on_cpu(const Scene& scene, int64_t* first, const Context& context) {
  with_real_type(scene.points.dtype(),
                 [&]<class R>(R) { VOXOPS_DISPATCH(find_first<R>)(scene, first, context); });
}

void holders::mask_on_cpu(const Scene& scene, bool* mask, const Context& context) {
  with_real_type(scene.points.dtype(),
                 [&]<class R>(R) { VOXOPS_DISPATCH(fill_mask<R>)(scene, mask, context); });
}

}  // namespace voxops
#endif
