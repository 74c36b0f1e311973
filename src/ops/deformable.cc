#include "ops/deformable.h"

#include <string>
#include <vector>

#include "primitives/bilinear/cpu_maps.h"

namespace voxops::ops {
namespace {

namespace bilinear = primitives::bilinear;

// With an axis of one batch element before its own.
ConstView as_batch(const ConstView& view) {
  std::vector<int64_t> shape{1}, strides{0};
  shape.insert(shape.end(), view.shape.begin(), view.shape.end());
  strides.insert(strides.end(), view.strides.begin(), view.strides.end());
  return {view.data, view.dtype, Dims(shape), Dims(strides)};
}

void* data_of(const std::optional<View>& view) { return view ? view->data : nullptr; }

}  // namespace

void check_samples(const Check& check, std::string_view name, const ConstView& view, DType features,
                   std::string_view pattern, const Dims& expected) {
  check.dtype(name, view, is_half(features) ? DType::kFloat32 : features);
  check.shape(name, view, pattern, expected);
  check.contiguous(name, view);
}

void check_gradient(const Check& check, std::string_view name, const std::optional<View>& gradient,
                    const ConstView& of) {
  if (gradient) check.contiguous_output(name, *gradient, of.dtype, of.shape);
}

bilinear::MapTables checked_maps(const Check& check, const ConstView& shapes,
                                 const ConstView& starts, int64_t samples_each,
                                 std::string_view name, int64_t rows, const Context& context) {
  check.integer("shapes", shapes);
  check.integer("starts", starts);
  const bilinear::MapTables tables{
      {as_batch(shapes), shapes.shape.rank()}, ConstTable(as_batch(starts)), samples_each};
  check.fits_int32("starts", starts.shape, tables.starts.rows());
  for (int64_t i = 0; i < tables.starts.rows() && !context.cuda; ++i) {
    const bilinear::UncheckedMap map = read_map(tables, i);
    if (map.fits(rows)) continue;
    check.bad_value(
        "shapes and starts",
        "give maps within the " + std::to_string(rows) + " rows of " + std::string(name),
        "one of " + to_string({map.height, map.width}) + " from row " + std::to_string(map.start));
  }
  return tables;
}

void sum_samples(const bilinear::Job& job, const View& sums, const Context& context) {
  VOXOPS_RETURN_IF_CUDA(context, sum_on_cuda(job, sums.data, context));
  sum_on_cpu(job, sums.data, context);
}

void differentiate_samples(const bilinear::Job& job, const ConstView& grad_sums,
                           const SampleGradients& gradients, const Context& context) {
  const ConstTable grads(grad_sums, grad_sums.shape.rank() - 1);
  const bilinear::Gradients wanted{data_of(gradients.rows), data_of(gradients.locations),
                                   data_of(gradients.weights), gradients.add_to_rows};
  VOXOPS_RETURN_IF_CUDA(context, gradients_on_cuda(job, grads, wanted, context));
  gradients_on_cpu(job, grads, wanted, context);
}

}  // namespace voxops::ops
