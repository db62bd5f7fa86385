// The operator advgap::conv with its derivatives, advgap::linear, which is a 1×1 conv, and advgap::constant.
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/linear.h>

#include "constant.h"
#include "parallel.h"
#include "prologue.h"

int64_t kernels::threads() { return at::get_num_threads(); }

// A thread takes runs of consecutive items, so that what one item prefetches serves the next. The runs shrink to one.
void kernels::each(int64_t count, const std::function<void(int64_t)>& body) {
  std::vector<int64_t> starts{0};
  for (int64_t i = 0; i < count;) starts.push_back(i += std::max<int64_t>((count - i) / (4 * threads()), 1));
  parallel(starts.size() - 1, [&](int64_t run) {
    for (int64_t i = starts[run]; i < starts[run + 1]; i++) body(i);
  });
}

std::shared_ptr<float> kernels::allocate(int64_t floats) {
  auto owner = std::make_shared<Tensor>(at::empty(floats, at::kFloat));
  return {owner, owner->data_ptr<float>()};
}

namespace {

// What a kernel does besides the convolution, as kernels::Input and kernels::Output describe it. All may be left out.
struct Extras {
  Prologue prologue;
  Tensor bias, addend, gate;
  bool relu;
  Tensor chained;  // if given, the prologue is not applied, but differentiated at these values
};

Tensor convolve(kernels::Conv c, Tensor x, const Tensor& weight, const Extras& e) {
  if (!c.adjoint && c.in.channels < 8 && c.padding > 0) {  // An image is cheap to pad, and its windows are then read a row at a time.
    const int64_t p = std::exchange(c.padding, 0);
    c.in = images_of(x = at::constant_pad_nd(x, {p, p, p, p}));
  }
  Tensor y = empty(c.out, x.scalar_type());
  const Tensor images = channels_last(x), bias = contiguous(e.bias), addend = channels_last(e.addend);
  const Tensor gate = channels_last(e.gate), chained = channels_last(e.chained);
  const auto run = [&]<class Value>(Value* (*values)(const Tensor&)) {
    kernels::Input<Value> input{values(images), e.prologue.activation()};
    kernels::Output<Value> output{values(bias), values(addend), values(gate), e.relu, values(y)};
    if (chained.defined()) {
      output.chain = {values(chained), std::exchange(output.addend, nullptr), std::exchange(input.activation, {})};
    }
    const auto make = [&] { return kernels::filters_of(c, values(weight.contiguous())); };
    kernels::convolve(c, input, Constant::filters(weight, c, make), output);
  };
  x.scalar_type() == at::kBFloat16 ? run(halves) : run(floats);
  return y;
}

kernels::Conv adjoint_of(kernels::Conv c) {
  std::swap(c.in, c.out), c.adjoint = !c.adjoint;
  return c;
}

// Returns a row for each output pixel, of the values that its kernel reads.
Tensor windows_of(const kernels::Conv& c, Tensor x) {
  if (const int64_t p = c.padding) x = at::constant_pad_nd(x, {p, p, p, p});
  for (int64_t axis : {2, 3}) x = x.unfold(axis, (c.kernel - 1) * c.dilation + 1, c.stride).slice(-1, 0, {}, c.dilation);
  return x.permute({0, 2, 3, 1, 4, 5}).flatten(3).flatten(0, 2);
}

Tensor weight_gradient(const kernels::Conv& c, const Tensor& x, const Tensor& g, const Tensor& weight) {
  if (c.adjoint) return weight_gradient(adjoint_of(c), g, x, weight);
  const bool has_kernel = c.stride == 1 && c.suits_winograd() && x.scalar_type() == at::kFloat;
  if (has_kernel && c.in.count > 0 && !at::GradMode::is_enabled()) {
    Tensor by = at::empty(weight.sizes(), at::kFloat);
    kernels::weight_gradient(c, floats(channels_last(x)), floats(channels_last(g)), floats(by));
    return by;
  }
  // oneDNN is ten times slower than one product on small images, and writes outside its buffers for a narrow, strided 1×1 conv.
  if (!c.depthwise && (c.kernel == 1 || c.out.height * c.out.width <= 16)) {
    return g.permute({1, 0, 2, 3}).flatten(1).mm(windows_of(c, x)).view(weight.sizes());
  }
  const int64_t groups = c.depthwise ? c.in.channels : 1;
  return std::get<1>(at::convolution_backward(g, x, weight, {}, {c.stride, c.stride}, {c.padding, c.padding},
                                              {c.dilation, c.dilation}, false, {0, 0}, groups, {false, true, false}));
}

// It returns the convolution, and then x again. Whatever reads x later reads that, so that all of x's gradient
// passes through here, and is summed and gated as it is written.
struct Conv : torch::autograd::Function<Conv> {
  struct Saved : torch::CustomClassHolder {
    kernels::Conv conv;
    Prologue prologue;
    bool gates, needs_bias, needs_addend;
  };

  static variable_list forward(AutogradContext* context, const Tensor& x, const Tensor& weight, Optional bias,
                               Optional addend, kernels::Conv c, Ending ending, bool gates, Prologue prologue) {
    const Extras extras{prologue, bias.value_or(Tensor()), addend.value_or(Tensor()), {}, ending != linear};
    Tensor y = convolve(c, x, weight, extras);
    auto saved = c10::make_intrusive<Saved>();
    saved->prologue = prologue;
    saved->conv = c, saved->gates = gates, saved->needs_bias = is_variable(bias), saved->needs_addend = is_variable(addend);
    context->saved_data["saved"] = c10::IValue::make_capsule(saved);
    const bool needs_x = gates || prologue || weight.requires_grad();
    context->save_for_backward({needs_x ? x : Tensor(), weight, ending == relu ? y : Tensor()});
    context->set_materialize_grads(false);
    Tensor again = x.variable_data();
    if (!x.requires_grad()) context->mark_non_differentiable({again});
    return {y, again};
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const auto& s = static_cast<const Saved&>(*context->saved_data["saved"].toCapsule());
    variable_list tensors = context->get_saved_variables(), by(8);
    const Tensor &x = tensors[0], &weight = tensors[1], g = gated(gradients[0], tensors[2]), &later = gradients[1], gate = s.gates ? x : Tensor();
    if (!g.defined()) return by[0] = gated(later, gate), by;

    if (context->needs_input_grad(0) && (at::GradMode::is_enabled() || s.conv.in.channels < 8)) {  // A second derivative needs each step recorded.
      const std::optional<Tensor> none;
      Tensor own = s.prologue.chain(x, apply(g, weight, none, none, adjoint_of(s.conv), linear, false, Prologue())[0]);
      by[0] = gated(later.defined() ? own.add(later) : own, gate);
    } else if (context->needs_input_grad(0)) {
      by[0] = convolve(adjoint_of(s.conv), g, weight, {s.prologue, {}, later, gate, false, s.prologue ? x : Tensor()});
    }
    if (context->needs_input_grad(1)) {
      by[1] = weight_gradient(s.conv, s.gates && at::GradMode::is_enabled() ? x.relu() : s.prologue(x), g, weight);
    }
    if (s.needs_bias) by[2] = g.sum({0, 2, 3});
    if (s.needs_addend) by[3] = g;
    return by;
  }
};

Prologue prologue_of(const Tensor& x, int64_t function, Optional scale, Optional shift, bool gates) {
  if (function == kernels::Activation::identity && !scale && !shift) return {};
  const auto fits = [&](Optional t) { return t && t->numel() == x.size(1) && !t->requires_grad(); };
  const bool known = function > 0 && function <= kernels::Activation::gelu;
  const bool suits = !gates && x.scalar_type() == at::kFloat && x.size(1) % 8 == 0;
  TORCH_CHECK(known && suits && (scale || shift ? fits(scale) && fits(shift) : true),
              "no kernel applies this activation to images of shape ", x.sizes());
  return {kernels::Activation::Function(function), contiguous(scale.value_or(Tensor())),
          contiguous(shift.value_or(Tensor()))};
}

// A matrix serves as the weight of a 1×1 conv. Groups are 1, or as many as the channels on both sides.
std::tuple<Tensor, Tensor> conv(const Tensor& x, const Tensor& weight, Optional bias, Optional addend, int64_t stride,
                                int64_t padding, int64_t dilation, int64_t groups, int64_t ending, bool gates,
                                int64_t activation, Optional scale, Optional shift) {
  TORCH_CHECK(x.is_cpu() && x.dim() == 4 && (weight.dim() == 2 || weight.dim() == 4) &&
                  x.size(1) == weight.size(1) * groups,
              "images of shape ", x.sizes(), " do not fit a weight of shape ", weight.sizes());
  const int64_t in = x.size(1), out = weight.size(0), kernel = weight.dim() == 4 ? weight.size(2) : 1;
  const bool is_bf16 = x.scalar_type() == at::kBFloat16, depthwise = groups > 1;
  const bool suits = is_bf16 ? (in | out) % 16 == 0 : (in % 8 == 0 || in <= 4) && out % 8 == 0;
  const bool suits_depthwise = !is_bf16 && in == groups && out == groups && stride <= 2 && dilation == 1 &&
                               (kernel == 3 || kernel == 5 || kernel == 7) && padding < kernel;
  TORCH_CHECK(weight.numel() > 0 && weight.numel() == out * weight.size(1) * kernel * kernel && suits &&
                  (!depthwise || suits_depthwise),
              "no kernel suits a weight of shape ", weight.sizes());
  auto slide = [&](int64_t length) {
    const int64_t room = length + 2 * padding - (kernel - 1) * dilation - 1;
    TORCH_CHECK(length > 0 && room >= 0 && stride > 0 && padding >= 0 && dilation > 0, "the window does not fit images of shape ", x.sizes());
    return room / stride + 1;
  };
  const kernels::Images output{x.size(0), out, slide(x.size(2)), slide(x.size(3))};
  const kernels::Conv c{images_of(x), output, kernel, stride, padding, dilation, false, depthwise};
  TORCH_CHECK(std::max(c.in.pixels(), c.out.pixels()) <= INT32_MAX, "the batch has too many pixels; use a smaller one");
  TORCH_CHECK(!bias || bias->numel() == out, "the bias does not fit the weight");
  TORCH_CHECK(!addend || addend->sizes().equals(sizes_of(c.out)), "the addend does not fit the output");
  const Prologue prologue = prologue_of(x, activation, scale, shift, gates);
  variable_list results = Conv::apply(x, weight, bias, addend, c, Ending(ending), gates, prologue);
  return {results[0], results[1]};
}

// MKL's product takes its slow path on AMD's processors. Packing the weight pays only over some rows.
Tensor dense(const Tensor& x, const Tensor& weight, Optional bias) {
  const bool suits = kernels::available() && x.is_cpu() && x.scalar_type() == at::kFloat && weight.scalar_type() == at::kFloat && x.dim() > 1 &&
                     weight.dim() == 2 && weight.numel() > 0 && (weight.size(0) | weight.size(1)) % 8 == 0 && x.size(-1) == weight.size(1) &&
                     x.numel() >= 32 * x.size(-1) && (!bias || bias->sizes() == weight.sizes().slice(0, 1));
  if (!suits) return at::linear(x, weight, bias);
  std::vector<int64_t> sizes = x.sizes().vec();
  sizes.back() = weight.size(0);
  const Tensor pixels = x.reshape({-1, x.size(-1), 1, 1});
  return std::get<0>(conv(pixels, weight, bias, {}, 1, 0, 1, 1, linear, false, 0, {}, {})).view(sizes);
}

}  // namespace

TORCH_LIBRARY(advgap, library) {
  library.def(
      "conv(Tensor x, Tensor weight, Tensor? bias, Tensor? addend, int stride, int padding, int dilation, int groups, "
      "int ending, bool gates, int activation=0, Tensor? scale=None, Tensor? shift=None) -> (Tensor, Tensor)",
      &conv);
  library.def("constant(Tensor(a) weight) -> Tensor(a)", &Constant::of);
  library.def("linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor", &dense);
}
