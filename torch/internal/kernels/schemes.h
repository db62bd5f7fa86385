// Schemes of minimal filtering along one axis (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks").
// A tile's `reads` inputs d and the `kernel` weights g give its `step` outputs Aᵀ(Gg ⊙ Bᵀd), for `side` multiplications.
// The inputs of the next tile are `advance` further on, and those of the first begin `padding` before the image.
// Each transform takes vectors, or floats so that its matrix can be found as it compiles.

// Stride 1: four outputs take 6 multiplications with a kernel of 3, and 8 with one of 5.
template <int taps>
struct Unstrided {
  static constexpr int kernel = taps, step = 4, side = step + kernel - 1, pairs = side / 2 - 1;
  static constexpr int reads = side, advance = step, padding = kernel / 2;

  // The polynomials are evaluated at 0, ± each root and ∞. With a kernel of 3, these round less than the usual 1 and 2.
  static constexpr std::array<float, 3> roots = kernel == 3 ? std::array{0.625f, 1.5f, 0.f} : std::array{1.f, 0.5f, 2.f};
  static constexpr float square(int p) { return roots[p] * roots[p]; }

  // The product of x² − r² over the roots r, but for one.
  static constexpr float others(float xx, int but) {
    float product = 1;
    for (int q = 0; q < pairs; q++) product *= q == but ? 1 : xx - square(q);
    return product;
  }

  // Bᵀd. A point's row holds the coefficients of the polynomial whose zeros are the other points.
  template <class V>
  INLINE static constexpr void input(const V* d, V* v) {
    UNROLLED for (int p = 0; p < pairs; p++) {
      V e[side];
      UNROLLED for (int i = 0; i < side; i++) e[i] = d[i];
      UNROLLED for (int q = 1; q < pairs; q++) {
        UNROLLED for (int i = 0; i < side - 2 * q; i++) e[i] = e[i + 2] - square((p + q) % pairs) * e[i];
      }
      v[2 * p + 1] = e[2] + roots[p] * e[1], v[2 * p + 2] = e[2] - roots[p] * e[1];
      if (p == 0) v[0] = e[2] - square(p) * e[0], v[side - 1] = e[3] - square(p) * e[1];
    }
  }

  // Gg: the kernel as a polynomial at each point x, over the product of x − y for the other points y.
  template <class V>
  INLINE static constexpr void weights(const V* g, V* u) {
    u[0] = g[0] * (1 / others(0, -1)), u[side - 1] = g[kernel - 1];
    UNROLLED for (int p = 0; p < pairs; p++) {
      V even = g[kernel - 1], odd = g[kernel - 2];
      UNROLLED for (int i = kernel - 3; i >= 0; i -= 2) even = g[i] + square(p) * even;
      UNROLLED for (int i = kernel - 4; i >= 0; i -= 2) odd = g[i] + square(p) * odd;
      const float scale = 1 / (2 * square(p) * others(square(p), p));
      u[2 * p + 1] = (even + roots[p] * odd) * scale, u[2 * p + 2] = (even - roots[p] * odd) * scale;
    }
  }

  // Aᵀm
  template <class V>
  INLINE static constexpr void output(const V* m, V* y) {
    y[0] = m[0], y[3] = m[side - 1];
    UNROLLED for (int p = 0; p < pairs; p++) {
      const V sum = m[2 * p + 1] + m[2 * p + 2], difference = m[2 * p + 1] - m[2 * p + 2];
      y[0] += sum;
      y[1] = p ? y[1] + roots[p] * difference : roots[p] * difference;
      y[2] = p ? y[2] + square(p) * sum : square(p) * sum;
      y[3] += square(p) * roots[p] * difference;
    }
  }
};

// With stride 2, a kernel of 3 has two phases of stride 1: its outer taps, and its middle one. Four outputs take 5
// multiplications by the first, at the points 0, 1, −1, ½ and ∞, and 4 by the second: 9 in place of 12.
struct Polyphase {
  static constexpr int kernel = 3, side = 9, padding = 1;

  INLINE static void weights(const Lanes* g, Lanes* u) {
    u[0] = 2 * g[0], u[1] = g[0] + g[2], u[2] = (g[2] - g[0]) * (1.f / 3), u[3] = (2 * g[0] + g[2]) * (-4.f / 3);
    u[4] = g[2], u[5] = u[6] = u[7] = u[8] = g[1];
  }

  // Bᵀd for the outer taps, whose inputs are `next` apart.
  template <int next>
  INLINE static void outer_input(const Lanes* d, Lanes* v) {
    Lanes e[4];
    UNROLLED for (int i = 0; i < 4; i++) e[i] = d[(i + 1) * next] - 0.5f * d[i * next];
    v[0] = e[2] - e[0], v[1] = e[2] + e[1], v[2] = e[2] - e[1], v[3] = d[3 * next] - d[next], v[4] = e[3] - e[1];
  }

  // Aᵀm for the outer taps, whose outputs are `next` apart.
  template <int next>
  INLINE static void outer_output(const Lanes* m, Lanes* y) {
    const Lanes sum = m[1] + m[2], difference = m[1] - m[2];
    y[0] = m[0] + sum + m[3], y[next] = difference + 0.5f * m[3];
    y[2 * next] = sum + 0.25f * m[3], y[3 * next] = difference + 0.125f * m[3] + m[4];
  }
};

// The phases take the inputs in turn, and their outputs are summed.
struct Strided : Polyphase {
  static constexpr int reads = 9, advance = 8, step = 4;

  INLINE static void input(const Lanes* d, Lanes* v) {
    outer_input<2>(d, v);
    UNROLLED for (int i = 0; i < 4; i++) v[5 + i] = d[2 * i + 1];
  }

  INLINE static void output(const Lanes* m, Lanes* y) {
    outer_output<1>(m, y);
    UNROLLED for (int i = 0; i < 4; i++) y[i] += m[5 + i];
  }
};

// The phases share the inputs, and give the outputs in turn.
struct StridedAdjoint : Polyphase {
  static constexpr int reads = 5, advance = 4, step = 8, padding = 0;

  INLINE static void input(const Lanes* d, Lanes* v) {
    outer_input<1>(d, v);
    UNROLLED for (int i = 0; i < 4; i++) v[5 + i] = d[i];
  }

  INLINE static void output(const Lanes* m, Lanes* y) {
    outer_output<2>(m, y + 1);
    UNROLLED for (int i = 0; i < 4; i++) y[2 * i] = m[5 + i];
  }
};

auto with_unstrided(const Conv& c, auto use) { return c.kernel == 3 ? use(Unstrided<3>()) : use(Unstrided<5>()); }

// Calls use with the scheme of a convolution that suits one.
auto with_scheme(const Conv& c, auto use) {
  return c.stride == 1 ? with_unstrided(c, use) : c.adjoint ? use(StridedAdjoint()) : use(Strided());
}

// Applies the transpose of a transform from `in` values to `out`.
template <int in, int out, void (*transform)(const float*, float*)>
INLINE void transposed(const Lanes* y, Lanes* x) {
  static constexpr auto matrix = [] {
    std::array<std::array<float, out>, in> columns{};
    for (int i = 0; i < in; i++) {
      float unit[in] = {};
      unit[i] = 1, transform(unit, columns[i].data());
    }
    return columns;
  }();
  UNROLLED for (int i = 0; i < in; i++) {
    x[i] = -Lanes{};  // The compiler may drop a sum with −0, but not one with 0.
    UNROLLED for (int j = 0; j < out; j++) {
      if (matrix[i][j] != 0) x[i] += matrix[i][j] * y[j];
    }
  }
}
