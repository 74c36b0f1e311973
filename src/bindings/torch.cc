// A Context made of torch's threads and allocator, without compiling or linking against torch.
#include <bit>
#include <memory_resource>

#include "bindings/bind.h"

namespace voxops::bindings {
namespace {

using GetThreads = int32_t (*)(uint32_t* count);

ParallelFor torch_parallel_for = nullptr;
GetThreads torch_get_num_threads = nullptr;
nb::handle torch_borrow;     // (bytes) -> address
nb::handle torch_give_back;  // (address)

class TorchMemory final : public std::pmr::memory_resource {
  // For less, the trip through Python would be most of a small call's time.
  static constexpr size_t kWorthAsking = size_t{1} << 18;

  // torch aligns to 64 bytes, which is the most that the core asks for.
  void* do_allocate(size_t bytes, size_t alignment) override {
    if (bytes < kWorthAsking) return std::pmr::new_delete_resource()->allocate(bytes, alignment);
    const nb::gil_scoped_acquire gil;
    return std::bit_cast<void*>(nb::cast<uintptr_t>(torch_borrow(bytes)));
  }

  void do_deallocate(void* data, size_t bytes, size_t alignment) override {
    if (bytes < kWorthAsking) {
      return std::pmr::new_delete_resource()->deallocate(data, bytes, alignment);
    }
    const nb::gil_scoped_acquire gil;
    // Only a built-in runs here: Python code could raise KeyboardInterrupt inside a destructor.
    torch_give_back(std::bit_cast<uintptr_t>(data));
  }

  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

}  // namespace

Context torch_context() {
  static TorchMemory memory;
  uint32_t threads = 1;
  torch_get_num_threads(&threads);
  return {static_cast<int>(threads), torch_parallel_for, &memory};
}

void bind_torch(nb::module_& module) {
  module.def("attach_torch", [](uintptr_t parallel_for, uintptr_t get_num_threads,
                                nb::callable borrow, nb::callable give_back) {
    torch_parallel_for = std::bit_cast<ParallelFor>(parallel_for);
    torch_get_num_threads = std::bit_cast<GetThreads>(get_num_threads);
    torch_borrow = borrow.release();
    torch_give_back = give_back.release();
  });
}

}  // namespace voxops::bindings
