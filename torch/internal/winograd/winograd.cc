#include "winograd.h"

#include <array>
#include <utility>

#ifdef __x86_64__
#define TARGET(features) __attribute__((target(features)))
#define HAS_AVX512 (__builtin_cpu_supports("avx512f"))
#else
#define TARGET(features)
#define HAS_AVX512 false
#endif
#define INLINE VECTORISED __attribute__((always_inline)) inline
#define UNROLLED _Pragma("GCC unroll 6")

namespace winograd {
namespace {

// Where a tile's first output lies.
struct Place {
  int64_t image, top, left;

  Place(const Shape& s, int64_t tile) {
    int64_t across = ceil_div(s.width, s.step()), within = tile % s.tiles();
    image = tile / s.tiles(), top = within / across * s.step(), left = within % across * s.step();
  }

  // The number of a pixel in the batch, or −1 outside the image.
  int64_t pixel(const Shape& s, int64_t down, int64_t right) const {
    int64_t y = top + down, x = left + right;
    return y < 0 || y >= s.height || x < 0 || x >= s.width ? -1 : (image * s.height + y) * s.width + x;
  }
};

namespace avx2 {  // the caller checks that the processor has it
#define VECTORISED TARGET("avx2,fma")
constexpr int64_t lanes = 8;
#include "kernel.h"
#undef VECTORISED
}  // namespace avx2

namespace avx512 {
#define VECTORISED TARGET("avx512f,fma")
constexpr int64_t lanes = 16;
#include "kernel.h"
}  // namespace avx512

bool wide(const Shape& s) { return HAS_AVX512 && s.in % avx512::lanes == 0 && s.out % avx512::lanes == 0; }

}  // namespace

// AVX-512 has 32 registers for the sums of rows × vectors, and AVX2 has 16.
int64_t Shape::panel() const {
  int64_t lanes = wide(*this) ? avx512::lanes : avx2::lanes, vectors = wide(*this) ? 4 : 2;
  while (out % (vectors * lanes) != 0) vectors--;
  return vectors * lanes;
}

void transform_filters(const Shape& shape, const float* weight, bool adjoint, int64_t panel_index, float* filters) {
  (wide(shape) ? avx512::transform_filters : avx2::transform_filters)(shape, weight, adjoint, panel_index, filters);
}

void convolve(const Shape& shape, const Operands& operands, int64_t first_tile, int64_t tiles, float* scratch) {
  (wide(shape) ? avx512::convolve : avx2::convolve)(shape, operands, first_tile, tiles, scratch);
}

}  // namespace winograd
