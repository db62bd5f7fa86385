// What the kernels share, for vectors of `lanes` floats.

typedef float Lanes __attribute__((vector_size(4 * lanes), aligned(4), may_alias));

constexpr int64_t line = 16;  // the floats in a cache line
constexpr int rows = 6;       // of a product, which are summed in registers at once

INLINE Lanes load(const float* p) { return *reinterpret_cast<const Lanes*>(p); }
INLINE void store(float* p, Lanes v) { *reinterpret_cast<Lanes*>(p) = v; }

template <std::size_t... lane>
INLINE Lanes gather(const float* p, int64_t stride, std::index_sequence<lane...>) {
  return Lanes{p[lane * stride]...};
}

INLINE Lanes gather(const float* p, int64_t stride) { return gather(p, stride, std::make_index_sequence<lanes>()); }

// Writes the values of the channels from k on, whose place in the output is `at`. NaN stays NaN.
INLINE void write(const Output& o, int64_t at, int64_t k, Lanes y) {
  if (o.bias) y += load(o.bias + k);
  if (o.addend) y += load(o.addend + at);
  if (o.relu) y = y < 0 ? Lanes{} : y;
  if (o.gate) y = load(o.gate + at) <= 0 ? Lanes{} : y;
  store(o.y + at, y);
}

// Asks for the line that write will use at a place, so that it arrives while a product is summed.
INLINE void prefetch(const Output& o, int64_t at) {
  __builtin_prefetch(o.y + at, 0, 2);
  if (o.addend) __builtin_prefetch(o.addend + at, 0, 2);
  if (o.gate) __builtin_prefetch(o.gate + at, 0, 2);
}

// A panel is the output channels that are summed at once: as many vectors as fit the registers and divide the channels.
inline int64_t panel_of(int64_t channels) {
  int64_t vectors = registers / 8;
  while (channels % (vectors * lanes) != 0) vectors--;
  return vectors * lanes;
}

// The distances in a weight between two inputs and between two outputs. The adjoint swaps them.
struct Strides {
  int64_t in, out;

  explicit Strides(const Conv& c) : in(c.kernel * c.kernel), out(c.kernel * c.kernel) {
    (c.adjoint ? in : out) *= (c.adjoint ? c.out : c.in).channels;
  }
};

// Adds to the sums the product of some rows, whose values are `step` apart, and a panel u, whose rows are `u_step` apart.
// BLAS reaches half this speed on such small matrices, as it packs u anew for each.
template <int height, int vectors>
INLINE void accumulate(Lanes (&sums)[height][vectors], const float* const* v, int64_t step, const float* u, int64_t u_step, int64_t depth) {
  for (int64_t c = 0; c < depth; c++, u += u_step) {
    UNROLLED for (int k = 0; k < vectors * lanes; k += line) __builtin_prefetch(u + 32 * u_step + k);
    UNROLLED for (int r = 0; r < height; r++) {
      UNROLLED for (int k = 0; k < vectors; k++) sums[r][k] += v[r][c * step] * load(u + k * lanes);
    }
  }
}
