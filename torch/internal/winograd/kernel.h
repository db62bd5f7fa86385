// The kernel, for vectors of `lanes` floats. winograd.cc includes it once for each instruction set.

typedef float Lanes __attribute__((vector_size(4 * lanes), aligned(4), may_alias));

INLINE Lanes load(const float* p) { return *reinterpret_cast<const Lanes*>(p); }
INLINE void store(float* p, Lanes v) { *reinterpret_cast<Lanes*>(p) = v; }

template <std::size_t... lane>
INLINE Lanes gather(const float* p, int64_t stride, std::index_sequence<lane...>) {
  return Lanes{p[lane * stride]...};
}

// The polynomials are evaluated at 0, ±a, ±b and ∞. These round far less than the usual 1 and 2.
constexpr float a = 0.625f, b = 1.5f, aa = a * a, bb = b * b;

// Bᵀd
INLINE void transform_input(const Lanes* d, Lanes* v) {
  Lanes even_a = d[4] - bb * d[2], odd_a = d[3] - bb * d[1], even_b = d[4] - aa * d[2], odd_b = d[3] - aa * d[1];
  v[0] = even_a - aa * (d[2] - bb * d[0]);
  v[1] = even_a + a * odd_a, v[2] = even_a - a * odd_a;
  v[3] = even_b + b * odd_b, v[4] = even_b - b * odd_b;
  v[5] = d[5] - bb * d[3] - aa * odd_a;
}

// Gg: the kernel as a polynomial at each point p, over the product of p − q for the other points q.
template <int kernel>
INLINE void transform_kernel(const Lanes* g, Lanes* u) {
  constexpr float at_a = 1 / (2 * aa * (aa - bb)), at_b = 1 / (2 * bb * (bb - aa));
  Lanes g3 = kernel == 5 ? g[3] : Lanes{}, g4 = kernel == 5 ? g[4] : Lanes{};
  Lanes even_a = g[0] + aa * (g[2] + aa * g4), odd_a = a * (g[1] + aa * g3);
  Lanes even_b = g[0] + bb * (g[2] + bb * g4), odd_b = b * (g[1] + bb * g3);
  u[0] = g[0] / (aa * bb);
  u[1] = (even_a + odd_a) * at_a, u[2] = (even_a - odd_a) * at_a;
  u[3] = (even_b + odd_b) * at_b, u[4] = (even_b - odd_b) * at_b;
  u[5] = g[kernel - 1];
}

// Aᵀm, of which the first `step` values count.
template <int step>
INLINE void transform_output(const Lanes* m, Lanes* y) {
  Lanes sum_a = m[1] + m[2], difference_a = m[1] - m[2], sum_b = m[3] + m[4], difference_b = m[3] - m[4];
  y[0] = m[0] + sum_a + sum_b;
  y[1] = a * difference_a + b * difference_b;
  y[2] = aa * sum_a + bb * sum_b;
  y[3] = aa * a * difference_a + bb * b * difference_b;
  y[step - 1] += m[5];
}

// Filters are stored as point × panel × in × the panel's outputs, as multiply reads them.
template <int kernel>
VECTORISED void transform_panel(const Shape s, const float* weight, bool adjoint, int64_t index, float* filters) {
  constexpr int taps = kernel * kernel;
  const int64_t plane = s.filter_floats() / points, panel = s.panel();
  const int64_t next_in = adjoint ? s.out * taps : taps, n = adjoint ? taps : s.in * taps, next_tap = adjoint ? -1 : 1;
  for (int64_t c = 0; c < s.in; c++) {
    for (int64_t k = index * panel; k < (index + 1) * panel; k += lanes) {
      const float* first = weight + c * next_in + k * n + (adjoint ? taps - 1 : 0);
      Lanes half[side][side], line[side], u[side];
      UNROLLED for (int j = 0; j < kernel; j++) {
        UNROLLED for (int i = 0; i < kernel; i++) {
          const float* g = first + (i * kernel + j) * next_tap;
          line[i] = gather(g, n, std::make_index_sequence<lanes>());
        }
        transform_kernel<kernel>(line, u);
        UNROLLED for (int i = 0; i < side; i++) half[i][j] = u[i];
      }
      float* to = filters + (index * s.in + c) * panel + k % panel;
      UNROLLED for (int i = 0; i < side; i++) {
        transform_kernel<kernel>(half[i], u);
        UNROLLED for (int j = 0; j < side; j++) store(to + (i * side + j) * plane, u[j]);
      }
    }
  }
}

VECTORISED void read_tile(const Shape s, const float* x, Place place, float* v, int64_t plane) {
  const float* pixels[side][side];
  UNROLLED for (int i = 0; i < side; i++) {
    UNROLLED for (int j = 0; j < side; j++) {
      int64_t pixel = place.pixel(s, i - s.kernel / 2, j - s.kernel / 2);
      pixels[i][j] = pixel < 0 ? nullptr : x + pixel * s.in;
    }
  }
  for (int64_t c = 0; c < s.in; c += lanes) {
    Lanes half[side][side], line[side], result[side];
    UNROLLED for (int j = 0; j < side; j++) {
      UNROLLED for (int i = 0; i < side; i++) line[i] = pixels[i][j] ? load(pixels[i][j] + c) : Lanes{};
      transform_input(line, result);
      UNROLLED for (int i = 0; i < side; i++) half[i][j] = result[i];
    }
    float* to = v + c;
    UNROLLED for (int i = 0; i < side; i++) {
      transform_input(half[i], result);
      UNROLLED for (int j = 0; j < side; j++, to += plane) store(to, result[j]);
    }
  }
}

// m (rows × panel) = v (rows × in) · u (in × panel). BLAS reaches half this speed on
// such small matrices, as it packs u anew for each.
template <int vectors>
VECTORISED void multiply(const float* v, const float* u, int64_t in, float* m, int64_t m_stride) {
  Lanes sums[rows][vectors] = {};
  for (int64_t c = 0; c < in; c++, u += vectors * lanes) {
    UNROLLED for (int k = 0; k < vectors * lanes; k += 16) __builtin_prefetch(u + 32 * vectors * lanes + k);
    UNROLLED for (int r = 0; r < rows; r++) {
      UNROLLED for (int k = 0; k < vectors; k++) sums[r][k] += v[r * in + c] * load(u + k * lanes);
    }
  }
  UNROLLED for (int r = 0; r < rows; r++) {
    UNROLLED for (int k = 0; k < vectors; k++) store(m + r * m_stride + k * lanes, sums[r][k]);
  }
}

template <int step>
VECTORISED void write_tile(const Shape s, const Operands o, Place place, const float* m, int64_t plane) {
  int64_t pixels[step][step];
  UNROLLED for (int i = 0; i < step; i++) {
    UNROLLED for (int j = 0; j < step; j++) pixels[i][j] = place.pixel(s, i, j);
  }
  for (int64_t k = 0; k < s.out; k += lanes) {
    Lanes half[step][side], line[side], result[side], bias = o.bias ? load(o.bias + k) : Lanes{};
    const float* from = m + k;
    UNROLLED for (int i = 0; i < side; i++) {
      UNROLLED for (int j = 0; j < side; j++, from += plane) line[j] = load(from);
      transform_output<step>(line, result);
      UNROLLED for (int j = 0; j < step; j++) half[j][i] = result[j];
    }
    UNROLLED for (int j = 0; j < step; j++) {
      transform_output<step>(half[j], result);
      UNROLLED for (int i = 0; i < step; i++) {
        if (pixels[i][j] < 0) continue;
        int64_t at = pixels[i][j] * s.out + k;
        Lanes y = result[i] + bias;
        if (o.addend) y += load(o.addend + at);
        store(o.y + at, o.relu ? (y < 0 ? Lanes{} : y) : y);  // NaN stays NaN
      }
    }
  }
}

VECTORISED void convolve(const Shape s, const Operands& o, int64_t first, int64_t tiles, float* scratch) {
  const int64_t out = s.out, panel = s.panel(), v_plane = s.plane(tiles, s.in), m_plane = s.plane(tiles, out);
  const auto product = std::array{multiply<1>, multiply<2>, multiply<3>, multiply<4>}[panel / lanes - 1];
  float *v = scratch, *m = scratch + points * v_plane;
  // The last tile is repeated to fill its rows.
  for (int64_t t = 0; t < ceil_div(tiles, rows) * rows; t++) {
    read_tile(s, o.x, Place(s, first + (t < tiles ? t : tiles - 1)), v + t * s.in, v_plane);
  }
  for (int64_t point = 0; point < points; point++) {
    const float* u = o.filters + point * (s.filter_floats() / points);
    for (int64_t k = 0; k < out; k += panel, u += s.in * panel) {
      for (int64_t t = 0; t < tiles; t += rows) {
        product(v + point * v_plane + t * s.in, u, s.in, m + point * m_plane + t * out + k, out);
      }
    }
  }
  for (int64_t t = 0; t < tiles; t++) {
    (s.kernel == 3 ? write_tile<4> : write_tile<2>)(s, o, Place(s, first + t), m + t * out, m_plane);
  }
}

VECTORISED void transform_filters(const Shape& s, const float* weight, bool adjoint, int64_t index, float* filters) {
  (s.kernel == 3 ? transform_panel<3> : transform_panel<5>)(s, weight, adjoint, index, filters);
}
