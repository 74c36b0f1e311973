#include "voxops/deformable_aggregation.h"

#include <algorithm>

#include "ops/deformable.h"

namespace voxops {
namespace {

// An anchor is a query with one head, in which each location serves all levels and groups.
primitives::bilinear::Job checked_aggregation(const Check& check, const ConstView& features,
                                              const ConstView& shapes, const ConstView& starts,
                                              const ConstView& locations, const ConstView& weights,
                                              const Context& context) {
  check.floating("features", features);
  check.shape("features", features, "(B, S, C)", {kAny, kAny, kAny});
  check.fits_int32("features", features.shape, features.shape[1]);
  check.shape("shapes", shapes, "(N, L, 2)", {kAny, kAny, 2});
  const int64_t batches = features.shape[0], rows = features.shape[1], channels = features.shape[2];
  const int64_t cameras = shapes.shape[0], levels = shapes.shape[1];
  check.shape("starts", starts, {cameras, levels});
  ops::check_samples(check, "locations", locations, features.dtype,
                     "(B, A, P, N, 2) with features' B and shapes' N",
                     {batches, kAny, kAny, cameras, 2});
  const int64_t anchors = locations.shape[1], points = locations.shape[2];
  ops::check_samples(check, "weights", weights, features.dtype,
                     "(B, A, P, N, L, G) as locations and shapes do",
                     {batches, anchors, points, cameras, levels, kAny});
  const int64_t groups = weights.shape[5], width = channels / std::max<int64_t>(groups, 1);
  if (groups * width != channels) {
    check.bad_value("weights",
                    "have groups that divide the channels of features " + to_string(features.shape),
                    to_string(weights.shape));
  }
  check.fits_int32("weights", weights.shape, points * cameras * levels * groups);
  return {.sizes = {.batches = batches,
                    .rows = rows,
                    .queries = anchors,
                    .heads = 1,
                    .samples = points * cameras * levels,
                    .groups = groups,
                    .width = width,
                    .sharing = levels},
          .rows = {features, 2},
          .maps = ops::checked_maps(check, shapes, starts, 1, "features", rows, context),
          .rule = primitives::bilinear::Rule::kInterior,
          .locations = locations.data,
          .weights = weights.data};
}

Dims aggregated_shape(const ConstView& features, const ConstView& locations) {
  return {features.shape[0], locations.shape[1], features.shape[2]};
}

}  // namespace

void deformable_aggregation(const ConstView& features, const ConstView& shapes,
                            const ConstView& starts, const ConstView& locations,
                            const ConstView& weights, const View& output, const Context& context) {
  const Check check("deformable_aggregation");
  const auto job =
      checked_aggregation(check, features, shapes, starts, locations, weights, context);
  check.contiguous_output("output", output, features.dtype, aggregated_shape(features, locations));
  if (!ops::needs_kernel({output}, {features, weights}, context)) return;
  ops::sum_samples(job, output, context);
}

void deformable_aggregation_backward(const ConstView& grad_output, const ConstView& features,
                                     const ConstView& shapes, const ConstView& starts,
                                     const ConstView& locations, const ConstView& weights,
                                     const std::optional<View>& grad_features,
                                     const std::optional<View>& grad_locations,
                                     const std::optional<View>& grad_weights,
                                     const Context& context) {
  const Check check("deformable_aggregation_backward");
  const auto job =
      checked_aggregation(check, features, shapes, starts, locations, weights, context);
  check.dtype("grad_output", grad_output, features.dtype);
  check.shape("grad_output", grad_output, aggregated_shape(features, locations));
  ops::check_gradient(check, "grad_features", grad_features, features);
  ops::check_gradient(check, "grad_locations", grad_locations, locations);
  ops::check_gradient(check, "grad_weights", grad_weights, weights);
  if (!ops::needs_kernel({grad_features, grad_locations, grad_weights}, {features, weights},
                         context)) {
    return;
  }
  ops::differentiate_samples(job, grad_output, {grad_features, grad_locations, grad_weights},
                             context);
}

}  // namespace voxops
