#include "host_threads.h"

#include <ucontext.h>

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <new>
#include <utility>
#include <vector>

#ifdef VOXOPS_UNDER_TSAN
#include <sanitizer/tsan_interface.h>
#else
// NOLINTBEGIN(bugprone-reserved-identifier): the sanitizer's own, whose header clang-tidy lacks
extern "C" void __sanitizer_start_switch_fiber(void** state, const void* stack, size_t bytes);
extern "C" void __sanitizer_finish_switch_fiber(void* state, const void** stack, size_t* bytes);
// NOLINTEND(bugprone-reserved-identifier)
#endif

namespace voxops::test {
namespace {

constexpr unsigned kWarp = 32;
constexpr size_t kStackBytes = size_t{1} << 18;

struct Fiber {
  ucontext_t context{};
  bool started = false;
  std::array<void*, 5> paused_at{};
  const void* stack = nullptr;
  size_t stack_bytes = 0;
  void* sanitizer_state = nullptr;
  Fiber* next = nullptr;  // in its queue
};

Fiber launcher;
Fiber* running = &launcher;

// What each sanitizer must be told.
#ifdef VOXOPS_UNDER_TSAN
void announce(Fiber& fiber) {
  launcher.sanitizer_state = __tsan_get_current_fiber();
  fiber.sanitizer_state = __tsan_create_fiber(0);
}
// Taking turns orders nothing. Only barriers do, so a race shows as it would between threads.
void leave_for(Fiber& next) {
  __tsan_switch_to_fiber(next.sanitizer_state, __tsan_switch_to_fiber_no_sync);
}
void arrive() {}
void release(void* token) { __tsan_release(token); }
void acquire(void* token) { __tsan_acquire(token); }
#else
Fiber* previous = nullptr;

void announce(Fiber& /*fiber*/) {}
void leave_for(Fiber& next) {
  previous = running;
  __sanitizer_start_switch_fiber(&running->sanitizer_state, next.stack, next.stack_bytes);
}
void arrive() {
  __sanitizer_finish_switch_fiber(running->sanitizer_state, &previous->stack,
                                  &previous->stack_bytes);
}
void release(void* /*token*/) {}
void acquire(void* /*token*/) {}
#endif

// Neither swapcontext nor longjmp, at which AddressSanitizer forgets the bounds of what is on the
// stack. The compiler's own jumps also spare two system calls, where it has them.
#if defined(__clang__) && !defined(__x86_64__)
[[gnu::noinline]] void jump(Fiber& from, Fiber& to) {
  volatile bool resumed = false;
  getcontext(&from.context);
  if (resumed) return;
  resumed = true;
  setcontext(&to.context);
}
#else
[[gnu::noinline]] void enter(Fiber& fiber) {
  if (fiber.started) __builtin_longjmp(fiber.paused_at.data(), 1);
  setcontext(&fiber.context);
}
[[gnu::noinline]] void jump(Fiber& from, Fiber& to) {
  from.started = true;
  if (__builtin_setjmp(from.paused_at.data()) == 0) enter(to);
}
#endif

void switch_to(Fiber& next) {
  const Dimension thread = threadIdx, block = blockIdx;
  leave_for(next);
  jump(*std::exchange(running, &next), next);
  arrive();
  threadIdx = thread;
  blockIdx = block;
}

// Linked through the fibers: ThreadSanitizer would see a container's allocations race.
class Queue {
 public:
  unsigned size() const { return size_; }
  void push(Fiber& fiber) {
    (size_++ == 0 ? first_ : last_->next) = &fiber;
    last_ = &fiber;
  }
  Fiber& pop() {
    --size_;
    return *std::exchange(first_, first_->next);
  }

 private:
  Fiber* first_ = nullptr;
  Fiber* last_ = nullptr;
  unsigned size_ = 0;
};

Queue ready;

class Barrier {
 public:
  explicit Barrier(unsigned fibers) : fibers_(fibers) {}

  // 0 and 1 in turn, so that a quick fiber's next round stays apart from a slow one's last.
  unsigned round() const { return round_; }

  void wait() {
    void* token = &tokens_[round_];
    release(token);
    if (waiting_.size() + 1 == fibers_) {
      while (waiting_.size() > 0) ready.push(waiting_.pop());
      round_ ^= 1;
    } else if (ready.size() > 0) {
      waiting_.push(*running);
      switch_to(ready.pop());
    } else {
      std::fputs("deadlock: the threads of a block wait at different barriers\n", stderr);
      std::abort();
    }
    acquire(token);
  }

 private:
  unsigned fibers_;
  unsigned round_ = 0;
  std::array<uint64_t, 2> tokens_{};
  Queue waiting_;
};

struct Warp {
  Barrier barrier{kWarp};
  std::array<std::array<uint64_t, kWarp>, 2> words{};  // for each round
};

[[noreturn]] void serve();

void start(Fiber& fiber) {
  getcontext(&fiber.context);
  fiber.stack = fiber.context.uc_stack.ss_sp = new std::byte[kStackBytes];
  fiber.stack_bytes = fiber.context.uc_stack.ss_size = kStackBytes;
  makecontext(&fiber.context, serve, 0);
  announce(fiber);
  ready.push(fiber);
}

struct Block {
  explicit Block(unsigned threads)
      : turn(threads + 1), barrier(threads), warps(threads / kWarp), fibers(threads) {
    for (Fiber& fiber : fibers) start(fiber);
  }

  Barrier turn;  // with the launcher
  Barrier barrier;
  std::vector<Warp> warps;
  std::vector<Fiber> fibers;
  const std::function<void()>* kernel = nullptr;
  void* shared = nullptr;
};

Block* block = nullptr;  // the one of the latest launch's size

void serve() {
  arrive();
  Block& own = *block;
  threadIdx.x = running - own.fibers.data();
  for (;;) {
    own.turn.wait();
    for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) {
      if (blockIdx.x > 0) own.barrier.wait();
      (*own.kernel)();
    }
    own.turn.wait();
  }
}

}  // namespace

void run_grid(int blocks, int threads, const std::function<void()>& kernel, int shared_bytes) {
  constexpr std::align_val_t kAlignment{32};
  static auto& by_size = *new std::map<int, Block>;  // never destroyed, as the fibers never end
  block = &by_size.try_emplace(threads, threads).first->second;
  block->kernel = &kernel;
  gridDim.x = blocks;
  blockDim.x = threads;
  block->shared = std::memset(operator new(shared_bytes, kAlignment), 0xFF, shared_bytes);
  block->turn.wait();
  block->turn.wait();
  operator delete(block->shared, kAlignment);
}

void* shared_memory() { return block->shared; }

void wait_for_block() {
  if (!HostDevice::skip_barriers) block->barrier.wait();
}

const std::array<uint64_t, kWarp>& share_with_warp(uint64_t word) {
  Warp& warp = block->warps[threadIdx.x / kWarp];
  auto& words = warp.words[warp.barrier.round()];
  words[threadIdx.x % kWarp] = word;
  warp.barrier.wait();
  return words;
}

}  // namespace voxops::test
