#include "voxops/sparse_plan.h"

#include <algorithm>
#include <array>
#include <vector>

#include "fixture.h"

namespace voxops::test::sparse_plan_test {
namespace {

VOXOPS_KERNEL_SUITE(SparsePlan);

using Site = std::array<int64_t, 3>;  // a sample and two axes

Array as_array(const std::vector<Site>& sites, DType dtype = DType::kInt64) {
  Array coords(dtype, {std::ssize(sites), 3});
  for (int64_t i = 0; i < coords.size(); ++i) {
    coords.set(i, static_cast<double>(sites[i / 3][i % 3]));
  }
  return coords;
}

Site read_by(const Site& output, int64_t tap, const SparseWindow& w) {
  return {output[0], output[1] * w.stride[0] - w.padding[0] + tap / w.kernel[1] * w.dilation[0],
          output[2] * w.stride[1] - w.padding[1] + tap % w.kernel[1] * w.dilation[1]};
}

// A third of the cells of two grids of 9 by 11, in no order.
std::vector<Site> draw_sites() {
  std::vector<Site> sites;
  for (int64_t i = 0; i < 66; ++i) {
    const int64_t cell = i * 89 % 66 * 3 + i * i * i % 7 % 3;
    sites.push_back({cell / 99 * 5, cell / 11 % 9, cell % 11});
  }
  return sites;
}

void check_links(const std::vector<Site>& inputs, const std::vector<Site>& outputs,
                 const SparseWindow& window, const Array& sources, const Array& targets) {
  std::vector<double> expected(targets.size(), -1);
  for (int64_t i = 0; i < sources.size(); ++i) {
    const int64_t tap = i / std::ssize(outputs), output = i % std::ssize(outputs);
    const int64_t input =
        std::ranges::find(inputs, read_by(outputs[output], tap, window)) - inputs.begin();
    ASSERT_EQ(sources[i], input == std::ssize(inputs) ? -1 : input);
    if (input < std::ssize(inputs)) {
      expected[tap * std::ssize(inputs) + input] = static_cast<double>(output);
    }
  }
  EXPECT_EQ(targets.values(), expected);
}

void check_plan(const SparseWindow& window, const Dims& shape, const Context& context) {
  const std::vector<Site> inputs = draw_sites();
  const int64_t taps = window.kernel[0] * window.kernel[1];
  std::vector<Site> outputs;
  for (int64_t cell = 0; cell < 6 * shape[0] * shape[1]; ++cell) {
    const Site site{cell / shape[1] / shape[0], cell / shape[1] % shape[0], cell % shape[1]};
    for (int64_t tap = 0; tap < taps && (outputs.empty() || outputs.back() != site); ++tap) {
      if (std::ranges::count(inputs, read_by(site, tap, window)) > 0) outputs.push_back(site);
    }
  }

  const Array coords = as_array(inputs).as(Layout::kBackwards), total(DType::kInt64, {1});
  const Array found(DType::kInt32, {std::ssize(outputs), 3}), too_few(DType::kInt32, {2, 3});
  for (const Array* room : {&too_few, &found}) {
    find_output_sites({coords, {9, 11}}, window, shape, *room, total, context);
    ASSERT_EQ(total[0], outputs.size());
  }
  expect_same(found, as_array(outputs));

  std::ranges::reverse(outputs);
  const Array sources(DType::kInt32, {taps, std::ssize(outputs)});
  const Array targets(DType::kInt32, {taps, std::ssize(inputs)});
  link_sites({coords, {9, 11}}, {as_array(outputs, DType::kInt32), shape}, window, sources,
             View(targets), context);
  check_links(inputs, outputs, window, sources, targets);
}

TEST_P(SparsePlan, MatchesBruteForce) {
  if (dtype() != DType::kFloat32) GTEST_SKIP() << "coordinates are integers";
  check_plan({{3, 3}, {2, 2}, {1, 1}, {1, 1}}, {5, 6}, on_threads(3));
  check_plan({{2, 4}, {3, 1}, {0, 2}, {1, 1}}, {3, 12}, context);
  check_plan({{3, 3}, {2, 4}, {3, 0}, {3, 2}}, {5, 2}, context);
}

TEST_P(SparsePlan, LinksSitesToThemselves) {
  if (dtype() != DType::kFloat32) GTEST_SKIP() << "coordinates are integers";
  const std::vector<Site> sites = draw_sites();
  const Array coords = as_array(sites);
  const SparseWindow window{{3, 5}, {1, 1}, {2, 2}, {2, 1}};
  const Array sources(DType::kInt32, {15, 66}), targets(DType::kInt32, {15, 66});
  link_sites({coords, {9, 11}}, {coords, {9, 11}}, window, sources, View(targets), context);
  check_links(sites, sites, window, sources, targets);
}

TEST_P(SparsePlan, WrongSitesAreRefusedOrLeftOut) {
  const SparseWindow window{{1, 1}, {1, 1}, {0, 0}, {1, 1}};
  const auto expect = [&](const Site& third, double source, std::string_view message) {
    const Array coords = as_array({{0, 1, 1}, {0, 0, 1}, third}), sources(DType::kInt32, {1, 3});
    const auto call = [&] {
      link_sites({coords, {2, 2}}, {coords, {2, 2}}, window, sources, std::nullopt, context);
    };
    if (context.cuda) {
      call();
      EXPECT_EQ(sources.values(), std::vector<double>({0, 1, source}));
    } else {
      expect_error<std::invalid_argument>(call, message);
      EXPECT_TRUE(sources.untouched());
    }
  };
  expect({0, 1, 1}, 0, "sparse_plan: coords must not repeat a site, got (0, 1, 1) in rows 0 and 2");
  expect({0, 0, 3}, -1,
         "sparse_plan: coords must lie inside the grid (2, 2), got (0, 0, 3) in row 2");
  expect(
      {-1, 0, 0}, -1,
      "sparse_plan: coords must start with a sample in [0, 2147483648), got (-1, 0, 0) in row 2");
}

}  // namespace
}  // namespace voxops::test::sparse_plan_test
