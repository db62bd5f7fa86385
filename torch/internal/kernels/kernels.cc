// Compiles the kernels once for each instruction set, and chooses among them.
#include "kernels.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>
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
#define UNROLLED _Pragma("GCC unroll 32")

namespace kernels {
namespace {

constexpr int64_t ceil_div(int64_t n, int64_t d) { return (n + d - 1) / d; }

Filters allocate_filters(int64_t floats) { return {allocate(floats), floats}; }

// Returns the thread's own memory, which is aligned to a cache line and lasts until the next call.
float* scratch(size_t floats) {
  thread_local std::vector<float> memory;
  memory.resize(std::max(memory.size(), floats + 16));
  return memory.data() + -reinterpret_cast<uintptr_t>(memory.data()) % 64 / sizeof(float);
}

// A way to convolve, and the form of the weight that it reads.
struct Method {
  Filters (*filters)(const Conv&, const float*);
  void (*convolve)(const Conv&, const Input<float>&, const float*, const Output<float>&);
};

// The caller checks that the CPU has the instructions.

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

// libtorch's own variable keeps these kernels to AVX2 too.
bool has_avx512() {
  static const char* const limit = std::getenv("ATEN_CPU_CAPABILITY");
  return HAS("avx512f") && (!limit || std::string_view(limit) == "avx512");
}

// Reports whether the channels fill AVX-512's vectors exactly.
bool wide(const Images& images) { return has_avx512() && images.channels % avx512::lanes == 0; }

#define METHOD(is_wide, name) \
  ((is_wide) ? Method{avx512::name##_filters, avx512::name} : Method{avx2::name##_filters, avx2::name})

Method method_of(const Conv& c) {
  const bool fills_one = has_avx512() && c.out.channels >= avx512::lanes;
  if (c.depthwise) return METHOD(fills_one, depthwise);
  if (c.suits_winograd()) return METHOD(wide(c.in) && wide(c.out), winograd);
  return METHOD(c.out.channels < avx2::lanes ? wide(c.in) : fills_one, direct);
}

}  // namespace

bool available() { return HAS("avx2") && HAS("fma"); }

bool Conv::suits_winograd() const {
  const bool has_scheme = stride == 1 ? kernel == 3 || kernel == 5 : stride == 2 && kernel == 3;
  if (!has_scheme || depthwise || dilation != 1 || padding != kernel / 2 || (in.channels | out.channels) % 8 != 0) {
    return false;
  }
  const int64_t products = avx2::with_scheme(*this, [&]<class S>(S) {
    const avx2::Tiling tiling(*this, S::step);
    return S::side * S::side * tiling.down * tiling.across;
  });
  const Images& strided = adjoint ? in : out;
  const int64_t windows = strided.height * strided.width;
  // With stride 2 the filters are nine times the weight, and one tile an image does not pay for reading them.
  return 3 * products <= 2 * windows * kernel * kernel && (stride == 1 || windows > 16);
}

Filters filters_of(const Conv& conv, const float* weight) { return method_of(conv).filters(conv, weight); }

void convolve(const Conv& conv, const Input<float>& input, const Filters& filters, const Output<float>& output) {
  const auto run = [&](const Input<float>& in) { method_of(conv).convolve(conv, in, filters.values.get(), output); };
  const bool activates = conv.depthwise || (conv.is_pointwise() && conv.in.channels >= avx512::lanes);
  if (!input.activation.function || activates) return run(input);

  // The other kernels read a pixel several times, or in vectors that it does not fill, so its activation comes first.
  const int64_t pixels = conv.in.pixels(), channels = conv.in.channels, block = avx2::block_of(conv.in);
  const auto active = allocate(pixels * channels);
  each(ceil_div(pixels, block), [&](int64_t i) {
    const int64_t at = i * block * channels, count = std::min(block, pixels - i * block);
    const auto activate = wide(conv.in) ? avx512::activate : avx2::activate;
    activate(input.activation, input.x + at, count, channels, active.get() + at, channels);
  });
  run({active.get()});
}

#ifdef __x86_64__
Filters filters_of(const Conv& conv, const uint16_t* weight) { return bf16::direct_filters(conv, weight); }

void convolve(const Conv& conv, const Input<uint16_t>& input, const Filters& filters, const Output<uint16_t>& output) {
  bf16::direct(conv, input, filters.values.get(), output);
}
#else
Filters filters_of(const Conv&, const uint16_t*) { return {}; }
void convolve(const Conv&, const Input<uint16_t>&, const Filters&, const Output<uint16_t>&) {}
#endif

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
