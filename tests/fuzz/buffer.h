// The memory behind one argument. It ends with the last element, where AddressSanitizer watches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "draw.h"
#include "voxops/view.h"

namespace voxops::fuzz {

// Where ordinary values lie: [low, high).
struct Values {
  double low = -1;
  double high = 1;
  bool counting = false;  // instead, each element is its place in memory
};

// In a double, which no shape can overflow. Negative sizes count as zero.
double elements_of(const Dims& shape);

Dims contiguous_strides(const Dims& shape);

// Permuted, gapped, negative, zero or overlapping.
Dims odd_strides(Draw& draw, const Dims& shape, bool may_repeat);

class Buffer {
 public:
  // `lead` unused elements come first, which shifts the alignment.
  Buffer(DType dtype, const Dims& shape, const Dims& strides, int64_t lead);

  const View& view() const { return view_; }

  void fill(Draw& draw, Values values, bool tame);

  // Offsets from 0 to `total`, if it is a list of integers. Many of the gaps are empty.
  void fill_with_offsets(Draw& draw, int64_t total);

  // Makes it an output, whose elements alone may change.
  void allow_writes() { writable_ = true; }

  // Undoes a call's writes, and returns the elements as it left them, with one NaN for all.
  std::vector<uint64_t> take_results();
  bool is_unchanged() const;

 private:
  std::vector<std::byte> bytes_;
  std::vector<std::byte> original_;
  View view_;
  bool writable_ = false;
};

}  // namespace voxops::fuzz
