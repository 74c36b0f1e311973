#include "voxops/scatter_reduce.h"

#include "ops/front_end.h"
#include "ops/voxels/scatter_reduce/kernels.h"
#include "primitives/segment_reduce/gradient.h"

namespace voxops {

namespace op = ops::voxels::scatter_reduce;

namespace {

void check_scatter(const Check& check, const ConstView& index, Reduction reduction, int64_t rows) {
  check.option("reduction", reduction, Reduction::kMin);
  check.integer("index", index);
  check.shape("index", index, {rows});
}

bool has_winners(Reduction reduction) {
  return reduction == Reduction::kMax || reduction == Reduction::kMin;
}

Scratch<int64_t> count_rows(const ConstTable& index, int64_t cells, const Context& context) {
  VOXOPS_RETURN_IF_CUDA(context, op::count_on_cuda(index, cells, context));
  return op::count_on_cpu(index, cells, context);
}

}  // namespace

void scatter_reduce(const ConstView& features, const ConstView& index, Reduction reduction,
                    const View& output, const std::optional<View>& winners,
                    const Context& context) {
  const Check check("scatter_reduce");
  check.floating("features", features);
  check.shape("features", features, "(N, C)", {kAny, kAny});
  check_scatter(check, index, reduction, features.shape[0]);
  check.output("output", output, features.dtype, {output.shape[0], features.shape[1]});
  if (winners) {
    if (!has_winners(reduction)) {
      check.bad_value("winners", "go with a max or a min",
                      reduction == Reduction::kSum ? "a sum" : "a mean");
    }
    check.contiguous_output("winners", *winners, DType::kInt64, output.shape);
  }
  ops::check_indices(check, "index", index, {-1, output.shape[0]}, context);
  if (!ops::needs_kernel({output}, {}, context)) return;
  const op::Scatter job{unbatched(features), unbatched(index), reduction, unbatched(output),
                        winners ? static_cast<int64_t*>(winners->data) : nullptr};
  VOXOPS_RETURN_IF_CUDA(context, op::reduce_on_cuda(job, context));
  op::reduce_on_cpu(job, context);
}

void scatter_reduce_backward(const ConstView& grad_output, const ConstView& index,
                             Reduction reduction, const std::optional<ConstView>& winners,
                             const View& grad_features, const Context& context) {
  namespace segments = primitives::segment_reduce;
  const Check check("scatter_reduce_backward");
  check.floating("grad_output", grad_output);
  check.shape("grad_output", grad_output, "(V, C)", {kAny, kAny});
  check.output("grad_features", grad_features, grad_output.dtype,
               {grad_features.shape[0], grad_output.shape[1]});
  check_scatter(check, index, reduction, grad_features.shape[0]);
  if (winners.has_value() != has_winners(reduction)) {
    check.bad_value("winners", "be given for a max or a min, and only then",
                    winners ? "some" : "none");
  }
  if (winners) ops::check_winners(check, *winners, grad_output.shape);
  ops::check_indices(check, "index", index, {-1, grad_output.shape[0]}, context);
  if (!ops::needs_kernel({grad_features}, {grad_output}, context)) return;
  const auto counts = reduction == Reduction::kMean
                          ? count_rows(unbatched(index), grad_output.shape[0], context)
                          : Scratch<int64_t>(context, 0);
  const segments::Gradient gradient{
      .segments = unbatched(index),
      .of_results = unbatched(grad_output),
      .counts = counts.data(),
      .winners = winners ? static_cast<const int64_t*>(winners->data) : nullptr,
      .of_rows = unbatched(grad_features)};
  VOXOPS_RETURN_IF_CUDA(context, segments::collect_on_cuda(gradient, context));
  segments::collect_on_cpu(gradient, context);
}

}  // namespace voxops
