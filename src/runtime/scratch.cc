#include "runtime/scratch.h"

#include <exception>
#include <new>
#include <stdexcept>
#include <string>

#include "runtime/check.h"
#include "runtime/pages.h"

namespace voxops {

void* borrow(const Context& context, int64_t rows, int64_t columns, int64_t element_bytes) {
  const auto named = [](const std::string& text) {
    return std::string(running_operator()) + ": " + text;
  };
  int64_t bytes = 0;
  if (__builtin_mul_overflow(rows, columns, &bytes) ||
      __builtin_mul_overflow(bytes, element_bytes, &bytes)) {
    throw std::length_error(
        named("scratch of " + to_string({rows, columns, element_bytes}) + " bytes overflows"));
  }
  if (context.cuda && context.scratch == std::pmr::new_delete_resource()) {
    throw std::invalid_argument("voxops: a CUDA context's scratch must give device memory");
  }
  try {
    void* block = context.scratch->allocate(bytes, kCacheLine);
    if (!context.cuda) advise_huge_pages(block, bytes);
    return block;
  } catch (const std::bad_alloc&) {
    std::throw_with_nested(
        OutOfMemory(named("cannot allocate " + std::to_string(bytes) + " bytes of scratch")));
  }
}

}  // namespace voxops
