// Shares independent tasks among the caller's threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

#include "base/range.h"
#include "voxops/context.h"

namespace voxops::cpu {

// The threads that run one job: as many of the context's as it has enough work for. They all use
// the caller's floating-point environment, so that flushing subnormals does not depend on them.
class Team {
 public:
  // `work` is the job's cost in units of about one element read or written.
  Team(const Context& context, int64_t work);

  int size() const { return size_; }

  // How many tasks to cut a job into so that no thread waits long for the last.
  int64_t tasks_wanted() const { return size_ == 1 ? 1 : int64_t{4} * size_; }

  // Calls `body(tasks, thread)` on ranges that cover [0, count). Concurrent calls have different
  // values of `thread`, all below min(size(), count), so it can index per-thread scratch. If a body
  // throws, or the caller is interrupted, the other threads stop early and this throws.
  template <class Body>
  void for_ranges(int64_t count, const Body& body) const {
    run(count, &body, [](const void* erased, Range tasks, int thread) {
      (*static_cast<const Body*>(erased))(tasks, thread);
    });
  }

  // The same, with `body(task, thread)` for each task.
  template <class Body>
  void for_each(int64_t count, const Body& body) const {
    for_ranges(count, [&](Range tasks, int thread) {
      for (int64_t task = tasks.begin; task < tasks.end; ++task) body(task, thread);
    });
  }

  // Throws if the job is to stop. It is called between tasks, and a long task calls it too.
  void checkpoint() const;

 private:
  using Call = void (*)(const void* body, Range tasks, int thread);
  void run(int64_t count, const void* body, Call call) const;
  void watch_until_idle(const std::atomic<int>& busy) const;

  ParallelFor parallel_for_;
  void (*check_interrupt_)();
  std::thread::id caller_ = std::this_thread::get_id();
  int64_t work_;
  int size_;
  mutable std::atomic<bool> stopping_ = false;
};

}  // namespace voxops::cpu
