#include "cpu/team.h"

#include <atomic>
#include <stdexcept>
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

}  // namespace
}  // namespace voxops::test::team_test
