#include "cpu/team.h"

#include <atomic>
#include <cfenv>
#include <stdexcept>
#include <thread>
#include <vector>

#include "fixture.h"

namespace voxops::test::team_test {
namespace {

using cpu::Team;

constexpr int64_t kMuchWork = int64_t{1} << 40;

Context threads(int count) { return {.threads = count}; }

TEST(Team, RunsEachTaskOnceAndNeverOverlapsTwoWithOneThreadIndex) {
  for (const int count : {1, 2, 64}) {
    for (const int64_t tasks : {0, 1, 5, 1000}) {
      std::vector<std::atomic<int>> runs(tasks);
      std::vector<std::atomic<int>> busy(std::min<int64_t>(count, tasks));
      Team(threads(count), kMuchWork).for_each(tasks, [&](int64_t task, int thread) {
        EXPECT_EQ(++busy.at(thread), 1);
        ++runs.at(task);
        --busy.at(thread);
      });
      for (const auto& times : runs) EXPECT_EQ(times, 1);
    }
  }
}

TEST(Team, WakesNoThreadForLittleWork) { EXPECT_EQ(Team(threads(64), 1000).size(), 1); }

TEST(Team, HandsATasksExceptionToTheCaller) {
  const auto fail_once = [](int64_t task, int /*thread*/) {
    if (task == 77) throw std::out_of_range("task 77");
  };
  expect_error<std::out_of_range>([&] { Team(threads(4), kMuchWork).for_each(100, fail_once); },
                                  "task 77");
}

TEST(Team, FinishesWhenTheCallerRunsEverythingInOnePiece) {
  const ParallelFor serial = [](int64_t begin, int64_t end, int64_t /*grain*/, RangeBody body,
                                void* state) {
    body(begin, end, state);
    return 0;
  };
  int64_t sum = 0;
  Team({.threads = 8, .parallel_for = serial}, kMuchWork)
      .for_each(100, [&](int64_t task, int /*thread*/) { sum += task; });
  EXPECT_EQ(sum, 4950);
}

TEST(Team, RoundsAsTheCallerDoesAndLeavesItsThreadsAsTheyWere) {
  static int rounding_afterwards = 0;
  const ParallelFor on_a_thread_set_otherwise = [](int64_t begin, int64_t end, int64_t /*grain*/,
                                                   RangeBody body, void* state) {
    std::thread([=] {
      std::fesetround(FE_DOWNWARD);
      body(begin, end, state);
      rounding_afterwards = std::fegetround();
    }).join();
    return 0;
  };
  Team({.threads = 2, .parallel_for = on_a_thread_set_otherwise}, kMuchWork)
      .for_each(
          2, [](int64_t /*task*/, int /*thread*/) { EXPECT_EQ(std::fegetround(), FE_TONEAREST); });
  EXPECT_EQ(rounding_afterwards, FE_DOWNWARD);
}

// The other threads' tasks end only by an interrupt, which comes after the caller's last task.
TEST(Team, StopsEveryThreadWhenTheCallerIsInterrupted) {
  static std::atomic<int> started;
  static const auto caller = std::this_thread::get_id();
  const auto interrupt = [] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    if (started == 3) throw std::domain_error("interrupted");
  };
  started = 0;
  const Team team({.threads = 3, .check_interrupt = interrupt}, kMuchWork);
  const auto task = [&](int64_t /*task*/, int /*thread*/) {
    for (++started; started < 3;) std::this_thread::yield();
    while (std::this_thread::get_id() != caller) team.checkpoint();
  };
  expect_error<std::domain_error>([&] { team.for_each(3, task); }, "interrupted");
}

}  // namespace
}  // namespace voxops::test::team_test
