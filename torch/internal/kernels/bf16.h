// The direct convolution, on values in bf16: the upper halves of floats. Minimal filtering would round too much in those.
#include "lanes.h"

using Value = uint16_t;
constexpr int64_t packed = 2;  // the values that a lane multiplies at once

typedef uint32_t Words __attribute__((vector_size(4 * lanes)));
typedef uint16_t Halves __attribute__((vector_size(2 * lanes), aligned(2), may_alias));
typedef float Pair __attribute__((aligned(2), may_alias));

INLINE Lanes load(const Value* p) { return Lanes(__builtin_convertvector(*reinterpret_cast<const Halves*>(p), Words) << 16); }
INLINE void store(Value* p, Lanes v) { *reinterpret_cast<Halves*>(p) = Halves(_mm512_cvtneps_pbh(v)); }

INLINE Lanes multiply_add(Lanes sums, const Value* v, Lanes u) {
  return _mm512_dpbf16_ps(sums, __m512bh(_mm512_set1_ps(*reinterpret_cast<const Pair*>(v))), __m512bh(u));
}

// Returns the weights from two inputs to consecutive outputs. The first is read with the value after it, and the second with the one before.
INLINE Lanes gather(const Value* weight, int64_t next_in, int64_t next_out) {
  const auto read = [&]<std::size_t... lane>(const Value* p, std::index_sequence<lane...>) VECTORISED {
    return Words(Lanes{*reinterpret_cast<const Pair*>(p + lane * next_out)...});
  };
  return Lanes((read(weight, each_lane) & 0xffff) | (read(weight + next_in - 1, each_lane) & 0xffff0000));
}

#include "activation.h"
#include "product.h"
#include "direct.h"
