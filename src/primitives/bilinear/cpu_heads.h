// How the CPU's kernels share out the heads, which are counted through the whole batch.
#pragma once

#include <cstdint>

#include "cpu/dense_rows.h"
#include "cpu/team.h"
#include "primitives/bilinear/bilinear.h"

namespace voxops::primitives::bilinear {

inline cpu::Team team_for(const Sizes& n, const Context& context) {
  return {context, capped_product({n.all_heads() * n.queries * n.samples, 8 + n.channels() / 2})};
}

// A head's pixels lie a whole row of heads apart, so they fill only a few of each cache's sets. If
// each is used often, it pays for a thread to work on a dense copy of its own.
inline bool worth_copying(const Sizes& n) {
  constexpr int64_t kUses = 8;
  return n.heads > 1 && 4 * n.queries * n.samples >= kUses * n.rows;
}

// Pixels that are seldom used come from memory, so all of a sum's are asked for at once.
inline bool worth_prefetching(const Sizes& n) {
  constexpr int64_t kUses = 16;
  return n.samples > 1 && 4 * n.queries * n.samples < kUses * n.rows;
}

// The part of `gradients_on_cpu` that writes `wanted.rows`.
void spread_on_cpu(const Job& job, const cpu::DenseRows& grads, const Gradients& wanted,
                   const Context& context);

}  // namespace voxops::primitives::bilinear
