#include "runtime/table.h"

#include "runtime/parallel.h"

namespace voxops {
namespace {

// Shorter runs do not repay a call of copy_matrix each.
constexpr int64_t kLongRun = 16;

template <class T>
void gather_singly(ConstMatrix from, std::span<const int64_t> offsets, int64_t columns, Matrix to) {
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

int64_t gather(const ConstTable& table, int64_t batch, std::span<const Range> runs, Range columns,
               Matrix to) {
  int64_t count = 0;
  for (const Range run : runs) count += run.size();
  if (count >= kLongRun * std::ssize(runs)) {
    for (const Range run : runs) {
      table.read(batch, run, columns, to);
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
    gather_singly<T>(table.at(batch, 0).from(0, columns.begin), {offsets.data(), next},
                     columns.size(), to);
  });
  return count;
}

void fill_zeros(const Table& table, const Context& context) {
  if (table.elements() == 0) return;
  const Pieces pieces{table.rows(), 4096};
  const Team team(context, table.elements());
  alignas(double) static constexpr std::array<std::byte, sizeof(double)> kZero{};  // in every type
  team.for_each(table.batches() * pieces.count(), [&](int64_t task, int /*member*/) {
    table.write(task / pieces.count(), pieces[task % pieces.count()], {0, table.columns()},
                {kZero.data(), table.dtype(), 0, 0});
  });
}

}  // namespace voxops
