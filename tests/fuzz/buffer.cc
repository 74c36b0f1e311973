#include "buffer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

#include "base/dtype.h"

// Loops over elements tell the fuzzer nothing, and watching them would take most of its time.
#ifdef __clang__
#define VOXOPS_UNWATCHED __attribute__((no_sanitize("address", "undefined", "coverage", "thread")))
#else
#define VOXOPS_UNWATCHED __attribute__((no_sanitize("address", "undefined", "thread")))
#endif

namespace voxops::fuzz {
namespace {

constexpr std::byte kUnwritten{0xA5};

enum class Spread : uint8_t { kEven, kLattice, kMostlyLow, kRising, kConstant };

struct Pattern {
  Values values;
  Spread spread;
  uint64_t extremes;  // in 256
  uint64_t state;

  VOXOPS_UNWATCHED uint64_t random() {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state >> 32;
  }

  VOXOPS_UNWATCHED double ordinary(double progress) {
    double share = static_cast<double>(random()) * 0x1p-32;
    if (spread == Spread::kLattice) share = static_cast<double>(random() % 8) / 8;
    if (spread == Spread::kMostlyLow) share *= share * share * share;
    if (spread == Spread::kRising) share = progress;
    if (spread == Spread::kConstant) share = 0.5;
    return values.low + share * (values.high - values.low);
  }
};

template <class T>
T extreme(Pattern& pattern) {
  const auto any = [&](const auto& options) { return options[pattern.random() % options.size()]; };
  if (pattern.random() % 8 == 0) {
    const uint64_t high_bits = pattern.random() << 32, bits = high_bits | pattern.random();
    std::array<std::byte, sizeof(T)> bytes;
    std::memcpy(bytes.data(), &bits, sizeof(T));
    return std::bit_cast<T>(bytes);
  }
  using Limits = std::numeric_limits<T>;
  if constexpr (sizeof(T) == 2) {  // infinity, NaN and the largest of each type, and the least
    const int magnitude = any(std::array{0x7C00, 0x7E00, 0x7BFF, 0x7F80, 0x7FC0, 0x7F7F, 1, 0});
    return std::bit_cast<T>(static_cast<uint16_t>(magnitude | any(std::array{0, 0x8000})));
  } else if constexpr (Limits::is_integer) {
    return static_cast<T>(
        any(std::array<int64_t, 7>{-1, -2, static_cast<int64_t>(pattern.values.high), Limits::min(),
                                   Limits::max(), int64_t{1} << 31, int64_t{1} << 32}));
  } else {
    const T magnitude = any(std::array<T, 11>{Limits::infinity(), Limits::quiet_NaN(),
                                              Limits::max(), Limits::denorm_min(), Limits::min(), 0,
                                              1, 0x1p24, 0x1p31, 0x1p63, 0x1p100});
    return pattern.random() % 2 == 0 ? magnitude : -magnitude;
  }
}

template <class T>
VOXOPS_UNWATCHED void fill_as(T* to, int64_t count, Pattern pattern) {
  for (int64_t i = 0; i < count; ++i) {
    const double value = pattern.ordinary(static_cast<double>(i) / static_cast<double>(count));
    if (pattern.values.counting) {
      to[i] = hwy::ConvertScalarTo<T>(i);
    } else if (pattern.random() % 256 < pattern.extremes) {
      to[i] = extreme<T>(pattern);
    } else if constexpr (std::is_integral_v<T>) {
      to[i] = static_cast<T>(static_cast<int64_t>(value));
    } else {
      to[i] = hwy::ConvertScalarTo<T>(value);
    }
  }
}

// With its sign left out, a NaN's bits are above these.
uint64_t infinity_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat16: return 0x7C00;
    case DType::kBFloat16: return 0x7F80;
    case DType::kFloat32: return uint64_t{0xFF} << 23;
    case DType::kFloat64: return uint64_t{0x7FF} << 52;
    default: return ~uint64_t{0};
  }
}

template <class Bits>
VOXOPS_UNWATCHED void take_line(Bits* written, const Bits* original, int64_t count, int64_t stride,
                                uint64_t infinity, uint64_t* to) {
  for (int64_t i = 0; i < count; ++i) {
    const Bits bits = written[i * stride];
    to[i] = static_cast<Bits>(bits << 1) >> 1 > infinity ? infinity + 1 : bits;
    written[i * stride] = original[i * stride];
  }
}

}  // namespace

double elements_of(const Dims& shape) {
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(std::max<int64_t>(size, 0));
  return count;
}

Dims contiguous_strides(const Dims& shape) { return View(nullptr, DType::kBool, shape).strides; }

Dims odd_strides(Draw& draw, const Dims& shape, bool may_repeat) {
  std::vector<int> inner_first(shape.rank());
  std::iota(inner_first.rbegin(), inner_first.rend(), 0);
  const int64_t order = shape.rank() < 3 ? 2 : draw.below(3);
  if (order < 2) {  // channels last, wherever the operator has them
    const auto channels = inner_first.end() - 2 - order;
    std::rotate(inner_first.begin(), channels, channels + 1);
  } else {
    for (int i = 1; i < shape.rank(); ++i) {
      std::swap(inner_first[i], inner_first[draw.below(i + 1)]);
    }
  }
  const bool dense = !draw.one_in(2);
  Dims strides = shape;
  int64_t stride = 1;
  for (const int axis : inner_first) {
    const int64_t quirk = dense ? 0 : draw.below(16);
    if (quirk == 8) stride *= 2;
    if (quirk == 9 || quirk == 10) stride += 1 + draw.below(3);
    strides[axis] = quirk == 11 || quirk == 12 ? -stride : stride;
    if (may_repeat && quirk >= 14) {
      strides[axis] = quirk == 14 ? 0 : 1;
    } else {
      stride *= std::max<int64_t>(shape[axis], 1);
    }
  }
  return strides;
}

Buffer::Buffer(DType dtype, const Dims& shape, const Dims& strides, int64_t lead)
    : view_(nullptr, dtype, shape, strides) {
  if (elements_of(shape) == 0) return;
  int64_t before = lead, after = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    (strides[axis] < 0 ? before : after) += (shape[axis] - 1) * std::abs(strides[axis]);
  }
  original_.resize((before + after) * size_of(dtype));
  std::memset(original_.data(), static_cast<int>(kUnwritten), original_.size());
  bytes_ = original_;
  view_.data = bytes_.data() + before * size_of(dtype);
}

void Buffer::fill(Draw& draw, Values values, bool tame) {
  const Pattern pattern{{values.low, std::min(values.high, 0x1p50), values.counting},
                        draw.among({Spread::kEven, Spread::kEven, Spread::kLattice,
                                    Spread::kMostlyLow, Spread::kRising, Spread::kConstant}),
                        tame || !draw.one_in(3) ? 0 : draw.among<uint64_t>({1, 16, 128, 256}),
                        static_cast<uint64_t>(draw.below(256))};
  const auto fill_with = [&]<class T>(T) {
    fill_as(reinterpret_cast<T*>(bytes_.data()), std::ssize(bytes_) / sizeof(T), pattern);
  };
  if (view_.dtype <= DType::kFloat64) with_float_type(view_.dtype, fill_with);
  if (view_.dtype == DType::kInt32 || view_.dtype == DType::kInt64) {
    with_index_type(view_.dtype, fill_with);
  }
  original_ = bytes_;
}

void Buffer::fill_with_offsets(Draw& draw, int64_t total) {
  if (view_.shape.rank() != 1 || (view_.dtype != DType::kInt32 && view_.dtype != DType::kInt64)) {
    return;
  }
  Pattern pattern{{0, 1}, Spread::kEven, 0, static_cast<uint64_t>(draw.below(256))};
  const int64_t count = view_.shape[0], empty_in_four = draw.among({0, 0, 1, 3});
  with_index_type(view_.dtype, [&]<class T>(T) {
    for (int64_t i = 0, offset = 0; i < count; ++i) {
      static_cast<T*>(view_.data)[i * view_.strides[0]] =
          static_cast<T>(i + 1 < count ? offset : total);
      const int64_t even_share = (total - offset) / std::max<int64_t>(count - 1 - i, 2);
      if (even_share == 0 || std::cmp_less(pattern.random() % 4, empty_in_four)) continue;
      offset += 1 + static_cast<int64_t>(pattern.random()) % (2 * even_share - 1);
    }
  });
  original_ = bytes_;
}

bool Buffer::is_unchanged() const {
  return bytes_.empty() || std::memcmp(bytes_.data(), original_.data(), bytes_.size()) == 0;
}

std::vector<uint64_t> Buffer::take_results() {
  if (!writable_ || bytes_.empty()) return {};
  std::vector<uint64_t> results(static_cast<size_t>(elements_of(view_.shape)));
  const Dims &shape = view_.shape, &strides = view_.strides;
  const int longest = static_cast<int>(std::ranges::max_element(shape) - shape.begin());
  const int64_t length = std::max<int64_t>(shape[longest], 1), size = size_of(view_.dtype);
  for (int64_t line = 0; line < std::ssize(results) / length; ++line) {
    int64_t offset = static_cast<std::byte*>(view_.data) - bytes_.data(), rest = line;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (axis == longest) continue;
      offset += rest % shape[axis] * strides[axis] * size;
      rest /= shape[axis];
    }
    const auto take = [&]<class Bits>(Bits) {
      take_line(reinterpret_cast<Bits*>(&bytes_[offset]),
                reinterpret_cast<const Bits*>(&original_[offset]), length, strides[longest],
                infinity_of(view_.dtype), &results[line * length]);
    };
    if (size == 1) take(uint8_t{});
    if (size == 2) take(uint16_t{});
    if (size == 4) take(uint32_t{});
    if (size == 8) take(uint64_t{});
  }
  return results;
}

}  // namespace voxops::fuzz
