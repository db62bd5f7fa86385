// The activation that a conv applies to its input, as tensors.
#pragma once
#include <ATen/ops/gelu.h>
#include <ATen/ops/hardswish.h>
#include <ATen/ops/relu6.h>
#include <ATen/ops/silu.h>
#include <torch/csrc/autograd/autograd.h>

#include "tensors.h"

struct Prologue {
  kernels::Activation::Function function;
  Tensor scale, shift;  // constants, which are contiguous

  explicit operator bool() const { return function != kernels::Activation::identity; }
  kernels::Activation activation() const { return {function, floats(scale), floats(shift)}; }

  // Applies it by libtorch's operators, for the derivatives that no kernel takes.
  Tensor operator()(const Tensor& x) const {
    using Function = Tensor (*)(const Tensor&);
    const Function identity = [](const Tensor& z) { return z; }, gelu = [](const Tensor& z) { return at::gelu(z); };
    const Function f = std::array<Function, 6>{identity, at::relu, at::relu6, at::hardswish, at::silu, gelu}[function];
    return f(scale.defined() ? x.mul(scale.view({-1, 1, 1})).add(shift.view({-1, 1, 1})) : x);
  }

  // Returns the gradient by x, given that by its activation, and records how.
  Tensor chain(const Tensor& x, const Tensor& gradient) const {
    return *this ? torch::autograd::grad({(*this)(x)}, {x}, {gradient}, true, /*create_graph=*/true)[0] : gradient;
  }
};
