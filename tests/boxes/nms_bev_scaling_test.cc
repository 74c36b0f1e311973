// Awkward boxes cost the CPU's NMS little more than ordinary ones, and change no result.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>
#include <random>
#include <vector>

#include "base/dtype.h"
#include "fixture.h"
#include "voxops/box_iou.h"
#include "voxops/nms_bev.h"
#include "work.h"

namespace voxops::test::nms_bev_scaling_test {
namespace {

struct Detection {
  double x, y, length, width, yaw;
  int64_t label = 0;
};

// Draws from [0, 1).
using Draw = std::function<double()>;

// Changes a car, one of a field in which each has 10 m² whatever their number.
struct Kind {
  const char* name;
  void (*change)(Detection& car, const Draw& draw);
  double most_steps = 28;  // for a box, on average
};

void pile_up(Detection& car, const Draw& draw) {
  car.x = draw();
  car.y = draw();
}

constexpr std::array<Kind, 16> kKinds{{
    {"cars", [](Detection&, const Draw&) {}},
    {"a few wide",
     [](Detection& car, const Draw& draw) {
       if (draw() < 0.01) car.length = car.width = 500;
     }},
    {"all sizes",
     [](Detection& car, const Draw& draw) {
       const double scale = std::pow(10, 6 * draw() - 3);
       car.length *= scale;
       car.width *= scale;
     },
     48},
    {"all shapes",
     [](Detection& car, const Draw& draw) {
       car.length *= std::pow(10, 4 * draw() - 2);
       car.width *= std::pow(10, 4 * draw() - 2);
     },
     128},
    {"one crowd", pile_up, 64},
    {"many labels",
     [](Detection& car, const Draw& draw) {
       pile_up(car, draw);
       car.label = static_cast<int64_t>(1000 * draw());
     }},
    {"huge, distinct labels",
     [](Detection& car, const Draw& draw) {
       pile_up(car, draw);
       car.label = (int64_t{draw() < 0.5 ? 1 : -1} << 62) + static_cast<int64_t>(1e9 * draw());
     }},
    {"copies",
     [](Detection& car, const Draw& draw) { car = {std::floor(9 * draw()), 0, 4, 2, 1}; }},
    {"nested",
     [](Detection& car, const Draw& draw) {
       const double scale = std::pow(10, 20 * draw() - 10);
       car = {0, 0, 4 * scale, 2 * scale, 1};
     }},
    {"turned on the spot", [](Detection& car, const Draw&) { car = {0, 0, 4, 2, car.yaw}; }},
    {"a star of needles", [](Detection& car, const Draw&) { car = {0, 0, 1000, 1e-3, car.yaw}; }},
    {"parallel needles",
     [](Detection& car, const Draw&) { car = {car.x, -car.x, 1e4, 1e-3, std::numbers::pi / 4}; }},
    {"scattered needles",
     [](Detection& car, const Draw&) {
       car.length = 30;
       car.width = 1e-3;
     }},
    {"hatching", [](Detection& car, const Draw&) { car = {car.x, car.y, 1e3, 1e-5, 0.8}; }, 72},
    {"invalid",
     [](Detection& car, const Draw& draw) {
       if (draw() < 0.2) car.x = INFINITY;
       if (draw() < 0.2) car.yaw = NAN;
       if (draw() < 0.2) car.width = 0;
     }},
    {"outliers",
     [](Detection& car, const Draw& draw) {
       if (draw() < 0.05) car.x *= std::pow(10, 30 * draw());
       if (draw() < 0.05) car.y = -1e30;
     }},
}};

constexpr std::array kThresholds{0.0, 0.01, 0.3, 0.7, 0.99999, 1.0};

// The boxes are in order of score.
struct Scene {
  Scene(const Kind& kind, int64_t count, DType dtype)
      : boxes(dtype, {count, 5}), scores(DType::kFloat32, {count}) {
    std::mt19937 random(count);
    const Draw draw = [&] { return std::ldexp(random(), -32); };
    const double side = std::sqrt(10 * count);
    for (int64_t i = 0; i < count; ++i) {
      Detection car{side * draw(), side * draw(), 4 + draw(), 1.5 + draw(), 7 * draw()};
      kind.change(car, draw);
      const std::array columns{car.x, car.y, car.length, car.width, car.yaw};
      for (int column = 0; column < 5; ++column) boxes.set(5 * i + column, columns[column]);
      scores.set(i, -i);
      labels.push_back(car.label);
    }
  }

  std::vector<int64_t> kept(double threshold, const Context& context) const {
    const Dims shape{std::ssize(labels)};
    std::vector<int64_t> indices(labels.size());
    int64_t count = 0;
    nms_bev(boxes, scores, ConstView(labels.data(), DType::kInt64, shape), threshold,
            View(indices.data(), DType::kInt64, shape), View(&count, DType::kInt64, {1}), context);
    indices.resize(count);
    return indices;
  }

  double steps_per_box(double threshold) const {
    const int64_t steps = work_of([&] { kept(threshold, {}); });
    return static_cast<double>(steps) / std::ssize(labels);
  }

  Array boxes;
  Array scores;
  std::vector<int64_t> labels;
};

// Unoptimised kernels would take minutes, and the steps are the same.
bool is_sanitized() { return guard_bytes() == 0; }

TEST(NmsBevScaling, ABoxTakesFewSteps) {
  if (is_sanitized()) GTEST_SKIP() << "too slow";
  EXPECT_GE(Scene(kKinds[0], 100, DType::kFloat32).steps_per_box(0.5), 1);
  for (const Kind& kind : kKinds) {
    const Scene scene(kind, 1 << 13, DType::kFloat32);  // a search of all leaves takes 512 steps
    for (const double threshold : kThresholds) {
      EXPECT_LE(scene.steps_per_box(threshold), threshold == 1 ? 0 : kind.most_steps)
          << kind.name << " at " << threshold;
    }
  }
}

VOXOPS_KERNEL_SUITE(NmsBevOnAwkwardBoxes);

TEST_P(NmsBevOnAwkwardBoxes, KeepsWhatAllPairsSay) {
  if (is_half(dtype())) GTEST_SKIP() << "the sizes do not fit";
  const int64_t count = is_sanitized() ? 20 : 300;
  for (const Kind& kind : kKinds) {
    const Scene scene(kind, count, dtype());
    std::vector<double> wide(count * count);
    std::vector<float> narrow(count * count);
    const bool is_wide = dtype() == DType::kFloat64;
    void* ious = is_wide ? static_cast<void*>(wide.data()) : narrow.data();
    box_iou_bev(scene.boxes, scene.boxes, OverlapMeasure::kOverUnion,
                View(ious, dtype(), {count, count}), context);
    for (const double threshold : kThresholds) {
      std::vector<int64_t> expected;
      for (int64_t box = 0; box < count; ++box) {
        const auto beats = [&](int64_t better) {
          const int64_t pair = better * count + box;
          return scene.labels[better] == scene.labels[box] &&
                 (is_wide ? wide[pair] > threshold : narrow[pair] > static_cast<float>(threshold));
        };
        if (std::ranges::none_of(expected, beats)) expected.push_back(box);
      }
      EXPECT_EQ(scene.kept(threshold, context), expected) << kind.name << " at " << threshold;
    }
  }
}

}  // namespace
}  // namespace voxops::test::nms_bev_scaling_test
