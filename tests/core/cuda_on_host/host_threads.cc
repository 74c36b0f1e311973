#include "host_threads.h"

#include <pthread.h>

#include <deque>
#include <thread>

namespace voxops::test {
namespace {

constexpr unsigned kWarp = 32;

// POSIX's, because std::barrier spins, and there are far more threads here than cores.
class Barrier {
 public:
  explicit Barrier(unsigned threads) { pthread_barrier_init(&barrier_, nullptr, threads); }
  void wait() { pthread_barrier_wait(&barrier_); }

 private:
  pthread_barrier_t barrier_{};
};

struct Warp {
  Barrier barrier{kWarp};
  // Used in turn, so that a quick lane cannot overwrite what a slow one is still reading.
  std::array<std::array<uint64_t, kWarp>, 2> words{};
};

struct Block {
  explicit Block(unsigned threads) : turn(threads + 1), barrier(threads), warps(threads / kWarp) {
    for (unsigned thread = 0; thread < threads; ++thread) {
      std::thread(&Block::serve, this, thread).detach();
    }
  }

  [[noreturn]] void serve(unsigned thread) {
    threadIdx.x = thread;
    for (;;) {
      turn.wait();
      gridDim.x = count;
      for (blockIdx.x = 0; blockIdx.x < count; ++blockIdx.x) {
        if (blockIdx.x > 0) barrier.wait();
        (*kernel)();
      }
      turn.wait();
    }
  }

  Barrier turn;  // with the thread that launches
  Barrier barrier;
  std::deque<Warp> warps;
  const std::function<void()>* kernel = nullptr;
  unsigned count = 0;
};

Block* block = nullptr;  // never destroyed, as its threads never end

}  // namespace

void run_grid(int blocks, int threads, const std::function<void()>& kernel) {
  if (block == nullptr) block = new Block(threads);
  block->kernel = &kernel;
  block->count = blocks;
  block->turn.wait();
  block->turn.wait();
}

void wait_for_block() {
  if (!HostDevice::skip_barriers) block->barrier.wait();
}

const std::array<uint64_t, kWarp>& share_with_warp(uint64_t word) {
  thread_local unsigned calls = 0;
  Warp& warp = block->warps[threadIdx.x / kWarp];
  auto& words = warp.words[calls++ % 2];
  words[threadIdx.x % kWarp] = word;
  warp.barrier.wait();
  return words;
}

}  // namespace voxops::test
