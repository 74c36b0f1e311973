#include "cuda/copy.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "cuda/elements.h"
#include "cuda/launch.h"

namespace voxops::cuda {
namespace {

constexpr int64_t kTileElements = 1024;

struct Copy {
  ConstTable from;
  Table to;
  Pieces rows;
  Pieces columns;

  constexpr int64_t tiles() const { return to.batches() * rows.count() * columns.count(); }
};

// Calls `visit(row, column)` over a tile, with neighbouring threads on neighbouring addresses.
template <class Void, class Visit>
__device__ __forceinline__ void sweep(const BasicTable<Void>& table, int height, int width,
                                      const Visit& visit) {
  const bool along_rows = std::abs(table.column_stride()) < std::abs(table.row_stride());
  const int line = along_rows ? width : height;
  for (int i = thread_in_block(); i < height * width; i += kBlock) {
    const int outer = i / line, inner = i % line;
    visit(along_rows ? outer : inner, along_rows ? inner : outer);
  }
}

template <class R>
__global__ void copy_tiles(const __grid_constant__ Copy copy) {
  __shared__ std::array<R, 2 * kTileElements> tile;
  for_each_task(copy.tiles(), [&](int64_t task) {
    const Range columns = copy.columns[task % copy.columns.count()];
    const Range rows = copy.rows[task / copy.columns.count() % copy.rows.count()];
    const int64_t batch = task / copy.columns.count() / copy.rows.count();
    const auto height = static_cast<int>(rows.size()), width = static_cast<int>(columns.size());
    const int pitch = width | 1;  // odd, to avoid bank conflicts down a column
    sweep(copy.from, height, width, [&](int r, int c) {
      const bool exists = columns.begin + c < copy.from.columns();
      tile[r * pitch + c] =
          exists ? Row(copy.from, batch, rows.begin + r).template read<R>(columns.begin + c) : 0;
    });
    __syncthreads();
    sweep(copy.to, height, width, [&](int r, int c) {
      Row(copy.to, batch, rows.begin + r).write(columns.begin + c, tile[r * pitch + c]);
    });
    __syncthreads();
  });
}

}  // namespace

void copy_table(const ConstTable& from, const Table& to, const Context& context) {
  if (to.elements() == 0) return;
  const int64_t width = std::min<int64_t>(to.columns(), kWarp);
  const Copy copy{
      from, to, {to.rows(), kTileElements / width / kWarp * kWarp}, {to.columns(), width}};
  with_real_type(to.dtype(),
                 [&]<class R>(R) { launch(context, copy_tiles<R>, copy.tiles(), copy); });
}

void fill_zeros(const Table& table, const Context& context) {
  if (table.elements() == 0) return;
  if (table.is_gapless()) return clear_bytes(context, table.data(), table.bytes());
  copy_table({{nullptr, table.dtype(), {0, 0}}, 1}, table, context);
}

View channels_last(void* data, DType dtype, const Dims& shape) {
  View view(data, dtype, shape);
  for (int axis = 2; axis < shape.rank(); ++axis) view.strides[axis] *= shape[1];
  view.strides[1] = 1;
  return view;
}

DenseRows::DenseRows(const ConstTable& table, const Context& context)
    : table_(table),
      copy_(context, table_.columns() > 1 && table_.column_stride() != 1 ? table_.bytes() : 0) {
  if (copy_.data() == nullptr) return;
  const View transposed(copy_.data(), table.dtype(),
                        {table_.batches(), table_.rows(), table_.columns()});
  copy_table(table_, {transposed, 2}, context);
  table_ = {transposed, 2};
}

}  // namespace voxops::cuda
