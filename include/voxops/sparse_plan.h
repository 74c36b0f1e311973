// Which sites of a sparse grid a convolution writes, and which it reads for each: its rulebook.
//
// On each axis, tap r of output o reads the input at o * stride - padding + r * dilation. Taps are
// numbered with the last axis fastest, and samples never mix.
//
// Every size and step is below 2^31, and a kernel has at most 2^20 taps. There are fewer than
// 2^31 - 1 sites. A sample's number is below 2^31, and times the padded grid's cells below 2^62.
//
// On the CPU, a site outside its grid throws std::invalid_argument, which names its row. On CUDA it
// is left out. Memory and time follow the sites, never the grid.
#pragma once

#include <optional>

#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops {

// The active cells of a batch of grids, in any order.
struct Sites {
  ConstView coords;  // (N, 1 + axes), int32 or int64, with any strides: a sample, then its cell
  Dims shape;        // of one to four axes
};

// Each has a value for every axis.
struct SparseWindow {
  Dims kernel;
  Dims stride;
  Dims padding;
  Dims dilation;
};

// The cells of a grid of `shape` whose window holds an input, ascending, by sample first.
//
//   coords  (M, 1 + axes)  int32, contiguous: the first M of them. An input makes at most the
//                          product, over the axes, of ceil(kernel * gcd(stride, dilation) / stride)
//   total   (1)            int64: how many there are
void find_output_sites(const Sites& inputs, const SparseWindow& window, const Dims& shape,
                       const View& coords, const View& total, const Context& context = {});

// Both tables are int32 and contiguous, and hold -1 where there is no site.
//
//   sources  (taps, outputs)  the input that each output reads at each tap
//   targets  (taps, inputs)   the output that reads each input at each tap
//
// On the CPU a repeated site throws too. On CUDA the first of repeated inputs is the one read.
void link_sites(const Sites& inputs, const Sites& outputs, const SparseWindow& window,
                const View& sources, const std::optional<View>& targets,
                const Context& context = {});

}  // namespace voxops
