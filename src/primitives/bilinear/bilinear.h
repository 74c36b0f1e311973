// Weighted sums of bilinear samples of channels-last maps, and their gradients. For a query q, a
// head m and a group g of that head's channels:
//
//   sums[q, m, g] = sum over k of weights[q, m, k, g] * sample(rows[:, m, g], map k, location k)
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "primitives/bilinear/map.h"
#include "tensor/table.h"
#include "voxops/context.h"

namespace voxops::primitives::bilinear {

// How a location (x, y) becomes a position among the pixels' centres.
enum class Rule : uint8_t {
  kPixels,    // as it is
  kScaled,    // (x W - 0.5, y H - 0.5)
  kInterior,  // the same, but only if x and y lie strictly between 0 and 1
  kDiscrete,  // the one pixel at (x W + 0.5, y H + 0.5), rounded down and clamped
};

// A caller's tables, each as one batch element with a row for each map.
struct MapTables {
  ConstTable shapes;
  ConstTable starts;
  int64_t
      samples_each;  // so many samples in a row read one map, and the maps then come round again
};

// No size is zero.
struct Sizes {
  int64_t batches;
  int64_t rows;  // of all the maps together
  int64_t queries;
  int64_t heads;
  int64_t samples;  // in each sum
  int64_t groups;   // of channels in a head. They share its locations, but not its weights
  int64_t width;    // channels in a group
  int64_t sharing;  // so many samples in a row have one location

  constexpr int64_t all_heads() const { return batches * heads; }
  constexpr int64_t channels() const { return groups * width; }
  constexpr int64_t locations() const { return samples / sharing; }
};

// Plain pointers are to contiguous arrays. Locations, weights and their gradients have the type
// that the rows' arithmetic is done in.
struct Job {
  Sizes sizes;
  ConstTable rows;  // a row for each pixel and head, and a column for each of a head's channels
  std::variant<Map, MapTables> maps;
  Rule rule;
  const void* locations;  // (batches, queries, heads, locations, 2)
  const void* weights;    // (batches, queries, heads, samples, groups)
};

// Each is null if it is not wanted.
struct Gradients {
  void* rows;
  void* locations;
  void* weights;
  bool add_to_rows = false;  // rather than overwrite them; not for the half types
};

// `sums` is (batches, queries, heads, channels), in the rows' type.
void sum_on_cpu(const Job& job, void* sums, const Context& context);
void sum_on_cuda(const Job& job, void* sums, const Context& context);

// `grad_sums` has a row for each query and head.
void gradients_on_cpu(const Job& job, const ConstTable& grad_sums, const Gradients& wanted,
                      const Context& context);
void gradients_on_cuda(const Job& job, const ConstTable& grad_sums, const Gradients& wanted,
                       const Context& context);

}  // namespace voxops::primitives::bilinear
