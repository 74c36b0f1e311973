#include "cpu/isa.h"
#include "ops/points/knn/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/points/knn/cpu.cc"
#include <hwy/foreach_target.h>

#include "ops/points/knn/by_products-inl.h"
#include "ops/points/knn/by_tree-inl.h"

#if HWY_ONCE
namespace voxops::ops::points::knn {

void search_on_cpu(const Search& search, const Context& context) {
  with_float_type(search.distances.dtype(), [&]<class T>(T) {
    const auto find = search.dimensions() <= 3 ? VOXOPS_DISPATCH(search_by_tree<T>)
                                               : VOXOPS_DISPATCH(search_by_products<T>);
    find(search, context);
  });
}

}  // namespace voxops::ops::points::knn
#endif
