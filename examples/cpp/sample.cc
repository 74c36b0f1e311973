// Samples a 3 x 3 x 3 volume at its centre and halfway to its right face.
#include <voxops/grid_sample3d.h>

#include <array>
#include <exception>
#include <iostream>
#include <numeric>

int main() try {
  std::array<float, 27> volume{};
  std::iota(volume.begin(), volume.end(), 1.0F);
  const std::array<float, 6> grid{0, 0, 0, 0.5F, 0, 0};
  std::array<float, 2> samples{};

  constexpr auto kFloat = voxops::DType::kFloat32;
  voxops::grid_sample3d({volume.data(), kFloat, {1, 1, 3, 3, 3}},
                        {grid.data(), kFloat, {1, 1, 1, 2, 3}}, {.align_corners = true},
                        {samples.data(), kFloat, {1, 1, 1, 1, 2}});
  std::cout << samples[0] << ' ' << samples[1] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
