// A group of lanes owns a list: a cell forward, and a pixel backward.
#include "lift_splat/kernels.h"

#include <array>
#include <cmath>

#include "runtime/cuda/copy.h"
#include "runtime/cuda/elements.h"
#include "runtime/cuda/launch.h"

namespace voxops::cuda {
namespace {

using splat::ConstLists;
using splat::Entry;

struct Job {
  ConstLists lists;
  ConstTable rows;    // that the partners name
  ConstTable factor;  // the points' weights for a sum; the lists' own rows for dot products
  Table results;
  Groups groups;

  constexpr int64_t all_lists() const { return lists.batches() * lists.count(); }
};

// Entries are read this many at a time, so that the loads that depend on them overlap.
constexpr int kInFlight = 4;

template <class T, int kWidth>
__device__ std::array<Real<T>, kWidth> sum_list(const Job& job, int64_t batch, Range places,
                                                int64_t column) {
  std::array<Real<T>, kWidth> sums{};
  for (int64_t first = places.begin; first < places.end; first += kInFlight) {
    std::array<Pack<T, kWidth>, kInFlight> packs{};
    std::array<T, kInFlight> weights{};
    for (int i = 0; i < kInFlight; ++i) {
      const Entry entry =
          first + i < places.end ? job.lists.entries(batch)[first + i] : Entry{-1, -1};
      if (!entry.is_within(job.lists.points(), job.rows.rows())) continue;
      weights[i] = *Row(job.factor, batch, entry.point).template at<T>(0);
      packs[i] = load_pack<kWidth>(Row(job.rows, batch, entry.partner).template at<T>(column));
    }
    for (int i = 0; i < kInFlight; ++i) {
      for (int c = 0; c < kWidth; ++c) {
        sums[c] = std::fma(widen(weights[i]), widen(packs[i].values[c]), sums[c]);
      }
    }
  }
  return sums;
}

// A lane takes kWidth columns.
template <class T, int kWidth>
__global__ void sum_lists(const __grid_constant__ Job job) {
  job.groups.for_each(job.all_lists(), [&](int64_t number) {
    const int64_t batch = number / job.lists.count(), list = number % job.lists.count();
    const Row to(job.results, batch, list);
    for (int64_t column = int64_t{job.groups.lane()} * kWidth; column < job.rows.columns();
         column += int64_t{job.groups.lanes()} * kWidth) {
      const auto sums = sum_list<T, kWidth>(job, batch, job.lists.places(batch, list), column);
      for (int c = 0; c < kWidth; ++c) *to.template at<T>(column + c) = narrow<T>(sums[c]);
    }
  });
}

// A lane takes an entry.
template <class T, int kWidth>
__global__ void dot_lists(const __grid_constant__ Job job) {
  job.groups.for_each(job.all_lists(), [&](int64_t number) {
    const int64_t batch = number / job.lists.count(), list = number % job.lists.count();
    const T* own = Row(job.factor, batch, list).template at<T>(0);
    const Range places = job.lists.places(batch, list);
    for (int64_t i = places.begin + job.groups.lane(); i < places.end; i += job.groups.lanes()) {
      const Entry entry = job.lists.entries(batch)[i];
      if (!entry.is_within(job.lists.points(), job.rows.rows())) continue;
      const T* row = Row(job.rows, batch, entry.partner).template at<T>(0);
      Real<T> dot = 0;
      for (int64_t column = 0; column < job.rows.columns(); column += kWidth) {
        const auto a = load_pack<kWidth>(own + column), b = load_pack<kWidth>(row + column);
        for (int c = 0; c < kWidth; ++c) {
          dot = std::fma(widen(a.values[c]), widen(b.values[c]), dot);
        }
      }
      // A damaged plan may name a point twice.
      store_relaxed(Row(job.results, batch, entry.point).template at<T>(0), narrow<T>(dot));
    }
  });
}

template <class T>
void sum_as(const ConstLists& lists, const ConstTable& weights, const Rows& rows, const Table& sums,
            const Context& context) {
  const Job job{lists, rows.table(), weights, sums,
                Groups(sums.columns() / (is_packed(rows.table()) ? kPacked<T> : 1))};
  launch(context, is_packed(rows.table()) ? sum_lists<T, kPacked<T>> : sum_lists<T, 1>,
         job.groups.tasks(job.all_lists()), job);
}

template <class T>
void dot_as(const ConstLists& lists, const Rows& own, const Rows& rows, const Table& dots,
            const Context& context) {
  const Job job{lists, rows.table(), own.table(), dots, Groups(lists.points() / lists.count())};
  launch(context,
         is_packed(own.table()) && is_packed(rows.table()) ? dot_lists<T, kPacked<T>>
                                                           : dot_lists<T, 1>,
         job.groups.tasks(job.all_lists()), job);
}

}  // namespace
}  // namespace voxops::cuda

namespace voxops {

void splat::splat_on_cuda(const ConstLists& by_cell, const ConstTable& depth,
                          const ConstTable& features, const Table& output, const Context& context) {
  const cuda::Rows pixels(features, context);
  with_float_type(depth.dtype(),
                  [&]<class T>(T) { cuda::sum_as<T>(by_cell, depth, pixels, output, context); });
}

void splat::gradients_on_cuda(const Gradients& job, const Context& context) {
  if (job.grad_depth) cuda::fill_zeros(*job.grad_depth, context);
  if (job.features.elements() == 0) return;
  const cuda::Rows cells(job.grad_output, context);
  with_float_type(job.depth.dtype(), [&]<class T>(T) {
    if (job.grad_features) {
      cuda::sum_as<T>(job.by_pixel, job.depth, cells, *job.grad_features, context);
    }
    if (job.grad_depth) {
      cuda::dot_as<T>(job.by_pixel, {job.features, context}, cells, *job.grad_depth, context);
    }
  });
}

}  // namespace voxops
