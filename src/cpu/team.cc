#include "cpu/team.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <stdexcept>

#include "cpu/thresholds.h"

namespace voxops::cpu {
namespace {

// Guided scheduling: hands out ever shorter ranges. Long ones keep a thread on its own pages, so
// that two do not fault in the same one; short ones balance the load at the end.
class Queue {
 public:
  Queue(int64_t count, int64_t threads) : count_(count), members_(threads) {}

  Range take() {
    Range tasks{next_.load(std::memory_order_relaxed), 0};
    do {
      tasks.end = tasks.begin + ceil_div(count_ - tasks.begin, 2 * members_);
    } while (!next_.compare_exchange_weak(tasks.begin, tasks.end, std::memory_order_relaxed));
    return tasks;
  }

 private:
  int64_t count_;
  int64_t members_;
  std::atomic<int64_t> next_ = 0;
};

}  // namespace

Team::Team(const Context& context, int64_t work)
    : parallel_for_(context.parallel_for),
      size_(static_cast<int>(std::max<int64_t>(
          1, std::min<int64_t>(work / thresholds.work_per_thread, context.threads)))) {}

void Team::run(int64_t count, const void* body, Call call) const {
  const int64_t threads = std::min<int64_t>(size_, count);
  if (threads <= 1) {
    if (count > 0) call(body, {0, count}, 0);
    return hwy::FlushStream();
  }

  Queue queue(count, threads);
  std::atomic_flag failed;
  std::exception_ptr failure;
  auto work = [&](int thread) noexcept {
    try {
      for (Range tasks = queue.take(); tasks.size() > 0; tasks = queue.take()) {
        call(body, tasks, thread);
      }
    } catch (...) {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
    hwy::FlushStream();
  };
  const RangeBody enter = [](int64_t thread, int64_t /*end*/, void* state) {
    (*static_cast<decltype(work)*>(state))(static_cast<int>(thread));
  };
  if (parallel_for_(0, threads, 1, enter, &work) != 0) {
    throw std::runtime_error("voxops: the context's parallel_for failed");
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace voxops::cpu
