#include "voxops/box_iou.h"

#include <limits>
#include <utility>

#include "ops/boxes/box_iou/kernels.h"
#include "ops/front_end.h"

namespace voxops {

namespace op = ops::boxes::box_iou;

namespace {

DType result_type(const ConstView& a, const ConstView& b) {
  return is_half(a.dtype) ? b.dtype : a.dtype;
}

// Returns the result's shape.
Dims check_boxes(const Check& check, const ConstView& a, const ConstView& b,
                 std::optional<BoxOrigin> origin, OverlapMeasure measure, bool aligned) {
  check.option("measure", measure, OverlapMeasure::kShared);
  if (origin) check.option("origin", *origin, BoxOrigin::kCenter);
  check.boxes("a", a, !origin);
  check.boxes("b", b, !origin);
  check.same_compute_type("b", b, a.dtype);
  if (!aligned) return {a.shape[0], b.shape[0]};
  check.shape("b", b, {a.shape[0], b.shape[1]});
  return {a.shape[0]};
}

void compare(const Check& check, const ConstView& a, const ConstView& b,
             std::optional<BoxOrigin> origin, OverlapMeasure measure, const View& result,
             const Context& context) {
  const bool aligned = result.shape.rank() == 1;
  check.contiguous_output("result", result, result_type(a, b),
                          check_boxes(check, a, b, origin, measure, aligned));
  if (!ops::needs_kernel({result}, {}, context)) return;
  const op::Comparison job{unbatched(a), unbatched(b), origin, measure, aligned, unbatched(result)};
  VOXOPS_RETURN_IF_CUDA(context, op::compare_on_cuda(job, context));
  op::compare_on_cpu(job, context);
}

ConstView transposed(ConstView matrix) {
  std::swap(matrix.shape[0], matrix.shape[1]);
  std::swap(matrix.strides[0], matrix.strides[1]);
  return matrix;
}

void differentiate(const Check& check, const ConstView& grad_result, const ConstView& a,
                   const ConstView& b, std::optional<BoxOrigin> origin, OverlapMeasure measure,
                   const std::optional<View>& grad_a, const std::optional<View>& grad_b,
                   const Context& context) {
  const bool aligned = grad_result.shape.rank() == 1;
  check.shape("grad_result", grad_result, check_boxes(check, a, b, origin, measure, aligned));
  check.dtype("grad_result", grad_result, result_type(a, b));
  if (grad_a) check.contiguous_output("grad_a", *grad_a, a.dtype, a.shape);
  if (grad_b) check.contiguous_output("grad_b", *grad_b, b.dtype, b.shape);
  if (!ops::needs_kernel({grad_a, grad_b}, {grad_result}, context)) return;

  const double epsilon = a.dtype == DType::kFloat64 ? std::numeric_limits<double>::epsilon()
                                                    : std::numeric_limits<float>::epsilon();
  const auto gradient = [&](const std::optional<View>& grad, bool is_first) {
    const ConstView weights = is_first || aligned ? grad_result : transposed(grad_result);
    return grad ? std::optional(op::Gradient{
                      {measure, origin, is_first, epsilon}, unbatched(weights), unbatched(*grad)})
                : std::nullopt;
  };
  const op::Gradients job{unbatched(a), unbatched(b),           origin,
                          aligned,      gradient(grad_a, true), gradient(grad_b, false)};
  VOXOPS_RETURN_IF_CUDA(context, op::differentiate_on_cuda(job, context));
  op::differentiate_on_cpu(job, context);
}

}  // namespace

void box_iou_bev(const ConstView& a, const ConstView& b, OverlapMeasure measure, const View& result,
                 const Context& context) {
  compare(Check("box_iou_bev"), a, b, std::nullopt, measure, result, context);
}

void box_iou3d(const ConstView& a, const ConstView& b, BoxOrigin origin, const View& result,
               const Context& context) {
  compare(Check("box_iou3d"), a, b, origin, OverlapMeasure::kOverUnion, result, context);
}

void box_iou_bev_backward(const ConstView& grad_result, const ConstView& a, const ConstView& b,
                          OverlapMeasure measure, const std::optional<View>& grad_a,
                          const std::optional<View>& grad_b, const Context& context) {
  differentiate(Check("box_iou_bev_backward"), grad_result, a, b, std::nullopt, measure, grad_a,
                grad_b, context);
}

void box_iou3d_backward(const ConstView& grad_result, const ConstView& a, const ConstView& b,
                        BoxOrigin origin, const std::optional<View>& grad_a,
                        const std::optional<View>& grad_b, const Context& context) {
  differentiate(Check("box_iou3d_backward"), grad_result, a, b, origin, OverlapMeasure::kOverUnion,
                grad_a, grad_b, context);
}

}  // namespace voxops
