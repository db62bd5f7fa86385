// CUDA graphs: the one part that needs CUDA's own headers. build.sh defines ADVGAP_CUDA where it finds them.
#include "handles.h"

#ifdef ADVGAP_CUDA

#include <ATen/core/Generator.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <torch/library.h>

#include <map>

namespace {

struct Graph {
  at::cuda::CUDAGraph graph;
  c10::OptionalStreamGuard recording;
  c10::DeviceIndex device;
  c10::Event older{c10::kCUDA}, newer{c10::kCUDA};  // the ends of the last two replays
};

// The default stream cannot be recorded. cuBLAS keeps a workspace for each stream, so a thread has just one other.
c10::cuda::CUDAStream recording_stream(c10::DeviceIndex device) {
  thread_local std::map<c10::DeviceIndex, c10::cuda::CUDAStream> streams;
  return streams.try_emplace(device, c10::cuda::getStreamFromPool(false, device)).first->second;
}

int64_t reserved_bytes(c10::Device device) {
  return c10::cuda::CUDACachingAllocator::getDeviceStats(device.index()).reserved_bytes[0].current;
}

}  // namespace

// The GPU check watches the memory that libtorch holds.
TORCH_LIBRARY_FRAGMENT(advgap, library) { library.def("reserved_bytes(Device device) -> int", &reserved_bytes); }

int advgap_has_graphs(void) { return 1; }

char* advgap_graph_begin(advgap_handle generator, advgap_handle* handle) {
  return guarded([&] {
    const auto& random = object<at::Generator>(generator);
    auto g = std::make_unique<Graph>();
    g->device = random.device().index();
    g->recording.reset_stream(recording_stream(g->device));
    c10::cuda::device_synchronize();
    // Each graph has a pool of its own, and only this gives back the pools of those that are gone.
    c10::cuda::CUDACachingAllocator::emptyCache();
#if ADVGAP_TORCH < 214  // Later ones register a generator when it is first drawn from.
    g->graph.register_generator_state(random);
#endif
    g->graph.capture_begin();
    // libtorch now refuses a wait itself. If CUDA saw it, the stream and the generator would be left unusable.
    c10::cuda::warning_state().set_sync_debug_mode(c10::cuda::SyncDebugMode::L_ERROR);
    *handle = reinterpret_cast<advgap_handle>(g.release());
  });
}

char* advgap_graph_end(advgap_handle handle) {
  c10::cuda::warning_state().set_sync_debug_mode(c10::cuda::SyncDebugMode::L_DISABLED);
  char* message = guarded([&] { object<Graph>(handle).graph.capture_end(); });
  object<Graph>(handle).recording.reset();
  return message;
}

char* advgap_graph_replay(advgap_handle handle) {
  return guarded([&] {
    auto& g = object<Graph>(handle);
    // A launch returns at once, so an interrupt would otherwise wait for a whole epoch that is queued.
    g.older.synchronize();
    g.graph.replay();
    g.older.record(c10::cuda::getCurrentCUDAStream(g.device));
    std::swap(g.older, g.newer);
  });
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
