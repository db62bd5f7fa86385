// What the operators share.
#pragma once
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/threshold_backward.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include "kernels.h"

using at::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;
using Optional = const std::optional<Tensor>&;

inline float* floats(const Tensor& t) { return t.defined() ? t.data_ptr<float>() : nullptr; }
inline uint16_t* halves(const Tensor& t) { return t.defined() ? reinterpret_cast<uint16_t*>(t.data_ptr<at::BFloat16>()) : nullptr; }
inline Tensor contiguous(const Tensor& t) { return t.defined() ? t.contiguous() : t; }
inline Tensor channels_last(const Tensor& t) { return t.defined() ? t.contiguous(at::MemoryFormat::ChannelsLast) : t; }
inline bool is_variable(Optional t) { return t && t->requires_grad(); }
inline kernels::Images images_of(const Tensor& t) { return {t.size(0), t.size(1), t.size(2), t.size(3)}; }
inline std::vector<int64_t> sizes_of(const kernels::Images& i) { return {i.count, i.channels, i.height, i.width}; }
inline Tensor empty(const kernels::Images& i, at::ScalarType type) { return at::empty(sizes_of(i), type, at::MemoryFormat::ChannelsLast); }

// How an operator ends, as graph/kernels.go numbers it. A clamp is a ReLU whose gradient is left to the conv that reads it.
enum Ending : int64_t { linear, relu, clamp };

// Returns a gradient where a ReLU's result is positive, and 0 elsewhere.
inline Tensor gated(const Tensor& gradient, const Tensor& gate) { return gate.defined() && gradient.defined() ? at::threshold_backward(gradient, gate, 0) : gradient; }
