#include "voxops/context.h"

#include <algorithm>
#include <future>
#include <thread>
#include <vector>

namespace voxops {

int32_t run_on_new_threads(int64_t begin, int64_t end, int64_t grain, RangeBody body, void* state) {
  grain = std::max<int64_t>(grain, 1);
  std::vector<std::future<void>> others;  // each waits for its thread when destroyed
  for (; end - begin >= 2 * grain; begin += grain) {
    others.push_back(std::async(std::launch::async, body, begin, begin + grain, state));
  }
  body(begin, end, state);
  return 0;
}

int hardware_threads() {
  static const int count = std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
  return count;
}

}  // namespace voxops
