// Turns a fuzzer's bytes into choices. Zeros, and the end of the bytes, give the plainest.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <span>

namespace voxops::fuzz {

inline constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();

class Draw {
 public:
  explicit Draw(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  int64_t below(int64_t limit) {
    int64_t value = 0;
    for (int64_t reach = 1; reach < limit; reach *= 256) value += reach * byte();
    return value % limit;
  }

  bool one_in(int64_t times) { return below(times) == times - 1; }

  template <class T>
  T among(std::initializer_list<T> options) {
    return options.begin()[below(std::ssize(options))];
  }

  // Beside each limit of the core's, and of the integers'.
  int64_t enormous() {
    if (one_in(16)) return kHighest;
    return (int64_t{1} << among({24, 30, 31, 32, 40, 47, 48, 62})) + among({0, -1, -2, 1});
  }

 private:
  int64_t byte() {
    if (bytes_.empty()) return 0;
    const uint8_t first = bytes_.front();
    bytes_ = bytes_.subspan(1);
    return first;
  }

  std::span<const uint8_t> bytes_;
};

}  // namespace voxops::fuzz
