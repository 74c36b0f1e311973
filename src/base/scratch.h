// Temporary arrays, allocated from the context's memory resource.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <memory_resource>

#include "base/cache.h"
#include "base/range.h"
#include "voxops/context.h"

namespace voxops::inline base {

// Throws a std::bad_alloc that names the operator and the size.
void* allocate_scratch(const Context& context, int64_t rows, int64_t row_bytes);

// Uninitialised rows of T. Each starts on a cache line of its own, so threads can own one apiece.
template <class T>
class Scratch {
 public:
  Scratch(const Context& context, int64_t count) : Scratch(context, 1, count) {}

  Scratch(const Context& context, int64_t rows, int64_t columns)
      : stride_(rows == 0 ? 0 : round_up(columns, kCacheLine / sizeof(T))) {
    if (stride_ == 0) return;
    void* block = allocate_scratch(context, rows, stride_ * int64_t{sizeof(T)});
    data_ = {static_cast<T*>(block), {context.scratch, rows * stride_ * sizeof(T)}};
  }

  T* data() const { return data_.get(); }
  T* row(int64_t index) const { return data() + index * stride_; }
  T& operator[](int64_t index) const { return data()[index]; }

 private:
  static_assert(kCacheLine % sizeof(T) == 0);

  struct Deallocate {
    std::pmr::memory_resource* resource;
    size_t bytes;
    void operator()(T* data) const { resource->deallocate(data, bytes, kCacheLine); }
  };

  int64_t stride_;
  std::unique_ptr<T, Deallocate> data_{nullptr, {}};
};

}  // namespace voxops::inline base
