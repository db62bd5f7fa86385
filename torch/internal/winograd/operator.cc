// Registers winograd.h with the dispatcher and with autograd, as advgap::winograd_conv.
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/threshold_backward.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include <algorithm>

#include "parallel.h"
#include "winograd.h"

namespace {

using at::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

const float* floats(const Tensor& t) { return t.defined() ? t.const_data_ptr<float>() : nullptr; }

Tensor channels_last(const Tensor& t) { return t.defined() ? t.contiguous(at::MemoryFormat::ChannelsLast) : t; }

// The filters are made anew for each call. Keeping them would take eight times the weights' memory, to save a few percent.
Tensor convolve(Tensor x, Tensor weight, bool adjoint, Tensor bias, Tensor addend, bool relu) {
  winograd::Shape shape{x.size(2), x.size(3), x.size(1), weight.size(adjoint ? 1 : 0), weight.size(2)};
  weight = weight.contiguous();
  Tensor filters = at::empty(shape.filter_floats(), x.options());
  parallel(shape.out / shape.panel(), [&](int64_t panel) {
    winograd::transform_filters(shape, floats(weight), adjoint, panel, filters.data_ptr<float>());
  });
  x = channels_last(x), addend = channels_last(addend), bias = bias.defined() ? bias.contiguous() : bias;
  Tensor y = at::empty({x.size(0), shape.out, shape.height, shape.width}, x.options(), at::MemoryFormat::ChannelsLast);
  winograd::Operands operands{floats(x), floats(filters), floats(bias), floats(addend), relu, y.data_ptr<float>()};

  // Few tiles at a time stay in the cache; large filters do not, and must serve many.
  int64_t tiles = x.size(0) * shape.tiles(), share = winograd::ceil_div(tiles, at::get_num_threads());
  int64_t wanted = std::min(std::clamp<int64_t>(std::max(shape.in, shape.out) / 8, 12, 64), std::max<int64_t>(share, 1));
  int64_t block = winograd::ceil_div(wanted, winograd::rows) * winograd::rows;
  parallel(winograd::ceil_div(tiles, block), [&](int64_t i) {
    thread_local std::vector<float> scratch;
    scratch.resize(std::max<size_t>(scratch.size(), shape.scratch_floats(block) + 16));
    float* aligned = scratch.data() + -reinterpret_cast<uintptr_t>(scratch.data()) % 64 / sizeof(float);
    winograd::convolve(shape, operands, i * block, std::min(block, tiles - i * block), aligned);
  });
  return y;
}

using Optional = const std::optional<Tensor>&;

struct Conv : torch::autograd::Function<Conv> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const Tensor& weight, Optional bias, Optional addend, bool relu) {
    Tensor y = convolve(x, weight, false, bias.value_or(Tensor()), addend.value_or(Tensor()), relu);
    context->save_for_backward({weight.requires_grad() ? x : Tensor(), weight, relu ? y : Tensor()});
    context->saved_data["needs"] = std::vector<bool>{x.requires_grad(), bias && bias->requires_grad(), addend && addend->requires_grad()};
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    variable_list saved = context->get_saved_variables(), by(5);
    const Tensor &x = saved[0], &weight = saved[1], &y = saved[2];
    auto needs = context->saved_data["needs"].toBoolList();
    Tensor g = channels_last(y.defined() ? at::threshold_backward(gradients[0], y, 0) : gradients[0]);
    if (needs[0] && at::GradMode::is_enabled()) {  // A second derivative is to follow, so the adjoint must be recorded.
      by[0] = apply(g, weight.transpose(0, 1).flip({2, 3}), std::optional<Tensor>(), std::optional<Tensor>(), false);
    } else if (needs[0]) {
      by[0] = convolve(g, weight, true, {}, {}, false);
    }
    if (x.defined()) {
      int64_t pad = weight.size(2) / 2;
      std::tie(std::ignore, by[1], by[2]) = at::convolution_backward(g, x, weight, weight.size(0), {1, 1}, {pad, pad}, {1, 1},
                                                                     false, {0, 0}, 1, {false, true, needs[1]});
    }
    by[2] = !needs[1] ? Tensor() : by[2].defined() ? by[2] : g.sum({0, 2, 3});
    if (needs[2]) by[3] = g;
    return by;
  }
};

Tensor winograd_conv(const Tensor& x, const Tensor& weight, Optional bias, Optional addend, bool relu) {
  TORCH_CHECK(x.is_cpu() && x.dim() == 4 && weight.dim() == 4 && x.size(1) == weight.size(1), "images of shape ", x.sizes(),
              " do not fit a weight of shape ", weight.sizes());
  int64_t out = weight.size(0), kernel = weight.size(2);
  TORCH_CHECK((kernel == 3 || kernel == 5) && weight.size(3) == kernel && x.size(1) % 8 == 0 && out % 8 == 0,
              "a weight of shape ", weight.sizes(), " is not 3×3 or 5×5 on multiples of 8 channels");
  TORCH_CHECK(!bias || bias->numel() == out, "the bias does not fit the weight");
  TORCH_CHECK(!addend || addend->sizes().equals({x.size(0), out, x.size(2), x.size(3)}), "the addend does not fit the output");
  return Conv::apply(x, weight, bias, addend, relu);
}

}  // namespace

TORCH_LIBRARY(advgap, library) {
  library.def("winograd_conv(Tensor x, Tensor weight, Tensor? bias, Tensor? addend, bool relu) -> Tensor", &winograd_conv);
}
