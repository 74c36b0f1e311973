// Adds a tile's gradients to the voxels of one slab.
#if defined(VOXOPS_GRID_SAMPLE3D_SCATTER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_GRID_SAMPLE3D_SCATTER_INL_H
#undef VOXOPS_GRID_SAMPLE3D_SCATTER_INL_H
#else
#define VOXOPS_GRID_SAMPLE3D_SCATTER_INL_H
#endif

#include <algorithm>
#include <array>

#include "cpu/lookahead.h"
#include "ops/sampling/grid_sample3d/slabs.h"
#include "ops/sampling/grid_sample3d/taps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE {

// The part of the volume that a task owns, held channels-last at `sums`.
template <class R>
struct Slab {
  R* sums;
  Xyz origin;
  Xyz size;
};

// Taps that are dropped, or belong to another slab, are added to dummy voxels before `sums`, which
// saves a branch. There is one for each tap, so that those additions do not wait for each other.
template <int K>
constexpr int kDummyVoxels = K * K * K;

// `grads` has a row of kWidth channels per sample. Unless `touched` is null, each voxel that is
// added to is listed there, for whole vectors of samples; returns the end of that list. `meanwhile`
// takes a step for each vector.
template <int64_t kWidth, class R, int K>
int32_t* scatter(const Taps<R, K>& taps, const R* grads, int64_t count, const Slab<R> slab,
                 int32_t* touched, std::array<Lookahead, 2> meanwhile) {
  using D = hn::ScalableTag<R>;
  using I = Int32s<D>;
  using Channels = hn::CappedTag<R, kWidth>;
  const D d;
  const I ints;
  constexpr int kTaps = K * K * K;
  const Xyz stride{1, slab.size[0], slab.size[0] * slab.size[1]};

  for (int64_t first = 0; first < count; first += kLanes<D>) {
    for (Lookahead& tile : meanwhile) tile.step();
    std::array<std::array<hn::Vec<I>, K>, 3> offset;
    for (int axis = 0; axis < 3; ++axis) {
      for (int k = 0; k < K; ++k) {
        const auto index = hn::Load(ints, &taps[axis].index[k][first]) -
                           hn::Set(ints, static_cast<int32_t>(slab.origin[axis]));
        const auto owned =
            hn::AndNot(hn::Lt(index, hn::Zero(ints)),
                       hn::Lt(index, hn::Set(ints, static_cast<int32_t>(slab.size[axis]))));
        offset[axis][k] =
            hn::IfThenElse(owned, index * hn::Set(ints, static_cast<int32_t>(stride[axis])),
                           hn::Set(ints, -kMaxSlabVoxels));
      }
    }
    alignas(64) std::array<std::array<int32_t, kLanes<D>>, kTaps> voxel;
    alignas(64) std::array<std::array<R, kLanes<D>>, kTaps> weight;
    HWY_UNROLL(8)
    for (int tap = 0; tap < kTaps; ++tap) {
      const int x = tap % K, y = tap / K % K, z = tap / (K * K);
      hn::Store(hn::Max(offset[2][z] + offset[1][y] + offset[0][x], hn::Set(ints, -1 - tap)), ints,
                voxel[tap].data());
      const auto product = K == 1 ? hn::Set(d, 1)
                                  : hn::Load(d, &taps[2].weight[z][first]) *
                                        hn::Load(d, &taps[1].weight[y][first]) *
                                        hn::Load(d, &taps[0].weight[x][first]);
      hn::Store(product, d, weight[tap].data());
    }

    if (touched != nullptr) {
      for (const auto& lanes : voxel) touched = std::ranges::copy(lanes, touched).out;
    }

    for (int64_t lane = 0; lane < std::min(kLanes<D>, count - first); ++lane) {
      // A smooth grid comes to the next row of voxels a row of samples later.
      for (int z = 1; z <= K && lane * kWidth % kMinBlock == 0; ++z) {
        __builtin_prefetch(slab.sums + (voxel[z * K * K - 1][lane] + stride[1]) * kWidth);
      }
      std::array<hn::Vec<Channels>, kWidth / kLanes<Channels>> grad;
      for (size_t v = 0; v < grad.size(); ++v) {
        grad[v] = hn::Load(Channels(), grads + (first + lane) * kWidth + v * kLanes<Channels>);
      }
      HWY_UNROLL(8)
      for (int tap = 0; tap < kTaps; ++tap) {
        const auto factor = hn::Set(Channels(), weight[tap][lane]);
        R* sums = slab.sums + voxel[tap][lane] * kWidth;
        for (size_t v = 0; v < grad.size(); ++v, sums += kLanes<Channels>) {
          hn::Store(hn::MulAdd(factor, grad[v], hn::Load(Channels(), sums)), Channels(), sums);
        }
      }
    }
  }
  return touched;
}

}  // namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
