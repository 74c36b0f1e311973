// The back ends that the kernel tests meet here: each instruction set of this machine.
#include "backends.h"

#include "cpu/isa.h"

namespace voxops::test {

std::vector<std::string_view> backends() { return cpu::available_isas(); }

Context select_backend(std::string_view name) {
  cpu::force_isa(name);
  return {};
}

int64_t guard_bytes() {
#ifdef __SANITIZE_ADDRESS__
  return 0;
#else
  return 64;
#endif
}

}  // namespace voxops::test
