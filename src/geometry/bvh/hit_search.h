// A search for the first points, by index, inside each region of their cloud.
#pragma once

#include <cstdint>

#include "tensor/clouds.h"

namespace voxops::geometry::bvh {

struct HitSearch {
  Clouds points;
  Clouds regions;    // a row of fields for each ball or box
  int64_t* counts;   // how many of each region's slots are filled
  int64_t* indices;  // (regions, slots)
  int64_t slots;
};

}  // namespace voxops::geometry::bvh
