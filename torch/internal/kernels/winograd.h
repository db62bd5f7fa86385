// Convolution by minimal filtering (Lavin and Gray, "Fast Algorithms for Convolutional
// Neural Networks"), for 3×3 and 5×5 kernels at stride 1 with same padding.
//
// A tile d of 6×6 pixels gives the outputs Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A for 36 multiplications
// a pair of channels: 4×4 outputs of a 3×3 kernel g, which would take 144, or 2×2 of a 5×5, 100.

constexpr int side = 6, points = side * side;

// The polynomials are evaluated at 0, ±a, ±b and ∞. These round far less than the usual 1 and 2.
constexpr float a = 0.625f, b = 1.5f, aa = a * a, bb = b * b;
constexpr float at_a = 1 / (2 * aa * (aa - bb)), at_b = 1 / (2 * bb * (bb - aa));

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

// How the images are cut into tiles, which are counted through the whole batch.
struct Tiling {
  int64_t height, width, step, across, each, count;

  explicit Tiling(const Conv& c) : height(c.in.height), width(c.in.width), step(side + 1 - c.kernel) {
    across = ceil_div(width, step), each = across * ceil_div(height, step), count = each * c.in.count;
  }
};

// Where a tile's first output lies.
struct Place {
  int64_t height, width, top, left, first;

  Place(const Tiling& t, uint32_t tile) : height(t.height), width(t.width) {
    uint32_t each = t.each, across = t.across, within = tile % each;
    top = within / across * t.step, left = within % across * t.step, first = (tile / each * height + top) * width + left;
  }

  bool holds(int64_t down, int64_t right) const { return uint64_t(top + down) < uint64_t(height) && uint64_t(left + right) < uint64_t(width); }
  int64_t pixel(int64_t down, int64_t right) const { return first + down * width + right; }
};

// The floats at one point of a matrix. The spare line keeps points out of each other's cache sets.
inline int64_t plane_of(int64_t height, int64_t width) { return height * width + line; }

// Writes one panel of G g Gᵀ, as point × panel × in × the panel's outputs. The adjoint reads the kernel half turned round.
template <int kernel>
VECTORISED void transform_panel(const Conv c, const float* weight, const Panel panel, float* filters) {
  const int64_t plane = plane_of(c.in.channels, c.out.channels), next_tap = c.adjoint ? -1 : 1;
  const Strides next(c);
  for (int64_t in = 0; in < c.in.channels; in++) {
    for (int64_t k = 0; k < panel.width; k += lanes) {
      const float* g = weight + in * next.in + (panel.first + k) * next.out + (c.adjoint ? kernel * kernel - 1 : 0);
      Lanes half[side][side], column[side], u[side];
      UNROLLED for (int j = 0; j < kernel; j++) {
        UNROLLED for (int i = 0; i < kernel; i++) column[i] = gather(g + (i * kernel + j) * next_tap, next.in, next.out);
        transform_kernel<kernel>(column, u);
        UNROLLED for (int i = 0; i < side; i++) half[i][j] = u[i];
      }
      float* to = filters + panel.first * c.in.channels + in * panel.width + k;
      UNROLLED for (int i = 0; i < side; i++) {
        transform_kernel<kernel>(half[i], u);
        UNROLLED for (int j = 0; j < side; j++, to += plane) store(to, u[j]);
      }
    }
  }
}

// Writes Bᵀ d B.
VECTORISED void read_tile(const float* x, int64_t channels, int64_t padding, const Place place, float* v, int64_t plane) {
  const bool inner = place.holds(-padding, -padding) && place.holds(side - 1 - padding, side - 1 - padding);
  const int64_t next_row = place.width * channels;
  x += place.pixel(-padding, -padding) * channels;
  for (int64_t c = 0; c < channels; c += lanes) {
    Lanes half[side][side], column[side], result[side];
    UNROLLED for (int j = 0; j < side; j++) {
      const float* d = x + j * channels + c;
      if (inner) {
        UNROLLED for (int i = 0; i < side; i++) column[i] = load(d + i * next_row);
      } else {
        UNROLLED for (int i = 0; i < side; i++) column[i] = place.holds(i - padding, j - padding) ? load(d + i * next_row) : Lanes{};
      }
      transform_input(column, result);
      UNROLLED for (int i = 0; i < side; i++) half[i][j] = result[i];
    }
    float* to = v + c;
    UNROLLED for (int i = 0; i < side; i++) {
      transform_input(half[i], result);
      UNROLLED for (int j = 0; j < side; j++, to += plane) store(to, result[j]);
    }
  }
}

// Writes Aᵀ m A.
template <int step>
VECTORISED void write_tile(const Output o, int64_t channels, const Place place, const float* m, int64_t plane) {
  const int64_t height = place.height - place.top, width = place.width - place.left;
  for (int64_t k = 0; k < channels; k += lanes) {
    Lanes half[step][side], row[side], result[side];
    const float* from = m + k;
    UNROLLED for (int i = 0; i < side; i++) {
      UNROLLED for (int j = 0; j < side; j++, from += plane) row[j] = load(from);
      transform_output<step>(row, result);
      UNROLLED for (int j = 0; j < step; j++) half[j][i] = result[j];
    }
    UNROLLED for (int j = 0; j < step; j++) {
      transform_output<step>(half[j], result);
      UNROLLED for (int i = 0; i < step; i++) {
        if (i < height && j < width) write(o, place.pixel(i, j) * channels + k, k, result[i]);
      }
    }
  }
}

// m (tiles × a panel of out) = v (tiles × in) · u (in × the panel).
template <int vectors>
VECTORISED void multiply(const float* v, const float* u, int64_t tiles, int64_t in, int64_t out, float* m) {
  for (int64_t t = 0; t < tiles; t += rows) {
    const float* from[rows];
    UNROLLED for (int r = 0; r < rows; r++) from[r] = v + (t + r) * in;
    Lanes sums[rows][vectors] = {};
    accumulate(sums, from, 1, u, vectors * lanes, in);
    UNROLLED for (int r = 0; r < rows; r++) {
      UNROLLED for (int j = 0; j < vectors; j++) store(m + (t + r) * out + j * lanes, sums[r][j]);
    }
  }
}

// Computes some consecutive tiles.
VECTORISED void convolve_tiles(const Conv c, const float* x, const float* filters, const std::vector<Panel>& panels, const Output o, int64_t first, int64_t tiles) {
  const Tiling tiling(c);
  const int64_t in = c.in.channels, out = c.out.channels, height = ceil_div(tiles, rows) * rows;
  const int64_t v_plane = plane_of(height, in), m_plane = plane_of(height, out), ahead = in + out <= 128 ? tiles * tiling.step : 0;
  thread_local std::vector<float> scratch;
  scratch.resize(std::max<size_t>(scratch.size(), points * (v_plane + m_plane) + line));
  float *v = scratch.data() + -reinterpret_cast<uintptr_t>(scratch.data()) % 64 / sizeof(float), *m = v + points * v_plane;

  // The last tile is repeated to fill its rows.
  for (int64_t t = 0; t < height; t++) read_tile(x, in, c.padding, Place(tiling, first + std::min(t, tiles - 1)), v + t * in, v_plane);
  for (int64_t point = 0; point < points; point++) {
    // A narrow layer waits for memory, so each point asks for some rows of these tiles' outputs and of the next tiles' inputs.
    for (int64_t i = point * ahead / points; i < (point + 1) * ahead / points; i++) {
      const int64_t tile = first + i / tiling.step, row = i % tiling.step;
      const int64_t to = Place(tiling, tile).pixel(row, 0) * out, from = Place(tiling, tile + tiles).pixel(row + 1, 0) * in;
      for (int64_t k = 0; k < tiling.step * out; k += line) prefetch(o, to + k);
      for (int64_t k = 0; k < tiling.step * in; k += line) __builtin_prefetch(x + from + k, 0, 2);
    }
    for (const Panel& p : panels) {
      const float* u = filters + point * plane_of(in, out) + p.first * in;
      p.pick(multiply<1>, multiply<2>, multiply<3>, multiply<4>)(v + point * v_plane, u, tiles, in, out, m + point * m_plane + p.first);
    }
  }
  for (int64_t t = 0; t < tiles; t++) (c.kernel == 3 ? write_tile<4> : write_tile<2>)(o, out, Place(tiling, first + t), m + t * out, m_plane);
}

// The filters are made anew for each call. Keeping them would take eight times the weights' memory.
void winograd(const Conv& c, const float* x, const float* weight, const Output& output) {
  const int64_t in = c.in.channels, out = c.out.channels, tiles = Tiling(c).count;
  const auto filters = allocate(points * plane_of(in, out));
  const auto panels = panels_of(out);
  each(panels.size(), [&](int64_t i) { (c.kernel == 3 ? transform_panel<3> : transform_panel<5>)(c, weight, panels[i], filters.get()); });

  // Few tiles at a time stay in the cache; large filters do not, and must serve many.
  const int64_t block = ceil_div(std::min(std::clamp<int64_t>(std::max(in, out) / 8, 12, 64), ceil_div(std::max<int64_t>(tiles, 1), threads())), rows) * rows;
  each(ceil_div(tiles, block), [&](int64_t i) { convolve_tiles(c, x, filters.get(), panels, output, i * block, std::min(block, tiles - i * block)); });
}
