// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include <cstdint>

#include "base/check.h"
#include "ops/sparse/sparse_plan/lattice.h"
#include "tensor/table.h"
#include "voxops/context.h"

namespace voxops::ops::sparse::sparse_plan {

struct NewSites {
  int32_t* coords;
  int64_t room;  // in `coords`
  int64_t* total;
};

struct Links {
  ConstTable inputs;
  ConstTable outputs;
  bool same_keys;  // the two are one list of sites, and there is no stride
  int32_t* sources;
  int32_t* targets;  // or null
};

// The CPU's kernels check the sites as they read them, before they write anything.

void sites_on_cpu(const Lattice& lattice, const ConstTable& inputs, const NewSites& to,
                  const Check& check, const Context& context);
void sites_on_cuda(const Lattice& lattice, const ConstTable& inputs, const NewSites& to,
                   const Context& context);

void link_on_cpu(const Lattice& lattice, const Links& links, const Check& check,
                 const Context& context);
void link_on_cuda(const Lattice& lattice, const Links& links, const Context& context);

}  // namespace voxops::ops::sparse::sparse_plan
