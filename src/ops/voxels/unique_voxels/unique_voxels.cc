#include "voxops/unique_voxels.h"

#include "ops/front_end.h"
#include "ops/voxels/unique_voxels/kernels.h"

namespace voxops {

namespace op = ops::voxels::unique_voxels;

void unique_voxels(const ConstView& coords, const UniqueVoxels& results, const Context& context) {
  const Check check("unique_voxels");
  check.integer("coords", coords);
  check.shape("coords", coords, "(N, K)", {kAny, kAny});
  if (context.cuda && coords.shape[0] >= int64_t{1} << 32) {
    check.bad_value("coords", "have fewer than 2^32 rows on CUDA", to_string(coords.shape));
  }
  const auto output = [&](std::string_view name, const View& view, const Dims& shape) {
    check.contiguous_output(name, view, DType::kInt64, shape);
    return static_cast<int64_t*>(view.data);
  };
  const op::Results to{output("voxels", results.voxels, coords.shape),
                       output("counts", results.counts, {coords.shape[0]}),
                       output("inverse", results.inverse, {coords.shape[0]}),
                       output("total", results.total, {1})};
  if (!ops::needs_kernel({results.total}, {results.inverse}, context)) return;
  VOXOPS_RETURN_IF_CUDA(context, op::unique_on_cuda(unbatched(coords), to, context));
  op::unique_on_cpu(unbatched(coords), to, context);
}

}  // namespace voxops
