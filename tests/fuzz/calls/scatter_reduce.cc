#include "voxops/scatter_reduce.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

template <bool kBackward>
void call_scatter_reduce(Trial& t) {
  const int64_t rows = t.size(20000), cells = t.size(5000), channels = t.size(70);
  const DType dtype = t.float_type();
  const Reduction reduction = t.option(Reduction::kMin);
  const auto index = t.input(t.index_type(), {rows}, {-1, static_cast<double>(cells)});
  const bool has_winners = (reduction >= Reduction::kMax) != t.errs_one_in(32);
  if (!kBackward) {
    const auto features = t.input(dtype, {rows, channels});
    const auto output = t.output(dtype, {cells, channels}, kAnyStrides);
    const auto winners =
        has_winners ? t.optional_output(kInt64, {cells, channels}, kContiguous) : std::nullopt;
    return t.call(
        [&](const Context& c) { scatter_reduce(features, index, reduction, output, winners, c); });
  }
  const auto grad = t.input(dtype, {cells, channels}, {}, Reads::kSome);
  std::optional<ConstView> winners;
  if (has_winners) {
    winners = t.input(kInt64, {cells, channels}, below(rows), Reads::kSome, kContiguous);
  }
  const auto result = t.output(dtype, {rows, channels}, kAnyStrides);
  t.call([&](const Context& c) {
    scatter_reduce_backward(grad, index, reduction, winners, result, c);
  });
}

const EntryPoint kScatterReduce("scatter_reduce", call_scatter_reduce<false>);
const EntryPoint kScatterReduceBackward("scatter_reduce_backward", call_scatter_reduce<true>);

}  // namespace
}  // namespace voxops::fuzz
