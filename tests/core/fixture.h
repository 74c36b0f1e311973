// Runs a test once for each back end and each float type.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <string>
#include <string_view>
#include <tuple>

#include "array.h"
#include "backends.h"
#include "voxops/context.h"

namespace voxops::test {

inline constexpr std::array kLayouts{Layout::kContiguous, Layout::kChannelsLast,
                                     Layout::kBackwards};

// Around every vector and block width.
inline constexpr std::array<int64_t, 7> kChannelCounts{1, 3, 4, 7, 16, 21, 67};

class KernelTest : public testing::TestWithParam<std::tuple<std::string_view, DType>> {
 public:
  static auto everywhere() {
    return testing::Combine(
        testing::ValuesIn(backends()),
        testing::Values(DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64));
  }

  static std::string name(const testing::TestParamInfo<ParamType>& info) {
    constexpr std::array kNames{"_float16", "_bfloat16", "_float32", "_float64"};
    const auto [backend, dtype] = info.param;
    return std::string(backend) + kNames.at(static_cast<size_t>(dtype));
  }

 protected:
  void SetUp() override { context = select_backend(std::get<0>(GetParam())); }
  static DType dtype() { return std::get<1>(GetParam()); }

  Context on_threads(int count) const {
    Context other = context;
    other.threads = count;
    return other;
  }

  Context context;
};

template <class Error, class Call>
void expect_error(const Call& call, std::string_view message) {
  try {
    call();
    ADD_FAILURE() << "nothing was thrown; expected: " << message;
  } catch (const Error& error) {
    EXPECT_EQ(error.what(), message);
  }
}

}  // namespace voxops::test

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
#define VOXOPS_KERNEL_SUITE(Suite) \
  using Suite = KernelTest;        \
  INSTANTIATE_TEST_SUITE_P(, Suite, KernelTest::everywhere(), KernelTest::name)
// NOLINTEND(bugprone-macro-parentheses)
