// The work that a call's searches count.
#pragma once

#include <atomic>
#include <cstdint>

#include "cpu/counted_work.h"

namespace voxops::test {

template <class Call>
int64_t work_of(const Call& call) {
  static std::atomic<int64_t> steps;
  steps = 0;
  cpu::counted_work = &steps;
  call();
  cpu::counted_work = nullptr;
  return steps;
}

}  // namespace voxops::test
