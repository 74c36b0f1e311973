// Division by a number that is fixed for a whole call, as a multiplication and a shift. A GPU has
// no instruction for it, and its routine for 64 bits takes about a hundred.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace voxops::inline base {

// Exact for every dividend that is not negative. A size of zero, which leaves nothing to divide,
// counts as one.
class Divisor {
 public:
  Divisor() = default;

  // The multiplier is 2^(63 + shift) / value, rounded up. The rounding adds less than 1 / value to
  // a quotient, which is too little to reach the next integer.
  explicit Divisor(int64_t value)
      : value_(std::max<int64_t>(value, 1)),
        shift_(std::bit_width(static_cast<uint64_t>(value_ - 1))),
        multiplier_(static_cast<uint64_t>(((Wide{1} << (63 + shift_)) + value_ - 1) / value_)) {}

  constexpr int64_t value() const { return value_; }

  friend constexpr int64_t operator/(int64_t dividend, const Divisor& by) {
    const Wide product = Wide{static_cast<uint64_t>(dividend) << 1} * by.multiplier_;
    return static_cast<int64_t>(static_cast<uint64_t>(product >> 64) >> by.shift_);
  }
  friend constexpr int64_t operator%(int64_t dividend, const Divisor& by) {
    return dividend - dividend / by * by.value_;
  }

 private:
  using Wide = unsigned __int128;

  int64_t value_ = 1;
  int shift_ = 0;
  uint64_t multiplier_ = uint64_t{1} << 63;
};

}  // namespace voxops::inline base
