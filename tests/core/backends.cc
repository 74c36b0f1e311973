// The back ends that the kernel tests meet here: each instruction set of this machine.
#include "backends.h"

#include "runtime/isa.h"

namespace voxops::test {

std::vector<std::string_view> backends() { return available_isas(); }

Context select_backend(std::string_view name) {
  force_isa(name);
  return {};
}

}  // namespace voxops::test
