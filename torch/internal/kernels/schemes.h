// Schemes of minimal filtering along one axis (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks").
// A tile's `side` inputs d and the `kernel` weights g give its `step` outputs Aᵀ(Gg ⊙ Bᵀd), for `side` multiplications.
// Each transform takes vectors, or floats so that its matrix can be found as it compiles.

// Stride 1: four outputs take 6 multiplications with a kernel of 3, and 8 with one of 5.
template <int taps>
struct Unstrided {
  static constexpr int kernel = taps, step = 4, side = step + kernel - 1, pairs = side / 2 - 1;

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

// Calls use with the scheme of a convolution that suits one.
auto with_scheme(const Conv& c, auto use) { return c.kernel == 3 ? use(Unstrided<3>()) : use(Unstrided<5>()); }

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
