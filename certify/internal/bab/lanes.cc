// The passes over a live circuit, for 16 bounds at once. lanes.go has the same structs, and describes their fields.
#include <cstdint>
#include <cstring>

#pragma GCC diagnostic ignored "-Wpsabi"  // Every function that returns a vector is inlined.
#define INLINE __attribute__((always_inline)) inline
#define UNROLLED _Pragma("GCC unroll 4")
#define HALVES UNROLLED for (int h = 0; h < 2; h++)

namespace {

typedef float Floats __attribute__((vector_size(32), aligned(4)));
typedef double Doubles __attribute__((vector_size(32), aligned(8)));
typedef int32_t Ints __attribute__((vector_size(32), aligned(4)));
typedef Floats Lanes[2];
typedef Doubles ExactLanes[4];

enum { linear, relu, sigmoid, maximum };

template <class T>
struct Slice {
  T* data;
  int64_t size, capacity;
  INLINE T& operator[](int64_t i) const { return data[i]; }
  INLINE T* begin() const { return data; }
  INLINE T* end() const { return data + size; }
};

struct Block { int64_t sources, weights; int32_t width, first, count, unused; };
struct Unit { double bias; int32_t bend, activation; };
struct Input { float low, high, centre, scale; };
struct Knob { Lanes value, mean, square; };
struct Seed { double weights[16]; int64_t slot; };
struct Row { Lanes lanes; };
struct ExactRow { ExactLanes lanes; };

struct State {
  Lanes low, high, chord, offset, slope, intercept, sum;
  Knob alpha[2], beta[2];
  Lanes stride[2], from[2], to[2], pivot;
  int64_t split, unused[7];
};

struct Pass {
  Slice<Block> blocks;
  Slice<Unit> units;
  Slice<Input> region;
  Slice<int32_t> sources;
  Slice<float> singles;
  Slice<double> doubles;
  Slice<int32_t> cone, inputs;
  Slice<Seed> seeds;
  Slice<State> states;
  Slice<Row> values, coefficients;
  Slice<ExactRow> exact;
  ExactLanes exact_total;
  Lanes total, enough;
  float rate, beta_rate, decay;
  int32_t steps, round;
};

INLINE Floats all(float x) { return x - Floats{}; }
INLINE Floats most(const Floats& a, const Floats& b) { return a > b ? a : b; }
INLINE Floats least(const Floats& a, const Floats& b) { return a < b ? a : b; }

// inverse_root is within 0.2% of 1/√x.
INLINE Floats inverse_root(const Floats& x) {
  Floats y = (Floats)(0x5f3759df - ((Ints)x >> 1));
  return y * (1.5f - 0.5f * x * y * y);
}

INLINE Floats logistic(const Floats& x) {
  Floats power = least(most(x, all(-30)), all(30)) * -1.44269504f;
  Ints biased = __builtin_convertvector(power + 127.5f, Ints);
  Floats r = (power - __builtin_convertvector(biased - 127, Floats)) * 0.69314718f;
  Floats rest = 1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f))))));
  return 1 / (1 + rest * (Floats)(biased << 23));
}

// scatter adds a block's multipliers, by its weights, to two vectors of each source's coefficients.
template <int count, class V, class T, class R>
INLINE void scatter(const Pass& p, const Block& b, const V (*given)[2], const T* w, R* rows, int start) {
  V multipliers[count][2];
  UNROLLED for (int r = 0; r < count; r++) HALVES multipliers[r][h] = given[r][h];
  for (const int32_t *source = &p.sources[b.sources], *end = source + b.width; source < end; source++, w += count) {
    auto* to = rows[*source].lanes + start;
    V sum[2] = {to[0], to[1]};
    UNROLLED for (int r = 0; r < count; r++) HALVES sum[h] += w[r] * multipliers[r][h];
    HALVES to[h] = sum[h];
  }
}

template <class V, class T, class R>
INLINE void scatter(const Pass& p, const Block& b, const V (*multipliers)[2], const T* w, R* rows, int start) {
  switch (b.count) {
    case 1: return scatter<1>(p, b, multipliers, w, rows, start);
    case 2: return scatter<2>(p, b, multipliers, w, rows, start);
    case 3: return scatter<3>(p, b, multipliers, w, rows, start);
    default: return scatter<4>(p, b, multipliers, w, rows, start);
  }
}

// gather writes a block's weighted sums.
template <int count>
INLINE void gather(const Pass& p, const Block& b) {
  Floats sums[count][2];
  UNROLLED for (int r = 0; r < count; r++) HALVES sums[r][h] = all(p.units[b.first + r].bias);
  const float* w = &p.singles[b.weights];
  for (const int32_t *source = &p.sources[b.sources], *end = source + b.width; source < end; source++, w += count) {
    const Floats* from = p.values[*source].lanes;
    UNROLLED for (int r = 0; r < count; r++) HALVES sums[r][h] += w[r] * from[h];
  }
  UNROLLED for (int r = 0; r < count; r++) HALVES p.values[b.first + r].lanes[h] = sums[r][h];
}

INLINE void gather(const Pass& p, const Block& b) {
  switch (b.count) {
    case 1: return gather<1>(p, b);
    case 2: return gather<2>(p, b);
    case 3: return gather<3>(p, b);
    default: return gather<4>(p, b);
  }
}

// sow leaves only the forms' own coefficients in the cone.
template <class T, class R>
INLINE void sow(const Pass& p, R* rows) {
  for (int32_t slot : p.inputs) rows[slot] = R{};
  for (int32_t i : p.cone)
    for (int r = 0; r < p.blocks[i].count; r++) rows[p.blocks[i].first + r] = R{};
  for (const Seed& seed : p.seeds) {
    T weights[16];
    for (int lane = 0; lane < 16; lane++) weights[lane] = seed.weights[lane];
    std::memcpy(&rows[seed.slot], weights, sizeof weights);
  }
}

// relax chooses the line that bounds an activation: from below where its coefficient is positive, and else from above.
INLINE void relax(State& s, int activation, int h, const Floats& coefficient) {
  Ints below = coefficient >= 0;
  if (activation == relu) {
    Ints free = below & (s.low[h] < 0) & (s.high[h] > 0);
    s.slope[h] = free ? s.alpha[0].value[h] : s.chord[h];
    s.intercept[h] = free ? Floats{} : s.offset[h];
    return;
  }
  Floats alpha = below ? s.alpha[0].value[h] : s.alpha[1].value[h];
  if (activation == maximum) {
    s.pivot[h] = below ? s.low[h] : s.high[h];
    s.slope[h] = alpha;
    s.intercept[h] = (1 - alpha) * s.pivot[h];
    return;
  }
  Floats from = below ? s.from[0][h] : s.from[1][h], to = below ? s.to[0][h] : s.to[1][h];
  Floats at = s.pivot[h] = from + alpha * (to - from), y = logistic(at), slope = y * (1 - y);
  s.slope[h] = from < to ? slope : s.chord[h];
  s.intercept[h] = from < to ? y - slope * at : s.offset[h];
}

// backward carries the forms to the inputs, and adds up their constants. Unless it relaxes, it keeps the slopes.
template <bool relaxes>
INLINE void backward(Pass& p, Floats* total) {
  sow<float>(p, p.coefficients.data);
  for (int32_t i : p.cone) {
    const Block& b = p.blocks[i];
    Floats multipliers[4][2];
    for (int r = 0; r < b.count; r++) {
      const Unit& unit = p.units[b.first + r];
      HALVES {
        Floats coefficient = p.coefficients[b.first + r].lanes[h], multiplier = coefficient;
        if (unit.bend >= 0) {
          State& s = p.states[unit.bend];
          if (relaxes) relax(s, unit.activation, h, coefficient);
          multiplier *= s.slope[h];
          if (relaxes) total[h] += coefficient * s.intercept[h];
          if (relaxes && s.split) {
            multiplier += s.beta[1].value[h] - s.beta[0].value[h];
            total[h] += s.beta[0].value[h] * s.low[h] - s.beta[1].value[h] * s.high[h];
          }
        }
        total[h] += multiplier * float(unit.bias);
        multipliers[r][h] = multiplier;
      }
    }
    scatter(p, b, multipliers, &p.singles[b.weights], p.coefficients.data, 0);
  }
}

// minimise writes the inputs at which the forms are least, over the box or the ball, and adds those least values.
INLINE void minimise(Pass& p, Floats* total) {
  HALVES {
    Floats box{}, centre{}, square = all(1e-30);
    for (int32_t slot : p.inputs) {
      const Input& in = p.region[slot];
      Floats a = p.coefficients[slot].lanes[h];
      box += a * (p.values[slot].lanes[h] = a > 0 ? all(in.low) : all(in.high));
      if (p.round) centre += a * in.centre, square += (a * in.scale) * (a * in.scale);
    }
    if (p.round) {
      Floats inverse;
      for (int lane = 0; lane < 8; lane++) inverse[lane] = 1 / __builtin_sqrtf(square[lane]);
      Floats ball = centre - square * inverse;
      for (int32_t slot : p.inputs) {
        const Input& in = p.region[slot];
        Floats x = in.centre - p.coefficients[slot].lanes[h] * in.scale * in.scale * inverse;
        p.values[slot].lanes[h] = ball > box ? x : p.values[slot].lanes[h];
      }
      box = most(box, ball);
    }
    total[h] += box;
  }
}

constexpr float momentum = 0.8f, memory = 0.99f;

// adam takes one projected step up a gradient.
INLINE void adam(Knob& k, int h, const Floats& gradient, const Floats& rate, float limit) {
  k.mean[h] = momentum * k.mean[h] + (1 - momentum) * gradient;
  k.square[h] = memory * k.square[h] + (1 - memory) * gradient * gradient;
  k.value[h] = least(most(k.value[h] + rate * k.mean[h] * inverse_root(k.square[h] + 1e-30f), Floats{}), all(limit));
}

// climb runs the relaxed circuit forward from its worst input. A sum there gives the bound's gradient by α and β.
INLINE void climb(Pass& p, const Floats* rate, float share) {
  for (int64_t i = p.cone.size; i--;) {
    const Block& b = p.blocks[p.cone[i]];
    gather(p, b);
    for (int32_t slot = b.first; slot < b.first + b.count; slot++) {
      const Unit& unit = p.units[slot];
      if (unit.bend < 0) continue;
      State& s = p.states[unit.bend];
      HALVES {
        Floats z = p.values[slot].lanes[h], a = p.coefficients[slot].lanes[h], step = rate[h] * p.rate;
        p.values[slot].lanes[h] = s.slope[h] * z + s.intercept[h];
        s.sum[h] += share * (z - s.sum[h]);
        Floats lever = unit.activation == relu ? z : z - s.pivot[h];
        adam(s.alpha[0], h, most(a, Floats{}) * lever, step, 1);
        if (unit.activation != relu)
          adam(s.alpha[1], h, least(a, Floats{}) * (unit.activation == sigmoid ? -lever : lever), step, 1);
        if (!s.split) continue;
        for (int side = 0; side < 2; side++)
          adam(s.beta[side], h, side ? z - s.high[h] : s.low[h] - z,
               rate[h] * p.beta_rate * (s.stride[side][h] + s.beta[side].value[h]), 1e6);
      }
    }
  }
}

// ascend raises each lane's bound. A lane whose bound is enough stays as it is.
INLINE void ascend(Pass& p) {
  float decayed = 1, unmoved = 1, unseen = 1;
  for (int step = 0;; step++, decayed *= p.decay) {
    Floats total[2] = {}, rate[2];
    backward<true>(p, total);
    minimise(p, total);
    unmoved *= momentum, unseen *= memory;
    bool open = false;
    HALVES {
      p.total[h] = total[h];
      rate[h] = total[h] < p.enough[h] ? all(decayed * __builtin_sqrtf(1 - unseen) / (1 - unmoved)) : Floats{};
      for (int lane = 0; lane < 8; lane++) open |= rate[h][lane] > 0;
    }
    if (step == p.steps || !open) return;
    climb(p, rate, 2.f / (step + 2));
  }
}

// differentiate runs the circuit itself on the inputs' values, and leaves the forms' gradients as their coefficients.
INLINE void differentiate(Pass& p) {
  for (int64_t i = p.cone.size; i--;) {
    const Block& b = p.blocks[p.cone[i]];
    gather(p, b);
    for (int32_t slot = b.first; slot < b.first + b.count; slot++) {
      const Unit& unit = p.units[slot];
      if (unit.bend < 0) continue;
      HALVES {
        Floats z = p.values[slot].lanes[h], slope = all(1);
        if (unit.activation == relu) slope = z > 0 ? slope : Floats{}, z *= slope;
        if (unit.activation == sigmoid) z = logistic(z), slope = z * (1 - z);
        p.values[slot].lanes[h] = z, p.states[unit.bend].slope[h] = slope;
      }
    }
  }
  Floats unused[2] = {};
  backward<false>(p, unused);
}

INLINE Doubles quarter(const Floats* lanes, int q) {
  Floats x = lanes[q / 2];
  q = q % 2 * 4;
  return Doubles{x[q], x[q + 1], x[q + 2], x[q + 3]};
}

// retrace is the backward pass in float64, with the slopes and β that the search has left. It adds up only the biases.
INLINE void retrace(Pass& p) {
  sow<double>(p, p.exact.data);
  Doubles total[4] = {};
  for (int32_t i : p.cone) {
    const Block& b = p.blocks[i];
    Doubles multipliers[2][4][2];
    for (int r = 0; r < b.count; r++) {
      const Unit& unit = p.units[b.first + r];
      UNROLLED for (int q = 0; q < 4; q++) {
        Doubles multiplier = p.exact[b.first + r].lanes[q];
        if (unit.bend >= 0) {
          const State& s = p.states[unit.bend];
          multiplier = multiplier * quarter(s.slope, q) + quarter(s.beta[1].value, q) - quarter(s.beta[0].value, q);
        }
        total[q] += multiplier * unit.bias;
        multipliers[q / 2][r][q % 2] = multiplier;
      }
    }
    for (int h = 0; h < 2; h++) scatter(p, b, multipliers[h], &p.doubles[b.weights], p.exact.data, 2 * h);
  }
  for (int q = 0; q < 4; q++) p.exact_total[q] = total[q];
}

INLINE void run(Pass& p, int kind) { kind == 0 ? ascend(p) : kind == 1 ? differentiate(p) : retrace(p); }

#ifdef __x86_64__
__attribute__((target("avx2,fma"))) void run_avx2(Pass& p, int kind) { run(p, kind); }
#endif

}  // namespace

extern "C" void advgap_bab_pass(void* pass, int kind) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return run_avx2(*static_cast<Pass*>(pass), kind);
#endif
  run(*static_cast<Pass*>(pass), kind);
}
