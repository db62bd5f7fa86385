// CUDA graphs: the one part that needs CUDA's own headers. build.sh defines ADVGAP_CUDA where it finds them.
#include "handles.h"

#ifdef ADVGAP_CUDA

#include <ATen/core/Generator.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/core/StreamGuard.h>
#include <c10/cuda/CUDAFunctions.h>

#include <map>

namespace {

struct Graph {
  at::cuda::CUDAGraph graph;
  c10::OptionalStreamGuard recording;
};

// The default stream cannot be recorded. cuBLAS keeps a workspace for each stream, so a thread has just one other.
c10::cuda::CUDAStream recording_stream(c10::DeviceIndex device) {
  thread_local std::map<c10::DeviceIndex, c10::cuda::CUDAStream> streams;
  return streams.try_emplace(device, c10::cuda::getStreamFromPool(false, device)).first->second;
}

}  // namespace

int advgap_has_graphs(void) { return 1; }

char* advgap_graph_begin(advgap_handle generator, advgap_handle* handle) {
  return guarded([&] {
    const auto& random = object<at::Generator>(generator);
    auto g = std::make_unique<Graph>();
    g->recording.reset_stream(recording_stream(random.device().index()));
    c10::cuda::device_synchronize();
    g->graph.register_generator_state(random);
    g->graph.capture_begin();
    *handle = reinterpret_cast<advgap_handle>(g.release());
  });
}

char* advgap_graph_end(advgap_handle handle) {
  char* message = guarded([&] { object<Graph>(handle).graph.capture_end(); });
  object<Graph>(handle).recording.reset();
  return message;
}

char* advgap_graph_replay(advgap_handle handle) {
  return guarded([&] { object<Graph>(handle).graph.replay(); });
}

void advgap_graph_free(advgap_handle handle) { delete reinterpret_cast<Graph*>(handle); }

#else

static char* absent() { return strdup("advgap was built without CUDA's headers"); }

int advgap_has_graphs(void) { return 0; }
char* advgap_graph_begin(advgap_handle, advgap_handle*) { return absent(); }
char* advgap_graph_end(advgap_handle) { return absent(); }
char* advgap_graph_replay(advgap_handle) { return absent(); }
void advgap_graph_free(advgap_handle) {}

#endif
