// A convolution between the sites that `link_sites` has linked:
//
//   output[o] = bias + the sum over taps t of weight[:, :, t] * features[sources[t, o]]
//
//   features  (N, Cin)            any float type
//   weight    (Cout, Cin, k...)   features' type; its last one to four axes are the taps
//   bias      (Cout)              features' type
//   sources   (taps, M)           int32, with a last stride of 1. One outside [0, N) is skipped
//   output    (M, Cout)           features' type
//
// The other views may have any strides. The features' gradient is the same convolution of the
// output's, through `targets`, with the weight's first two axes swapped.
//
// The two functions that multiply run on the CPU, and throw std::invalid_argument on CUDA. There,
// multiply the result of `gather_windows` with cuBLAS.
#pragma once

#include <optional>

#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops {

void sparse_conv(const ConstView& features, const ConstView& weight,
                 const std::optional<ConstView>& bias, const ConstView& sources, const View& output,
                 const Context& context = {});

// Overwrites the gradients that are given.
void sparse_conv_weight_backward(const ConstView& grad_output, const ConstView& features,
                                 const ConstView& sources, const std::optional<View>& grad_weight,
                                 const std::optional<View>& grad_bias, const Context& context = {});

// `windows` is (M, taps, Cin) and contiguous: features[sources[t, o]], or zeros.
void gather_windows(const ConstView& features, const ConstView& sources, const View& windows,
                    const Context& context = {});

}  // namespace voxops
