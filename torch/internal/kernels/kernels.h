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
  bool depthwise;  // whether each channel has its own kernel, of 3, 5 or 7, with a stride of 1 or 2 and no dilation

  // Reports whether minimal filtering can take it, and saves a third of its multiplications or more.
  bool suits_winograd() const;

  // Reports whether each output pixel reads only the input pixel in its place.
  bool is_pointwise() const { return kernel == 1 && stride == 1 && padding == 0; }
};

// f(scale·x + shift), with a scale and a shift for each channel, or with neither. It serves fp32 alone.
struct Activation {
  enum Function : int64_t { identity, relu, relu6, hardswish, silu, gelu } function;  // as graph/prologue.go lists them
  const float *scale, *shift;
};

// What a kernel reads: the activation of x.
template <class Value>
struct Input {
  const Value* x;
  Activation activation;
};

// The chain rule turns the gradient by the activation of x into the gradient by x, and adds any addend.
template <class Value>
struct Chain {
  const Value *x, *addend;
  Activation activation;
};

// What a kernel does with each value v as it writes it: y = v + bias + addend, then a ReLU if asked,
// then 0 wherever the gate is not positive, and then the chain rule. Only y must be given.
template <class Value>
struct Output {
  const Value *bias, *addend, *gate;
  bool relu;
  Value* y;
  Chain<Value> chain;
};

// A weight in the form that a convolution's kernel reads. The size of the images matters only through suits_winograd.
struct Filters {
  std::shared_ptr<float> values;
  int64_t floats;
};

Filters filters_of(const Conv& conv, const float* weight);
void convolve(const Conv& conv, const Input<float>& input, const Filters& filters, const Output<float>& output);

// The same in bf16, with sums in fp32. It needs AVX-512's bf16 instructions, and multiples of 16 channels.
Filters filters_of(const Conv& conv, const uint16_t* weight);
void convolve(const Conv& conv, const Input<uint16_t>& input, const Filters& filters, const Output<uint16_t>& output);

// Writes the gradient by the weight of a convolution of stride 1 that suits Winograd,
// given its input x and the gradient g by its output.
void weight_gradient(const Conv& conv, const float* x, const float* g, float* by_weight);

// Writes each channel's mean, and its variance about that.
void moments(const Images& images, const float* x, float* mean, float* variance);

// Writes (x − mean)·scale for each channel.
void normalise(const Images& images, const float* x, const float* mean, const float* scale, const Output<float>& output);

}  // namespace kernels
