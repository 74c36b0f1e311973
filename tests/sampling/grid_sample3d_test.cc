#include "voxops/grid_sample3d.h"

#include <cmath>
#include <utility>
#include <vector>

#include "cpu/thresholds.h"
#include "fixture.h"

namespace voxops::test::grid_sample3d_test {
namespace {

VOXOPS_KERNEL_SUITE(GridSample3d);

struct Results {
  Results(const Array& input, const Array& grid, const Array& grad, Sampling sampling,
          Layout layout, const Context& context)
      : output(ConstView(input).dtype, grad.shape(), layout),
        grad_input(ConstView(input).dtype, input.shape(), layout),
        grad_grid(ConstView(grid).dtype, grid.shape(), layout) {
    grid_sample3d(input.as(layout), grid.as(layout), sampling, output, context);
    grid_sample3d_backward(grad.as(layout), input.as(layout), grid.as(layout), sampling, grad_input,
                           grad_grid, context);
  }

  void expect_close_to(const Results& other) const {
    expect_close(output, other.output.values(), 2);
    expect_close(grad_input, other.grad_input.values(), 2);
    expect_close(grad_grid, other.grad_grid.values(), 2);
  }

  // Atomics add in no fixed order.
  void expect_same_as(const Results& other, const Context& context) const {
    expect_close_to(other);
    expect_same(output, other.output);
    if (!context.cuda || context.deterministic) expect_same(grad_input, other.grad_input);
    expect_same(grad_grid, other.grad_grid);
  }

  Array output;
  Array grad_input;
  Array grad_grid;
};

// Trilinear sampling of one batch element, as a sum of tent functions over every voxel.
struct Tents {
  Tents(const Array& input, const Array& grid, const Array& grad)
      : output(grad.size()), grad_input(input.size()), grad_grid(grid.size()) {
    const Dims& shape = input.shape();
    const std::array size{shape[4], shape[3], shape[2]};
    const int64_t voxels = size[0] * size[1] * size[2];
    const int64_t samples = grid.size() / 3;
    for (int64_t pair = 0; pair < samples * voxels; ++pair) {
      const int64_t s = pair / voxels;
      const int64_t v = pair % voxels;
      const std::array place{v % size[0], v / size[0] % size[1], v / size[0] / size[1]};
      std::array<double, 3> weight{};
      std::array<double, 3> slope{};
      for (int axis = 0; axis < 3; ++axis) {
        const double scale = static_cast<double>(size[axis] - 1) / 2;
        const double past = (grid[3 * s + axis] + 1) * scale - static_cast<double>(place[axis]);
        if (past < -1 || past >= 1) continue;
        weight[axis] = 1 - std::abs(past);
        slope[axis] = past < 0 ? scale : -scale;
      }
      if (slope[0] * slope[1] * slope[2] == 0) continue;
      for (int64_t c = 0; c < shape[1]; ++c) {
        const double value = input[c * voxels + v];
        const double outer = grad[c * samples + s];
        output[c * samples + s] += weight[0] * weight[1] * weight[2] * value;
        grad_input[c * voxels + v] += weight[0] * weight[1] * weight[2] * outer;
        for (int axis = 0; axis < 3; ++axis) {
          grad_grid[3 * s + axis] +=
              slope[axis] * weight[(axis + 1) % 3] * weight[(axis + 2) % 3] * value * outer;
        }
      }
    }
  }

  std::vector<double> output;
  std::vector<double> grad_input;
  std::vector<double> grad_grid;
};

TEST_P(GridSample3d, TrilinearIsASumOfTents) {
  for (const int64_t channels : kChannelCounts) {
    const auto input = Array::uniform(dtype(), {1, channels, 3, 5, 9}, -1, 1);
    const auto grid = Array::uniform(dtype(), {1, 3, 7, 13, 3}, -1.3, 1.3, 1);
    const auto grad = Array::uniform(dtype(), {1, channels, 3, 7, 13}, -1, 1, 2);
    const Results actual(input, grid, grad, {.align_corners = true}, Layout::kContiguous, context);
    const Tents expected(input, grid, grad);
    expect_close(actual.output, expected.output);
    expect_close(actual.grad_input, expected.grad_input);
    expect_close(actual.grad_grid, expected.grad_grid);
  }
}

TEST_P(GridSample3d, WildCoordinatesGiveTheSameInEveryLayout) {
  constexpr std::array<double, 9> kWild{NAN, INFINITY, -INFINITY, 1e30, -1e30, 3e9, 1, -1, 0};
  auto grid = Array::uniform(dtype(), {2, 1, 5, 9, 3}, -1.5, 1.5);
  for (int64_t i = 0; i < grid.size(); i += 5) grid.set(i, kWild[i / 5 % kWild.size()]);
  for (const Dims& shape : {Dims{2, 1, 1, 1, 1}, Dims{2, 3, 2, 3, 2}, Dims{2, 21, 3, 2, 5}}) {
    const auto input = Array::uniform(dtype(), shape, -1, 1, 1);
    const auto grad = Array::uniform(dtype(), {2, shape[1], 1, 5, 9}, -1, 1, 2);
    for (uint8_t choice = 0; choice < 18; ++choice) {
      const Sampling sampling{static_cast<Interpolation>(choice % 3),
                              static_cast<Padding>(choice / 3 % 3), choice >= 9};
      const Results first(input, grid, grad, sampling, Layout::kContiguous, context);
      for (const double value : first.output.values()) ASSERT_TRUE(std::isfinite(value));
      const Layout other = choice % 2 == 0 ? Layout::kChannelsLast : Layout::kBackwards;
      Results(input, grid, grad, sampling, other, context).expect_same_as(first, context);
      if (context.cuda) {
        first.expect_close_to({input, grid, grad, sampling, Layout::kContiguous, {}});
      }
    }
  }
}

// Contiguous, the volume is then read as it lies; channels-last, a vector of channels at a time.
TEST_P(GridSample3d, FewSamplesGiveTheSameInEveryLayout) {
  const auto input = Array::uniform(dtype(), {2, 40, 9, 10, 11}, -1, 1);
  const auto grid = Array::uniform(dtype(), {2, 1, 1, 3, 3}, -1, 1, 1);
  const auto grad = Array::uniform(dtype(), {2, 40, 1, 1, 3}, -1, 1, 2);
  Results(input, grid, grad, {}, Layout::kChannelsLast, context)
      .expect_same_as({input, grid, grad, {}, Layout::kContiguous, context}, context);
}

// CUDA reads the contiguous volume in place, though there are samples enough for a copy.
TEST_P(GridSample3d, ASmoothGridGivesTheSameInEveryLayout) {
  const auto input = Array::uniform(dtype(), {1, 19, 2, 3, 30}, -1, 1);
  auto grid = Array::uniform(dtype(), {1, 1, 1, 150, 3}, 0.1, 0.2, 1);
  for (int64_t i = 0; i < 150; ++i) grid.set(3 * i, i / 70.0 - 1.1);
  const auto grad = Array::uniform(dtype(), {1, 19, 1, 1, 150}, -1, 1, 2);
  Results(input, grid, grad, {}, Layout::kChannelsLast, context)
      .expect_same_as({input, grid, grad, {}, Layout::kContiguous, context}, context);
}

// The contiguous volume is read along its rows. The grid passes both of its ends, and every face.
TEST_P(GridSample3d, ASlightTurnGivesTheSameInEveryLayout) {
  if (context.cuda) GTEST_SKIP() << "only the CPU reads along rows";
  const auto input = Array::uniform(dtype(), {1, 5, 3, 14, 65}, -1, 1);
  const auto grad = Array::uniform(dtype(), {1, 5, 4, 15, 69}, -1, 1, 1);
  Array grid(dtype() == DType::kFloat64 ? dtype() : DType::kFloat32, {1, 4, 15, 69, 3});
  for (int sample = 0; sample < grid.size() / 3; ++sample) {
    const int x = sample % 69, y = sample / 69 % 15, z = sample / 69 / 15;
    grid.set(3 * int64_t{sample}, (x - 2.3 + 0.02 * y) / 32 - 1);
    grid.set(3 * int64_t{sample} + 1, (y - 0.02 * x) / 6.5 - 1);
    grid.set(3 * int64_t{sample} + 2, z - 1.4);
  }
  const int64_t cached = std::exchange(cpu::thresholds.cached_bytes_per_thread, 0);
  for (const auto interpolation : {Interpolation::kLinear, Interpolation::kNearest}) {
    for (const auto padding : {Padding::kZeros, Padding::kBorder}) {
      const Sampling sampling{interpolation, padding, true};
      Results(input, grid, grad, sampling, Layout::kChannelsLast, context)
          .expect_same_as({input, grid, grad, sampling, Layout::kContiguous, context}, context);
    }
  }
  cpu::thresholds.cached_bytes_per_thread = cached;
}

TEST_P(GridSample3d, ThreadsChangeNoBit) {
  for (const int64_t channels : {1, 19}) {
    const int64_t samples = 30000 / channels;
    const auto input = Array::uniform(dtype(), {1, channels, 12, 9, 10}, -1, 1);
    const auto grid = Array::uniform(dtype(), {1, 1, 1, samples, 3}, -1.1, 1.1, 1);
    const auto grad = Array::uniform(dtype(), {1, channels, 1, 1, samples}, -1, 1, 2);
    Results(input, grid, grad, {}, Layout::kContiguous, on_threads(7))
        .expect_same_as({input, grid, grad, {}, Layout::kContiguous, on_threads(1)}, context);
  }
}

TEST(GridSample3dErrors, LeaveTheOutputUntouched) {
  const Array input(DType::kFloat32, {1, 2, 3, 3, 3});
  const Array output(DType::kFloat32, {1, 2, 1, 1, 4});
  const auto sample_at = [&](DType dtype, const Dims& shape) {
    grid_sample3d(input, Array(dtype, shape), {}, output);
  };
  expect_error<TypeError>([&] { sample_at(DType::kFloat64, {1, 1, 1, 4, 3}); },
                          "grid_sample3d: grid must be float32, got float64");
  expect_error<std::invalid_argument>(
      [&] { sample_at(DType::kFloat32, {1, 1, 1, 5, 3}); },
      "grid_sample3d: output must have shape (1, 2, 1, 1, 5), got (1, 2, 1, 1, 4)");
  EXPECT_TRUE(output.untouched());
}

}  // namespace
}  // namespace voxops::test::grid_sample3d_test
