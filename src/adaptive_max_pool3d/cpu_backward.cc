// The backward pass. A task owns a slab of one plane, clears it, and adds to it in output order.
// Nearly all of the time goes into the clearing.
#include <algorithm>
#include <array>
#include <limits>

#include "adaptive_max_pool3d/cpu.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"
#include "runtime/table.h"

namespace voxops::max_pool {
namespace {

// Outputs are taken this many at a time, and skipped together if none is in the slab.
constexpr int64_t kChunk = 512;

// Small enough to be in cache still when the additions come.
constexpr int64_t kCachedSlabVoxels = int64_t{1} << 16;

// Calls `visit(output, index)` for `outputs` of a plane.
template <class Index, class Visit>
void for_each_index(const ConstTable& indices, int64_t plane, Range outputs, const Visit& visit) {
  indices.for_each_run(plane / indices.columns(), outputs, [&](ConstMatrix from, Range run) {
    const auto* index = static_cast<const Index*>(from.from(0, plane % indices.columns()).data);
    for (int64_t o = run.begin; o < run.end; ++o)
      visit(o, index[(o - run.begin) * from.row_stride]);
  });
}

template <class R, class Index>
void gradient_as(const ConstTable& grad_output, const ConstTable& indices, const Table& grad_input,
                 const Check& check, const Context& context) {
  const int64_t planes = grad_input.batches() * grad_input.columns();
  const int64_t voxels = grad_input.rows();
  const Team team(context, grad_input.elements() / 4 + 2 * grad_output.elements());

  const Pieces chunks{indices.rows(), kChunk};
  const Scratch<Range> reach(context, planes * chunks.count());
  Team(context, indices.elements())
      .for_each(planes * chunks.count(), [&](int64_t task, int /*member*/) {
        int64_t lowest = std::numeric_limits<int64_t>::max();
        int64_t highest = std::numeric_limits<int64_t>::min();
        for_each_index<Index>(indices, task / chunks.count(), chunks[task % chunks.count()],
                              [&](int64_t /*output*/, int64_t index) {
                                lowest = std::min(lowest, index);
                                highest = std::max(highest, index);
                              });
        if (lowest < 0 || highest >= voxels)
          check.bad_index("indices", 0, voxels, lowest < 0 ? lowest : highest);
        reach[task] = {lowest, highest + 1};
      });
  if (grad_input.elements() == 0) return;

  // Indices in no order make every slab read them all, so there must not be too many slabs.
  const int64_t for_cache = std::min<int64_t>(ceil_div(voxels, kCachedSlabVoxels), 64);
  const auto slabs = Pieces::at_most(std::max(for_cache, team.tasks_wanted() / planes), voxels);
  const bool in_place =
      grad_input.dtype() == kDType<R> && grad_input.is_matrix() && grad_input.row_stride() == 1;
  const Scratch<R> scratch(
      context, in_place ? 0 : std::min<int64_t>(team.size(), planes * slabs.count()), slabs.step);

  team.for_each(planes * slabs.count(), [&](int64_t task, int member) {
    const int64_t plane = task / slabs.count();
    const int64_t batch = plane / grad_input.columns();
    const Range channel{plane % grad_input.columns(), plane % grad_input.columns() + 1};
    const Range slab = slabs[task % slabs.count()];
    R* sums = in_place
                  ? static_cast<R*>(grad_input.at(batch, slab.begin).from(0, channel.begin).data)
                  : scratch.row(member);
    std::fill_n(sums, slab.size(), R{0});
    for (int64_t chunk = 0; chunk < chunks.count(); ++chunk) {
      const Range touched = reach[plane * chunks.count() + chunk];
      if (touched.end <= slab.begin || slab.end <= touched.begin) continue;
      const Range outputs = chunks[chunk];
      std::array<R, kChunk> grads;
      grad_output.read(batch, outputs, channel, column_major(grads.data(), kChunk));
      for_each_index<Index>(indices, plane, outputs, [&](int64_t output, int64_t index) {
        if (slab.begin <= index && index < slab.end)
          sums[index - slab.begin] += grads[output - outputs.begin];
      });
    }
    if (!in_place) grad_input.write(batch, slab, channel, column_major(sums, slab.size()));
  });
}

}  // namespace

void gradient_on_cpu(const ConstView& grad_output, const ConstView& indices, const View& grad_input,
                     const Check& check, const Context& context) {
  with_real_type(grad_input.dtype, [&]<class R>(R) {
    with_index_type(indices.dtype, [&]<class Index>(Index) {
      gradient_as<R, Index>(ConstTable(grad_output, 1), ConstTable(indices, 1),
                            Table(grad_input, 1), check, context);
    });
  });
}

}  // namespace voxops::max_pool
