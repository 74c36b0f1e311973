// A Context made of torch's threads, streams and allocators, without compiling against torch.
#include <nanobind/stl/pair.h>
#include <pthread.h>

#include <algorithm>
#include <bit>
#include <memory_resource>
#include <utility>

#include "bindings/bind.h"
#include "cpu/team.h"
#include "cpu/thresholds.h"
#include "cuda/device.h"

namespace voxops::bindings {
namespace {

using GetThreads = int32_t (*)(uint32_t* count);

ParallelFor torch_parallel_for = nullptr;
GetThreads torch_get_num_threads = nullptr;
nb::handle torch_allocate;      // (bytes, device type) -> address
nb::handle torch_free;          // (address)
nb::handle torch_cuda_state;    // () -> (current stream, deterministic)
unsigned long main_thread = 0;  // the only one on which Python handles signals

void check_signals() {
  if (PyThread_get_thread_ident() != main_thread) return;
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void find_main_thread() {
  const nb::object thread = nb::module_::import_("threading").attr("main_thread")();
  main_thread = nb::cast<unsigned long>(thread.attr("ident"));
  pthread_atfork(nullptr, nullptr, [] { main_thread = PyThread_get_thread_ident(); });
}

class TorchMemory final : public std::pmr::memory_resource {
 public:
  TorchMemory(const char* device, size_t worth_asking) noexcept
      : device_(device), worth_asking_(worth_asking) {}

 private:
  // torch aligns to 64 bytes, which is the most that the core asks for.
  void* do_allocate(size_t bytes, size_t alignment) override {
    if (bytes < worth_asking_) return std::pmr::new_delete_resource()->allocate(bytes, alignment);
    const nb::gil_scoped_acquire gil;
    return std::bit_cast<void*>(nb::cast<uintptr_t>(torch_allocate(bytes, device_)));
  }

  void do_deallocate(void* data, size_t bytes, size_t alignment) override {
    if (bytes < worth_asking_) {
      return std::pmr::new_delete_resource()->deallocate(data, bytes, alignment);
    }
    const nb::gil_scoped_acquire gil;
    // Only a built-in runs here: Python code could raise KeyboardInterrupt inside a destructor.
    torch_free(std::bit_cast<uintptr_t>(data));
  }

  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  const char* device_;
  size_t worth_asking_;
};

Context cpu_context() {
  // Smaller blocks come from malloc: calling into Python would be most of a small call's time.
  static TorchMemory memory("cpu", size_t{1} << 18);
  uint32_t threads = 1;
  torch_get_num_threads(&threads);
  return {.threads = static_cast<int>(threads),
          .parallel_for = torch_parallel_for,
          .scratch = &memory,
          .check_interrupt = check_signals};
}

Context cuda_context([[maybe_unused]] int device) {
  static TorchMemory memory("cuda", 0);
#ifdef VOXOPS_WITH_CUDA
  cuda::select_device(device);
#endif
  const nb::gil_scoped_acquire gil;
  const auto [stream, deterministic] = nb::cast<std::pair<uintptr_t, bool>>(torch_cuda_state());
  return {.scratch = &memory,
          .cuda = Cuda{std::bit_cast<void*>(stream)},
          .deterministic = deterministic};
}

// There are always two tasks or more, so that with several threads each runs in a parallel region.
void run_tasks(int64_t count, const nb::callable& task) {
  const Context context = cpu_context();
  const cpu::Team team(context, context.threads * cpu::thresholds.work_per_thread);
  team.for_each(std::max<int64_t>(count, 2), [&](int64_t index, int /*thread*/) {
    const nb::gil_scoped_acquire gil;
    if (index < count) task(index);
  });
}

}  // namespace

Context torch_context(const Array& array) {
  return array.device_type() == nb::device::cuda::value ? cuda_context(array.device_id())
                                                        : cpu_context();
}

void bind_torch(nb::module_& module) {
  def(module, "run_tasks", run_tasks);
  module.def("attach_torch",
             [](uintptr_t parallel_for, uintptr_t get_num_threads, nb::callable allocate,
                nb::callable deallocate, nb::callable cuda_state) {
               torch_parallel_for = std::bit_cast<ParallelFor>(parallel_for);
               torch_get_num_threads = std::bit_cast<GetThreads>(get_num_threads);
               torch_allocate = allocate.release();
               torch_free = deallocate.release();
               torch_cuda_state = cuda_state.release();
               find_main_thread();
             });
}

}  // namespace voxops::bindings
