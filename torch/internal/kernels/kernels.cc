// Compiles the kernels once for each instruction set, and chooses among them.
#include "kernels.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#ifdef __x86_64__
#include <immintrin.h>
#define TARGET(features) __attribute__((target(features)))
#define HAS(feature) __builtin_cpu_supports(feature)
#else
#define TARGET(features)
#define HAS(feature) false
#endif
#define INLINE VECTORISED __attribute__((always_inline)) inline
#define UNROLLED _Pragma("GCC unroll 16")

namespace kernels {
namespace {

constexpr int64_t ceil_div(int64_t n, int64_t d) { return (n + d - 1) / d; }

// The caller checks that the processor has the instructions.

namespace avx2 {
#define VECTORISED TARGET("avx2,fma")
constexpr int64_t lanes = 8, registers = 16;
#include "fp32.h"
#undef VECTORISED
}  // namespace avx2

namespace avx512 {
#define VECTORISED TARGET("avx512f,fma")
constexpr int64_t lanes = 16, registers = 32;
#include "fp32.h"
#undef VECTORISED
}  // namespace avx512

#ifdef __x86_64__
namespace bf16 {
#define VECTORISED TARGET("avx512f,avx512bf16,fma")
constexpr int64_t lanes = 16, registers = 32;
#include "bf16.h"
}  // namespace bf16
#endif

bool wide(const Images& images) { return HAS("avx512f") && (images.channels % avx512::lanes == 0 || images.channels < avx2::lanes); }

}  // namespace

bool available() { return HAS("avx2") && HAS("fma"); }

bool Conv::suits_winograd() const {
  if ((kernel != 3 && kernel != 5) || stride != 1 || dilation != 1 || padding != kernel / 2 || (in.channels | out.channels) % 8 != 0) return false;
  const int64_t products = avx2::with_scheme(*this, [&]<class S>(S) { return S::side * S::side * avx2::Tiling(*this, S::step).each; });
  return 3 * products <= 2 * in.height * in.width * kernel * kernel;
}

void convolve(const Conv& conv, const float* x, const float* weight, const Output<float>& output) {
  if (conv.suits_winograd()) {
    (wide(conv.in) && wide(conv.out) ? avx512::winograd : avx2::winograd)(conv, x, weight, output);
  } else {
    (wide(conv.out.channels < avx2::lanes ? conv.in : conv.out) ? avx512::direct : avx2::direct)(conv, x, weight, output);
  }
}

void convolve(const Conv& conv, const uint16_t* x, const uint16_t* weight, const Output<uint16_t>& output) {
#ifdef __x86_64__
  bf16::direct(conv, x, weight, output);
#endif
}

void weight_gradient(const Conv& conv, const float* x, const float* g, float* by_weight) {
  (wide(conv.in) && wide(conv.out) ? avx512::winograd_gradient : avx2::winograd_gradient)(conv, x, g, by_weight);
}

void moments(const Images& images, const float* x, float* mean, float* variance) {
  (wide(images) ? avx512::moments : avx2::moments)(images, x, mean, variance);
}

void normalise(const Images& images, const float* x, const float* mean, const float* scale, const Output<float>& output) {
  (wide(images) ? avx512::normalise : avx2::normalise)(images, x, mean, scale, output);
}

}  // namespace kernels
