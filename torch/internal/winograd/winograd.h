// Convolution by minimal filtering (Lavin and Gray, "Fast Algorithms for Convolutional
// Neural Networks"), for 3×3 and 5×5 kernels at stride 1 with same padding, in fp32.
//
// A tile d of 6×6 pixels gives the outputs Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A for 36 multiplications
// a pair of channels: 4×4 outputs of a 3×3 kernel g, which would take 144, or 2×2 of a 5×5, 100.
#pragma once

#include <cstdint>

namespace winograd {

constexpr int64_t side = 6, points = side * side;  // of a tile
constexpr int64_t rows = 6;                        // the tiles that are multiplied at once

constexpr int64_t ceil_div(int64_t n, int64_t d) { return (n + d - 1) / d; }

// The sizes of one convolution. Images are channels-last, with a multiple of 8 channels.
struct Shape {
  int64_t height, width, in, out, kernel;

  int64_t step() const { return side + 1 - kernel; }
  int64_t tiles() const { return ceil_div(height, step()) * ceil_div(width, step()); }  // of one image
  int64_t panel() const;  // the output channels that are multiplied at once, which divide out
  int64_t filter_floats() const { return points * (in * out + 16); }

  // The floats at one point of some tiles. The spare line keeps points out of each other's cache sets.
  int64_t plane(int64_t tiles, int64_t channels) const { return ceil_div(tiles, rows) * rows * channels + 16; }
  int64_t scratch_floats(int64_t tiles) const { return points * (plane(tiles, in) + plane(tiles, out)); }
};

// Writes one panel of G g Gᵀ. The weight is out × in × kernel × kernel. For the adjoint of
// a convolution it is that convolution's: in × out, and read half turned round.
void transform_filters(const Shape& shape, const float* weight, bool adjoint, int64_t panel_index, float* filters);

// The buffers of one convolution: y = conv(x) + bias + addend, then ReLU if asked.
struct Operands {
  const float *x, *filters, *bias, *addend;  // the last two may be null
  bool relu;
  float* y;
};

// Computes some consecutive tiles, counted through the whole batch.
void convolve(const Shape& shape, const Operands& operands, int64_t first_tile, int64_t tiles, float* scratch);

}  // namespace winograd
