// Activations that a convolution applies as it reads its input, and their gradients, which its adjoint applies.

typedef int32_t Integers __attribute__((vector_size(4 * lanes)));

// Returns eˣ = 2ⁿeʳ, where |r| ≤ ½ ln 2. It is 0 below −87 and ∞ above 88.
INLINE Lanes exponential(Lanes x) {
  constexpr float rounder = 0x1.8p23f;  // A sum with it has a whole number in its last bits.
  const Lanes shifted = x * 1.44269504f + rounder, n = shifted - rounder, r = x - n * 0.693359375f + n * 2.12194440e-4f;
  Lanes series = r * (1.f / 720) + 1.f / 120;
  UNROLLED for (float term : {1.f / 24, 1.f / 6, 0.5f, 1.f, 1.f}) series = series * r + term;
  const Lanes power = series * Lanes((Integers(shifted) + 127) << 23);
  return x < -87 ? Lanes{} : x > 88 ? Lanes{} + __builtin_inff() : power;
}

// Each has its value at z, and the gradient by z given the gradient g by that value. NaN stays NaN.

struct ReLU {
  INLINE static Lanes value(Lanes z) { return z < 0 ? Lanes{} : z; }
  INLINE static Lanes gradient(Lanes z, Lanes g) { return z <= 0 ? Lanes{} : g; }
};

struct ReLU6 {
  INLINE static Lanes value(Lanes z) { return z > 6 ? Lanes{} + 6 : ReLU::value(z); }
  INLINE static Lanes gradient(Lanes z, Lanes g) { return z >= 6 ? Lanes{} : ReLU::gradient(z, g); }
};

struct Hardswish {
  INLINE static Lanes value(Lanes z) { return z * (ReLU6::value(z + 3) * (1.f / 6)); }
  INLINE static Lanes gradient(Lanes z, Lanes g) { return z <= -3 ? Lanes{} : z >= 3 ? g : g * (z * (1.f / 3) + 0.5f); }
};

struct SiLU {
  INLINE static Lanes value(Lanes z) { return z / (1 + exponential(-z)); }
  INLINE static Lanes gradient(Lanes z, Lanes g) {
    const Lanes sigmoid = 1 / (1 + exponential(-z));
    return g * sigmoid * (1 + z * (1 - sigmoid));
  }
};

struct GELU {
  // Returns Φ(z) given exp(−z²/2), by formula 7.1.26 of Abramowitz and Stegun, whose error is under 1e-7.
  INLINE static Lanes distribution(Lanes z, Lanes bell) {
    const Lanes t = 1 / (1 + 0.231641888f * (z < 0 ? -z : z));
    Lanes tail = t * 1.061405429f;
    UNROLLED for (float term : {-1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f}) tail = (tail + term) * t;
    tail *= 0.5f * bell;
    return z < 0 ? tail : 1 - tail;
  }

  INLINE static Lanes value(Lanes z) { return z * distribution(z, exponential(-0.5f * z * z)); }
  INLINE static Lanes gradient(Lanes z, Lanes g) {
    const Lanes bell = exponential(-0.5f * z * z);
    return g * (distribution(z, bell) + 0.398942280f * z * bell);
  }
};

struct Identity {
  INLINE static Lanes value(Lanes z) { return z; }
  INLINE static Lanes gradient(Lanes, Lanes g) { return g; }
};

// Calls use with the function of an activation.
auto with_function(const Activation& a, auto use) {
  return std::array{use(Identity()), use(ReLU()), use(ReLU6()), use(Hardswish()), use(SiLU()), use(GELU())}[a.function];
}

INLINE Lanes argument(const Activation& a, const Value* x, int64_t k) {
  return a.scale ? load(x + k) * load(a.scale + k) + load(a.shift + k) : load(x + k);
}

template <class F>
VECTORISED void activate_by(const Activation a, const Value* x, int64_t pixels, int64_t channels, Value* y,
                            int64_t next) {
  for (; pixels > 0; pixels--, x += channels, y += next) {
    for (int64_t i = 0; i < channels; i += lanes) {
      const int64_t k = vector_at(i, channels);
      store(y + k, F::value(argument(a, x, k)));
    }
  }
}

// Writes the activations of consecutive pixels, `next` values apart. Their channels must fill a vector.
void activate(const Activation& a, const Value* x, int64_t pixels, int64_t channels, Value* y, int64_t next) {
  with_function(a, []<class F>(F) { return &activate_by<F>; })(a, x, pixels, channels, y, next);
}

template <class F>
VECTORISED void chain_by(const Chain<Value> c, Value* y, int64_t at, int64_t pixels, int64_t channels) {
  const auto gradient = [&](int64_t k) VECTORISED __attribute__((always_inline)) {
    Lanes g = F::gradient(argument(c.activation, c.x + at, k), load(y + at + k));
    if (c.activation.scale) g *= load(c.activation.scale + k);
    return c.addend ? g + load(c.addend + at + k) : g;
  };
  for (; pixels > 0; pixels--, at += channels) {
    const Lanes last = gradient(channels - lanes);  // It may overlap the vector before, so it is read first.
    for (int64_t k = 0; k < channels - lanes; k += lanes) store(y + at + k, gradient(k));
    store(y + at + channels - lanes, last);
  }
}

// Applies the chain rule to consecutive pixels that a kernel has just written, while they are in the cache.
inline void chain(const kernels::Output<Value>& o, int64_t at, int64_t pixels, int64_t channels) {
  if (!o.chain.x) return;
  with_function(o.chain.activation, []<class F>(F) { return &chain_by<F>; })(o.chain, o.y, at, pixels, channels);
}
