// Constant weights keep their filters, which an attack would otherwise make anew at each step.
#pragma once
#include <atomic>
#include <map>
#include <mutex>

#include "tensors.h"

// It hangs on the tensor, so the filters are freed with that.
class Constant : public c10::BackendMeta {
 public:
  ~Constant() override { forget(); }

  // A tensor that is made from this one is no constant.
  c10::intrusive_ptr<BackendMeta> clone(const c10::intrusive_ptr<BackendMeta>&) const override { return {}; }

  static Tensor of(const Tensor& weight) {
    Tensor constant = weight.detach();
    constant.unsafeGetTensorImpl()->set_backend_meta(c10::make_intrusive<Constant>());
    return constant;
  }

  // Returns the filters of any weight, which make computes unless they were kept.
  static kernels::Filters filters(const Tensor& weight, const kernels::Conv& c, auto make) {
    auto* self = dynamic_cast<Constant*>(weight.unsafeGetTensorImpl()->get_backend_meta());
    if (!self) return make();
    std::lock_guard lock(self->mutex_);
    if (std::exchange(self->version_, weight._version()) != weight._version()) self->forget();
    auto [entry, is_first] = self->kept_.try_emplace({c.adjoint, c.suits_winograd(), c.stride});
    if (entry->second.values) return entry->second;

    // A network that runs once keeps nothing.
    const kernels::Filters made = make();
    if (!is_first && floats_kept_ + made.floats <= max_floats) entry->second = made, floats_kept_ += made.floats;
    return made;
  }

 private:
  // Minimal filtering's filters and their adjoint's take eight times the weight's memory, so a process keeps 320 MiB.
  static constexpr int64_t max_floats = (320 << 20) / sizeof(float);
  static inline std::atomic<int64_t> floats_kept_ = 0;

  void forget() {
    for (const auto& [form, filters] : kept_) floats_kept_ -= filters.floats;
    kept_.clear();
  }

  std::map<std::tuple<bool, bool, int64_t>, kernels::Filters> kept_;
  int64_t version_ = 0;
  std::mutex mutex_;
};
