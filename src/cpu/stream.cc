#include "cpu/stream.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/range.h"
#include "cpu/copy_matrix.h"
#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/stream.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::cpu::HWY_NAMESPACE {
namespace {

// Only whole cache lines are streamed: a partial one would go to memory in pieces.
void stream_lines(const uint8_t* from, int64_t bytes, uint8_t* to) {
  using D = hn::ScalableTag<uint8_t>;
  const auto head = std::min<int64_t>(-std::bit_cast<uintptr_t>(to) % kCacheLine, bytes);
  const int64_t tail = bytes - (bytes - head) % kCacheLine;
  copy_row(from, head, to);
  for (int64_t i = head; i < tail; i += kLanes<D>) {
    hn::Stream(hn::LoadU(D(), from + i), D(), to + i);
  }
  copy_row(from + tail, bytes - tail, to + tail);
}

}  // namespace
}  // namespace voxops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::cpu {
namespace {

constexpr int64_t kMaxStagedLines = 16;

// Below this, too much of each run falls in partial cache lines.
constexpr int64_t kShortestLineBytes = 512;

}  // namespace

bool is_resident([[maybe_unused]] const void* data, [[maybe_unused]] size_t bytes) {
  unsigned char state = 1;
#ifdef __linux__
  const uintptr_t page = getpagesize();
  const uintptr_t middle = (std::bit_cast<uintptr_t>(data) + bytes / 2) / page * page;
  mincore(std::bit_cast<void*>(middle), 1, &state);
#endif
  return (state & 1) != 0;
}

void stream_bytes(const void* from, int64_t bytes, void* to) {
  VOXOPS_DISPATCH(stream_lines)(static_cast<const uint8_t*>(from), bytes,
                                static_cast<uint8_t*>(to));
}

void stream_zeros(int64_t bytes, void* to) {
  static constexpr std::array<std::byte, kStageBytes> kZeros{};
  for (int64_t done = 0; done < bytes; done += kStageBytes) {
    stream_bytes(kZeros.data(), std::min(kStageBytes, bytes - done),
                 static_cast<std::byte*>(to) + done);
  }
}

void stream_matrix(ConstMatrix from, Matrix to, int64_t rows, int64_t columns) {
  if (rows == 1 || (columns > 1 && to.row_stride != 1)) {  // make the target column-major
    from = from.transposed();
    to = to.transposed();
    std::swap(rows, columns);
  }
  const int64_t size = size_of(to.dtype);
  const int64_t capacity = kStageBytes / size;
  const bool joined = to.column_stride == rows && rows <= capacity / kMaxStagedLines;
  if (to.row_stride != 1 || (!joined && rows * size < kShortestLineBytes)) {
    return copy_matrix(from, to, rows, columns);
  }

  if (from.dtype == to.dtype && from.row_stride == 1) {
    if (from.column_stride == rows && to.column_stride == rows) rows *= std::exchange(columns, 1);
    if (columns == 1 || !joined) {
      for (int64_t c = 0; c < columns; ++c) {
        stream_bytes(from.from(0, c).data, rows * size, to.from(0, c).data);
      }
      return;
    }
  }

  alignas(kCacheLine) std::array<std::byte, kStageBytes> stage;
  const Pieces lines{columns, joined ? capacity / rows / kMaxStagedLines * kMaxStagedLines
                                     : std::min(columns, kMaxStagedLines)};
  const Pieces stretches{rows, joined ? rows : capacity / lines.step / kCacheLine * kCacheLine};
  for (int64_t i = 0; i < stretches.count() * lines.count(); ++i) {
    const Range r = stretches[i / lines.count()];
    const Range c = lines[i % lines.count()];
    const Matrix staged{stage.data(), to.dtype, 1, r.size()};
    copy_matrix(from.from(r.begin, c.begin), staged, r.size(), c.size());
    const int64_t at_once = joined ? c.size() : 1;
    for (int64_t line = 0; line < c.size(); line += at_once) {
      stream_bytes(staged.from(0, line).data, at_once * r.size() * size,
                   to.from(r.begin, c.begin + line).data);
    }
  }
}

}  // namespace voxops::cpu
#endif
