#include "cpu/copy_matrix.h"

#include <cmath>
#include <numeric>
#include <vector>

#include "cpu/stream.h"
#include "fixture.h"

namespace voxops::test::copy_matrix_test {
namespace {

using namespace cpu;

VOXOPS_KERNEL_SUITE(CopyMatrix);

// The matrix of a (1, rows, columns) array.
Matrix matrix_of(const View& view) {
  return {view.data, view.dtype, view.strides[1], view.strides[2]};
}

Array converted(const Array& from, DType dtype, Layout layout = Layout::kContiguous) {
  Array to(dtype, from.shape(), layout);
  copy_matrix(matrix_of(from), matrix_of(to), from.shape()[1], from.shape()[2]);
  return to;
}

TEST_P(CopyMatrix, KeepsValuesBetweenAnyTwoLayouts) {
  const DType real = is_half(dtype()) ? DType::kFloat32 : dtype();
  for (const int64_t rows : {1, 2, 3, 4, 7, 8, 17, 259}) {
    for (const int64_t columns : {1, 3, 4, 5, 16, 35}) {
      const auto values = Array::uniform(dtype(), {1, rows, columns}, -1, 1);
      for (const Layout from : kLayouts) {
        for (const Layout to : kLayouts) {
          expect_same(converted(values.as(from), dtype(), to), values);
          expect_same(converted(converted(values.as(from), real, to), dtype(), from), values);
        }
      }
    }
  }
}

TEST_P(CopyMatrix, StreamingGivesTheSame) {
  const DType real = is_half(dtype()) ? DType::kFloat32 : dtype();
  for (const Dims& shape : {Dims{1, 1, 9001}, Dims{1, 3001, 3}, Dims{1, 701, 19}, Dims{1, 5, 7}}) {
    const auto values = Array::uniform(dtype(), shape, -1, 1);
    for (const Layout from : kLayouts) {
      for (const Layout layout : kLayouts) {
        const Array to(dtype(), shape, layout);
        stream_matrix(matrix_of(converted(values, real, from)), matrix_of(to), shape[1], shape[2]);
        expect_same(to, values);
      }
    }
  }
}

class HalfTypes : public KernelTest {
 protected:
  static Array every_value() {
    Array all(dtype(), {1, 1, 65536});
    auto* bits = static_cast<uint16_t*>(static_cast<const View&>(all).data);
    std::iota(bits, bits + all.size(), uint16_t{0});
    return all;
  }
};

INSTANTIATE_TEST_SUITE_P(, HalfTypes,
                         testing::Combine(testing::ValuesIn(backends()),
                                          testing::Values(DType::kFloat16, DType::kBFloat16)),
                         KernelTest::name);

TEST_P(HalfTypes, EveryValueWidensExactlyAndComesBack) {
  const Array all = every_value();
  const Array wide = converted(all, DType::kFloat32);
  expect_same(wide, all);
  expect_same(converted(wide, dtype()), all);
}

TEST_P(HalfTypes, NarrowingRoundsToNearestWithTiesToEven) {
  const Array all = every_value();
  const int64_t infinity = dtype() == DType::kFloat16 ? 0x7C00 : 0x7F80;
  Array probes(DType::kFloat32, {1, infinity, 3});
  std::vector<double> expected;
  for (int64_t i = 0; i < infinity; ++i) {
    const double gap = i + 1 < infinity ? all[i + 1] - all[i] : all[i] - all[i - 1];
    const auto tie = static_cast<float>(all[i] + gap / 2);
    probes.set(3 * i, std::nextafter(tie, 0.0F));
    probes.set(3 * i + 1, tie);
    probes.set(3 * i + 2, std::nextafter(tie, INFINITY));
    expected.insert(expected.end(), {all[i], all[i + i % 2], all[i + 1]});
  }
  const Array actual = converted(probes, dtype());
  for (int64_t i = 0; i < actual.size(); ++i) ASSERT_EQ(actual[i], expected[i]) << probes[i];
}

}  // namespace
}  // namespace voxops::test::copy_matrix_test
