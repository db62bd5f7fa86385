// A direct transposed convolution in float64, with the channels last.
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>

#include "parallel.h"

namespace {

using at::Tensor;

constexpr int lanes = 4, together = 4;  // channels in a vector, and images that share each load of the weights
typedef double Vector __attribute__((vector_size(8 * lanes), aligned(8), may_alias));

struct Problem {
  const double *y, *weight;  // images × height × width × out; kernel × kernel × out × padded
  double* x;                 // images × rows × columns × in
  int64_t images, height, width, out, in, padded, kernel, stride, dilation, top, left, rows, columns;
};

// Fills so many vectors of channels, from the given one on, of a few images.
template <int vectors>
__attribute__((always_inline)) inline void fill(const Problem& p, int64_t first, int64_t channel) {
  int64_t image[together];
  for (int i = 0; i < together; i++) image[i] = std::min(first + i, p.images - 1);  // The last may be done twice.
  for (int64_t row = 0; row < p.rows; row++) {
    for (int64_t column = 0; column < p.columns; column++) {
      Vector sum[together][vectors] = {};
      for (int ky = 0; ky < p.kernel; ky++) {
        int dy = p.top + row - ky * p.dilation, stride = p.stride;
        if (dy < 0 || dy % stride || dy / stride >= p.height) continue;
        for (int kx = 0; kx < p.kernel; kx++) {
          int dx = p.left + column - kx * p.dilation;
          if (dx < 0 || dx % stride || dx / stride >= p.width) continue;
          const double* y = p.y + (dy / stride * p.width + dx / stride) * p.out;
          const double* weight = p.weight + (ky * p.kernel + kx) * p.out * p.padded + channel;
          for (int64_t o = 0; o < p.out; o++, weight += p.padded) {
#pragma GCC unroll 4
            for (int i = 0; i < together; i++) {
              double value = y[image[i] * p.height * p.width * p.out + o];
#pragma GCC unroll 2
              for (int v = 0; v < vectors; v++) sum[i][v] += value * reinterpret_cast<const Vector*>(weight)[v];
            }
          }
        }
      }
#pragma GCC unroll 4
      for (int i = 0; i < together; i++) {
        double* x = p.x + ((image[i] * p.rows + row) * p.columns + column) * p.in + channel;
#pragma GCC unroll 2
        for (int v = 0; v < vectors; v++) {
          Vector result = sum[i][v];
          if (int64_t left = p.in - channel - v * lanes; left >= lanes) {
            reinterpret_cast<Vector*>(x)[v] = result;
          } else {
            for (int lane = 0; lane < left; lane++) x[v * lanes + lane] = result[lane];
          }
        }
      }
    }
  }
}

#ifdef __x86_64__
__attribute__((target_clones("fma", "default")))
#endif
void fill_images(const Problem& p, int64_t first) {
  int64_t channel = 0;
  for (; channel + lanes < p.in; channel += 2 * lanes) fill<2>(p, first, channel);
  if (channel < p.in) fill<1>(p, first, channel);
}

// Returns a window (top, left, rows, columns) of conv_transpose2d(y, weight) with no padding. It has no gradient.
Tensor conv_adjoint(const Tensor& y, const Tensor& weight, int64_t stride, int64_t dilation, int64_t groups, at::IntArrayRef window) {
  TORCH_CHECK(y.dim() == 4 && weight.dim() == 4 && y.size(1) == weight.size(0) && weight.size(2) == weight.size(3) && window.size() == 4 &&
                  std::min(stride, dilation) > 0,
              "values of shape ", y.sizes(), " do not fit a square weight of shape ", weight.sizes());
  if (!y.is_cpu() || y.scalar_type() != at::kDouble || groups != 1) {
    return at::conv_transpose2d(y, weight, {}, stride, 0, 0, groups, dilation).narrow(2, window[0], window[2]).narrow(3, window[1], window[3]);
  }
  int64_t in = weight.size(1), padded = (in + lanes - 1) / lanes * lanes;
  Tensor from = y.permute({0, 2, 3, 1}).contiguous(), taps = at::constant_pad_nd(weight.permute({2, 3, 0, 1}), {0, padded - in}).contiguous();
  Tensor x = at::empty({y.size(0), window[2], window[3], in}, y.options());
  Problem p{from.const_data_ptr<double>(), taps.const_data_ptr<double>(), x.data_ptr<double>(), y.size(0), y.size(2), y.size(3), y.size(1),
            in, padded, weight.size(2), stride, dilation, window[0], window[1], window[2], window[3]};
  parallel((p.images + together - 1) / together, [&](int64_t i) { fill_images(p, i * together); });
  return x.permute({0, 3, 1, 2});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(advgap, library) {
  library.def("conv_adjoint(Tensor y, Tensor weight, int stride, int dilation, int groups, int[] window) -> Tensor", &conv_adjoint);
}
