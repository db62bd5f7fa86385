// TorchScript modules.
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/serialization/import.h>

#include "handles.h"

namespace {

// A trace holds the device that it was made on, wherever the model made or moved a tensor.
void retarget(torch::jit::Block* block, torch::jit::Value* target) {
  for (auto* node : block->nodes()) {
    for (auto* inner : node->blocks()) retarget(inner, target);
    if (node->outputs().size() != 1 || !node->output()->type()->cast<c10::TensorType>()) continue;
    for (size_t i = 0; i < node->inputs().size(); i++) {
      if (node->input(i)->type()->cast<c10::DeviceObjType>()) node->replaceInput(i, target);
    }
  }
}

// A part that is in evaluation mode already keeps the modes inside it, since a dropout that is on there is a defence.
void evaluate(torch::jit::Module module) {
  if (!module.hasattr("training") || !module.is_training()) return;
  module.setattr("training", false);
  for (auto child : module.children()) evaluate(child);
}

}  // namespace

char* advgap_script_load(const char* path, int64_t index, advgap_handle* out) {
  return guarded([&] {
    auto module = torch::jit::load(path, device(index));
    evaluate(module);
    for (auto parameter : module.parameters()) parameter.set_requires_grad(false);
    auto& graph = *module.get_method("forward").graph();
    torch::jit::Inline(graph);
    torch::jit::WithInsertPoint first(*graph.nodes().begin());
    retarget(graph.block(), graph.insertConstant(device(index)));
    *out = own(std::move(module));
  });
}

char* advgap_script_forward(advgap_handle module, advgap_handle input, advgap_handle* output) {
  return guarded([&] {
    auto value = object<torch::jit::Module>(module).forward({object<at::Tensor>(input)});
    TORCH_CHECK(value.isTensor(), "forward returns a ", value.tagKind(), ", not one tensor of logits");
    *output = own(value.toTensor());
  });
}

void advgap_script_free(advgap_handle module) { delete reinterpret_cast<torch::jit::Module*>(module); }
