// The operator advgap::batch_norm, which is for training. Its gradient is libtorch's.
#include <ATen/ops/native_batch_norm_backward.h>

#include "tensors.h"

namespace {

struct BatchNorm : torch::autograd::Function<BatchNorm> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const Tensor& weight, const Tensor& bias, Optional addend, const Tensor& running_mean,
                        const Tensor& running_variance, double momentum, double eps, Ending ending) {
    const kernels::Images images = images_of(x);
    Tensor y = empty(images, at::kFloat), mean = at::empty(images.channels, at::kFloat), variance = at::empty(images.channels, at::kFloat);
    kernels::moments(images, floats(x), floats(mean), floats(variance));
    // libtorch's batch norm saves the running statistics without needing them, so their update must not raise their versions.
    running_mean.variable_data().lerp_(mean, momentum);
    running_variance.variable_data().lerp_(variance.mul(images.pixels() / (images.pixels() - 1.0)), momentum);
    Tensor inverse = variance.add(eps).rsqrt();
    kernels::normalise(images, floats(x), floats(mean), floats(inverse.mul(weight)),
                       {floats(bias.contiguous()), floats(channels_last(addend.value_or(Tensor()))), nullptr, ending != linear, floats(y)});
    context->save_for_backward({x, weight, mean, inverse, ending == relu ? y : Tensor()});
    context->saved_data["eps"] = eps, context->saved_data["needs_addend"] = is_variable(addend);
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    variable_list saved = context->get_saved_variables(), by(9);
    Tensor g = channels_last(gated(gradients[0], saved[4]));
    std::tie(by[0], by[1], by[2]) =
        at::native_batch_norm_backward(g, saved[0], saved[1], {}, {}, saved[2], saved[3], true, context->saved_data["eps"].toDouble(), {true, true, true});
    if (context->saved_data["needs_addend"].toBool()) by[3] = g;
    return by;
  }
};

Tensor batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, Optional addend, const Tensor& mean, const Tensor& variance, double momentum,
                  double eps, int64_t ending) {
  TORCH_CHECK(x.is_cpu() && x.dim() == 4 && x.size(1) % 8 == 0 && x.numel() > x.size(1), "no kernel suits images of shape ", x.sizes());
  TORCH_CHECK(weight.numel() == x.size(1) && bias.numel() == x.size(1), "the weights do not fit the images");
  TORCH_CHECK(!addend || addend->sizes() == x.sizes(), "the addend does not fit the output");
  return BatchNorm::apply(channels_last(x), weight, bias, addend, mean, variance, momentum, eps, Ending(ending));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(advgap, library) {
  library.def("batch_norm(Tensor x, Tensor weight, Tensor bias, Tensor? addend, Tensor mean, Tensor variance, float momentum, float eps, int ending) -> Tensor",
              &batch_norm);
}
