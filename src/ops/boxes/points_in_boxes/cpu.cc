// A task owns a piece of a cloud: it builds a BVH of it, and searches that for each box in order.
#include <algorithm>
#include <bit>
#include <memory>

#include "base/scratch.h"
#include "cpu/counted_work.h"
#include "cpu/isa.h"
#include "cpu/ragged.h"
#include "cpu/table_io.h"
#include "cpu/team.h"
#include "geometry/bvh/active_mask.h"
#include "ops/boxes/points_in_boxes/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/boxes/points_in_boxes/cpu.cc"
#include <hwy/foreach_target.h>

#include "geometry/bvh/build-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::boxes::points_in_boxes::HWY_NAMESPACE {
namespace {

using namespace geometry::bvh::HWY_NAMESPACE;

// Calls `visit(leaf, bits)` with the active points that are inside the box. Returns how many leaves
// it tested.
template <class R, class Visit>
HWY_INLINE int64_t find_inside(const Bvh<R>& tree, const ActiveMask& active, const Box<R> box,
                               const Visit& visit) {
  int64_t leaves = 0;
  if (holds_no_point(box)) return leaves;
  tree.search(
      [&](int level, int64_t index) HWY_ATTR {
        return bits_touching(tree.node(level, index), box) & active.children(level, index);
      },
      [&](int64_t leaf) HWY_ATTR {
        ++leaves;
        visit(leaf, bits_inside(tree, leaf, box) & active.points(leaf));
        return true;
      });
  return leaves;
}

template <class R>
struct Piece {
  const Bvh<R>& tree;
  int64_t row;  // of the tree's first point
  int64_t boxes;
  std::byte* workspace;  // for its results
};

// Each piece of at most `longest` points gets a `Results`, which is told what each box finds, in
// order, with the box as results name it. Every point starts active.
template <class R, class Results, class T>
void search_boxes(const Scene& scene, int64_t longest, T* output, const Context& context) {
  const Scratch<std::byte> storage(context, scene.boxes.total() * sizeof(Box<R>));
  auto* boxes = reinterpret_cast<Box<R>*>(storage.data());
  Team(context, 64 * scene.boxes.total())
      .for_each(scene.boxes.total(), [&](int64_t i, int /*thread*/) {
        std::construct_at(boxes + i, read_row<R, 7>(scene.boxes.table(), 0, i), scene.origin);
      });

  const int64_t clouds = scene.points.count(), points = scene.points.total();
  const Team team(context, points * std::min<int64_t>(4 + scene.boxes.total() / clouds, 32));
  const int64_t step = std::min(ceil_div(points, team.size()), longest);
  const RaggedPieces pieces(clouds, [&](int64_t cloud) {
    const int64_t own = scene.points.rows(cloud).size();
    return Pieces::at_most(ceil_div(own, step), own);
  });
  const auto sort_bytes = [&](const RaggedPieces::Piece& piece) {
    return Bvh<R>::sort_workspace_bytes(piece.items.size(), scene.boxes.rows(piece.batch).size());
  };
  const auto active_bytes = [](const BvhShape& shape) -> int64_t {
    return ActiveMask::words(shape) * sizeof(uint16_t);
  };
  // The active points and the results reuse the sort's workspace.
  const Workspaces workspaces(context, team, pieces.count(), [&](int64_t task) {
    const auto [cloud, items] = pieces[task];
    const BvhShape shape(items.size());
    return Bvh<R>::bytes(items.size()) +
           std::max(sort_bytes(pieces[task]),
                    active_bytes(shape) +
                        Results::bytes(shape.leaves(), scene.boxes.rows(cloud).size()));
  });
  team.for_each(pieces.count(), [&](int64_t task, int thread) HWY_ATTR {
    const auto [cloud, items] = pieces[task];
    const int64_t row = scene.points.rows(cloud).begin + items.begin;
    const Range rows{row, row + items.size()}, own = scene.boxes.rows(cloud);
    const auto box = [first = boxes + own.begin](int64_t i) { return first[i]; };
    Bvh<R> tree(workspaces.of(task, thread), rows.size());
    std::byte* workspace = workspaces.of(task, thread) + Bvh<R>::bytes(rows.size());
    build_for_searches(tree, scene.points.table(), rows, own.size(), box,
                       sort_bytes(pieces[task]) > 0 ? workspace : nullptr);
    ActiveMask active(tree, reinterpret_cast<uint16_t*>(workspace));
    for (int64_t leaf = 0; leaf < tree.leaves(); ++leaf) {
      active.set(leaf, bits_below(tree.ids() + leaf * kFanout, kNoPoint));
    }
    const Results results({tree, row, own.size(), workspace + active_bytes(tree)}, output);
    int64_t steps = 0;
    for (int64_t i = 0, index = scene.boxes.first_index(cloud); i < own.size(); ++i, ++index) {
      if (i % 64 == 63) team.checkpoint();
      steps += find_inside(tree, active, box(i), [&](int64_t leaf, uint32_t bits) HWY_ATTR {
        results.found(index, leaf, bits, active);
      });
    }
    results.finish();
    count_work(steps);
  });
}

// Each point keeps the first box that finds it, and then drops out of the search.
template <class R>
struct FirstBoxes {
  static int64_t bytes(int64_t /*leaves*/, int64_t /*boxes*/) { return 0; }

  FirstBoxes(const Piece<R>& piece, int64_t* all) : tree(piece.tree), first(all + piece.row) {
    std::fill_n(first, tree.points(), -1);
  }

  HWY_INLINE void found(int64_t box, int64_t leaf, uint32_t bits, ActiveMask& active) const {
    if (bits == 0) return;
    active.set(leaf, active.points(leaf) & ~bits);
    const int32_t* ids = tree.ids() + leaf * kFanout;
    for (; bits != 0; bits &= bits - 1) first[ids[std::countr_zero(bits)]] = box;
  }

  void finish() const {}

  const Bvh<R>& tree;
  int64_t* first;
};

// A leaf's test of a box is kept as it comes, in one word. Each row of the mask is then written
// once, from one bit of its leaf's words.
template <class R>
struct MaskRows {
  static int64_t bytes(int64_t leaves, int64_t boxes) { return leaves * boxes * sizeof(uint16_t); }

  MaskRows(const Piece<R>& piece, bool* all)
      : tree(piece.tree),
        boxes(piece.boxes),
        words(reinterpret_cast<uint16_t*>(piece.workspace)),
        mask(reinterpret_cast<uint8_t*>(all) + piece.row * boxes) {
    std::fill_n(words, tree.leaves() * boxes, 0);
  }

  HWY_INLINE void found(int64_t box, int64_t leaf, uint32_t bits, ActiveMask& /*active*/) const {
    words[leaf * boxes + box] = bits;
  }

  void finish() const {
    for (int64_t slot = 0; slot < tree.points(); ++slot) {
      const uint16_t* __restrict from = words + slot / kFanout * boxes;
      uint8_t* __restrict row = mask + tree.ids()[slot] * boxes;
      const auto bit = static_cast<uint16_t>(1U << slot % kFanout);
      for (int64_t box = 0, end = boxes; box < end; ++box) {
        row[box] = (from[box] & bit) != 0 ? 1 : 0;
      }
    }
  }

  const Bvh<R>& tree;
  int64_t boxes;
  uint16_t* words;
  uint8_t* mask;
};

template <class R>
void find_first(const Scene& scene, int64_t* first, const Context& context) {
  search_boxes<R, FirstBoxes<R>>(scene, 1 << 20, first, context);
}

template <class R>
void fill_mask(const Scene& scene, bool* mask, const Context& context) {
  const int64_t cached_rows =
      std::clamp<int64_t>((1 << 21) / scene.boxes.rows(0).size(), 1024, 1 << 14);
  search_boxes<R, MaskRows<R>>(scene, cached_rows, mask, context);
}

}  // namespace
}  // namespace voxops::ops::boxes::points_in_boxes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::boxes::points_in_boxes {

void first_on_cpu(const Scene& scene, int64_t* first, const Context& context) {
  with_real_type(scene.points.table().dtype(),
                 [&]<class R>(R) { VOXOPS_DISPATCH(find_first<R>)(scene, first, context); });
}

void mask_on_cpu(const Scene& scene, bool* mask, const Context& context) {
  with_real_type(scene.points.table().dtype(),
                 [&]<class R>(R) { VOXOPS_DISPATCH(fill_mask<R>)(scene, mask, context); });
}

}  // namespace voxops::ops::boxes::points_in_boxes
#endif
