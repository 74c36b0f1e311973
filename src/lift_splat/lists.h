// Lists of points, as the kernels of both kinds read and write them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>

#include "runtime/range.h"
#include "runtime/table.h"
#include "voxops/lift_splat.h"

namespace voxops::splat {

// What does not fit stays out of every range.
constexpr int32_t narrowed(int64_t index) {
  return static_cast<int32_t>(std::clamp<int64_t>(index, -1, std::numeric_limits<int32_t>::max()));
}

struct Entry {
  int32_t point;
  int32_t partner;

  constexpr bool is_within(int64_t points, int64_t partners) const {
    return static_cast<uint32_t>(point) < points && static_cast<uint32_t>(partner) < partners;
  }
};

template <class Void>
class BasicLists {
 public:
  template <class T>
  using Pointer = std::conditional_t<std::is_const_v<Void>, const T*, T*>;

  explicit BasicLists(const BasicPointLists<Void>& lists)
      : ends_(static_cast<Pointer<int32_t>>(lists.ends.data)),
        entries_(static_cast<Pointer<Entry>>(lists.entries.data)),
        batches_(lists.ends.shape[0]),
        count_(per_batch(lists.ends.shape)),
        points_(per_batch(lists.entries.shape) / 2) {}

  constexpr int64_t batches() const { return batches_; }
  constexpr int64_t count() const { return count_; }  // of one batch element, as are the points
  constexpr int64_t points() const { return points_; }

  constexpr Pointer<int32_t> ends(int64_t batch) const { return ends_ + batch * count_; }
  constexpr Pointer<Entry> entries(int64_t batch) const { return entries_ + batch * points_; }

  // Where a list starts among the entries, whatever `ends` holds. List `count()` may be asked for.
  constexpr int64_t start(int64_t batch, int64_t list) const {
    return list == 0 ? 0 : std::clamp<int64_t>(ends(batch)[list - 1], 0, points_);
  }
  constexpr Range places(int64_t batch, int64_t list) const {
    return {start(batch, list), std::max(start(batch, list), start(batch, list + 1))};
  }

 private:
  Pointer<int32_t> ends_;
  Pointer<Entry> entries_;
  int64_t batches_;
  int64_t count_;
  int64_t points_;
};

using Lists = BasicLists<void>;
using ConstLists = BasicLists<const void>;

struct Gradients {
  ConstLists by_pixel;
  ConstTable grad_output;
  ConstTable depth;
  ConstTable features;
  std::optional<Table> grad_depth;
  std::optional<Table> grad_features;
};

// What CUDA makes lists from. Without `partners`, each `per_partner` points have the next.
struct Pairs {
  ConstTable owners;
  std::optional<ConstTable> partners;
  int64_t per_partner = 1;
};

// How points and pixels are numbered.
struct Frustum {
  int32_t depths;
  int32_t image;  // one camera's pixels

  constexpr int32_t pixel_of(int32_t point) const {
    return point / image / depths * image + point % image;
  }
  constexpr int32_t nearest_point_of(int32_t pixel) const {
    return pixel / image * depths * image + pixel % image;
  }
};

}  // namespace voxops::splat
