// Vectors of `lanes` floats.

typedef float Lanes __attribute__((vector_size(4 * lanes)));

// Only loads and stores may use this type. A template would drop its alignment, and then assume the usual one.
typedef float Unaligned __attribute__((vector_size(4 * lanes), aligned(4), may_alias));

constexpr int64_t line = 16;  // the floats in a cache line

INLINE Lanes load(const float* p) { return *reinterpret_cast<const Unaligned*>(p); }
INLINE void store(float* p, Lanes v) { *reinterpret_cast<Unaligned*>(p) = v; }

// Returns where the vector of the channels from k on begins. The last overlaps the one before, if they do not fill it.
inline int64_t vector_at(int64_t k, int64_t channels) { return std::min(k, channels - lanes); }

constexpr auto each_lane = std::make_index_sequence<lanes>();
