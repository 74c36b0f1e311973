#include "cpu/isa.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace voxops::cpu {
namespace {

#if HWY_ARCH_X86
constexpr std::array<std::string_view, 3> kNames{"sse2", "avx2", "avx512"};

std::array<bool, 3> find_usable() {
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
  const bool avx512 = __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  constexpr int64_t kBuilt = HWY_TARGETS;
  return {(kBuilt & HWY_SSE2) != 0, (kBuilt & HWY_AVX2) != 0 && avx2,
          (kBuilt & HWY_AVX3) != 0 && avx2 && avx512};
}
#else
constexpr std::array<std::string_view, 1> kNames{"neon"};

std::array<bool, 1> find_usable() { return {true}; }
#endif

size_t slot_of(std::string_view name) {
  const auto available = available_isas();
  if (std::ranges::find(available, name) == available.end()) {
    std::string message = "VOXOPS_ISA must name an instruction set of this machine (";
    for (const auto isa : available) {
      message.append(isa).append(isa == available.back() ? ")" : ", ");
    }
    throw std::invalid_argument(message.append(", got '").append(name).append("'"));
  }
  return std::ranges::find(kNames, name) - kNames.begin();
}

std::atomic<size_t>& slot() {
  static std::atomic<size_t> active = [] {
    const char* forced = std::getenv("VOXOPS_ISA");
    return slot_of(forced != nullptr && *forced != '\0' ? forced : available_isas().back());
  }();
  return active;
}

}  // namespace

std::vector<std::string_view> available_isas() {
  const auto usable = find_usable();
  std::vector<std::string_view> names;
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (usable[i]) names.push_back(kNames[i]);
  }
  return names;
}

std::string_view active_isa() { return kNames[active_isa_slot()]; }

void force_isa(std::string_view name) { slot() = slot_of(name); }

size_t active_isa_slot() { return slot().load(std::memory_order_relaxed); }

}  // namespace voxops::cpu
