// What the real bindings need of CUDA, and a second module, `gpu`, by which Python watches them.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <tuple>
#include <utility>
#include <vector>

#include "cuda/device.h"
#include "host_device.h"
#include "host_memory.h"
#include "host_threads.h"

namespace voxops::test {
namespace {

constexpr int kNoDevice = -1;
int selected_device = kNoDevice;

// Its kind, device and stream, whether it had to be deterministic, and its float atomics.
using Work = std::tuple<std::string_view, int, uintptr_t, bool, int64_t>;

class Log final : public Watcher {
 public:
  void watch(std::string_view kind, const Context& context,
             const std::function<void()>& work) override {
    run_without_host_memory(work);
    const void* stream = context.cuda.value_or(Cuda{}).stream;
    entries_.emplace_back(kind, selected_device, std::bit_cast<uintptr_t>(stream),
                          context.deterministic, HostDevice::float_atomics.exchange(0));
  }

  std::vector<Work> take() { return std::exchange(entries_, {}); }

 private:
  std::vector<Work> entries_;
};

}  // namespace

NB_MODULE(gpu, module) {
  static Log log;
  watcher = &log;
  module.def("add_memory", [](uintptr_t address, size_t bytes) {
    forget_host_block(std::bit_cast<void*>(address));
    add_device_memory(std::bit_cast<void*>(address), bytes);
  });
  module.def("remove_memory",
             [](uintptr_t address) { remove_device_memory(std::bit_cast<void*>(address)); });
  module.def("begin_call", [] {
    selected_device = kNoDevice;
    start_tracking_host_blocks();
  });
  module.def("end_call", [] {
    stop_tracking_host_blocks();
    return log.take();
  });
}

}  // namespace voxops::test

namespace voxops::cuda {

void select_device(int index) { test::selected_device = index; }

const char* find_obstacle(int index) {
  select_device(index);
  return nullptr;
}

}  // namespace voxops::cuda
