#include "voxops/sparse_max_pool.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

template <bool kBackward>
void call_sparse_max_pool(Trial& t) {
  const int64_t inputs = t.size(10000), taps = t.size(27);
  const Dims pooled{t.size(10000), t.size(70)};
  const DType dtype = t.float_type();
  if (!kBackward) {
    const auto features = t.input(dtype, {inputs, pooled[1]}, {}, Reads::kSome);
    const auto sources = draw_rulebook(t, taps, pooled[0], inputs);
    const auto output = t.output(dtype, pooled, kAnyStrides);
    const auto winners = t.optional_output(kInt64, pooled, kContiguous);
    return t.call(
        [&](const Context& c) { sparse_max_pool(features, sources, output, winners, c); });
  }
  const auto grad = t.input(dtype, pooled, {}, Reads::kSome);
  const auto winners = t.input(kInt64, pooled, below(inputs), Reads::kSome, kContiguous);
  const auto targets = draw_rulebook(t, taps, inputs, pooled[0]);
  const auto result = t.output(dtype, {inputs, pooled[1]}, kAnyStrides);
  t.call([&](const Context& c) { sparse_max_pool_backward(grad, winners, targets, result, c); });
}

const EntryPoint kSparseMaxPool("sparse_max_pool", call_sparse_max_pool<false>);
const EntryPoint kSparseMaxPoolBackward("sparse_max_pool_backward", call_sparse_max_pool<true>);

}  // namespace
}  // namespace voxops::fuzz
