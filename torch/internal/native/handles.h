// What the C++ files share: devices, objects behind handles, and exceptions as messages.
#pragma once

#include <c10/core/Device.h>
#include <c10/util/Exception.h>
#include <torch/headeronly/version.h>

#include <cstring>

#include "native.h"

#define ADVGAP_TORCH (TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR)

// It is CUDA, or the mock that tests link in its place.
extern const c10::DeviceType advgap_gpu;

inline c10::Device device(int64_t index) {
  return index < 0 ? c10::Device(c10::kCPU) : c10::Device(advgap_gpu, static_cast<c10::DeviceIndex>(index));
}

template <class T>
advgap_handle own(T value) {
  return reinterpret_cast<advgap_handle>(new T(std::move(value)));
}

template <class T>
T& object(advgap_handle handle) {
  return *reinterpret_cast<T*>(handle);
}

template <class F>
char* guarded(F&& body) {
  try {
    body();
    return nullptr;
  } catch (const c10::Error& e) {
    return strdup(e.what_without_backtrace());
  } catch (const std::exception& e) {
    return strdup(e.what());
  }
}
