#include "base/scratch.h"

#include <exception>
#include <new>
#include <stdexcept>
#include <string>

#include "base/check.h"
#include "base/huge_pages.h"

namespace voxops::inline base {
namespace {

class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& bytes)
      : message_(std::string(running_operator()) + ": cannot allocate " + bytes +
                 " bytes of scratch") {}

  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // unlike a string, it is copied without throwing
};

}  // namespace

void* allocate_scratch(const Context& context, int64_t rows, int64_t row_bytes) {
  int64_t bytes = 0;
  if (__builtin_mul_overflow(rows, row_bytes, &bytes)) {
    throw OutOfMemory(std::to_string(rows) + " x " + std::to_string(row_bytes));
  }
  if (context.cuda && context.scratch == std::pmr::new_delete_resource()) {
    throw std::invalid_argument("voxops: a CUDA context's scratch must give device memory");
  }
  try {
    void* block = context.scratch->allocate(bytes, kCacheLine);
    if (!context.cuda) advise_huge_pages(block, bytes);
    return block;
  } catch (const std::bad_alloc&) {
    std::throw_with_nested(OutOfMemory(std::to_string(bytes)));
  }
}

}  // namespace voxops::inline base
