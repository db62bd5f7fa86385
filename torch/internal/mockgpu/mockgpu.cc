// A back end whose tensors are the CPU's under another label. It refuses what CUDA refuses: an operator
// on tensors of two devices, and a wait while a graph is recorded. A replay repeats the operators and nothing else.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/impl/FakeGuardImpl.h>
#include <torch/library.h>

#include <set>

#include "handles.h"

const c10::DeviceType advgap_gpu = c10::kPrivateUse1;

namespace {

struct Call {
  c10::OperatorHandle op;
  torch::jit::Stack arguments, results;
};

struct Graph {
  std::vector<Call> calls;
  bool fresh = true;  // Recording has had to run the calls, which stands for the first replay.
};

Graph* recording = nullptr;
std::set<Graph*> graphs;

// TorchScript's loader gives a tensor the device of its memory, so only the keys tell.
bool on_mock(const at::Tensor& t) { return t.key_set().has_backend(c10::BackendComponent::PrivateUse1Bit); }

// Returns a tensor on a device, in t's memory.
at::Tensor relabel(const at::Tensor& t, c10::Device to) {
  struct Impl : c10::TensorImpl {
    using TensorImpl::device_opt_;
  };
  auto impl = t.unsafeGetTensorImpl()->shallow_copy_and_detach(/*version_counter=*/0, /*allow_tensor_metadata_change=*/true);
  auto& label = (*impl).*(&Impl::device_opt_);
  label = device(on_mock(t) ? 0 : -1);  // The keys to remove are found by it.
  impl->_change_backend_component_keys(to);
  label = to;
  return at::Tensor(std::move(impl));
}

template <class F>
c10::IValue map_tensors(const c10::IValue& value, const F& f) {
  if (value.isTensor() && value.toTensor().defined()) return f(value.toTensor());
  if (!value.isList()) return value;
  auto list = value.toList().copy();
  for (size_t i = 0; i < list.size(); i++) list.set(i, map_tensors(list.get(i), f));
  return list;
}

void compute(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const std::string& name = op.schema().name();
  auto given = torch::jit::pop(*stack, op.schema().arguments().size());
  if (ADVGAP_TORCH < 214 && name == "aten::avg_pool2d_backward" && given[1].toTensor().suggest_memory_format() == at::MemoryFormat::ChannelsLast) {
    for (int64_t padding : given[4].toIntVector()) TORCH_CHECK(padding == 0, "CUDA gets this gradient wrong");
  }

  Call call{op};
  c10::Device target = device(0);
  bool crosses = false, masked = false;
  std::vector<std::pair<at::Tensor, at::Tensor>> twins;  // as given, and as the CPU sees it
  for (const auto& argument : given) {
    if (argument.isDevice()) target = argument.toDevice();
    call.arguments.push_back(argument.isDevice() ? device(-1) : map_tensors(argument, [&](const at::Tensor& t) {
      crosses |= !on_mock(t) && (t.dim() > 0 || name == "aten::copy_" || name == "aten::_to_copy");
      masked |= argument.isList() && t.scalar_type() == at::kBool && name.find("index") != name.npos;
      return twins.emplace_back(t, on_mock(t) ? relabel(t, c10::kCPU) : t).second;
    }));
  }
  TORCH_CHECK(!crosses || name == "aten::copy_" || name == "aten::_to_copy", name, " got tensors on two devices");
  static const std::set<std::string> reads{"aten::_local_scalar_dense", "aten::equal", "aten::masked_select", "aten::nonzero"};
  TORCH_CHECK(!recording || !(crosses || masked || target.is_cpu() || reads.contains(name)), name, " waits for the device while a graph is recorded");

  at::AutoDispatchBelowADInplaceOrView plain;
  op.callBoxed(call.results = call.arguments);
  for (const auto& result : call.results) {
    stack->push_back(map_tensors(result, [&](const at::Tensor& t) {
      for (const auto& [original, twin] : twins) {
        if (!t.is_same(twin)) continue;
        if (t.sizes() != original.sizes() || t.strides() != original.strides()) {
          original.unsafeGetTensorImpl()->set_sizes_and_strides(t.sizes(), t.strides(), t.storage_offset());
        }
        return original;
      }
      return relabel(t, target);
    }));
  }
  if (recording) recording->calls.push_back(std::move(call));
}

std::vector<at::Tensor> tensors_in(const torch::jit::Stack& values) {
  std::vector<at::Tensor> all;
  for (const auto& value : values) map_tensors(value, [&](const at::Tensor& t) { return all.emplace_back(t); });
  return all;
}

int64_t reserved_bytes(c10::Device) {
  int64_t bytes = 0;
  for (const auto* graph : graphs) {
    for (const auto& call : graph->calls) {
      for (const auto& t : tensors_in(call.results)) bytes += t.nbytes();
    }
  }
  return bytes;
}

struct Hooks : at::PrivateUse1HooksInterface {
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  const at::Generator& getDefaultGenerator(c10::DeviceIndex) const override { return at::detail::getDefaultCPUGenerator(); }
};

}  // namespace

C10_REGISTER_GUARD_IMPL(PrivateUse1, c10::impl::FakeGuardImpl<c10::kPrivateUse1>);

// A fallback would not do, as composite kernels come before it, and the convolution's knows only libtorch's own devices.
TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  c10::register_privateuse1_backend("mockgpu");
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  for (const auto& name : c10::Dispatcher::singleton().getAllOpNames()) {
    auto op = c10::Dispatcher::singleton().findSchema(name);
    if (op && name.getNamespace() == "aten" &&
        (op->hasKernelForDispatchKey(c10::DispatchKey::CPU) || !op->hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd))) {
      library.impl(c10::toString(name).c_str(), torch::CppFunction::makeFromBoxedFunction<compute>());
    }
  }
}

TORCH_LIBRARY_FRAGMENT(advgap, library) { library.def("reserved_bytes(Device device) -> int", &reserved_bytes); }

int advgap_cuda_built(void) { return 1; }
int advgap_cuda_devices(void) { return 1; }
int advgap_cuda_has_bf16(int64_t) { return 0; }
int advgap_has_graphs(void) { return 1; }

char* advgap_graph_begin(advgap_handle, advgap_handle* handle) {
  graphs.insert(recording = new Graph);
  *handle = reinterpret_cast<advgap_handle>(recording);
  return nullptr;
}

char* advgap_graph_end(advgap_handle) {
  recording = nullptr;
  return nullptr;
}

char* advgap_graph_replay(advgap_handle handle) {
  return guarded([&] {
    if (std::exchange(object<Graph>(handle).fresh, false)) return;
    at::AutoDispatchBelowADInplaceOrView plain;
    for (const auto& call : object<Graph>(handle).calls) {
      auto stack = call.arguments;
      call.op.callBoxed(stack);
      auto recorded = tensors_in(call.results), now = tensors_in(stack);
      for (size_t i = 0; i < now.size(); i++) {
        if (!recorded[i].is_alias_of(now[i])) recorded[i].copy_(now[i]);
      }
    }
  });
}

void advgap_graph_free(advgap_handle handle) {
  graphs.erase(reinterpret_cast<Graph*>(handle));
  delete reinterpret_cast<Graph*>(handle);
}
