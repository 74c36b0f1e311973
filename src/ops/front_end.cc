#include "ops/front_end.h"

#include <algorithm>
#include <array>
#include <span>

#include "cpu/table_io.h"
#include "cpu/team.h"
#include "cuda/copy.h"

namespace voxops::ops {
namespace {

// Tests sign bits, which vectorises where 64-bit comparisons do not.
bool all_within(Range allowed, std::span<const int64_t> indices) {
  const uint64_t first = allowed.begin, last = allowed.end - 1;
  uint64_t margins = 0;
  for (const uint64_t index : indices) margins |= (index - first) | (last - index);
  return static_cast<int64_t>(margins) >= 0;
}

}  // namespace

bool needs_kernel(std::initializer_list<std::optional<View>> outputs,
                  std::initializer_list<ConstView> zero_if_empty, const Context& context) {
  if (std::ranges::none_of(zero_if_empty, &ConstView::empty)) {
    return std::ranges::any_of(outputs, [](const auto& view) { return view && !view->empty(); });
  }
  for (const std::optional<View>& output : outputs) {
    if (output && !output->empty()) clear(*output, context);
  }
  return false;
}

void clear(const View& view, const Context& context) {
  const bool channels_last = view.shape.rank() > 2 && view.strides[1] == 1;
  const Table table(view, channels_last ? 1 : 0);
  VOXOPS_RETURN_IF_CUDA(context, cuda::fill_zeros(table, context));
  cpu::fill_zeros(table, context);
}

void check_indices(const Check& check, std::string_view name, const ConstView& indices,
                   Range allowed, const Context& context) {
  if (context.cuda) return;
  constexpr int64_t kChunk = 1024;
  const ConstTable table = indices.shape.rank() == 1 ? unbatched(indices) : ConstTable(indices);
  const Pieces chunks{table.rows(), kChunk};
  const cpu::Team team(context, table.elements());
  team.for_each(table.batches() * chunks.count(), [&](int64_t task, int /*thread*/) {
    std::array<int64_t, kChunk> buffer;
    const std::span chunk = cpu::indices_as_int64(table, task / chunks.count(),
                                                  chunks[task % chunks.count()], buffer.data());
    if (all_within(allowed, chunk)) return;
    const auto is_outside = [&](int64_t index) { return !all_within(allowed, {&index, 1}); };
    check.bad_index(name, allowed.begin, allowed.end, *std::ranges::find_if(chunk, is_outside));
  });
}

void check_winners(const Check& check, const ConstView& winners, const Dims& shape) {
  check.dtype("winners", winners, DType::kInt64);
  check.shape("winners", winners, shape);
  check.contiguous("winners", winners);
}

}  // namespace voxops::ops
