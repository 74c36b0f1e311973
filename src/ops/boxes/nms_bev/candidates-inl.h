// The boxes that a search has met, until there are enough to clip.
#if defined(VOXOPS_NMS_BEV_CANDIDATES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_NMS_BEV_CANDIDATES_INL_H
#undef VOXOPS_NMS_BEV_CANDIDATES_INL_H
#else
#define VOXOPS_NMS_BEV_CANDIDATES_INL_H
#endif

#include <array>
#include <bit>
#include <span>

#include "geometry/boxes/prisms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::boxes::nms_bev::HWY_NAMESPACE {

using namespace geometry::boxes::HWY_NAMESPACE;

// Compacts the few prisms that pass a cheap test into full vectors for the costly one.
// `visit(lanes, indices)` receives each, in order and at the latest in `finish`. Lanes past the
// last index are to be ignored.
template <class Visit>
class CandidateQueue {
 public:
  CandidateQueue(const Prisms& prisms, const Visit& visit) : prisms_(prisms), visit_(visit) {}

  HWY_INLINE void add(int64_t first, uint64_t bits) {
    for (; bits != 0; bits &= bits - 1) {
      waiting_[count_++] = first + std::countr_zero(bits);
      if (count_ == kLanes<Doubles>) finish();
    }
  }

  void finish() {
    if (count_ == 0) return;
    visit_(prisms_.at(waiting_.data()), std::span<const int64_t>(waiting_.data(), count_));
    count_ = 0;
  }

 private:
  const Prisms& prisms_;
  Visit visit_;
  std::array<int64_t, kLanes<Doubles>> waiting_{};
  int64_t count_ = 0;
};

}  // namespace voxops::ops::boxes::nms_bev::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
