// Temporary arrays, borrowed from the context.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <new>
#include <stdexcept>

#include "runtime/cache.h"
#include "runtime/pages.h"
#include "runtime/range.h"
#include "voxops/context.h"

namespace voxops {

// Uninitialised rows of T. Each starts on a cache line of its own, so threads can own one apiece.
template <class T>
class Scratch {
 public:
  Scratch(const Context& context, int64_t count) : Scratch(context, 1, count) {}

  Scratch(const Context& context, int64_t rows, int64_t columns)
      : stride_(round_up(columns, kCacheLine / sizeof(T))) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(rows, stride_, &bytes) ||
        __builtin_mul_overflow(bytes, sizeof(T), &bytes)) {
      throw std::bad_array_new_length();
    }
    if (bytes == 0) return;
    if (context.cuda && context.scratch == std::pmr::new_delete_resource()) {
      throw std::invalid_argument("voxops: a CUDA context's scratch must give device memory");
    }
    data_ = {static_cast<T*>(context.scratch->allocate(bytes, kCacheLine)),
             {context.scratch, bytes}};
    if (!context.cuda) advise_huge_pages(data_.get(), bytes);
  }

  T* data() const { return data_.get(); }
  T* row(int64_t index) const { return data() + index * stride_; }
  T& operator[](int64_t index) const { return data()[index]; }

 private:
  static_assert(kCacheLine % sizeof(T) == 0);

  struct GiveBack {
    std::pmr::memory_resource* resource;
    size_t bytes;
    void operator()(T* data) const { resource->deallocate(data, bytes, kCacheLine); }
  };

  int64_t stride_;
  std::unique_ptr<T, GiveBack> data_{nullptr, {}};
};

}  // namespace voxops
