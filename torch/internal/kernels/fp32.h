// All the kernels, on values in fp32. kernels.cc includes it once for each instruction set.
#include "lanes.h"

using Value = float;
constexpr int64_t packed = 1;  // the values that a lane multiplies at once

INLINE Lanes multiply_add(Lanes sums, const float* v, Lanes u) { return sums + *v * u; }

template <std::size_t... lane>
INLINE Lanes gather(const float* p, int64_t stride, std::index_sequence<lane...>) {
  return stride == 1 ? load(p) : Lanes{p[lane * stride]...};
}

// Returns the weights from an input to consecutive outputs.
INLINE Lanes gather(const float* weight, int64_t /*next_in*/, int64_t next_out) { return gather(weight, next_out, each_lane); }

#include "activation.h"
#include "product.h"
#include "direct.h"
#include "depthwise.h"
#include "norm.h"
#include "schemes.h"
#include "winograd.h"
#include "winograd_gradient.h"
