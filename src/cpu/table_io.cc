#include "cpu/table_io.h"

#include "cpu/team.h"

namespace voxops::cpu {
namespace {

// Shorter runs do not repay a call of copy_matrix each.
constexpr int64_t kLongRun = 16;

template <class T>
void gather_elements(ConstMatrix from, std::span<const int64_t> offsets, int64_t columns,
                     Matrix to) {
  std::array<T, kMaxGatheredRows * kMaxGatheredColumns> lines;
  // A column at a time: channels-first rows then make one stream rather than one per channel.
  for (int64_t column = 0; column < columns; ++column) {
    const T* source = static_cast<const T*>(from.data) + column * from.column_stride;
    T* line = &lines[column * kMaxGatheredRows];
    for (const int64_t offset : offsets) *line++ = source[offset];
  }
  copy_matrix(column_major(lines.data(), kMaxGatheredRows), to, std::ssize(offsets), columns);
}

}  // namespace

int64_t gather_tile(const ConstTable& table, int64_t batch, std::span<const Range> runs,
                    Range columns, Matrix to) {
  int64_t count = 0;
  for (const Range run : runs) count += run.size();
  if (count >= kLongRun * std::ssize(runs)) {
    for (const Range run : runs) {
      read_tile(table, batch, run, columns, to);
      to = to.from(run.size(), 0);
    }
    return count;
  }
  std::array<int64_t, kMaxGatheredRows> offsets;
  int64_t* next = offsets.data();
  for (const Range run : runs) {
    for (int64_t row = run.begin; row < run.end; ++row) *next++ = table.offset_of(row);
  }
  with_float_type(table.dtype(), [&]<class T>(T) {
    gather_elements<T>(table.at(batch, 0).from(0, columns.begin), {offsets.data(), next},
                       columns.size(), to);
  });
  return count;
}

void read_indices(const ConstTable& table, int64_t batch, Range rows, int64_t* to) {
  table.for_each_run(batch, rows, [&](ConstMatrix from, Range run) {
    with_index_type(from.dtype, [&]<class Index>(Index) {
      const auto* index = static_cast<const Index*>(from.data);
      for (int64_t i = 0; i < run.size(); ++i) *to++ = index[i * from.row_stride];
    });
  });
}

std::span<const int64_t> indices_as_int64(const ConstTable& table, int64_t batch, Range rows,
                                          int64_t* buffer) {
  const auto count = static_cast<size_t>(rows.size());
  if (table.dtype() == DType::kInt64 && table.is_planar()) {
    return {static_cast<const int64_t*>(table.at(batch, rows.begin).data), count};
  }
  read_indices(table, batch, rows, buffer);
  return {buffer, count};
}

void pack_table(const ConstTable& table, Matrix first, const Context& context) {
  const Pieces pieces{table.rows(), first.row_stride == 1 ? 1024 : 256};
  const Team team(context, 2 * table.elements());
  team.for_each(table.batches() * pieces.count(), [&](int64_t task, int /*thread*/) {
    const int64_t batch = task / pieces.count();
    const Range rows = pieces[task % pieces.count()];
    Matrix to = first.from(rows.begin, 0);
    to.data = advance(to.data, to.dtype, batch * table.rows() * table.columns());
    read_tile(table, batch, rows, {0, table.columns()}, to);
  });
}

void fill_zeros(const Table& table, const Context& context) {
  if (table.elements() == 0) return;
  const bool dense_per_batch = table.is_planar() || table.is_interleaved();
  const bool streamed = dense_per_batch && worth_streaming_in_order(table.data(), table.bytes());
  const Pieces pieces = dense_per_batch ? Pieces{table.bytes() / table.batches(), 1 << 18}
                                        : Pieces{table.rows(), 4096};
  const Team team(context, table.elements() / 4);
  team.for_each(table.batches() * pieces.count(), [&](int64_t task, int /*thread*/) {
    const int64_t batch = task / pieces.count();
    const Range piece = pieces[task % pieces.count()];
    if (!dense_per_batch) {
      alignas(double) constexpr std::array<std::byte, sizeof(double)> kZero{};  // in every type
      return write_tile(table, batch, piece, {0, table.columns()},
                        {kZero.data(), table.dtype(), 0, 0});
    }
    auto* to = static_cast<std::byte*>(table.at(batch, 0).data) + piece.begin;
    if (streamed) return stream_zeros(piece.size(), to);
    std::fill_n(to, piece.size(), std::byte{0});
  });
}

}  // namespace voxops::cpu
