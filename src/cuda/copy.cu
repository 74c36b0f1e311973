#include "cuda/copy.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <type_traits>

#include "base/divisor.h"
#include "cuda/elements.h"
#include "cuda/launch.h"

namespace voxops::cuda {
namespace {

constexpr int kTileSide = 64;
constexpr int64_t kShortestLine = 8;  // below this, most of a tile's threads would idle

template <class To, class From>
__device__ __forceinline__ To convert(From value) {
  if constexpr (std::is_same_v<From, To>) {
    return value;
  } else {
    return narrow<To>(widen(value));
  }
}

// Calls `visit(From{}, To{})`. Where nothing is converted, only the size matters.
template <class Visit>
void with_types(DType from, DType to, const Visit& visit) {
  if (from == to && size_of(to) == 2) return visit(uint16_t{}, uint16_t{});
  if (from == to && size_of(to) == 4) return visit(uint32_t{}, uint32_t{});
  if (from == to) return visit(uint64_t{}, uint64_t{});
  if (from == DType::kFloat16) return visit(Float16{}, float{});
  if (from == DType::kBFloat16) return visit(BFloat16{}, float{});
  to == DType::kFloat16 ? visit(float{}, Float16{}) : visit(float{}, BFloat16{});
}

struct Copy {
  ConstTable from;  // each as one batch element
  Table to;
  Condition when;
};

// Any layouts. Neighbouring threads take the direction in which `to` is the more nearly contiguous.
template <class From, class To>
__global__ void copy_elements(const __grid_constant__ Copy copy, bool along_rows, Divisor line) {
  if (!copy.when.holds()) return;
  for_each_item(copy.to.rows() * copy.to.columns(), [&](int64_t item) {
    const int64_t outer = item / line, inner = item % line;
    const int64_t row = along_rows ? outer : inner, column = along_rows ? inner : outer;
    *Row(copy.to, 0, row).template at<To>(column) =
        column < copy.from.columns()
            ? convert<To>(*Row(copy.from, 0, row).template at<From>(column))
            : To{};
  });
}

// A tile as it lies in global memory: `count` lines, each of `length` adjacent elements.
template <class T>
struct Lines {
  T* first;
  int64_t stride;
  int count;
  int length;

  // Moves the tile between here and shared memory, in the widest packs that its alignment allows.
  // `load` fills a pack and `store` empties it. Each takes (pack, address, line, position).
  template <class Load, class Store>
  __device__ __forceinline__ void move(const Load& load, const Store& store) const {
    const bool packed =
        reinterpret_cast<uintptr_t>(first) % kPackBytes == 0 && (stride | length) % kPacked<T> == 0;
    packed ? move_by<kPacked<T>>(load, store) : move_by<1>(load, store);
  }

  template <int kWidth, class Load, class Store>
  __device__ __forceinline__ void move_by(const Load& load, const Store& store) const {
    int shift = 0;  // 2^shift threads share a line
    while (kWidth << shift < length) ++shift;
    const int position = (thread_in_block() & ((1 << shift) - 1)) * kWidth, step = kBlock >> shift;
    if (position >= length) return;
    for (int top = thread_in_block() >> shift; top < count; top += kInFlight * step) {
      const auto for_each_pack = [&](const auto& visit) {
        for (int i = 0, line = top; i < kInFlight; ++i, line += step) {
          if (line < count) visit(i, first + top * stride + position + i * (step * stride), line);
        }
      };
      std::array<Pack<std::remove_const_t<T>, kWidth>, kInFlight> packs{};
      for_each_pack([&](int i, T* at, int line) { load(packs[i], at, line, position); });
      for_each_pack([&](int i, T* at, int line) { store(packs[i], at, line, position); });
    }
  }
};

// One table is contiguous along its rows, and the other along its columns. No tile crosses from one
// run of evenly spaced rows to the next.
struct Tiling {
  bool to_interleaved;
  int64_t run_length;
  Divisor along_run;
  Divisor across;
  int64_t count;
};

template <class From, class To>
__global__ void transpose_tiles(const __grid_constant__ Copy copy, Tiling tiles) {
  // An odd number of words to a line spreads each column over the banks.
  __shared__ std::array<std::array<To, kTileSide + (sizeof(To) == 2 ? 2 : 1)>, kTileSide> tile;
  if (!copy.when.holds()) return;
  for_each_task(tiles.count, [&](int64_t task) {
    const int64_t band = task / tiles.across, column = task % tiles.across * kTileSide;
    const int64_t in_run = band % tiles.along_run * kTileSide;
    const int64_t row = band / tiles.along_run * tiles.run_length + in_run;
    const auto lines_of = [&]<class T>(const auto& table, bool interleaved) {
      const auto side = [](int64_t left) {
        return static_cast<int>(left < kTileSide ? left : kTileSide);
      };
      const int rows = side(tiles.run_length - in_run), columns = side(table.columns() - column);
      auto* first = Row(table, 0, row).template at<T>(column);
      return interleaved ? Lines{first, table.row_stride(), rows, columns}
                         : Lines{first, table.column_stride(), columns, rows};
    };
    const auto from = lines_of.template operator()<From>(copy.from, !tiles.to_interleaved);
    const auto to = lines_of.template operator()<To>(copy.to, tiles.to_interleaved);

    from.move([]<int kWidth>(Pack<From, kWidth>& pack, const From* at, int,
                             int) { pack = load_pack<kWidth>(at); },
              [&]<int kWidth>(const Pack<From, kWidth>& pack, const From*, int line, int position) {
                for (int i = 0; i < kWidth; ++i) {
                  tile[line][position + i] = convert<To>(pack.values[i]);
                }
              });
    for (int line = from.count; line < to.length && thread_in_block() < kTileSide; ++line) {
      tile[line][thread_in_block()] = To{};
    }
    __syncthreads();
    to.move(
        [&]<int kWidth>(Pack<To, kWidth>& pack, To*, int line, int position) {
          for (int i = 0; i < kWidth; ++i) pack.values[i] = tile[position + i][line];
        },
        [](const auto& pack, To* at, int, int) { store_pack(at, pack); });
    __syncthreads();
  });
}

std::optional<Tiling> tiling_of(const ConstTable& from, const Table& to) {
  const int64_t run_length = std::gcd(from.run_length(), to.run_length());
  const int64_t along_run = ceil_div(run_length, kTileSide);
  const int64_t across = ceil_div(to.columns(), kTileSide);
  const bool to_interleaved = from.row_stride() == 1 && to.column_stride() == 1 &&
                              ceil_div(from.columns(), kTileSide) == across;
  const bool to_planar =
      from.column_stride() == 1 && to.row_stride() == 1 && from.columns() == to.columns();
  if (!(to_interleaved || to_planar) || std::min(run_length, to.columns()) < kShortestLine) {
    return std::nullopt;
  }
  return Tiling{to_interleaved, run_length, Divisor(along_run), Divisor(across),
                to.rows() / run_length * along_run * across};
}

}  // namespace

void copy_table(const ConstTable& from, const Table& to, const Context& context, Condition when) {
  if (to.elements() == 0) return;
  const Copy copy{from.as_one_batch(), to.as_one_batch(), when};
  with_types(from.dtype(), to.dtype(), [&]<class From, class To>(From, To) {
    if (const auto tiles = tiling_of(copy.from, copy.to)) {
      return launch(context, transpose_tiles<From, To>, tiles->count, copy, *tiles);
    }
    const bool along_rows = std::abs(to.column_stride()) < std::abs(copy.to.row_stride());
    launch(context, copy_elements<From, To>, blocks_for(to.elements()), copy, along_rows,
           Divisor(along_rows ? to.columns() : copy.to.rows()));
  });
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
    : table_(table), copy_(context, table.has_dense_rows() ? 0 : table.bytes()) {
  if (copy_.data() == nullptr) return;
  const View dense(copy_.data(), table.dtype(),
                   {table_.batches(), table_.rows(), table_.columns()});
  copy_table(table_, {dense, 2}, context);
  table_ = {dense, 2};
}

}  // namespace voxops::cuda
