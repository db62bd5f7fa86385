// Convolution by minimal filtering. A scheme S of schemes.h serves both axes, so a tile d gives
// the outputs Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A, for side² multiplications a pair of channels.

struct Tile {
  int64_t image, row, column;
};

// How the output is cut into tiles, which are counted through the whole batch.
struct Tiling {
  int64_t down, across, count;

  Tiling(const Conv& c, int64_t step) : down(ceil_div(c.out.height, step)), across(ceil_div(c.out.width, step)) {
    count = down * across * c.out.count;
  }

  Tile operator[](uint32_t i) const {
    const uint32_t row = i / uint32_t(across);
    return {row / uint32_t(down), row % uint32_t(down), i % uint32_t(across)};
  }
};

// Where a tile's corner lies in some images, over which tiles are `step` apart.
struct Place {
  int64_t height, width, top, left, first;

  Place(const Images& images, const Tile& tile, int64_t step) : height(images.height), width(images.width) {
    top = tile.row * step, left = tile.column * step, first = (tile.image * height + top) * width + left;
  }

  bool holds(int64_t down, int64_t right) const { return uint64_t(top + down) < uint64_t(height) && uint64_t(left + right) < uint64_t(width); }
  int64_t pixel(int64_t down, int64_t right) const { return first + down * width + right; }
};

// The floats at one point of a matrix. The spare line keeps points out of each other's cache sets.
inline int64_t plane_of(int64_t height, int64_t width) { return height * width + line; }

// Writes one panel of G g Gᵀ, as point × panel × in × the panel's outputs. The adjoint reads the kernel half turned round.
template <class S>
VECTORISED void transform_panel(const Conv c, const float* weight, const Panel panel, float* filters) {
  constexpr int kernel = S::kernel, side = S::side;
  const int64_t plane = plane_of(c.in.channels, c.out.channels), next_tap = c.adjoint ? -1 : 1;
  const Strides next(c);
  for (int64_t in = 0; in < c.in.channels; in++) {
    for (int64_t k = 0; k < panel.width; k += lanes) {
      const float* g = weight + in * next.in + (panel.first + k) * next.out + (c.adjoint ? kernel * kernel - 1 : 0);
      Lanes half[side][side], column[side], u[side];
      UNROLLED for (int j = 0; j < kernel; j++) {
        UNROLLED for (int i = 0; i < kernel; i++) column[i] = gather(g + (i * kernel + j) * next_tap, next.in, next.out);
        S::weights(column, u);
        UNROLLED for (int i = 0; i < side; i++) half[i][j] = u[i];
      }
      float* to = filters + panel.first * c.in.channels + in * panel.width + k;
      UNROLLED for (int i = 0; i < side; i++) {
        S::weights(half[i], u);
        UNROLLED for (int j = 0; j < side; j++, to += plane) store(to, u[j]);
      }
    }
  }
}

// Writes Bᵀ d B.
template <class S>
VECTORISED void read_tile(const float* x, int64_t channels, const Place place, float* v, int64_t plane) {
  constexpr int side = S::side, reads = S::reads, padding = S::padding;
  const bool inner = place.holds(-padding, -padding) && place.holds(reads - 1 - padding, reads - 1 - padding);
  const int64_t next_row = place.width * channels;
  x += place.pixel(-padding, -padding) * channels;
  for (int64_t c = 0; c < channels; c += lanes) {
    Lanes half[side][side], column[side], result[side];
    UNROLLED for (int j = 0; j < reads; j++) {
      const float* d = x + j * channels + c;
      if (inner) {
        UNROLLED for (int i = 0; i < reads; i++) column[i] = load(d + i * next_row);
      } else {
        UNROLLED for (int i = 0; i < reads; i++) {
          column[i] = place.holds(i - padding, j - padding) ? load(d + i * next_row) : Lanes{};
        }
      }
      S::input(column, result);
      UNROLLED for (int i = 0; i < side; i++) half[i][j] = result[i];
    }
    float* to = v + c;
    UNROLLED for (int i = 0; i < side; i++) {
      S::input(half[i], result);
      UNROLLED for (int j = 0; j < side; j++, to += plane) store(to, result[j]);
    }
  }
}

// Writes Aᵀ m A.
template <class S>
VECTORISED void write_tile(const Output o, int64_t channels, const Place place, const float* m, int64_t plane) {
  constexpr int step = S::step, side = S::side;
  const int64_t height = place.height - place.top, width = place.width - place.left;
  for (int64_t k = 0; k < channels; k += lanes) {
    Lanes half[step][side], row[side], result[side];
    const float* from = m + k;
    UNROLLED for (int i = 0; i < side; i++) {
      UNROLLED for (int j = 0; j < side; j++, from += plane) row[j] = load(from);
      S::output(row, result);
      UNROLLED for (int j = 0; j < step; j++) half[j][i] = result[j];
    }
    for (int j = 0; j < std::min<int64_t>(step, width); j++) {
      S::output(half[j], result);
      UNROLLED for (int i = 0; i < step; i++) {
        if (i < height) write(o, place.pixel(i, j) * channels + k, k, result[i]);
      }
    }
  }
  for (int64_t i = 0; i < std::min<int64_t>(step, height); i++) {
    chain(o, place.pixel(i, 0) * channels, std::min<int64_t>(step, width), channels);
  }
}

// m (tiles × a panel of out) = v (tiles × in) · u (in × the panel).
template <int vectors>
VECTORISED void multiply(const float* v, const float* u, int64_t tiles, int64_t in, int64_t out, float* m) {
  // Large filters come from memory, so each pass over this panel asks for its share of the next.
  const int64_t share = ceil_div(vectors * lanes, ceil_div(tiles, rows));
  const float* next = u + in * vectors * lanes;
  for (int64_t t = 0; t < tiles; t += rows, next += in * share) {
    const float* from[rows];
    UNROLLED for (int r = 0; r < rows; r++) from[r] = v + (t + r) * in;
    Lanes sums[rows][vectors] = {};
    accumulate(sums, from, 1, u, vectors * lanes, in, next, share);
    UNROLLED for (int r = 0; r < rows; r++) {
      UNROLLED for (int j = 0; j < vectors; j++) store(m + (t + r) * out + j * lanes, sums[r][j]);
    }
  }
}

constexpr int64_t max_block = 11 * rows;

// Computes some consecutive tiles.
template <class S>
VECTORISED void convolve_tiles(const Conv c, const float* x, const float* filters, const std::vector<Panel>& panels, const Output o, int64_t first, int64_t tiles) {
  constexpr int points = S::side * S::side, below = S::reads - S::padding - S::advance;
  const Tiling tiling(c, S::step);
  const int64_t in = c.in.channels, out = c.out.channels, height = ceil_div(tiles, rows) * rows;

  // Each point's products overwrite the inputs of the point before, which are still in the cache.
  const int64_t plane = plane_of(height, std::max(in, out));
  float *m = scratch((points + 1) * plane), *v = m + plane;

  Tile all[2 * max_block];  // these tiles, and as many of the next
  for (int64_t t = 0; t < 2 * tiles; t++) all[t] = tiling[first + t];

  // The last tile is repeated to fill its rows.
  for (int64_t t = 0; t < height; t++) {
    read_tile<S>(x, in, Place(c.in, all[std::min(t, tiles - 1)], S::advance), v + t * in, plane);
  }
  for (int64_t point = 0; point < points; point++) {
    // The transforms would wait for memory, so each point asks for some of these tiles' outputs and the next's inputs.
    for (int64_t i = point * tiles * S::step / points; i < (point + 1) * tiles * S::step / points; i++) {
      const int64_t to = Place(c.out, all[i / S::step], S::step).pixel(i % S::step, 0) * out;
      for (int64_t k = 0; k < S::step * out; k += line) prefetch(o, to + k);
    }
    for (int64_t i = point * tiles * S::advance / points; i < (point + 1) * tiles * S::advance / points; i++) {
      const int64_t from = Place(c.in, all[tiles + i / S::advance], S::advance).pixel(i % S::advance + below, 0) * in;
      for (int64_t k = 0; k < S::advance * in; k += line) __builtin_prefetch(x + from + k, 0, 2);
    }
    for (const Panel& p : panels) {
      const float* u = filters + point * plane_of(in, out) + p.first * in;
      const auto product = p.pick(multiply<1>, multiply<2>, multiply<3>, multiply<4>);
      product(v + point * plane, u, tiles, in, out, m + point * plane + p.first);
    }
  }
  for (int64_t t = 0; t < tiles; t++) write_tile<S>(o, out, Place(c.out, all[t], S::step), m + t * out, plane);
}

Filters winograd_filters(const Conv& c, const float* weight) {
  return with_scheme(c, [&]<class S>(S) {
    const Filters filters = allocate_filters(S::side * S::side * plane_of(c.in.channels, c.out.channels));
    const auto panels = panels_of(c.out.channels);
    each(panels.size(), [&](int64_t i) { transform_panel<S>(c, weight, panels[i], filters.values.get()); });
    return filters;
  });
}

template <class S>
void winograd_by(const Conv& c, const float* x, const float* filters, const Output& output) {
  const int64_t in = c.in.channels, out = c.out.channels, tiles = Tiling(c, S::step).count;
  const auto panels = panels_of(out);

  // Few tiles at a time stay in the cache; large filters do not, and must serve many.
  const int64_t share = ceil_div(std::max<int64_t>(tiles, 1), threads());
  const int64_t block = ceil_div(std::min(std::clamp<int64_t>(in * out / 4096, 12, max_block), share), rows) * rows;
  each(ceil_div(tiles, block), [&](int64_t i) {
    convolve_tiles<S>(c, x, filters, panels, output, i * block, std::min(block, tiles - i * block));
  });
}

void winograd(const Conv& c, const Input<float>& in, const float* filters, const Output& output) {
  with_scheme(c, [&]<class S>(S) { winograd_by<S>(c, in.x, filters, output); });
}
