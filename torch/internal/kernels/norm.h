// Batch normalisation in two passes over memory, where libtorch and the ReLU take five.

// The pixels that a thread takes at once. They stay in its cache.
inline int64_t block_of(const Images& images) { return std::clamp<int64_t>((32 << 10) / images.channels, 64, 512); }

// Writes each channel's mean over some pixels, and its sum of squares about that.
VECTORISED void block_moments(const float* x, int64_t pixels, int64_t channels, float* __restrict mean, float* __restrict squares) {
  for (int64_t i = 0; i < pixels; i++) {
    for (int64_t k = 0; k < channels; k += lanes) store(mean + k, load(mean + k) + load(x + i * channels + k));
  }
  for (int64_t k = 0; k < channels; k += lanes) {
    Lanes centre = load(mean + k) / float(pixels), sum = {};
    for (int64_t i = 0; i < pixels; i++) sum += (load(x + i * channels + k) - centre) * (load(x + i * channels + k) - centre);
    store(mean + k, centre), store(squares + k, sum);
  }
}

// The blocks are joined in float64, by the formula of Chan, Golub and LeVeque.
void moments(const Images& images, const float* x, float* mean, float* variance) {
  const int64_t pixels = images.pixels(), channels = images.channels, block = block_of(images), blocks = ceil_div(pixels, block);
  const auto size = [&](int64_t i) { return std::min(block, pixels - i * block); };
  std::vector<float> means(blocks * channels), squares(blocks * channels);
  each(blocks, [&](int64_t i) { block_moments(x + i * block * channels, size(i), channels, &means[i * channels], &squares[i * channels]); });
  for (int64_t k = 0; k < channels; k++) {
    double centre = 0, sum = 0;
    for (int64_t i = 0; i < blocks; i++) centre += double(means[i * channels + k]) * size(i);
    centre /= pixels;
    for (int64_t i = 0; i < blocks; i++) {
      double offset = means[i * channels + k] - centre;
      sum += squares[i * channels + k] + offset * offset * size(i);
    }
    mean[k] = centre, variance[k] = sum / pixels;
  }
}

VECTORISED void normalise_block(const float* x, int64_t from, int64_t to, int64_t channels, const float* mean, const float* scale, const Output o) {
  for (int64_t at = from * channels; at < to * channels; at += channels) {
    for (int64_t k = 0; k < channels; k += lanes) write(o, at + k, k, (load(x + at + k) - load(mean + k)) * load(scale + k));
  }
}

void normalise(const Images& images, const float* x, const float* mean, const float* scale, const Output& output) {
  const int64_t pixels = images.pixels(), block = block_of(images);
  each(ceil_div(pixels, block), [&](int64_t i) { normalise_block(x, i * block, std::min((i + 1) * block, pixels), images.channels, mean, scale, output); });
}
