#include "base/divisor.h"

#include <gtest/gtest.h>

#include <limits>
#include <random>
#include <vector>

namespace voxops::test {
namespace {

TEST(Divisor, AgreesWithTheProcessorAroundMultiplesOfEverySize) {
  constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
  std::seed_seq seed{0};
  std::mt19937_64 random(seed);
  std::vector<int64_t> values{kLargest};
  for (int bits = 0; bits < 63; ++bits) {
    const int64_t power = int64_t{1} << bits;
    values.insert(values.end(), {power, power + 1, power - 1 + power});
    values.push_back(power + static_cast<int64_t>(random() % power));
  }
  for (const int64_t value : values) {
    const Divisor divisor(value);
    for (const int64_t near : values) {
      const int64_t multiple = near / value * value;
      for (const int64_t dividend : {near, multiple, std::max<int64_t>(multiple - 1, 0)}) {
        ASSERT_EQ(dividend / divisor, dividend / value) << dividend << " / " << value;
        ASSERT_EQ(dividend % divisor, dividend % value) << dividend << " % " << value;
      }
    }
  }
}

}  // namespace
}  // namespace voxops::test
