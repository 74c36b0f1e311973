#include "voxops/sparse_max_pool.h"

#include "ops/front_end.h"
#include "ops/sparse/sparse_max_pool/kernels.h"
#include "primitives/segment_reduce/gradient.h"

namespace voxops {

namespace op = ops::sparse::sparse_max_pool;

void sparse_max_pool(const ConstView& features, const ConstView& sources, const View& output,
                     const std::optional<View>& winners, const Context& context) {
  const Check check("sparse_max_pool");
  check.floating("features", features);
  check.shape("features", features, "(N, C)", {kAny, kAny});
  const ops::Rulebook rules(check, "sources", sources, kAny, features.shape[0]);
  check.output("output", output, features.dtype, {rules.sites(), features.shape[1]});
  if (winners) check.contiguous_output("winners", *winners, DType::kInt64, output.shape);
  if (!ops::needs_kernel({output}, {}, context)) return;
  const op::Pooling job{unbatched(features), rules, unbatched(output),
                        winners ? static_cast<int64_t*>(winners->data) : nullptr};
  VOXOPS_RETURN_IF_CUDA(context, op::pool_on_cuda(job, context));
  op::pool_on_cpu(job, context);
}

void sparse_max_pool_backward(const ConstView& grad_output, const ConstView& winners,
                              const ConstView& targets, const View& grad_features,
                              const Context& context) {
  namespace segments = primitives::segment_reduce;
  const Check check("sparse_max_pool_backward");
  check.floating("grad_output", grad_output);
  check.shape("grad_output", grad_output, "(M, C)", {kAny, kAny});
  ops::check_winners(check, winners, grad_output.shape);
  const ops::Rulebook rules(check, "targets", targets, kAny, grad_output.shape[0]);
  check.output("grad_features", grad_features, grad_output.dtype,
               {rules.sites(), grad_output.shape[1]});
  if (!ops::needs_kernel({grad_features}, {grad_output}, context)) return;
  const segments::Gradient gradient{.segments = ConstTable(targets),
                                    .of_results = unbatched(grad_output),
                                    .winners = static_cast<const int64_t*>(winners.data),
                                    .of_rows = unbatched(grad_features)};
  VOXOPS_RETURN_IF_CUDA(context, segments::collect_on_cuda(gradient, context));
  segments::collect_on_cpu(gradient, context);
}

}  // namespace voxops
