// Products of small matrices, and how their results are written.

using Output = kernels::Output<Value>;

constexpr int rows = 6;  // of a product, which are summed in registers at once

// Writes the values of the channels from k on, whose place in the output is `at`. NaN stays NaN.
INLINE void write(const Output& o, int64_t at, int64_t k, Lanes y) {
  if (o.bias) y += load(o.bias + k);
  if (o.addend) y += load(o.addend + at);
  if (o.relu) y = y < 0 ? Lanes{} : y;
  if (o.gate) y = load(o.gate + at) <= 0 ? Lanes{} : y;
  store(o.y + at, y);
}

// The same for a whole product. Each choice is made once, which a shallow product would otherwise spend its time on.
template <int vectors>
INLINE void write(const Output& o, Lanes (&sums)[rows][vectors], auto at, auto channel) {
#define EACH_SUM UNROLLED for (int r = 0; r < rows; r++) UNROLLED for (int j = 0; j < vectors; j++)
  if (o.bias) EACH_SUM sums[r][j] += load(o.bias + channel(j));
  if (o.addend) EACH_SUM sums[r][j] += load(o.addend + at(r, j));
  if (o.relu) EACH_SUM sums[r][j] = ReLU::value(sums[r][j]);
  if (o.gate) EACH_SUM sums[r][j] = ReLU::gradient(load(o.gate + at(r, j)), sums[r][j]);
  EACH_SUM store(o.y + at(r, j), sums[r][j]);
#undef EACH_SUM
}

// Asks for the line that write will use at a place, so that it arrives while a product is summed.
INLINE void prefetch(const Output& o, int64_t at) {
  __builtin_prefetch(o.y + at, 0, 2);
  if (o.addend) __builtin_prefetch(o.addend + at, 0, 2);
  if (o.gate) __builtin_prefetch(o.gate + at, 0, 2);
  if (o.chain.x) __builtin_prefetch(o.chain.x + at, 0, 2);
  if (o.chain.addend) __builtin_prefetch(o.chain.addend + at, 0, 2);
}

// A panel is the output channels that are summed at once.
struct Panel {
  int64_t first, width;

  // Picks among a function's forms for one to four vectors.
  template <class F>
  F pick(F one, F two, F three, F four) const {
    return std::array{one, two, three, four}[width / lanes - 1];
  }
};

// Cuts channels into the fewest panels that fit the registers, as evenly as it can.
inline std::vector<Panel> panels_of(int64_t channels) {
  std::vector<Panel> panels;
  for (int64_t left = ceil_div(channels / lanes, registers / 8), first = 0; left > 0; left--, first += panels.back().width) {
    panels.push_back({first, ceil_div((channels - first) / lanes, left) * lanes});
  }
  return panels;
}

// The distances in a weight between two inputs and between two outputs. The adjoint swaps them.
struct Strides {
  int64_t in, out;

  explicit Strides(const Conv& c) : in(c.kernel * c.kernel), out(c.kernel * c.kernel) {
    (c.adjoint ? in : out) *= (c.adjoint ? c.out : c.in).channels;
  }
};

// Adds to the sums the product of some rows, whose values are `step` apart, and a panel u, whose rows are `u_step` apart.
// BLAS reaches half this speed on such small matrices, as it packs u anew for each.
// Meanwhile it may ask for the floats from `next` on, `next_step` for each row of u.
template <int height, int vectors>
INLINE void accumulate(Lanes (&sums)[height][vectors], const Value* const* v, int64_t step, const float* u,
                       int64_t u_step, int64_t depth, const float* next = nullptr, int64_t next_step = 0) {
  for (int64_t c = 0; c < depth; c += packed, u += u_step, next += next_step) {
    UNROLLED for (int k = 0; k < vectors * lanes; k += line) __builtin_prefetch(u + 32 * u_step + k);
    if (next_step) __builtin_prefetch(next, 0, 2);
    UNROLLED for (int r = 0; r < height; r++) {
      UNROLLED for (int k = 0; k < vectors; k++) sums[r][k] = multiply_add(sums[r][k], v[r] + c * step, load(u + k * lanes));
    }
  }
}
