#include "voxops/sparse_plan.h"

#include <algorithm>
#include <numeric>
#include <string>

#include "ops/front_end.h"
#include "ops/sparse/sparse_plan/kernels.h"

namespace voxops {

namespace op = ops::sparse::sparse_plan;

namespace {

constexpr int64_t kInt32Limit = int64_t{1} << 31, kKeyLimit = int64_t{1} << 62;

void check_per_axis(const Check& check, std::string_view name, const Dims& values, int rank,
                    int64_t least) {
  const auto is_allowed = [least](int64_t value) { return value >= least && value < kInt32Limit; };
  if (values.rank() == rank && std::ranges::all_of(values, is_allowed)) return;
  check.bad_value(
      name,
      "be " + std::to_string(rank) + " integers from " + std::to_string(least) + " to 2^31 - 1",
      to_string(values));
}

op::Lattice checked_lattice(const Check& check, const Dims& inputs, const Dims& outputs,
                            const SparseWindow& window) {
  const int rank = inputs.rank();
  if (rank < 1 || rank > op::kMaxAxes) {
    check.bad_value("shape", "have one to four axes", to_string(inputs));
  }
  check_per_axis(check, "shape", inputs, rank, 0);
  check_per_axis(check, "the output's shape", outputs, rank, 0);
  check_per_axis(check, "kernel_size", window.kernel, rank, 1);
  check_per_axis(check, "stride", window.stride, rank, 1);
  check_per_axis(check, "padding", window.padding, rank, 0);
  check_per_axis(check, "dilation", window.dilation, rank, 1);

  op::Lattice lattice{.rank = rank, .axes = {}, .samples = 0, .cells = 1, .taps = 1, .reach = 1};
  for (int i = 0; i < rank; ++i) {
    const int64_t kernel = window.kernel[i], stride = window.stride[i];
    const int64_t padding = window.padding[i], dilation = window.dilation[i];
    const int64_t last_tap =
        std::max<int64_t>(outputs[i] - 1, 0) * stride + (kernel - 1) * dilation;
    const int64_t padded = std::max(inputs[i] + padding, last_tap + 1);
    lattice.taps = capped_product({lattice.taps, kernel});
    lattice.cells = capped_product({lattice.cells, padded});
    if (lattice.taps > 1 << 20) {
      check.bad_value("kernel_size", "have at most 2^20 taps", to_string(window.kernel));
    }
    if (lattice.cells >= kKeyLimit) {
      check.bad_value("shape", "have fewer than 2^62 cells, once padded", to_string(inputs));
    }
    const int64_t reach = ceil_div(kernel * std::gcd(stride, dilation), stride);
    lattice.axes[i] = {inputs[i],       outputs[i],        padding,         Divisor(kernel),
                       Divisor(stride), Divisor(dilation), Divisor(padded), reach};
    lattice.reach *= reach;
  }
  lattice.samples = std::min(kKeyLimit / lattice.cells, kInt32Limit);
  return lattice;
}

ConstTable checked_sites(const Check& check, std::string_view name, const Sites& sites) {
  check.integer(name, sites.coords);
  check.rows(name, sites.coords, "(N, ", {kAny, 1 + sites.shape.rank()});
  if (sites.coords.shape[0] >= kInt32Limit - 1) {
    check.bad_value(name, "have fewer than 2^31 - 1 rows", to_string(sites.coords.shape));
  }
  return unbatched(sites.coords);
}

bool are_same_sites(const Sites& a, const Sites& b) {
  return a.coords.data == b.coords.data && a.coords.dtype == b.coords.dtype &&
         a.coords.shape == b.coords.shape && a.coords.strides == b.coords.strides &&
         a.shape == b.shape;
}

}  // namespace

void find_output_sites(const Sites& inputs, const SparseWindow& window, const Dims& shape,
                       const View& coords, const View& total, const Context& context) {
  const Check check("sparse_plan");
  const op::Lattice lattice = checked_lattice(check, inputs.shape, shape, window);
  const ConstTable sites = checked_sites(check, "coords", inputs);
  check.contiguous_output("the output's coords", coords, DType::kInt32, {kAny, 1 + lattice.rank});
  check.contiguous_output("total", total, DType::kInt64, {1});
  if (!ops::needs_kernel({total}, {inputs.coords}, context)) return;
  const op::NewSites to{static_cast<int32_t*>(coords.data), coords.shape[0],
                        static_cast<int64_t*>(total.data)};
  VOXOPS_RETURN_IF_CUDA(context, op::sites_on_cuda(lattice, sites, to, context));
  op::sites_on_cpu(lattice, sites, to, check, context);
}

void link_sites(const Sites& inputs, const Sites& outputs, const SparseWindow& window,
                const View& sources, const std::optional<View>& targets, const Context& context) {
  const Check check("sparse_plan");
  const op::Lattice lattice = checked_lattice(check, inputs.shape, outputs.shape, window);
  const op::Links links{
      .inputs = checked_sites(check, "coords", inputs),
      .outputs = checked_sites(check, "the output's coords", outputs),
      .same_keys = are_same_sites(inputs, outputs) && std::ranges::max(window.stride) == 1,
      .sources = static_cast<int32_t*>(sources.data),
      .targets = targets ? static_cast<int32_t*>(targets->data) : nullptr};
  check.contiguous_output("sources", sources, DType::kInt32, {lattice.taps, links.outputs.rows()});
  if (targets) {
    check.contiguous_output("targets", *targets, DType::kInt32,
                            {lattice.taps, links.inputs.rows()});
  }
  if (!ops::needs_kernel({sources, targets}, {}, context)) return;
  VOXOPS_RETURN_IF_CUDA(context, op::link_on_cuda(lattice, links, context));
  op::link_on_cpu(lattice, links, check, context);
}

}  // namespace voxops
