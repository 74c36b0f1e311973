#include "cpu/team.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <exception>
#include <stdexcept>

#include "cpu/thresholds.h"

namespace voxops::cpu {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Tens of microseconds, which leaves room for data that is far slower than its estimate.
constexpr int64_t kWorkPerCheckpoint = int64_t{1} << 16;

// Tens of milliseconds.
constexpr int64_t kLongJob = int64_t{1} << 26;

// Unwinds a task after another has thrown.
struct Stopped : std::exception {};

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
      check_interrupt_(context.check_interrupt),
      work_(work),
      size_(static_cast<int>(std::max<int64_t>(
          1, std::min<int64_t>(work / thresholds.work_per_thread, context.threads)))) {}

void Team::checkpoint() const {
  if (stopping_.load(std::memory_order_relaxed)) throw Stopped();
  if (check_interrupt_ == nullptr || std::this_thread::get_id() != caller_) return;
  thread_local Clock::time_point due;  // outlives the team, as an operator may run many short jobs
  if (Clock::now() < due) return;
  check_interrupt_();
  due = Clock::now() + 50ms;
}

// Only the caller can notice an interrupt, so it must not block while others have long to go.
void Team::watch_until_idle(const std::atomic<int>& busy) const {
  if (check_interrupt_ == nullptr || std::this_thread::get_id() != caller_) return;
  for (; busy.load(std::memory_order_relaxed) > 0; checkpoint()) std::this_thread::sleep_for(200us);
}

void Team::run(int64_t count, const void* body, Call call) const {
  const int64_t step = Pieces::at_most(work_ / kWorkPerCheckpoint, count).step;
  const auto run_tasks = [&](Range tasks, int thread) {
    for_each_piece(tasks, step, [&](Range piece) {
      checkpoint();
      call(body, piece, thread);
    });
  };
  const int64_t threads = std::min<int64_t>(size_, count);
  if (threads <= 1) {
    run_tasks({0, count}, 0);
    return hwy::FlushStream();
  }

  const Clock::time_point start = Clock::now();
  Queue queue(count, threads);
  std::atomic<int> busy = 0;
  std::exception_ptr failure;
  const auto stop_on_failure = [&](const auto& action) noexcept {
    try {
      action();
    } catch (...) {
      if (!stopping_.exchange(true)) failure = std::current_exception();
    }
  };
  std::fenv_t callers_environment;
  std::fegetenv(&callers_environment);
  auto work = [&](int thread) noexcept {
    std::fenv_t own_environment;
    std::fegetenv(&own_environment);
    std::fesetenv(&callers_environment);
    ++busy;
    stop_on_failure([&] {
      for (Range tasks = queue.take(); tasks.size() > 0; tasks = queue.take()) {
        run_tasks(tasks, thread);
      }
    });
    hwy::FlushStream();
    std::fesetenv(&own_environment);
    --busy;
    // A short job is left to `parallel_for`, which wakes the caller sooner.
    if (work_ < kLongJob && Clock::now() - start < 20ms) return;
    stop_on_failure([&] { watch_until_idle(busy); });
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
