// Kernels on channels-last images. They know nothing of libtorch, which lends them its threads and memory.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace kernels {

// Reports whether the CPU has AVX2, which they need.
bool available();

int64_t threads();

// Calls body(i) for each i below count, in parallel.
void each(int64_t count, const std::function<void(int64_t)>& body);

// Returns memory that is aligned to a cache line, and not cleared.
std::shared_ptr<float> allocate(int64_t floats);

struct Images {
  int64_t count, channels, height, width;

  int64_t pixels() const { return count * height * width; }
};

// A convolution of `in` to `out`, whose weight is out × in × kernel × kernel. Its adjoint has the same
// settings and weight, with the images swapped. Either side has a multiple of 8 channels, and the other that or at most 4.
struct Conv {
  Images in, out;
  int64_t kernel, stride, padding, dilation;
  bool adjoint;

  // Reports whether minimal filtering can take it, and saves a third of its multiplications or more.
  bool suits_winograd() const;
};

// What a kernel does with each value v as it writes it: y = v + bias + addend, then a ReLU
// if asked, and then 0 wherever the gate is not positive. Only y must be given.
template <class Value>
struct Output {
  const Value *bias, *addend, *gate;
  bool relu;
  Value* y;
};

void convolve(const Conv& conv, const float* x, const float* weight, const Output<float>& output);

// The same in bf16, with sums in fp32. It needs AVX-512's bf16 instructions, and multiples of 16 channels.
void convolve(const Conv& conv, const uint16_t* x, const uint16_t* weight, const Output<uint16_t>& output);

// Writes the gradient by the weight of a convolution that suits Winograd, given its input x and the gradient g by its output.
void weight_gradient(const Conv& conv, const float* x, const float* g, float* by_weight);

// Writes each channel's mean, and its variance about that.
void moments(const Images& images, const float* x, float* mean, float* variance);

// Writes (x − mean)·scale for each channel.
void normalise(const Images& images, const float* x, const float* mean, const float* scale, const Output<float>& output);

}  // namespace kernels
