// The GPUs. libtorch's hooks need no CUDA header, so a program built without one can still use them.
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/DeviceGuard.h>

#include "handles.h"

const c10::DeviceType advgap_gpu = c10::kCUDA;

int advgap_cuda_built(void) { return at::detail::getCUDAHooks().isBuilt(); }
int advgap_cuda_devices(void) { return at::detail::getCUDAHooks().hasCUDA() ? at::detail::getCUDAHooks().deviceCount() : 0; }

// The hook asks of the thread's current device. One that cannot answer fails at its first use, with a better message.
int advgap_cuda_has_bf16(int64_t index) {
  bool has = false;
  free(guarded([&] {
    c10::DeviceGuard current(device(index));
    has = at::detail::getCUDAHooks().supportsBFloat16ConvolutionWithCuDNNv8();
  }));
  return has;
}
