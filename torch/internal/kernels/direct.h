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

  Window() = default;

  // Small images take turns, so that neighbouring windows miss the same taps and can skip them.
  Window(const Conv& c, const Phase& p, uint32_t i) {
    uint32_t area = p.height * p.width, count = c.in.count, width = p.width;
    bool in_turn = area <= 16 && p.taps.size() > 1;
    uint32_t image = in_turn ? i % count : i / area, pixel = in_turn ? i / count : i % area, y = pixel / width, x = pixel % width;
    top = y * p.in_step, left = x * p.in_step;
    from = ((image * c.in.height + top) * c.in.width + left) * c.in.channels;
    to = ((image * c.out.height + p.top + y * p.out_step) * c.out.width + p.left + x * p.out_step) * c.out.channels;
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
  VECTORISED void wide(const Phase& p, const Window* windows, int64_t count, int64_t k) const {
    constexpr int64_t panel = vectors * lanes;
    const float* u = filters + k * c.kernel * c.kernel * c.in.channels / packed;
    for (const Window* w = windows; w < windows + count; w += rows) {
      UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int j = 0; j < panel; j += line) prefetch(output, w[r].to + k + j);
      }
      Lanes sums[rows][vectors] = {};
      for (const Tap& tap : p.taps) {
        if (const Value* v[rows]; pixels(w, tap, v)) accumulate(sums, v, 1, u + tap.index * c.in.channels / packed * panel, panel, p.run * c.in.channels);
      }
      UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int j = 0; j < vectors; j++) write(output, w[r].to + k + j * lanes, k + j * lanes, sums[r][j]);
      }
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
  weight += panel.first * next.out, filters += panel.first * taps * in / packed;
  for (int64_t block = 0; block < in; block += line) {
    for (int64_t k = 0; k < panel.width; k += lanes) {
      for (int64_t i = block; i < std::min(block + line, in); i += packed) {
        for (int64_t tap = 0; tap < taps; tap++) {
          store(filters + (tap * in + i) / packed * panel.width + k, gather(weight + k * next.out + i * next.in + tap, next.in, next.out));
        }
      }
    }
  }
}

void direct(const Conv& c, const Value* x, const Value* weight, const Output& output) {
  const int64_t taps = c.kernel * c.kernel, in = c.in.channels, out = c.out.channels;
  const auto filters = allocate(taps * in * out / packed);
  const auto panels = panels_of(out);
  const bool is_thin = packed == 1 && out < lanes;
  each(panels.size(), [&](int64_t i) { pack_panel(c, weight, panels[i], filters.get()); });
  if (const Strides next(c); is_thin) {
    for (int64_t i = 0; i < taps * out * in; i++) filters.get()[i] = weight[i / in / out + i / in % out * next.out + i % in * next.in];
  }

  std::vector<Phase> phases;
  for (int64_t top = 0, places = c.adjoint ? c.stride : 1; top < std::min(places, c.out.height); top++) {
    for (int64_t left = 0; left < std::min(places, c.out.width); left++) phases.emplace_back(c, top, left);
  }
  const std::vector<Value> zeros(in);
  const Direct d{c, x, zeros.data(), filters.get(), output};
  constexpr int64_t block = 8 * rows;
  each(ceil_div(c.in.count * phases[0].height * phases[0].width, block), [&](int64_t i) {
    for (const Phase& p : phases) {
      // The last window is repeated to fill its rows.
      const int64_t count = std::min(block, c.in.count * p.height * p.width - i * block);
      Window windows[block];
      for (int64_t j = 0; j < ceil_div(count, rows) * rows; j++) windows[j] = Window(c, p, i * block + std::min(j, count - 1));
      for (const Panel& panel : panels) (d.*panel.pick(&Direct::wide<1>, &Direct::wide<2>, &Direct::wide<3>, &Direct::wide<4>))(p, windows, count, panel.first);
      if (is_thin) (d.*std::array{&Direct::thin<1>, &Direct::thin<2>, &Direct::thin<3>, &Direct::thin<4>}[out - 1])(p, windows, count);
    }
  });
}
