// Convolution of each channel by its own kernel. The rows that an output row reads are kept, padded, in a ring.
// The adjoint is a convolution of stride 1, by the kernel half turned round, of its input spread out by the stride.

constexpr int strip = 8;  // the outputs along a row that are summed in registers at once

// A row of the ring, and the row of the filters that meets it.
struct KernelRow {
  const float *pixels, *filters;
};

// Writes one row of the output, whose place is `at`. It asks for the next row, and for the input from `ahead` on.
template <int kernel, int step>
VECTORISED void depthwise_row(const KernelRow* from, int count, int64_t width, int64_t channels, const float* ahead,
                              const Output o, int64_t at) {
  for (int64_t left = 0; left < width; left += strip) {
    for (int64_t i = 0; i < channels; i += lanes) {
      const int64_t k = vector_at(i, channels), next = left * channels + i * strip;
      UNROLLED for (int j = 0; j < strip * lanes; j += line) prefetch(o, at + width * channels + next + j);
      UNROLLED for (int j = 0; j < strip * lanes * step * step; j += line) {
        __builtin_prefetch(ahead + next * step * step + j, 0, 2);
      }
      Lanes sums[strip] = {};
      for (const KernelRow* row = from; row < from + count; row++) {
        Lanes u[kernel];
        UNROLLED for (int tap = 0; tap < kernel; tap++) u[tap] = load(row->filters + tap * channels + k);
        const float* pixel = row->pixels + left * step * channels + k;
        UNROLLED for (int j = 0; j < (strip - 1) * step + kernel; j++, pixel += channels) {
          const Lanes v = load(pixel);
          UNROLLED for (int r = 0; r < strip; r++) {
            if (const int tap = j - r * step; tap >= 0 && tap < kernel) sums[r] += v * u[tap];
          }
        }
      }
      UNROLLED for (int r = 0; r < strip; r++) {
        if (left + r < width) write(o, at + (left + r) * channels + k, k, sums[r]);
      }
    }
  }
}

// Writes the rows of one image's output from top to bottom.
void depthwise_band(const Conv& c, const Input<float>& in, const float* filters, const Output& o, int64_t image,
                    int64_t top, int64_t bottom) {
  const int64_t channels = c.in.channels, step = c.adjoint ? 1 : c.stride, spread = c.adjoint ? c.stride : 1;
  const int64_t padding = c.adjoint ? c.kernel - 1 - c.padding : c.padding, next_row = c.in.width * channels;
  const int64_t width = std::max(ceil_div(c.out.width, strip) * strip * step + c.kernel, padding + c.in.width * spread);
  const auto sum = std::array{depthwise_row<3, 1>, depthwise_row<3, 2>, depthwise_row<5, 1>, depthwise_row<5, 2>,
                              depthwise_row<7, 1>, depthwise_row<7, 2>}[c.kernel - 3 + step - 1];
  const float* x = in.x + image * c.in.height * next_row;
  const int64_t kept = std::min(ceil_div(c.kernel, spread), c.in.height);
  float* ring = scratch(kept * width * channels);
  std::fill_n(ring, kept * width * channels, 0);
  for (int64_t y = top, unread = 0; y < bottom; y++) {
    KernelRow from[7];
    int count = 0;
    for (int64_t tap = 0; tap < c.kernel; tap++) {
      const int64_t place = y * step + tap - padding, row = place / spread;
      if (place < 0 || place % spread != 0 || row >= c.in.height) continue;
      float* pixels = ring + row % kept * width * channels;
      if (row >= unread) {
        float* inside = pixels + padding * channels;
        activate(in.activation, x + row * next_row, c.in.width, channels, inside, spread * channels);
        unread = row + 1;
      }
      from[count++] = {pixels, filters + tap * c.kernel * channels};
    }
    const int64_t at = (image * c.out.height + y) * c.out.width * channels;
    sum(from, count, c.out.width, channels, x + unread * next_row, o, at);
    chain(o, at, c.out.width, channels);
  }
}

// Filters are stored as tap × channel.
Filters depthwise_filters(const Conv& c, const float* weight) {
  const int64_t taps = c.kernel * c.kernel, channels = c.in.channels;
  const Filters filters = allocate_filters(taps * channels);
  for (int64_t tap = 0; tap < taps; tap++) {
    float* to = filters.values.get() + (c.adjoint ? taps - 1 - tap : tap) * channels;
    for (int64_t k = 0; k < channels; k++) to[k] = weight[k * taps + tap];
  }
  return filters;
}

void depthwise(const Conv& c, const Input<float>& in, const float* filters, const Output& output) {
  const int64_t height = c.out.height, bands = std::min(ceil_div(threads(), std::max<int64_t>(c.in.count, 1)), height);
  each(c.in.count * bands, [&](int64_t i) {
    depthwise_band(c, in, filters, output, i / bands, i % bands * height / bands, (i % bands + 1) * height / bands);
  });
}
