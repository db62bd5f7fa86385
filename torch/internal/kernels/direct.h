// Convolution as a product of matrices, whose rows are read from the image where they lie.

// A tap is one pixel of the kernel, and where it reads from a window's corner.
struct Tap {
  int64_t index, down, right;
};

// A phase is the outputs that share their taps. A convolution has one; its adjoint has one for each place within the stride.
struct Phase {
  int64_t top, left, height, width, in_step, out_step;
  int64_t run;  // the pixels that a tap reads: a whole row of the kernel, where those lie side by side
  std::vector<Tap> taps;

  Phase(const Conv& c, int64_t top, int64_t left) : top(top), left(left), in_step(c.adjoint ? 1 : c.stride), out_step(c.adjoint ? c.stride : 1) {
    height = ceil_div(c.out.height - top, out_step), width = ceil_div(c.out.width - left, out_step);
    run = !c.adjoint && c.padding == 0 && c.dilation == 1 ? c.kernel : 1;
    for (int64_t i = 0; i < c.kernel * c.kernel; i += run) {
      int64_t down = i / c.kernel * c.dilation - c.padding, right = i % c.kernel * c.dilation - c.padding;
      if (c.adjoint) down = top - down, right = left - right;
      if (down % out_step == 0 && right % out_step == 0) taps.push_back({i, down / out_step, right / out_step});
    }
  }
};

// A window is what one output pixel reads. Places are counted in values.
struct Window {
  int64_t top, left, from, to;
};

// Writes the windows of a phase from the first on, and repeats the last to fill its rows.
// Small images take turns, so that neighbouring windows miss the same taps and can skip them.
inline void find_windows(const Conv& c, const Phase& p, int64_t first, int64_t count, Window* windows) {
  const int64_t area = p.height * p.width;
  const bool in_turn = area <= 16 && p.taps.size() > 1;
  const int64_t pixel = in_turn ? first / c.in.count : first % area;
  int64_t image = in_turn ? first % c.in.count : first / area, y = pixel / p.width, x = pixel % p.width;
  for (int64_t i = 0; i < count; i++) {
    const int64_t top = y * p.in_step, left = x * p.in_step, row = image * c.out.height + p.top + y * p.out_step;
    windows[i] = {top, left, ((image * c.in.height + top) * c.in.width + left) * c.in.channels,
                  (row * c.out.width + p.left + x * p.out_step) * c.out.channels};
    if (in_turn && ++image < c.in.count) continue;
    if (in_turn) image = 0;
    if (++x == p.width) x = 0, y++;
    if (y == p.height) y = 0, image++;
  }
  std::fill(windows + count, windows + ceil_div(count, rows) * rows, windows[count - 1]);
}

// Asks, a little before each product, for the next block's share of the input and of the output.
struct Ahead {
  const Value* x;
  int64_t at, x_step, step;

  // The next block begins at `start`, and each has `share`: fractions of the whole batch.
  Ahead(const Conv& c, const Value* images, double start, double share, int64_t products) {
    const int64_t inputs = c.in.pixels() * c.in.channels, outputs = c.out.pixels() * c.out.channels;
    const auto part = [&](int64_t values) { return ceil_div(values * share, std::max<int64_t>(products, 1) * line); };
    const bool skips_pixels = !c.adjoint && c.kernel < c.stride;
    x = images + int64_t(start * inputs), x_step = skips_pixels ? 0 : part(inputs) * line;
    at = start * outputs, step = part(outputs) * line;
  }

  INLINE void fetch(const Output& o) {
    for (int64_t i = 0; i < x_step; i += line) __builtin_prefetch(x + i, 0, 2);
    for (int64_t i = 0; i < step; i += line) prefetch(o, at + i);
    x += x_step, at += step;
  }
};

struct Direct {
  Conv c;
  const Value *x, *zeros;
  const float* filters;
  Output output;

  // Points at each window's pixel under a tap, and reports whether any is inside its image.
  template <int height>
  INLINE bool pixels(const Window* windows, const Tap& tap, const Value* (&v)[height]) const {
    bool any = false;
    const Value* origin = x + (tap.down * c.in.width + tap.right) * c.in.channels;
    UNROLLED for (int r = 0; r < height; r++) {
      bool inside = (uint64_t(windows[r].top + tap.down) < uint64_t(c.in.height)) & (uint64_t(windows[r].left + tap.right) < uint64_t(c.in.width));
      v[r] = inside ? origin + windows[r].from : zeros, any |= inside;
    }
    return any;
  }

  // Filters are stored as panel × tap × in × the panel's outputs.
  template <int vectors>
  VECTORISED void wide(const Phase& p, const Window* windows, int64_t count, int64_t k, Ahead& ahead) const {
    constexpr int64_t panel = vectors * lanes;
    const Output o = output;
    const int64_t in = c.in.channels, last = vector_at(k + panel - lanes, c.out.channels);
    const float* u = filters + k * c.kernel * c.kernel * in / packed;
    for (const Window* w = windows; w < windows + count; w += rows) {
      ahead.fetch(o);
      Lanes sums[rows][vectors] = {};
      for (const Tap& tap : p.taps) {
        const Value* v[rows];
        if (pixels(w, tap, v)) accumulate(sums, v, 1, u + tap.index * in / packed * panel, panel, p.run * in);
      }
      const auto channel = [&](int j) { return j < vectors - 1 ? k + j * lanes : last; };
      write(o, sums, [&](int r, int j) { return w[r].to + channel(j); }, channel);
    }
  }

  // The gradient by an image has too few channels to fill a vector, so the vectors run along the inputs.
  // Filters are stored as tap × out × in.
  template <int out>
  VECTORISED void thin(const Phase& p, const Window* windows, int64_t count) const {
    constexpr int height = registers / 32 * 3 + 3;
    for (const Window* w = windows; w < windows + count; w += height) {
      Lanes sums[height][out] = {};
      for (const Tap& tap : p.taps) {
        const Value* v[height];
        const float* u = filters + tap.index * out * c.in.channels;
        if (!pixels(w, tap, v)) continue;
        for (int64_t i = 0; i < c.in.channels; i += lanes) {
          UNROLLED for (int r = 0; r < height; r++) {
            UNROLLED for (int k = 0; k < out; k++) sums[r][k] += load(v[r] + i) * load(u + k * c.in.channels + i);
          }
        }
      }
      UNROLLED for (int r = 0; r < height; r++) {
        UNROLLED for (int k = 0; k < out; k++) output.y[w[r].to + k] = total<lanes>(sums[r][k]);
      }
    }
  }

  template <int width>
  INLINE static float total(Lanes v) {
    if constexpr (width == 1) {
      return v[0];
    } else {
      return total<width / 2>(v + exchange<width / 2>(v, each_lane));
    }
  }

  template <int distance, std::size_t... lane>
  INLINE static Lanes exchange(Lanes v, std::index_sequence<lane...>) {
    return __builtin_shufflevector(v, v, (lane ^ distance)...);
  }
};

VECTORISED void pack_panel(const Conv c, const Value* weight, const Panel panel, float* filters) {
  const int64_t taps = c.kernel * c.kernel, in = c.in.channels;
  const Strides next(c);
  filters += panel.first * taps * in / packed;
  for (int64_t block = 0; block < in; block += line) {
    for (int64_t k = 0; k < panel.width; k += lanes) {
      const Value* from = weight + vector_at(panel.first + k, c.out.channels) * next.out;
      for (int64_t i = block; i < std::min(block + line, in); i += packed) {
        for (int64_t tap = 0; tap < taps; tap++) {
          const Lanes weights = gather(from + i * next.in + tap, next.in, next.out);
          store(filters + (tap * in + i) / packed * panel.width + k, weights);
        }
      }
    }
  }
}

// Too few outputs to fill a vector have no panels. Others are rounded up to whole vectors.
inline int64_t panelled(int64_t out) { return out < lanes ? 0 : ceil_div(out, lanes) * lanes; }

Filters direct_filters(const Conv& c, const Value* weight) {
  const int64_t taps = c.kernel * c.kernel, in = c.in.channels, out = c.out.channels;
  const Filters filters = allocate_filters(taps * in * std::max(out, panelled(out)) / packed);
  const auto panels = panels_of(panelled(out));
  float* to = filters.values.get();
  each(panels.size(), [&](int64_t i) { pack_panel(c, weight, panels[i], to); });
  if (const Strides next(c); panels.empty()) {
    for (int64_t i = 0; i < taps * out * in; i++) {
      to[i] = weight[i / in / out + i / in % out * next.out + i % in * next.in];
    }
  }
  return filters;
}

void direct(const Conv& c, const Input<Value>& input, const float* filters, const Output& output) {
  const int64_t in = c.in.channels, out = c.out.channels;
  const auto panels = panels_of(panelled(out));
  std::vector<Phase> phases;
  for (int64_t top = 0, places = c.adjoint ? c.stride : 1; top < std::min(places, c.out.height); top++) {
    for (int64_t left = 0; left < std::min(places, c.out.width); left++) phases.emplace_back(c, top, left);
  }
  const std::vector<Value> zeros(in);
  constexpr int64_t block = 8 * rows;
  const int64_t total = c.in.count * phases[0].height * phases[0].width;
  each(ceil_div(total, block), [&](int64_t i) {
    const double share = double(block) / std::max(total, block);
    Ahead ahead(c, input.x, (i + 1) * share, share, phases.size() * panels.size() * block / rows);
    for (const Phase& p : phases) {
      const int64_t count = std::min(block, c.in.count * p.height * p.width - i * block);
      if (count <= 0) continue;
      Direct d{c, input.x, zeros.data(), filters, output};
      Window windows[block];
      find_windows(c, p, i * block, count, windows);
      if (input.activation.function) {  // The conv is pointwise, so the block reads consecutive pixels.
        Value* active = reinterpret_cast<Value*>(scratch(count * in));
        activate(input.activation, input.x + windows[0].from, count, in, active, in);
        for (int64_t j = ceil_div(count, rows) * rows; j-- > 0;) windows[j].from -= windows[0].from;
        d.x = active;
      }
      for (const Panel& panel : panels) {
        const auto wide = panel.pick(&Direct::wide<1>, &Direct::wide<2>, &Direct::wide<3>, &Direct::wide<4>);
        (d.*wide)(p, windows, count, panel.first, ahead);
      }
      if (panels.empty()) {
        const auto thin = std::array{&Direct::thin<1>, &Direct::thin<2>, &Direct::thin<3>, &Direct::thin<4>}[out - 1];
        (d.*thin)(p, windows, count);
      }
      for (int64_t j = 0; output.chain.x && j < count; j++) chain(output, windows[j].to, 1, out);
    }
  });
}
