// A step of autograd whose backward pass is a function of the caller's.
#include <ATen/ops/empty.h>
#include <torch/csrc/autograd/custom_function.h>

#include "handles.h"

namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct Pullback : torch::CustomClassHolder {
  advgap_pullback call;
  advgap_release release;
  uintptr_t id;

  Pullback(advgap_pullback call, advgap_release release, uintptr_t id) : call(call), release(release), id(id) {}
  ~Pullback() override { release(id); }
};

// It wraps the output, since autograd would take a bare tensor for a second input.
struct Known {
  at::Tensor output;
  c10::intrusive_ptr<Pullback> pullback;
};

struct Opaque : torch::autograd::Function<Opaque> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const Known& known) {
    context->saved_data["pullback"] = c10::IValue::make_capsule(known.pullback);
    context->saved_data["shape"] = x.sizes();
    return known.output.clone();
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    auto pullback = c10::static_intrusive_pointer_cast<Pullback>(context->saved_data["pullback"].toCapsule());
    auto given = gradients[0].to(at::kCPU, at::kFloat).contiguous();
    auto found = at::empty(context->saved_data["shape"].toIntVector(), given.options());
    if (char* failure = pullback->call(pullback->id, given.data_ptr(), given.nbytes(), found.data_ptr(), found.nbytes())) {
      std::runtime_error error(failure);
      free(failure);
      throw error;
    }
    return {found.to(gradients[0].device()), {}};
  }
};

}  // namespace

char* advgap_opaque(advgap_handle x, advgap_handle output, advgap_pullback call, advgap_release release, uintptr_t id, advgap_handle* result) {
  return guarded([&] {
    Known known{object<at::Tensor>(output), c10::make_intrusive<Pullback>(call, release, id)};
    *result = own(Opaque::apply(object<at::Tensor>(x), known));
  });
}
