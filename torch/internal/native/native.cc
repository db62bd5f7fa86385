#include "native.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ScalarOps.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros_like.h>
#include <dlfcn.h>
#include <glob.h>
#include <pthread.h>
#include <torch/csrc/autograd/autograd.h>

#include <bit>
#include <climits>
#include <cstring>
#include <span>

#include "handles.h"

static_assert(ADVGAP_TORCH >= 210, "advgap needs libtorch 2.10 or later");

namespace {

at::Tensor& tensor(advgap_handle handle) { return object<at::Tensor>(handle); }

std::span<const int64_t> take_list(const int64_t*& word) {
  std::span<const int64_t> list(word + 1, *word);
  word += 1 + list.size();
  return list;
}

c10::IValue take_argument(const int64_t*& word, const c10::TypePtr& type) {
  switch (*word++) {
    case ADVGAP_TENSOR:
      return tensor(*word++);
    case ADVGAP_INT:
      return *word++;
    case ADVGAP_FLOAT:
      return std::bit_cast<double>(*word++);
    case ADVGAP_BOOL:
      return *word++ != 0;
    case ADVGAP_DEVICE:
      return device(*word++);
    case ADVGAP_GENERATOR:
      return object<at::Generator>(*word++);
    case ADVGAP_STRING: {
      auto list = take_list(word);
      return std::string(list.begin(), list.end());
    }
    case ADVGAP_INTS: {
      auto list = take_list(word);
      return std::vector<int64_t>(list.begin(), list.end());
    }
    case ADVGAP_BOOLS: {
      c10::List<bool> flags;
      for (auto flag : take_list(word)) flags.push_back(flag != 0);
      return flags;
    }
    case ADVGAP_TENSORS: {
      if (type->containedTypes().size() == 1 && type->containedType(0)->kind() == c10::TypeKind::OptionalType) {
        c10::List<std::optional<at::Tensor>> indices;
        for (auto handle : take_list(word)) indices.push_back(handle ? std::optional(tensor(handle)) : std::nullopt);
        return indices;
      }
      c10::List<at::Tensor> tensors;
      for (auto handle : take_list(word)) tensors.push_back(handle ? tensor(handle) : at::Tensor());
      return tensors;
    }
    case ADVGAP_FLOATS: {
      std::vector<double> values;
      for (auto bits : take_list(word)) values.push_back(std::bit_cast<double>(bits));
      return values;
    }
    default:
      return {};
  }
}

// As in Python, a number may stand for a tensor, and an integer for a float.
c10::IValue coerce(c10::IValue value, const c10::TypePtr& type) {
  if (type->kind() == c10::TypeKind::TensorType && value.isScalar()) {
    return at::native::wrapped_scalar_tensor(value.toScalar());
  }
  if (type->kind() == c10::TypeKind::FloatType && value.isInt()) return static_cast<double>(value.toInt());
  return value;
}

advgap_handle result(const c10::IValue& value) {
  if (value.isScalar()) return own(c10::scalar_to_tensor(value.toScalar()));
  return value.isNone() || !value.toTensor().defined() ? 0 : own(value.toTensor());
}

// NVRTC compiles fused and rare kernels. In a wheel it cannot find its own builtins, so Python loads them, and so do we.
void load_nvrtc_builtins() {
  char folder[PATH_MAX];
  void* libtorch = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  if (!libtorch || dlinfo(libtorch, RTLD_DI_ORIGIN, folder)) return;
  glob_t found{};
  glob((std::string(folder) + "/../../nvidia/*/lib/libnvrtc-builtins.so.*").c_str(), 0, nullptr, &found);
  for (char* path : std::span(found.gl_pathv, found.gl_pathc)) dlopen(path, RTLD_LAZY);
  globfree(&found);
}

}  // namespace

const char* advgap_version(void) { return TORCH_VERSION; }
int advgap_threads(void) { return at::get_num_threads(); }
advgap_handle advgap_thread(void) { return (advgap_handle)pthread_self(); }

char* advgap_configure(int deterministic) {
  return guarded([&] {
    load_nvrtc_builtins();
    // cuDNN would otherwise round fp32 to ten bits, and so would cuBLAS in NVIDIA's containers.
    at::globalContext().setAllowTF32CuDNN(false);
    at::globalContext().setAllowTF32CuBLAS(false);
    at::globalContext().setBenchmarkCuDNN(!deterministic);
    at::globalContext().setDeterministicCuDNN(deterministic);
  });
}

char* advgap_find(const char* name, const char* overload, advgap_handle* op) {
  return guarded([&] { *op = own(c10::Dispatcher::singleton().findSchemaOrThrow(name, overload)); });
}

char* advgap_arguments(advgap_handle handle) {
  const auto& schema = object<c10::OperatorHandle>(handle).schema();
  std::string names;
  for (const auto& argument : schema.arguments()) names += argument.name() + " ";
  return schema.is_mutable() ? nullptr : strdup(names.c_str());
}

char* advgap_call(advgap_handle handle, const int64_t* words, int64_t length, advgap_handle* results, int64_t* count) {
  return guarded([&] {
    const auto& op = object<c10::OperatorHandle>(handle);
    const int64_t* end = words + length;
    torch::jit::Stack stack;
    stack.reserve(op.schema().arguments().size());
    for (const auto& argument : op.schema().arguments()) {
      bool given = words < end && *words != ADVGAP_DEFAULT;
      TORCH_CHECK(given || argument.default_value(), "missing argument ", argument.name());
      if (!given && words < end) words++;
      stack.push_back(given ? coerce(take_argument(words, argument.type()), argument.type()) : *argument.default_value());
    }
    TORCH_CHECK(words == end, "too many arguments");
    op.callBoxed(stack);
    if (stack.size() == 1 && stack[0].isTensorList()) {
      auto list = stack[0].toTensorVector();
      stack.assign(list.begin(), list.end());
    }
    TORCH_CHECK(stack.size() <= ADVGAP_MAX_RESULTS, "too many results");
    for (const auto& value : stack) results[(*count)++] = result(value);
  });
}

char* advgap_from_bytes(const void* bytes, const advgap_layout* layout, advgap_handle* out) {
  return guarded([&] {
    auto t = at::empty(at::IntArrayRef(layout->shape, layout->dims), static_cast<at::ScalarType>(layout->dtype));
    if (t.nbytes() > 0) std::memcpy(t.data_ptr(), bytes, t.nbytes());
    *out = own(std::move(t));
  });
}

char* advgap_to_bytes(advgap_handle handle, void* bytes) {
  return guarded([&] {
    auto t = tensor(handle).detach().cpu().contiguous();
    if (t.nbytes() > 0) std::memcpy(bytes, t.const_data_ptr(), t.nbytes());
  });
}

char* advgap_describe(advgap_handle handle, advgap_layout* layout) {
  return guarded([&] {
    const auto& t = tensor(handle);
    TORCH_CHECK(t.dim() <= ADVGAP_MAX_DIMS, "too many dimensions");
    layout->dtype = static_cast<int64_t>(t.scalar_type());
    layout->dims = t.dim();
    std::copy(t.sizes().begin(), t.sizes().end(), layout->shape);
  });
}

advgap_handle advgap_share(advgap_handle handle) { return own(tensor(handle)); }
void advgap_free(advgap_handle handle) { delete reinterpret_cast<at::Tensor*>(handle); }

char* advgap_require_grad(advgap_handle handle) {
  return guarded([&] { tensor(handle).set_requires_grad(true); });
}

char* advgap_grad(advgap_handle output, const advgap_handle* handles, int64_t count, int retain, int differentiable, advgap_handle* gradients) {
  return guarded([&] {
    std::vector<at::Tensor> inputs, found(count);
    for (auto handle : std::span(handles, count)) inputs.push_back(tensor(handle));
    if (tensor(output).requires_grad()) {
      found = torch::autograd::grad({tensor(output)}, inputs, {}, retain, differentiable, /*allow_unused=*/true);
    }
    for (int64_t i = 0; i < count; i++) gradients[i] = own(found[i].defined() ? found[i] : at::zeros_like(inputs[i]));
  });
}

int advgap_requires_grad(advgap_handle tensor) { return object<at::Tensor>(tensor).requires_grad(); }

char* advgap_seed_default(int64_t index, uint64_t seed) {
  return guarded([&] {
    for (auto on : {device(-1), device(index)}) at::Generator(at::globalContext().defaultGenerator(on)).set_current_seed(seed);
  });
}

char* advgap_generator(int64_t index, advgap_handle* generator) {
  return guarded([&] { *generator = own(at::globalContext().defaultGenerator(device(index)).clone()); });
}

char* advgap_seed(advgap_handle generator, uint64_t seed) {
  return guarded([&] { object<at::Generator>(generator).set_current_seed(seed); });
}

void advgap_generator_free(advgap_handle generator) { delete reinterpret_cast<at::Generator*>(generator); }
