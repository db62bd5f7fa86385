// The weight's gradient by minimal filtering. It is the transpose of winograd.h in the kernel:
// Gᵀ[Σ (A y Aᵀ) ⊙ (Bᵀ d B)]G, summed over the tiles, where y is the gradient by a tile's outputs.

// Writes A y Aᵀ.
template <class S>
VECTORISED void spread_tile(const float* y, int64_t channels, const Place place, float* m, int64_t plane) {
  constexpr int step = S::step, side = S::side;
  for (int64_t k = 0; k < channels; k += lanes) {
    Lanes half[side][side], column[side], result[side];
    UNROLLED for (int j = 0; j < step; j++) {
      UNROLLED for (int i = 0; i < step; i++) column[i] = place.holds(i, j) ? load(y + place.pixel(i, j) * channels + k) : Lanes{};
      transposed<side, step, S::output>(column, result);
      UNROLLED for (int i = 0; i < side; i++) half[i][j] = result[i];
    }
    float* to = m + k;
    UNROLLED for (int i = 0; i < side; i++) {
      transposed<side, step, S::output>(half[i], result);
      UNROLLED for (int j = 0; j < side; j++, to += plane) store(to, result[j]);
    }
  }
}

// Adds vᵀm to the sums u of one point and panel, or starts them. A row of v or m is a tile's channels and a spare line.
template <int vectors>
VECTORISED void sum_tiles(const float* v, const float* m, int64_t tiles, int64_t in, int64_t out, bool start, float* u) {
  constexpr int height = vectors * 8 <= registers * 3 / 4 ? 8 : 4;
  for (int64_t c = 0; c < in; c += height) {
    const float* from[height];
    UNROLLED for (int r = 0; r < height; r++) from[r] = v + c + r;
    Lanes sums[height][vectors] = {};
    accumulate(sums, from, in + line, m, out + line, tiles);
    UNROLLED for (int r = 0; r < height; r++) {
      UNROLLED for (int j = 0; j < vectors; j++, u += lanes) store(u, start ? sums[r][j] : sums[r][j] + load(u));
    }
  }
}

// Writes Gᵀ u G for one panel.
template <class S>
VECTORISED void collect_panel(const Conv c, const float* sums, const Panel panel, float* by_weight) {
  constexpr int kernel = S::kernel, side = S::side;
  const int64_t plane = plane_of(c.in.channels, c.out.channels);
  const Strides next(c);
  for (int64_t in = 0; in < c.in.channels; in++) {
    for (int64_t k = 0; k < panel.width; k += lanes) {
      const float* from = sums + panel.first * c.in.channels + in * panel.width + k;
      Lanes half[kernel][side], row[side], g[kernel][side];
      UNROLLED for (int i = 0; i < side; i++) {
        UNROLLED for (int j = 0; j < side; j++, from += plane) row[j] = load(from);
        transposed<kernel, side, S::weights>(row, g[0]);
        UNROLLED for (int j = 0; j < kernel; j++) half[j][i] = g[0][j];
      }
      UNROLLED for (int j = 0; j < kernel; j++) transposed<kernel, side, S::weights>(half[j], g[j]);
      for (int lane = 0; lane < lanes; lane++) {
        float* to = by_weight + (panel.first + k + lane) * next.out + in * next.in;
        UNROLLED for (int i = 0; i < kernel; i++) {
          UNROLLED for (int j = 0; j < kernel; j++) to[i * kernel + j] = g[j][i][lane];
        }
      }
    }
  }
}

// A thread owns a point's sums, so their order, and their rounding, is the same on any number of threads.
template <class S>
void winograd_gradient_by(const Conv& c, const float* x, const float* y, float* by_weight) {
  constexpr int64_t block = 128, share = 16;  // tiles that are summed at once, and that a thread transforms
  constexpr int points = S::side * S::side;
  const Tiling tiling(c, S::step);
  const int64_t in = c.in.channels, out = c.out.channels;
  const int64_t v_plane = plane_of(block, in + line), m_plane = plane_of(block, out + line), u_plane = plane_of(in, out);
  const auto v = allocate(points * v_plane), m = allocate(points * m_plane), sums = allocate(points * u_plane);
  const auto panels = panels_of(out);
  for (int64_t first = 0; first < tiling.count; first += block) {
    const int64_t tiles = std::min(block, tiling.count - first);
    each(ceil_div(tiles, share), [&](int64_t i) {
      for (int64_t t = i * share; t < std::min((i + 1) * share, tiles); t++) {
        const Place place(c.in, tiling[first + t], S::step);
        read_tile<S>(x, in, place, v.get() + t * (in + line), v_plane);
        spread_tile<S>(y, out, place, m.get() + t * (out + line), m_plane);
      }
    });
    each(points, [&](int64_t i) {
      for (const Panel& p : panels) {
        const auto sum = p.pick(sum_tiles<1>, sum_tiles<2>, sum_tiles<3>, sum_tiles<4>);
        sum(v.get() + i * v_plane, m.get() + i * m_plane + p.first, tiles, in, out, first == 0, sums.get() + i * u_plane + p.first * in);
      }
    });
  }
  each(panels.size(), [&](int64_t i) { collect_panel<S>(c, sums.get(), panels[i], by_weight); });
}

void winograd_gradient(const Conv& c, const float* x, const float* y, float* by_weight) {
  with_unstrided(c, [&]<class S>(S) { winograd_gradient_by<S>(c, x, y, by_weight); });
}
