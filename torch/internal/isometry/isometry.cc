#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/linalg_cholesky_ex.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include "parallel.h"

namespace {

using at::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Returns a·bᵀ, by the fastest kernel that suits.
Tensor times_transpose(const Tensor& a, const Tensor& b) {
  static auto linear = c10::Dispatcher::singleton()
                           .findSchemaOrThrow("advgap::linear", "")
                           .typed<Tensor(const Tensor&, const Tensor&, const std::optional<Tensor>&)>();
  return linear.call(a, b, {});
}

// W = C⁻¹V is the Q of an LQ decomposition. With G its gradient and S the symmetric
// matrix that has the lower triangle of GWᵀ, the gradient by V is C⁻ᵀ(G − SW).
struct Orthogonalize : torch::autograd::Function<Orthogonalize> {
  static Tensor forward(AutogradContext* context, const Tensor& v) {
    Tensor gram = times_transpose(v, v);
    // This keeps the factorisation from failing where rounding makes VVᵀ singular.
    gram.diagonal().add_(gram.diagonal().mean().mul(v.scalar_type() == at::kDouble ? 1e-12 : 1e-5).add(1e-30));
    Tensor c = std::get<0>(at::linalg_cholesky_ex(gram)), w = at::linalg_solve_triangular(c, v, /*upper=*/false).contiguous();
    context->save_for_backward({c, w});
    return w;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const Tensor &c = saved[0], &w = saved[1], &g = gradients[0], m = times_transpose(g, w).tril();
    return {at::linalg_solve_triangular(c.t(), g.sub(times_transpose(m.add(m.tril(-1).t()), w.t())), /*upper=*/true)};
  }
};

at::MemoryFormat channels_last(const Tensor& t) { return t.dim() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous; }

// A NaN stays where it is.
void swap_rows(const float* __restrict by, const float* __restrict v, float* __restrict y, int64_t rows, int64_t half) {
  for (; rows > 0; rows--, by += 2 * half, v += 2 * half, y += 2 * half) {
    for (int64_t k = 0; k < half; k++) {
      const bool swapped = by[k] < by[half + k];
      const float a = v[k], b = v[half + k];
      y[k] = swapped ? b : a, y[half + k] = swapped ? a : b;
    }
  }
}

// Swaps the two halves of v's channels wherever the first half of `by` is the smaller. It is its own adjoint.
struct Swap : torch::autograd::Function<Swap> {
  static Tensor forward(AutogradContext* context, const Tensor& values, const Tensor& order) {
    const Tensor by = order.contiguous(channels_last(order)), v = values.contiguous(channels_last(order)), y = at::empty_like(v);
    const int64_t channels = v.size(1), rows = v.numel() / channels, block = (1 << 14) / channels + 1;
    parallel((rows + block - 1) / block, [&](int64_t i) {
      const int64_t at = i * block * channels;
      swap_rows(by.data_ptr<float>() + at, v.data_ptr<float>() + at, y.data_ptr<float>() + at, std::min(block, rows - i * block), channels / 2);
    });
    context->saved_data["by"] = by;
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    return {apply(gradients[0], context->saved_data["by"].toTensor()), {}};
  }
};

// Puts the values of each row in another order. The inverse order is its adjoint.
struct Rearrange : torch::autograd::Function<Rearrange> {
  static Tensor forward(AutogradContext* context, const Tensor& rows, const Tensor& order) {
    const Tensor x = rows.contiguous(), y = at::empty_like(x);
    const int64_t length = x.size(1);
    parallel(x.size(0), [&, in = x.data_ptr<float>(), out = y.data_ptr<float>(), from = order.data_ptr<int32_t>()](int64_t row) {
      for (int64_t i = 0; i < length; i++) out[row * length + i] = in[row * length + from[i]];
    });
    context->saved_data["order"] = order;
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const Tensor order = context->saved_data["order"].toTensor(), inverse = at::empty_like(order);
    int32_t *from = order.data_ptr<int32_t>(), *to = inverse.data_ptr<int32_t>();
    for (int32_t i = 0, length = order.numel(); i < length; i++) to[from[i]] = i;
    return {apply(gradients[0], inverse), {}};
  }
};

// The order must be a permutation of a row's places.
Tensor rearrange(const Tensor& x, const Tensor& order) {
  TORCH_CHECK(x.is_cpu() && x.scalar_type() == at::kFloat && x.dim() == 2 && x.size(1) == order.numel(), "no kernel suits a tensor of shape ", x.sizes());
  return Rearrange::apply(x, order.to(at::kInt).contiguous());
}

Tensor max_min(const Tensor& x) {
  TORCH_CHECK(x.is_cpu() && x.scalar_type() == at::kFloat && (x.dim() == 2 || x.dim() == 4) && x.size(1) > 0 && x.size(1) % 2 == 0,
              "no kernel suits a tensor of shape ", x.sizes());
  return Swap::apply(x, x.detach());
}

Tensor orthogonalize(const Tensor& v) {
  TORCH_CHECK(v.dim() == 2 && v.size(0) <= v.size(1), "a matrix of shape ", v.sizes(), " cannot have orthonormal rows");
  return Orthogonalize::apply(v);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(advgap, library) {
  library.def("orthogonalize(Tensor v) -> Tensor", &orthogonalize);
  library.def("max_min(Tensor x) -> Tensor", &max_min);
  library.def("rearrange(Tensor x, Tensor order) -> Tensor", &rearrange);
}
