// On CUDA before 2.14, the gradient of a padded avg_pool2d is wrong in channels-last (pytorch#188344).
// The dispatcher is the one place that layers, imported programs and TorchScript all pass through.
#include "handles.h"

#if ADVGAP_TORCH < 214

#include <ATen/core/Tensor.h>
#include <ATen/ops/avg_pool2d_backward_ops.h>
#include <torch/library.h>

#include <algorithm>

namespace {

at::Tensor pool_backward(c10::DispatchKeySet keys, const at::Tensor& gradient, const at::Tensor& input, at::IntArrayRef kernel,
                         at::IntArrayRef stride, at::IntArrayRef padding, bool ceil_mode, bool count_padding, std::optional<int64_t> divisor) {
  auto like = [&](const at::Tensor& x) {
    constexpr c10::DispatchKeySet below(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::BackendSelect);
    return at::_ops::avg_pool2d_backward::redispatch(keys & below, gradient, x, kernel, stride, padding, ceil_mode, count_padding, divisor);
  };
  if (input.is_cpu() || std::ranges::count(padding, 0) == std::ssize(padding)) return like(input);
  // Only the input's shape and layout are read. contiguous() would leave one channel in channels-last.
  return like(input.new_empty(input.sizes())).contiguous(input.suggest_memory_format());
}

}  // namespace

// Every call passes this key, after autograd, and libtorch has no kernel of its own there.
TORCH_LIBRARY_IMPL(aten, BackendSelect, library) { library.impl("avg_pool2d_backward", &pool_backward); }

#endif
